"""Compares two trees with no history and no baseline."""

from dataclasses import replace

from forksync.compare import Comparer
from forksync.gate import recent
from forksync.gate.documented import with_documented_guards
from forksync.gate.inputs import Src, describe, today
from forksync.gate.proofs import with_witnesses
from forksync.policy.repeats import with_repeats_folded
from forksync.policy.result import CheckResult, Level, TreeInfo
from forksync.policy.waivers import apply_waivers
from forksync.trees import Base, Source, Tree
from forksync.trees.names import project_name


def compare_releases(
    comparer: Comparer, older: Source, newer: Source, config: Src | None, fail_on: Level | None, prove: bool
) -> CheckResult:
    settings = comparer.config
    before, after = (source.headers(settings.headers) for source in (older, newer))
    changes = comparer.releases(before, after)
    findings = with_repeats_folded(
        apply_waivers(with_documented_guards(changes.findings, newer, after), settings.waiver, today())
    )
    if prove:
        findings = with_witnesses(findings, comparer, (older, newer), (before, after), config)
    result = CheckResult(
        command="diff",
        trees=described(older, newer, before, after),
        coverage=changes.coverage,
        findings=findings,
        parity=changes.parity,
        drop_in=changes.drop_in,
        fail_on=fail_on or settings.fail_on,
    )
    recent.remember(result)
    return result


def described(older: Source, newer: Source, before: Tree, after: Tree) -> dict[str, TreeInfo]:
    return {
        "fork": replace(describe(after), project=project_name(newer)),
        "upstream": replace(describe(before), project=project_name(older)),
        "base": describe(before, Base(older, "pinned", "the older of the two trees")),
    }
