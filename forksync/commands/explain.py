"""`forksync explain`: a rule, or a finding of a recent run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from forksync.errors import ForksyncError
from forksync.gate import recent
from forksync.gate.inputs import Src
from forksync.gate.proofs import repeat_command
from forksync.policy.finding import Finding
from forksync.policy.rules import Rule, get_rule, rule_ids
from forksync.progress import Progress, silent


@dataclass(frozen=True)
class Explanation:
    rule: Rule
    finding: Finding | None = None
    command: str | None = None
    """Compiles the finding's witness again."""


def list_rules() -> tuple[Rule, ...]:
    return tuple(map(get_rule, rule_ids()))


def explain(
    subject: str,
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    since: str | None = None,
    verify: bool = False,
    kernels: bool = False,
    targets: Sequence[str] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    prove: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Explanation:
    """`subject` is a rule's id or a finding's. If no recent run had the finding, `check` runs to look for it."""
    if subject in rule_ids() or not re.fullmatch(r"[0-9a-f]{6,}", subject):
        return Explanation(get_rule(subject))
    finding = None if fork or upstream or base or since else recent.recall(subject)
    if finding is None or (prove and finding.proof is None):
        from forksync.commands.check import check

        try:
            run = check(
                fork,
                upstream,
                base,
                since=since,
                verify=verify,
                kernels=kernels,
                targets=targets,
                config=config,
                profiles=profiles,
                prove=prove,
                jobs=jobs,
                progress=progress,
            )
        except ForksyncError as error:
            raise ForksyncError(f"Cannot run a check to look for the finding {subject}. {error}") from error
        finding = recent.pick(run.findings + run.mended, subject)
    if finding is None:
        raise ForksyncError(
            f"There is no finding {subject}. It may have been fixed or changed; "
            "pass the --fork, --upstream, --since, --verify and --kernels of the run that showed it."
        )
    return Explanation(get_rule(finding.rule), finding, repeat_command(finding))
