"""`verify` as a document: the verdict, each problem once, the clients, and the code that none of them reaches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync.clients.results import Cause, ClientKind, ClientResult, VerifyReport, by_cause
from forksync.clients.results import ClientStatus as Status
from forksync.render import machine_code
from forksync.render.check.summary import listed
from forksync.render.document import Block, Facts, Output, PlaceList, Section, Title, section, verdict_tone
from forksync.render.markdown import draw
from forksync.render.text import at_commit, count

_WITH_OUTPUT, _UNREACHED = 3, 30
_JUDGED = (Status.IDENTICAL, Status.CHANGED, Status.COMPILES, Status.DIFFERS)


def document(report: VerifyReport) -> Iterator[Block]:
    title, results = Title(headline(report), verdict_tone(verdict(report))), sorted(report.results, key=order)
    yield title
    yield Facts(list(_context(report)))
    yield from _problems(results)
    yield from machine_code.sections([result.code for result in results])
    rows = [(status_of(result), f"{name_of(result)}: {remark(result)}".removesuffix(": ")) for result in results]
    yield from section("Clients", Facts(rows))
    unreached = [(f"{code.path}:{code.line} {code.symbol}".strip(), code.reason) for code in report.unreached]
    yield from section(f"Changed code that no client reached ({len(unreached):,})", PlaceList(unreached, _UNREACHED))
    if report.exit_status:
        yield title


def verdict(report: VerifyReport) -> str:
    if report.exit_status:
        return "FAIL" if report.exit_status == 1 else "INCOMPLETE"
    lacks_a_tool = report.lacks_a_compiler or any(result.no_machine_code for result in report.results)
    if lacks_a_tool and any(result.status is Status.COMPILES for result in report.results):
        return "COMPILES"
    judged = any(result.status in _JUDGED or result.accepted for result in report.results)
    return "PASS" if judged or not (report.results or report.unreached) else "NOT VERIFIED"


def headline(report: VerifyReport) -> str:
    counts = Counter(map(status_of, sorted(report.results, key=order)))
    parts = [f"{number:,} {status}" for status, number in counts.items()] or ["no client to compile"]
    if ran := sum(result.ran for result in report.results):
        parts.append(f"{ran:,} ran")
    unreached = f"; {count(len(report.unreached), 'change')} not reached" if report.unreached else ""
    unfinished = f"; {report.unfinished}" if report.unfinished else ""
    return f"{verdict(report)}  {', '.join(parts)}{unreached}{unfinished}"


def status_of(result: ClientResult) -> str:
    if result.accepted:
        return f"{result.status} (accepted)"
    return f"{result.status} before this change" if result.existing else result.status


def name_of(result: ClientResult) -> str:
    return f"{result.client} ({result.variant})" if result.kind is ClientKind.CMAKE else result.client


def order(result: ClientResult) -> tuple[bool, int]:
    return not result.fails, list(Status).index(result.status)


def _context(report: VerifyReport) -> Iterator[tuple[str, str]]:
    for role, tree in report.trees.items():
        yield role, at_commit(tree.label, tree.commit)
    yield from (("compiler", tool) for tool in report.tools)
    if report.shard:
        yield "shard", report.shard
    yield from (("note", note) for note in report.notes)


@dataclass(frozen=True)
class Problem:
    label: str
    place: str
    reason: str
    results: Sequence[ClientResult]
    has_message: bool = False
    """Whether `reason` is a compiler's, so that no diff is needed."""


def names_of(problem: Problem) -> list[str]:
    return list(map(name_of, problem.results))


def problems(results: Sequence[ClientResult]) -> list[Problem]:
    """Give one for each cause, and one for each client that fails without a known cause."""
    groups: dict[tuple[str, str, str], tuple[Cause, dict[str, ClientResult]]] = {}
    for cause, affected in by_cause(results):  # the edits of one declaration have no message to tell them apart
        group = groups.setdefault((cause.path, cause.symbol, cause.message if cause.symbol else cause.key), (cause, {}))
        group[1].update((name_of(result), result) for result in affected)
    found = []
    for cause, by_name in groups.values():
        label, clients = "broken" if cause.breaks else "differs", list(by_name.values())
        if all(result.existing for result in clients):
            label += " before this change"
        elif not any(result.fails for result in clients):
            label += " (accepted)"
        place = f"{cause.path}:{cause.line} {cause.symbol}".rstrip()
        found.append(Problem(label, place, cause.message or clients[0].reason, clients, bool(cause.message)))
    # The table of machine code explains those that have regressed.
    unexplained = (one for one in results if one.fails and not one.causes and one.status is not Status.REGRESSED)
    return [*found, *(Problem(status_of(one), one.client, one.reason, [one]) for one in unexplained)]


def _problems(results: Sequence[ClientResult]) -> Iterator[Section]:
    shown: set[str] = set()
    for problem in problems(results):
        first, output = problem.results[0], Output("")
        if first.fails and not problem.has_message and first.client not in shown and len(shown) < _WITH_OUTPUT:
            shown.add(first.client)
            output = Output(first.output, "diff")
        facts = [("why" if problem.has_message else "what", problem.reason)]
        if first.causes:
            facts.append(("clients", listed(names_of(problem), 3)))
        yield from section(f"{problem.label} {problem.place}", Facts(facts), output)


def remark(result: ClientResult) -> str:
    """Return a client's remark for the list of clients, without repeating the problems shown above it."""
    if result.causes and result.kind in (ClientKind.UPSTREAM, ClientKind.FORK):
        return listed(list(dict.fromkeys(f"{cause.path}:{cause.line}" for cause in result.causes)), 3)
    return "" if result.causes or (result.status is Status.DIFFERS and result.fails) else result.reason


def markdown(result: VerifyReport) -> str:
    return draw(document(result))
