"""`forksync check`: does the fork still give users upstream's interface and behaviour?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as replace_keys

from forksync.commands.common.inputs import Inputs, Src, inputs_of, open_inputs
from forksync.commands.common.judging import CheckOptions, check_inputs
from forksync.commands.common.policy_files import PolicyFiles
from forksync.config import Config
from forksync.errors import ForksyncError
from forksync.policy.result import CheckResult, Level
from forksync.progress import Progress, silent
from forksync.trees import GitSource, Source
from forksync.trees.base import moved_back


def check(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    since: str | None = None,
    kernels: bool = False,
    targets: Sequence[str] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    baseline: Src | None = None,
    use_baseline: bool = True,
    fail_on: Level | None = None,
    prove: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """Compare the fork with its base and with upstream. With `since`, judge only what the change adds.

    Raises `ForksyncError` if that cannot be done.
    """
    if targets and not kernels:
        raise ForksyncError("--target chooses where kernels run. Add --kernels, or leave it out.")
    if baseline and not Path(baseline).is_file():
        raise ForksyncError(f"There is no baseline {baseline}. Check the path, or write it with `forksync baseline`.")
    now = open_inputs(fork, upstream, base, config, progress)
    earlier = None
    if since is not None:
        older = _merge_base(now.fork, since)
        old_config = PolicyFiles.find(now.fork, now.config, config, baseline).read_at(older, with_baseline=False).config
        earlier = _inputs_then(now, older, old_config, upstream, base)
        if moved_back(now.base, earlier.base, now.fork_tree, earlier.fork_tree, now.config.headers.roots):
            kept = replace(earlier.base, evidence=f"the base of {since}, which a change cannot move back")
            now = replace(now, base=kept, base_tree=earlier.base_tree)
    options = CheckOptions(
        kernel_targets=targets if kernels else None,
        config=config,
        profiles=profiles,
        baseline=baseline,
        use_baseline=use_baseline,
        fail_on=fail_on,
        prove=prove,
        jobs=jobs,
        progress=progress,
    )
    return check_inputs(now, earlier, options)


def _merge_base(fork: Source, since: str) -> Source:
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
    """Today's settings judge both sides, but each side has its own base, which a config may pin."""
    moved = upstream is None and now.upstream.commit is None and config.upstream not in (None, now.config.upstream)
    settings = replace_keys(now.config, base=config.base)
    try:
        return inputs_of(older, settings, config.upstream if moved else now.upstream, base, silent)
    except ForksyncError:  # the change may be the one that fixes a dead address
        return inputs_of(older, now.config, now.upstream, base, silent)
