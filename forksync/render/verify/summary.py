"""What every report of `verify` says, in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync.clients.results import ChangedCode, ClientKind, ClientResult, VerifyReport, by_cause
from forksync.clients.results import ClientStatus as Status
from forksync.render.text import count


@dataclass(frozen=True)
class Problem:
    """One cause, or one client whose code differs."""

    label: str
    title: str
    rows: Sequence[tuple[str, str]]
    output: str = ""


def verdict(report: VerifyReport) -> str:
    if report.exit_status:
        return "FAIL" if report.exit_status == 1 else "INCOMPLETE"
    if report.lacks_a_compiler and any(result.status is Status.COMPILES for result in report.results):
        return "COMPILES"
    judged = any(result.status in (Status.IDENTICAL, Status.COMPILES, Status.DIFFERS) for result in report.results)
    return "PASS" if judged or not (report.results or report.unreached) else "NOT VERIFIED"


def headline(report: VerifyReport) -> str:
    counts = Counter(map(status_of, sorted(report.results, key=order)))
    parts = [f"{number:,} {status}" for status, number in counts.items()] or ["no client to compile"]
    parts += [f"{ran:,} ran"] if (ran := sum(result.ran for result in report.results)) else []
    unreached = f"; {count(len(report.unreached), 'change')} not reached" if report.unreached else ""
    return f"{verdict(report)}  {', '.join(parts)}{unreached}"


def status_of(result: ClientResult) -> str:
    return f"{result.status} before this change" if result.existing else result.status


def name_of(result: ClientResult) -> str:
    return f"{result.client} ({result.variant})" if result.kind is ClientKind.CMAKE else result.client


def order(result: ClientResult) -> tuple[bool, int]:
    return not result.fails, list(Status).index(result.status)


def in_order(results: Sequence[ClientResult]) -> list[ClientResult]:
    return sorted(results, key=order)


def context(report: VerifyReport) -> Iterator[tuple[str, str]]:
    for role, tree in report.trees.items():
        yield role, tree.label + (f" at {tree.commit[:9]}" if tree.commit and tree.commit[:9] not in tree.label else "")
    yield from (("compiler", tool) for tool in report.tools)
    yield from [("shard", report.shard)] if report.shard else ()
    yield from (("note", note) for note in report.notes)


def problems(report: VerifyReport) -> Iterator[Problem]:
    results = sorted(report.results, key=order)
    for cause, affected in by_cause(results):
        label = ("broken" if cause.breaks else "differs") + " before this change" * all(r.existing for r in affected)
        names = [name_of(result) for result in affected]
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
        title = f"{cause.path}:{cause.line}" + (f"  {cause.symbol}" if cause.symbol else "")
        yield Problem(label, title, [("why", cause.message), ("clients", listed)])
    for result in results:
        if result.status is Status.DIFFERS and result.kind is ClientKind.UPSTREAM:
            edits = [f"{cause.path}:{cause.line} {cause.symbol}".strip() for cause in result.causes]
            listed = ", ".join(edits[:4]) + (f" and {len(edits) - 4:,} more" if len(edits) > 4 else "")
            rows = [("what", result.reason), *([("suspects", listed)] if edits else [])]
            yield Problem(status_of(result), result.client, rows, result.output)


def remark(result: ClientResult) -> str:
    """For the list of clients, which follows the problems and does not repeat them."""
    if result.status is Status.BROKEN and result.kind in (ClientKind.UPSTREAM, ClientKind.FORK):
        return ", ".join(f"{cause.path}:{cause.line}" for cause in result.causes)
    return "" if result.status in (Status.BROKEN, Status.DIFFERS) else result.reason


def place(code: ChangedCode) -> str:
    return f"{code.path}:{code.line} {code.symbol}".strip()
