"""The `--since` of a command: finds where the change began, and that version's own base."""

from dataclasses import replace

from msgspec.structs import replace as replace_keys

from forksync.config import Config
from forksync.errors import ForksyncError
from forksync.gate.inputs import Inputs, Src, inputs_of
from forksync.gate.policy_files import PolicyFiles
from forksync.progress import silent
from forksync.trees import GitSource, Source
from forksync.trees.base import moved_back


def open_change(
    now: Inputs, since: str | None, upstream: Src | None, base: Src | None, config: Src | None
) -> tuple[Inputs, Inputs | None]:
    """Return the inputs after the change and before it. The other arguments are the command's options."""
    if since is None:
        return now, None
    older = merge_base(now.fork, since)
    old_config = PolicyFiles.find(now.fork, now.config, config, None).read_at(older, with_baseline=False).config
    earlier = _inputs_then(now, older, old_config, upstream, base)
    if moved_back(now.base, earlier.base, now.fork_tree, earlier.fork_tree, now.config.headers.roots):
        kept = replace(earlier.base, evidence=f"the base of {since}, which a change cannot move back")
        now = replace(now, base=kept, base_tree=earlier.base_tree)
    return now, earlier


def merge_base(fork: Source, since: str) -> Source:
    repository = fork.repository
    if repository is None or fork.commit is None:
        raise ForksyncError(
            f"--since needs git history, and {fork.label} has none. Name a folder of a clone, or PATH#REF, as --fork."
        )
    commit = repository.merge_base(repository.resolve(since), fork.commit)
    if commit is None:
        advice = repository.depth_advice() or " Name the branch that the change started from."
        raise ForksyncError(f"{since} and {fork.label} have no commit in common.{advice}")
    return GitSource(repository, commit, f"the merge base with {since}")


def _inputs_then(now: Inputs, older: Source, config: Config, upstream: Src | None, base: Src | None) -> Inputs:
    """Open the inputs at the merge base, with the current settings but the base that its own config pins."""
    moved = upstream is None and now.upstream.commit is None and config.upstream not in (None, now.config.upstream)
    settings = replace_keys(now.config, base=config.base)
    try:
        return inputs_of(older, settings, config.upstream if moved else now.upstream, base, silent)
    except ForksyncError:  # the change may be the one that fixes a dead address
        return inputs_of(older, now.config, now.upstream, base, silent)
