"""GitHub Actions annotations for the new findings."""

from forksync.policy.finding import Finding, Severity
from forksync.policy.result import CheckResult
from forksync.render.check import summary
from forksync.render.text import count, cut, one_line, printable

_COMMANDS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
_SHOWN_PER_LEVEL = 10
_MESSAGE_LENGTH = 4096
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


def render(result: CheckResult) -> str:
    new = summary.Sections.of(result).new
    lines = []
    for level in Severity:
        room = _SHOWN_PER_LEVEL - (level is Severity.NOTE)  # the last notice is the verdict
        lines += [_annotation(finding) for finding in new if finding.severity is level][:room]
    verdict = f"{'Passed' if result.passed else 'Failed'}: {summary.verdict(result)}."
    if left_out := len(new) - len(lines):
        verdict += f" {count(left_out, 'more finding')} left out: GitHub shows ten annotations of each level."
    return "\n".join([*lines, f"::notice title=forksync::{_escaped(verdict, _IN_MESSAGE, _MESSAGE_LENGTH)}"]) + "\n"


def _annotation(finding: Finding) -> str:
    title = _escaped(one_line(f"{finding.rule}: {finding.symbol}"), _IN_PROPERTY, 255)
    file = finding.path.translate(str.maketrans(_IN_PROPERTY))
    message = _escaped(summary.plain(finding), _IN_MESSAGE, _MESSAGE_LENGTH)
    return (
        f"::{_COMMANDS[finding.severity]} file={printable(file)},line={max(1, finding.line)},title={title}::{message}"
    )


def _escaped(text: str, escapes: dict[str, str], limit: int) -> str:
    """Escape the text within `limit` characters. It is cut first, so that no escape is cut in two."""
    length = limit
    while len(escaped := cut(printable(text), length).translate(str.maketrans(escapes))) > limit:
        length -= max(1, (len(escaped) - limit) // 3)
    return escaped
