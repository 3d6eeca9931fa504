"""A Markdown page for the fork's users: how it differs from upstream, for upstream's users and under each backend."""

from collections.abc import Iterator, Sequence

from forksync.api.model.coverage import Parity
from forksync.policy.finding import Category, Finding, Origin, Severity
from forksync.policy.result import CheckResult
from forksync.render.check import summary
from forksync.render.check.lists import ADDITIONS, by_header, is_about_the_check, name
from forksync.render.items import Item, rows_of
from forksync.render.text import code, count, cut, escape, prose

_GAPS = {
    "backend_api_missing": "Missing",
    "backend_api_differs": "Different",
    "backend_stub": "Declared, but does nothing",
    "backend_takes_host_branch": "The device gets the host's branch",
    "backend_header_broken": "Headers that do not compile",
}
_LISTS = {
    "backend_not_ported": "Not ported: upstream's own text does not compile here, or leaves these out",
    "backend_body_differs": "Implemented in another way",
    "backend_api_added": "Only in the fork",
}


def render(result: CheckResult) -> str:
    return "\n\n".join(_blocks(result)) + "\n"


def _blocks(result: CheckResult) -> Iterator[str]:
    fork, base = result.trees["fork"], result.trees["base"]
    upstream = escape(result.trees["upstream"].project or "upstream")
    version = escape(base.tag or (base.commit or "")[:9])
    yield f"# How {escape(fork.project or 'the fork')} differs from {upstream}"
    at = f" at {fork.commit[:9]}" if fork.commit else ""
    yield f"This compares the fork's headers{at} with those of {f'{upstream} {version}'.strip()}."
    if lag := summary.Sections.of(result).lag:
        yield f"That is its *base*. It lacks {summary.lag_line(lag)}."
    own = [f for f in result.findings if f.origin is not Origin.UPSTREAM and not is_about_the_check(f)]
    yield from _for_upstreams_users(result, [finding for finding in own if finding.category is not Category.BACKEND])
    for profile, areas in result.parity.items():
        yield f"## Under {code(profile)}"
        yield from _parity(areas)
        yield from _backend([f for f in own if f.category is Category.BACKEND and profile in f.profiles])


def _for_upstreams_users(result: CheckResult, leaked: Sequence[Finding]) -> Iterator[str]:
    drop_in = result.drop_in
    yield f"## For {escape(drop_in.users) if drop_in else 'those who build it as upstream'}"
    if drop_in:
        yield f"{drop_in.identical:,} of {count(drop_in.headers, 'header')} are identical in every configuration."
    yield "What follows holds under a backend too, unless its section says otherwise." if leaked else "Nothing differs."
    changes = [finding for finding in leaked if finding.rule not in ADDITIONS and finding.impact is None]
    yield from _explained("Breaks programs", [finding for finding in changes if finding.severity is Severity.ERROR])
    yield from _explained("May be noticed", [finding for finding in changes if finding.severity is Severity.WARNING])
    yield from _folded("Taken from a later upstream", [finding for finding in leaked if finding.impact])
    yield from _folded("Only in the fork", [f for f in leaked if f.rule in ADDITIONS and f.impact is None])


def _parity(areas: Sequence[Parity]) -> Iterator[str]:
    yield f"**Parity is {summary.overall_parity(areas).percent}%.** {summary.PARITY_MEANS}"
    rows = ["| area | parity | declarations | missing | different | stubs | do not compile |", "|---|" + "---:|" * 6]
    for area in areas:
        numbers = (f"{number:,}" for number in (area.total, area.missing, area.different, area.stubbed, area.broken))
        rows.append(f"| {escape(area.area)} | {area.percent}% | {' | '.join(numbers)} |")
    yield "\n".join(rows)


def _backend(findings: Sequence[Finding]) -> Iterator[str]:
    for rule, title in _GAPS.items():
        yield from _explained(title, [finding for finding in findings if finding.rule == rule])
    for rule, title in _LISTS.items():
        yield from _folded(title, [finding for finding in findings if finding.rule == rule])


def _explained(title: str, findings: Sequence[Finding]) -> Iterator[str]:
    if findings:
        yield from (f"### {title}", "\n".join(map(_bullet, rows_of(findings))))


def _bullet(item: Item) -> str:
    names = ", ".join(dict.fromkeys(map(name, item.symbols)))
    reasons = "".join(dict.fromkeys(f" On purpose: {escape(f.waiver)}" for f in item.findings if f.waiver))
    return f"- {names}: {prose(cut(item.first.message, 400))}.{reasons}"


def _folded(title: str, findings: Sequence[Finding]) -> Iterator[str]:
    if findings:
        yield from (f"<details><summary>{title} ({len(findings):,})</summary>", by_header(findings), "</details>")
