"""Downstream projects: those that the config names, in the gate, and the user's own, in `diff --downstream`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forksync.clients.downstream.compiling import ForkChange
from forksync.clients.downstream.project import Project, read_project
from forksync.clients.downstream.uses import with_downstream_uses
from forksync.compare import Comparer
from forksync.config import CONFIG_NAME
from forksync.errors import ForksyncError
from forksync.gate import recent
from forksync.gate.inputs import Src, today
from forksync.gate.releases import described
from forksync.gate.tracing import with_commits_between
from forksync.policy.finding import Finding, order
from forksync.policy.result import CheckResult, Level, ProjectCoverage
from forksync.policy.severity import apply_overrides
from forksync.policy.waivers import apply_waivers
from forksync.trees import Source, Tree


def in_the_configs_projects(
    comparer: Comparer, findings: Sequence[Finding], before: Tree, after: Tree
) -> tuple[list[Finding], tuple[ProjectCoverage, ...]]:
    config, advice = comparer.config, f"Its `source` is under [[downstream]] in {CONFIG_NAME}."
    projects = [read_project(one.name, one.source, is_the_users=False, advice=advice) for one in config.downstream]
    found = with_downstream_uses(
        findings, projects, ForkChange(config, before, after, comparer.tools, comparer.profiles)
    )
    return found.findings, found.coverage


def judge_a_new_pin(
    comparer: Comparer, older: Source, newer: Source, sources: Sequence[Src], fail_on: Level | None
) -> CheckResult:
    """Report only what the step from `older` to `newer` does to these projects."""
    config = comparer.config
    before, after = (source.headers(config.headers) for source in (older, newer))
    names = list(map(_name_of, sources))
    projects = [
        read_project(name if names.count(name) == 1 else os.fspath(source), os.fspath(source), is_the_users=True)
        for name, source in zip(names, sources, strict=True)
    ]
    for files in projects:
        if not Project(files, before, config.headers.include_dirs or config.headers.roots).includers(before.blobs):
            raise ForksyncError(
                f"The downstream project {files.name!r} includes no header of {older.label}, so there is nothing to "
                "judge. Name the folder of the sources that use the library."
            )
    breaks = apply_overrides(config, comparer.backend_breaks(before, after))
    found = with_downstream_uses(breaks, projects, ForkChange(config, before, after, comparer.tools, comparer.profiles))
    met = [replace(finding, mend=_what_to_write(finding)) for finding in found.findings if finding.downstream]
    met = apply_waivers(with_commits_between(met, older, newer, after, config), config.waiver, today())
    result = CheckResult(
        command="diff",
        trees=described(older, newer, before, after),
        coverage={},
        findings=tuple(sorted(met, key=order)),
        fail_on=fail_on or config.fail_on,
        downstream=found.coverage,
    )
    recent.remember(result)
    return result


def _name_of(source: Src) -> str:
    place = os.fspath(source).partition("#")[0]
    name = Path(place).resolve().name if Path(place).exists() else place.rstrip("/").rpartition("/")[2]
    return name.removesuffix(".git")


def _what_to_write(finding: Finding) -> str:
    if finding.suggestion:
        return f"Write `{finding.suggestion}` instead."
    if finding.before and finding.after:
        return f"Fit these lines to the new declaration: `{' '.join(finding.after.split())[:300]}`."
    if finding.before:
        return (
            "Nothing takes its place under that name. Its commit may say what to use, or else keep a copy of your own."
        )
    return "Fit these lines to the fork's edit, as the compiler's error says, or report it to the fork."
