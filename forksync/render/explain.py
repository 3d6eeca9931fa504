"""The terminal pages of `forksync explain`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from forksync.policy.finding import Finding
from forksync.policy.rules import Rule
from forksync.render import ci_commands
from forksync.render.terminal.findings import finding_in_full
from forksync.render.terminal.rows import grid
from forksync.render.text import one_line, printable

if TYPE_CHECKING:
    from forksync.compare.prover import Replay

_ERRORS_SHOWN = 8


def rule_list(rules: Sequence[Rule]) -> RenderableType:
    table = Table("rule", "severity", "meaning", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for rule in sorted(rules, key=lambda rule: (rule.severity.rank, rule.id)):
        table.add_row(rule.id, rule.severity.value, Text(rule.summary))
    return table


def rule_page(rule: Rule) -> RenderableType:
    when_new = f"; {rule.when_new} when a change introduces it" if rule.when_new else ""
    rows = [("severity", f"{rule.severity}{when_new}"), ("meaning", rule.summary), ("why", rule.why)]
    example = rule.example
    client = "A program that this breaks" if example.harm == "breaks" else "A program that compiles against both"
    return Group(
        Text(rule.id, "bold"),
        grid([*rows, ("fix", rule.mend)]),
        *_code("Before", example.old),
        *_code("After", example.new),
        *_code(client, example.client),
    )


def finding_page(finding: Finding, rule: Rule, command: str | None = None) -> RenderableType:
    parts: list[RenderableType] = [finding_in_full(finding, whole_code=True), ""]
    parts += [grid([("meaning", rule.summary), ("why", rule.why)])]
    if len(finding.affected) > 3:
        parts += _code("Affected", "\n".join(finding.affected))
    if witness := finding.witness:
        parts += _code(f"Witness: under {witness.profile} it compiles against base, not the fork", witness.program)
        parts += _code("The compiler's error against the fork", witness.error)
        parts += _code("To compile it against both trees again", command or "")
    return Group(*parts)


def replay_page(replay: "Replay") -> RenderableType:
    verdict = "The program shows the break" if replay.shows_break else "The program does not show the break"
    parts = [Text(one_line(f"{verdict} under {replay.profile}."), "bold"), *_code("Program", replay.program)]
    for tree, errors in (("base", replay.base_errors), ("the fork", replay.fork_errors)):
        listed = sorted(errors, key=lambda error: error != replay.expected)[:_ERRORS_SHOWN]
        if len(errors) > len(listed):
            listed.append(f"and {len(errors) - len(listed):,} more errors")
        parts += _code(f"Against {tree}", "\n".join(listed) or "It compiles.")
    return Group(*parts)


def _code(title: str, text: str) -> Iterator[RenderableType]:
    if text.strip():
        yield from ("", Text(one_line(title), "bold underline"))
        # Code is never wrapped, so that it can be copied.
        yield Segments([Segment(f"  {row}\n") for row in ci_commands.in_cxx(printable(text)).strip("\n").split("\n")])
