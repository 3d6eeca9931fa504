"""A change that edits the gate's settings is judged by the merge base's settings too. Only its waivers apply alone."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from forksync.config import CONFIG_NAME, Config
from forksync.errors import ForksyncError
from forksync.gate import recent
from forksync.gate.check import CheckOptions, check_inputs
from forksync.gate.context import Context
from forksync.gate.inputs import Inputs, Src, inputs_of
from forksync.gate.policy_files import PolicyFiles
from forksync.gate.since import open_change
from forksync.policy.finding import Category, order
from forksync.policy.result import CheckResult
from forksync.progress import silent
from forksync.trees import GitSource
from forksync.trees.base import is_upstreams
from forksync.trees.changes import touched_files
from forksync.trees.upstream import remote_url


def with_earlier_settings(
    context: Context,
    result: CheckResult,
    now: Inputs,
    then: Inputs,
    options: CheckOptions,
    sources: tuple[Src | None, Src | None],
) -> CheckResult:
    """Adds what would fail the change if it had left the settings alone. `sources` are --upstream and --base."""
    settings = _earlier_settings(now, then, options.config, sources)
    builds_programs = options.verify or options.kernel_targets is not None
    if settings == now.config or not (builds_programs or _edits_headers(now, then, settings)):
        return result
    profiles = [name for name in options.profiles if name in settings.profile]
    context.progress("Checking with the merge base's settings")
    with _blaming_the_settings():
        change = _reopened(now, then, settings, options.config, sources)
        strict = check_inputs(
            context, *change, replace(options, profiles=profiles, fail_on=result.fail_on, patch=False)
        )
    failing = {finding.id for finding in result.failing}
    findings = {finding.id: finding for finding in result.findings}
    for finding in strict.failing:
        if finding.id not in failing and finding.category is not Category.POLICY:
            message = f"{finding.message}; this change's edit of the settings takes effect once it is merged"
            findings[finding.id] = replace(finding, message=message, fixable=False)
    result = replace(result, findings=tuple(sorted(findings.values(), key=order)))
    recent.remember(result)
    return result


def change_under_earlier_settings(
    now: Inputs, then: Inputs | None, config: Src | None, sources: tuple[Src | None, Src | None]
) -> tuple[Inputs, Inputs | None] | None:
    """Open the change as the merge base's settings see it. Return None if it edits only those, or only other files."""
    if then is None or (settings := _earlier_settings(now, then, config, sources)) == now.config:
        return None
    if isinstance(then.fork, GitSource) and touched_files(then.fork, now.fork).paths == (CONFIG_NAME,):
        return None
    with _blaming_the_settings():
        return _reopened(now, then, settings, config, sources)


def _reopened(
    now: Inputs, then: Inputs, settings: Config, config: Src | None, sources: tuple[Src | None, Src | None]
) -> tuple[Inputs, Inputs | None]:
    return open_change(inputs_of(now.fork, settings, *sources, silent), then.fork.commit, *sources, config)


@contextlib.contextmanager
def _blaming_the_settings() -> Iterator[None]:
    try:
        yield
    except ForksyncError as error:
        raise ForksyncError(
            f"This change edits both {CONFIG_NAME} and other files, and the merge base's settings cannot judge it. "
            f"Merge the edit of {CONFIG_NAME} first.\n{error}"
        ) from error


def _edits_headers(now: Inputs, then: Inputs, settings: Config) -> bool:
    before, after = (side.fork.headers(settings.headers) for side in (then, now))
    return (before.digest, before.submodules) != (after.digest, after.submodules)


def _earlier_settings(now: Inputs, then: Inputs, config: Src | None, sources: tuple[Src | None, Src | None]) -> Config:
    """Return the merge base's settings, updated with those current ones that cannot hide an edit from the check."""
    earlier = PolicyFiles.find(now.fork, now.config, config, None).read_at(then.fork, with_baseline=False)
    old, new = earlier.config, now.config
    old_upstream, old_base = (old.upstream, old.base) if earlier.config_text is not None else (None, None)
    upstream, base = new.upstream, new.base
    if sources[0] is None and not _is_trusted(upstream, old_upstream, now) and (old_upstream or remote_url(now.fork)):
        upstream = old_upstream
    commit = now.base.source.commit
    is_in_upstream = base == old_base or (commit is not None and is_upstreams(commit, now.fork, now.upstream))
    if sources[1] is None and not is_in_upstream and not _is_trusted(base, old_base or old_upstream, now):
        base = old_base
    kept = ("waiver", "baseline", "fail_on", "merge", "upstream_url")
    return structs.replace(old, upstream=upstream, base=base, **{key: getattr(new, key) for key in kept})


def _is_trusted(source: str | None, earlier: str | None, now: Inputs) -> bool:
    """Whether `source` is another release from the same place as `earlier`, or a folder outside the fork."""
    if source is None or source == earlier:
        return True
    place, *version = re.split(r"#|==", source, maxsplit=1)
    folder, own = Path(place).expanduser().resolve(), now.fork.repository
    if place and folder.exists():
        return own is None or own.path.resolve() not in (folder, *folder.parents)
    is_a_release = bool(version) and not version[0].startswith("refs/")
    return earlier is not None and re.split(r"#|==", earlier)[0] == place and is_a_release
