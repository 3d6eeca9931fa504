"""Turns a command's arguments into its config and its three trees."""

import datetime
import os
from dataclasses import dataclass, replace
from pathlib import Path

from forksync.config import Config, load_config
from forksync.errors import ForksyncError
from forksync.policy.result import TreeInfo
from forksync.progress import Progress, silent
from forksync.trees import Base, Source, Tree, find_base, open_fork, open_source
from forksync.trees.base import is_upstreams
from forksync.trees.names import project_name
from forksync.trees.picks import is_reverted, pending_picks, with_picks
from forksync.trees.upstream import pinned_base, remote_upstream

Src = str | os.PathLike[str]


@dataclass(frozen=True)
class Inputs:
    config: Config
    fork: Source
    upstream: Source
    base: Base
    fork_tree: Tree
    upstream_tree: Tree
    base_tree: Tree
    """Base's headers, with the commits in `base.picks` applied."""

    @property
    def base_without_picks(self) -> Tree:
        return self.base.source.headers(self.config.headers) if self.base.picks else self.base_tree

    def describe(self) -> dict[str, TreeInfo]:
        ours, theirs = self.fork.repository, self.upstream.repository
        remote = "upstream" if ours and theirs and ours.path == theirs.path else "origin"
        return {
            "fork": replace(
                describe(self.fork_tree), project=project_name(self.fork), is_folder=self.fork.directory is not None
            ),
            "upstream": replace(describe(self.upstream_tree), project=project_name(self.upstream, remote)),
            "base": describe(self.base_without_picks, self.base),
        }


def open_inputs(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    config: Src | None = None,
    progress: Progress = silent,
) -> Inputs:
    progress("Reading the fork")
    source = open_fork(fork)
    return inputs_of(source, load_config(source, Path(config) if config else None), upstream, base, progress)


def inputs_of(
    fork: Source, config: Config, upstream: Src | Source | None, base: Src | None, progress: Progress
) -> Inputs:
    roots = config.headers.roots
    fork_tree = fork.headers(config.headers)
    pin = config.base if base is None else os.fspath(base)
    progress("Reading upstream")
    theirs = upstream if isinstance(upstream, Source) else open_upstream(fork, config, upstream, pin)
    upstream_tree = theirs.headers(config.headers)
    progress("Finding the base")
    chosen = find_base(fork, theirs, roots, fork_tree) if pin is None else pinned_base(pin, theirs)
    return with_base(
        Inputs(config, fork, theirs, chosen, fork_tree, upstream_tree, upstream_tree), chosen, doubts_picks=True
    )


def with_base(inputs: Inputs, base: Base, doubts_picks: bool = False) -> Inputs:
    """Return the inputs with this base, plus the commits that `forksync pick` took and that the fork still has.

    With `doubts_picks`, each pick must be shown to be upstream's: anyone can write a message that names any commit.
    """
    fork, upstream, headers = inputs.fork, inputs.upstream.repository, inputs.config.headers
    tree = inputs.upstream_tree if base.source is inputs.upstream else base.source.headers(headers)
    picks: list[str] = []
    if fork.repository and fork.commit and upstream and base.source.commit:
        picks = pending_picks(fork.repository, fork.commit, upstream, [base.source.commit])
        if doubts_picks:
            picks = [pick for pick in picks if is_upstreams(pick, fork, inputs.upstream)]
        picks = [pick for pick in picks if not is_reverted(inputs.fork_tree, upstream, pick, headers.roots)]
        tree = with_picks(tree, upstream, picks, headers.roots)
    return replace(inputs, base=replace(base, picks=tuple(picks)), base_tree=tree)


def open_upstream(fork: Source, config: Config, upstream: Src | None, pin: str | None = None) -> Source:
    """Open upstream from the first that is set: the argument, the config, the remote `upstream`, a SRC in `pin`."""
    named = config.upstream if upstream is None else upstream
    if named is not None:
        return open_source(named)
    if remote := remote_upstream(fork):
        return remote
    if pin and (pin.startswith("pypi:") or "#" in pin or Path(pin).exists()):
        return open_source(pin)
    raise ForksyncError(
        f"There is no upstream to compare with. Pass `--upstream {config.upstream_url or 'SRC'}`, "
        "set `upstream` in forksync.toml (`forksync init` does), or add a git remote named upstream."
    )


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def describe(tree: Tree, base: Base | None = None) -> TreeInfo:
    return TreeInfo(
        label=tree.label,
        commit=tree.commit,
        digest=tree.digest,
        headers=len(tree.blobs),
        dirty=tree.dirty,
        tag=base.tag if base else None,
        method=base.method if base else None,
        evidence=base.evidence if base else None,
        merge_base=base.merge_base if base else None,
    )
