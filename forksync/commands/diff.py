"""`forksync diff`: two trees, with no history and no baseline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forksync.commands.common import recent
from forksync.commands.common.documented import with_documented_guards
from forksync.commands.common.inputs import Src, describe, today
from forksync.commands.common.proofs import with_witnesses
from forksync.compare import Comparer
from forksync.config import load_config
from forksync.policy.repeats import with_repeats_folded
from forksync.policy.result import CheckResult, Level
from forksync.policy.waivers import apply_waivers
from forksync.progress import Progress, silent
from forksync.trees import Base, open_source
from forksync.trees.names import project_name


def diff(
    old: Src,
    new: Src,
    *,
    config: Src | None = None,
    profiles: Sequence[str] = (),
    fail_on: Level | None = None,
    prove: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """What `new` does to programs written against `old`. In the result, `old` is base and upstream; `new` is fork."""
    progress("Reading the trees")
    older, newer = open_source(old), open_source(new)
    settings = load_config(newer, Path(config) if config else None)
    before, after = (source.headers(settings.headers) for source in (older, newer))
    comparer = Comparer(settings, profiles, jobs, progress)
    changes = comparer.releases(before, after)
    findings = with_repeats_folded(
        apply_waivers(with_documented_guards(changes.findings, newer, after), settings.waiver, today())
    )
    if prove:
        findings = with_witnesses(findings, comparer, (older, newer), (before, after), config)
    result = CheckResult(
        command="diff",
        trees={
            "fork": replace(describe(after), project=project_name(newer)),
            "upstream": replace(describe(before), project=project_name(older)),
            "base": describe(before, Base(older, "pinned", "the older of the two trees")),
        },
        coverage=changes.coverage,
        findings=findings,
        parity=changes.parity,
        drop_in=changes.drop_in,
        fail_on=fail_on or settings.fail_on,
    )
    recent.remember(result)
    return result
