"""The inputs of `report` and `sync`, which need the history of the fork and of upstream."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path

from forksync.config import load_config
from forksync.cxx.wrappers import Wrappers
from forksync.errors import ForksyncError
from forksync.gate.inputs import Inputs, Src, inputs_of, with_base
from forksync.merge.releases import is_ancestor, refuse_going_back, resolve_target
from forksync.merge.settings import merge_settings
from forksync.merge.trial.base import Ancestry, confirm_base
from forksync.merge.trial.store import open_store
from forksync.progress import Progress
from forksync.trees import GitSource, Source
from forksync.trees.base import find_base, shared_commit
from forksync.trees.repository import Repository
from forksync.trees.tree import is_source_file


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """The two repositories, and the commits of the fork, its base and upstream's head."""

    inputs: Inputs
    fork: Repository
    upstream: Repository
    fork_commit: str
    base: str
    origin: str | None
    head: str
    notes: tuple[str, ...]

    @property
    def ancestry(self) -> Ancestry:
        return Ancestry(self.fork_commit, self.base, self.origin)

    @property
    def head_name(self) -> str:
        """A name for upstream's head that `--to` takes."""
        label = self.inputs.upstream.label
        branch = self.upstream.attempt("symbolic-ref", "--short", "HEAD").text
        for name in (label.rpartition("#")[2].removeprefix("upstream/"), branch, "main", "master"):
            with contextlib.suppress(ForksyncError):
                if name != "HEAD" and self.resolve(name) == self.head:
                    return name
        return self.head[:12]

    def target(self, ref: str, *, allow_merged: bool = False) -> str:
        """The upstream commit that `--to` names."""
        commit = self.resolve(ref)
        if not (allow_merged and self.fork.find(commit) and is_ancestor(self.fork, commit, self.fork_commit)):
            refuse_going_back(self.upstream, self.base, self.head, commit, ref)
        return commit

    def resolve(self, ref: str) -> str:
        shared = self.fork.git_path("objects") == self.upstream.git_path("objects")
        return self.head if ref == "HEAD" else resolve_target(self.upstream, ref, shared=shared)


def _committed_inputs(
    source: Source, upstream: Src | None, base: Src | None, config: Src | None, progress: Progress
) -> tuple[Inputs, tuple[str, ...]]:
    """Open the committed inputs. A merge starts from a commit, so uncommitted edits are left out with a note."""
    settings = load_config(source, Path(config) if config else None)
    merge_settings(settings)
    notes: tuple[str, ...] = ()
    if source.repository and source.commit and source.directory:
        if source.headers(settings.headers).dirty:
            notes = ("Uncommitted edits to the fork's headers are left out.",)
        branch = source.repository.attempt("symbolic-ref", "--short", "HEAD").text
        source = GitSource(source.repository, source.commit, branch or source.commit[:9])
    return inputs_of(source, settings, upstream, base, progress), notes


def require_top_level(source: Source) -> None:
    """A merge joins two whole repositories, so the library cannot be a part of one."""
    if source.repository and source.repository.prefix:
        raise ForksyncError(
            f"{source.label} is the folder {source.repository.prefix} of {source.repository.path}, and a merge takes "
            "in a whole repository. If the other side has the same layout, run this at the top, with `headers.roots` "
            "set from there. `forksync check` works in a subfolder."
        )


def open_lineage(
    source: Source, upstream: Src | None, base: Src | None, config: Src | None, progress: Progress
) -> Lineage:
    require_top_level(source)
    inputs, notes = _committed_inputs(source, upstream, base, config, progress)
    require_top_level(inputs.upstream)
    fork, theirs, pinned = inputs.fork, inputs.upstream, inputs.base.source
    if fork.repository is None or fork.commit is None:
        raise _no_history(fork, "--fork")
    if theirs.repository is None or theirs.commit is None:
        raise _no_history(theirs, "--upstream")
    if pinned.commit is None or theirs.repository.find(pinned.commit) is None:
        raise ForksyncError(f"The base {pinned.label} is no commit of upstream. Pin a tag or a commit of it instead.")
    lineage = Lineage(
        inputs=inputs,
        fork=fork.repository,
        upstream=theirs.repository,
        fork_commit=fork.commit,
        base=pinned.commit,
        origin=None if shared_commit(fork, theirs) else _copied_from(inputs, fork.repository, fork.commit),
        head=theirs.commit,
        notes=notes,
    )
    return lineage if inputs.base.method == "pinned" else _with_confirmed_base(lineage)


def _copied_from(inputs: Inputs, fork: Repository, commit: str) -> str | None:
    """Find the upstream commit that the fork was copied from: the base of its first commit with headers."""
    roots = inputs.config.headers.roots
    for early in fork.lines("rev-list", "--first-parent", "--reverse", commit, "--", *roots):
        source = GitSource(fork, early, early[:9])
        if source.files(roots, is_source_file).blobs:
            return find_base(source, inputs.upstream, roots).source.commit
    return inputs.base.source.commit


def _with_confirmed_base(lineage: Lineage) -> Lineage:
    """Move the base back if the whole tree shows that the fork is not as far as the headers alone suggested."""
    inputs = lineage.inputs
    with open_store(lineage.fork, lineage.upstream) as store:
        commit = confirm_base(store, lineage.ancestry, Wrappers(inputs.config.wrappers))
    if commit == lineage.base:
        return lineage
    tag = lineage.upstream.tag_of(commit)
    source = GitSource(lineage.upstream, commit, tag or commit[:9])
    evidence = (
        f"the headers fit {inputs.base.tag or lineage.base[:9]}, but the fork lacks too much of its other changes"
    )
    base = replace(inputs.base, source=source, tag=tag, evidence=evidence)
    inputs = with_base(inputs, base)
    return replace(
        lineage, inputs=inputs, base=commit, notes=(*lineage.notes, f"The base is {source.label}: {evidence}.")
    )


def _no_history(source: Source, option: str) -> ForksyncError:
    return ForksyncError(
        f"{source.label} has no git history, and a merge needs it. Give {option} a clone, PATH#REF or GIT_URL#REF. "
        "`forksync check` works without history."
    )
