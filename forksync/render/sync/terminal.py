"""A sync for a terminal: the verdict and what is left first, the long lists on request."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from forksync.merge.outcome import FIXED, KEEP_FORK, by_resolver
from forksync.merge.sync.result import SyncResult
from forksync.policy.finding import Severity
from forksync.render.check import summary
from forksync.render.check import terminal as check_terminal
from forksync.render.check.formats import Listing as CheckListing
from forksync.render.layout import grid
from forksync.render.sync import words
from forksync.render.sync.listing import Listing
from forksync.render.text import count, cut, one_line

_LINES_OF_A_LOSS = 6
_ROWS = 10


def render(result: SyncResult, lists: Collection[Listing] = ()) -> RenderableType:
    record, wanted = result.record, set(Listing) if Listing.ALL in lists else set(lists)
    parts: list[RenderableType] = [
        Text(one_line(words.headline(result)), "bold green" if result.passed else "bold yellow")
    ]
    if result.record_file:
        parts += [*_section("Left for a person", words.left(result)), *_licences(result), *_lost(result)]
        parts += _findings(result, Listing.CHECK in wanted)
        parts += [*_section("Fixed for the backend: review these", words.resolutions(result).get(FIXED, []))]
        parts += _lists(result, wanted)
        places = [("branch", record.branch), ("worktree", record.worktree), ("record", str(result.record_file))]
        places += [("pull request", str(result.pull_request))] if result.pull_request else []
        parts += ["", grid([*words.facts(result), *_rolled_up(result, wanted), *places])]
    elif result.status == "aborted":
        parts += [Text(one_line(note)) for note in record.notes]
    parts += ["", Text(one_line(step), "bold")] if (step := words.next_step(result)) else []
    return Group(*parts)


def _licences(result: SyncResult) -> Iterator[RenderableType]:
    for licence in result.licences:
        yield from _title(f"A licence that the fork does not have: {licence.id}")
        yield _lines(licence.paths[:_ROWS], len(licence.paths), "--format json")
        yield _lines([f"{verb}: {command}" for verb, command in words.licence_commands(result, licence)])


def _lost(result: SyncResult) -> Iterator[RenderableType]:
    yield from _title("Lost in the merge") if result.lost else ()
    for loss in result.lost:
        yield Text(f"  {one_line(words.place(loss))}, a change of {words.OWNERS[loss.side]}")
        yield from (Text(f"    | {one_line(line)}", "dim") for line in loss.change.split("\n")[:_LINES_OF_A_LOSS])


def _findings(result: SyncResult, in_full: bool) -> Iterator[RenderableType]:
    if result.check and in_full:
        yield from (
            *_title("Check of the merge"),
            check_terminal.report(result.check, [CheckListing.ERRORS, CheckListing.WARNINGS]),
        )
        return
    findings = words.new_findings(result)
    failing = result.check.failing if result.check else ()
    first = [finding for finding in findings if finding in failing][:_ROWS]
    for finding in first:
        yield from ("", check_terminal.finding_in_full(finding))
    if rest := [finding for finding in findings if finding not in first]:
        shown = [
            finding for at, finding in enumerate(rest) if at < _ROWS or finding.severity is Severity.ERROR or in_full
        ]
        yield from _title("More findings" if first else "New findings" if result.check else "Semantic conflicts")
        lines = [f"{f.severity} {f.rule} {summary.place(f)}: {cut(one_line(f.message), 160)}  {f.id}" for f in shown]
        yield _lines(lines, len(rest), "--list check")
    if result.check and failing and (command := summary.first_waive_command(result.check)):
        yield from ("", grid([("accept one", command)]))


def _lists(result: SyncResult, wanted: Collection[Listing]) -> Iterator[RenderableType]:
    folders = words.folder_rows(result.record.incoming.folders)
    if folders and (Listing.INCOMING in wanted or not result.resumed):
        rows = folders if Listing.INCOMING in wanted else folders[:_ROWS]
        yield from _title("New folders")
        yield _lines([f"{path} {size}" for path, size in rows], len(folders), "--list incoming")
    for resolver, rows in words.resolutions(result).items() if Listing.RESOLVED in wanted else ():
        yield from _section(f"Resolved: {resolver}", rows if resolver != FIXED else [])
    if Listing.RESOLVED in wanted:
        yield from _section("Offered again", words.offered(result))
        yield from _section("Builtins left without a wrapper", words.raw_builtins(result))
    if Listing.OMITTED in wanted:
        yield from _section("Not in the merge, for a reason", words.explained(result))


def _rolled_up(result: SyncResult, wanted: Collection[Listing]) -> Iterator[words.Row]:
    record, adjustments = result.record, words.adjustments(result)
    resolved = [f"{number:,} {name}" for name, number in by_resolver(record.conflicts).items()]
    resolved += [f"{count(len(adjustments), 'other edit')}"] if adjustments else []
    resolved += [f"{count(len(record.left_raw), 'builtin')} left without a wrapper"] if record.left_raw else []
    if resolved and Listing.RESOLVED not in wanted:
        yield "resolved", f"{', '.join(resolved)}  (--list resolved)"
    for path, hunks in Counter(item.path for item in adjustments if item.resolver == KEEP_FORK).items():
        yield "kept", f"{path}, without {count(hunks, 'change')} of upstream"
    if result.omissions is not None and not result.lost and Listing.OMITTED not in wanted:
        number = len(words.omissions(result))
        absent = f"{count(number, 'change')} not in the merge, each for a reason  (--list omitted)"
        yield "audit", absent if number else "every change of either side is in the merge"


def _title(text: str) -> tuple[RenderableType, ...]:
    return "", Text(one_line(text), "bold underline")


def _lines(lines: Sequence[str], total: int = 0, option: str = "") -> Text:
    more = [f"… and {total - len(lines):,} more  ({option})"] if total > len(lines) else []
    return Text("\n".join(f"  {one_line(line)}" for line in (*lines, *more)), no_wrap=True, overflow="ignore")


def _section(title: str, rows: Sequence[words.Row]) -> Iterator[RenderableType]:
    """The places, under what they have in common."""
    places: dict[str, list[str]] = {}
    for place, what in rows:
        places.setdefault(what, []).append(place)
    yield from _title(title) if rows else ()
    for what, group in places.items():
        yield Text(f"  {one_line(what)}", "dim")
        yield Text("\n".join(f"    {one_line(place)}" for place in group), no_wrap=True, overflow="ignore")
