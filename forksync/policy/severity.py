"""Changes a severity, as the fields of its rule or the `[[severity]]` tables of a config say."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from forksync.config import Config, SeverityOverride
from forksync.policy.finding import Category, Finding, Origin, Severity
from forksync.policy.rules import get_rule, rule_ids

_LEVELS = ("error", "warning", "note", "off")


def override_for(config: Config, finding: Finding) -> str | None:
    """Gives the config's level for a finding: the last matching table's, and the strictest among its profiles."""
    if not config.severity or finding.category is Category.TAKEN_EARLY:
        return None
    tables = [table for table in config.severity if _matches(table, finding)]
    levels = [
        next((table.level for table in reversed(tables) if fnmatchcase(profile, table.profile)), None)
        for profile in _gating_profiles(config, finding)
    ]
    return min((level or finding.severity.value for level in levels), key=_LEVELS.index) if any(levels) else None


def apply_overrides(config: Config, findings: Iterable[Finding]) -> list[Finding]:
    for table in config.severity:
        if not any(fnmatchcase(rule, table.rule) for rule in rule_ids()):
            get_rule(table.rule)  # raises, with a suggestion
        if not any(fnmatchcase(name, table.profile) for name in config.profile):
            config.select_profiles([table.profile])  # raises likewise
    levels = ((finding, override_for(config, finding)) for finding in findings)
    kept = ((finding, level) for finding, level in levels if level != "off")
    return [replace(finding, severity=Severity(level)) if level else finding for finding, level in kept]


def _gating_profiles(config: Config, finding: Finding) -> list[str]:
    """Lists the profiles that set a finding's level: the upstream ones that see it, or else all that do."""
    upstream = [name for name in finding.profiles if name in config.profile and not config.profile[name].against]
    return upstream or list(finding.profiles) or [""]


def _matches(table: SeverityOverride, finding: Finding) -> bool:
    if (table.origin == "upstream") != (finding.origin is Origin.UPSTREAM) or not fnmatchcase(finding.rule, table.rule):
        return False
    # A table that names no rule sets how strictly a place or a profile gates; it does not make notes into failures.
    if table.rule == "*" and table.level != "off" and (finding.impact or finding.severity) is Severity.NOTE:
        return False
    return fnmatchcase(finding.path, table.path) or finding.path.startswith(table.path.rstrip("/") + "/")


def as_used(finding: Finding) -> Finding:
    """Gives the finding the severity that its rule sets for when somebody is known to depend on its subject."""
    return replace(finding, severity=get_rule(finding.rule).when_used or finding.severity)


def as_minor(finding: Finding) -> Finding:
    return replace(finding, severity=get_rule(finding.rule).level(is_minor=True))
