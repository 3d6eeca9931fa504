"""A sync as a document: the verdict and what is left first, the long lists on request."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from forksync.merge.outcome import FIXED, KEEP_FORK, by_resolver
from forksync.merge.sync.result import SyncResult
from forksync.policy.finding import Severity
from forksync.render import machine_code
from forksync.render.check import summary
from forksync.render.document import (
    Block,
    CommandLine,
    Facts,
    Output,
    Paragraph,
    PlaceList,
    Section,
    Title,
    Tone,
    section,
)
from forksync.render.markdown import draw
from forksync.render.sync import words
from forksync.render.sync.listing import SyncListing
from forksync.render.text import count, cut

_LINES_OF_A_LOSS, _ROWS = 6, 10


def document(result: SyncResult, lists: Collection[SyncListing] = ()) -> Iterator[Block]:
    record, wanted = result.record, set(SyncListing) if SyncListing.ALL in lists else set(lists)
    yield Title(words.headline(result), Tone.GOOD if result.passed else Tone.DOUBTFUL)
    if result.record_file:
        yield from (*_to_read(result, wanted), *_to_look_up(result, wanted))
        places = [("branch", record.branch), ("worktree", record.worktree), ("record", str(result.record_file))]
        if result.pull_request:
            places.append(("pull request", str(result.pull_request)))
        yield Facts([*words.facts(result), *_rolled_up(result, wanted), *places])
    elif result.status == "aborted":
        yield from map(Paragraph, record.notes)
    yield Title(words.next_step(result) or "")


def pull_request(result: SyncResult) -> Iterator[Block]:
    """Yield the text for the pull request, with the long lists in full and no local path."""
    record, wanted = result.record, set(SyncListing) - {SyncListing.CHECK}
    yield Title(words.headline(result))
    yield Paragraph(words.next_step(result) if result.status == "merged" else "")
    yield Facts(list(words.facts(result)))
    yield from _to_read(result, wanted)
    licences = (*record.incoming.licences, *record.incoming.dropped)
    rows = [(path, f"{licence.id}, {_fate(result, licence.id)}") for licence in licences for path in licence.paths]
    yield from section("New licences", PlaceList(rows))
    by_hand = [(item.path, item.explanation) for item in record.conflicts if not item.resolver and result.commit]
    yield from section("Resolved by hand", PlaceList(by_hand))
    yield from _to_look_up(result, wanted)


def _to_read(result: SyncResult, wanted: Collection[SyncListing]) -> Iterator[Block]:
    yield from section("Left for a person", PlaceList(words.left(result)))
    for licence in result.licences:
        commands = (CommandLine(f"{verb}: {command}") for verb, command in words.licence_commands(result, licence))
        paths = PlaceList([(path, "") for path in licence.paths], _ROWS)
        yield from section(f"A licence that the fork does not have: {licence.id}", paths, *commands)
    losses: list[Block] = []
    for loss in result.lost:
        losses.append(PlaceList([(words.place(loss), f"a change of {words.OWNERS[loss.side]}")]))
        losses.append(Output("\n".join(loss.change.split("\n")[:_LINES_OF_A_LOSS]), "diff"))
    yield from section("Lost in the merge", *losses)
    yield from _findings(result, SyncListing.CHECK in wanted)
    yield from machine_code.sections(result.check.machine_code if result.check else ())
    yield from section("Fixed for the backend: review these", PlaceList(words.resolutions(result).get(FIXED, [])))
    if SyncListing.INCOMING in wanted or not result.resumed:
        most = None if SyncListing.INCOMING in wanted else _ROWS
        folders = PlaceList(words.folder_rows(result.record.incoming.folders), most, "--list incoming")
        yield from section("New folders", folders)


def _findings(result: SyncResult, in_full: bool) -> Iterator[Block]:
    findings, failing = words.new_findings(result), result.check.failing if result.check else ()
    first = findings if in_full else [finding for finding in findings if finding in failing][:_ROWS]
    rest = [finding for finding in findings if finding not in first]
    rows = [(summary.place(f), f"{f.severity} `{f.rule}`: {cut(f.message, 160)}  {f.id}") for f in rest]
    most = max(_ROWS, sum(finding.severity is Severity.ERROR for finding in rest))
    title = "New findings" if result.check else "Semantic conflicts"
    yield from section(title, *first, PlaceList(rows, most, "--list check"))
    if result.check and failing and (command := summary.first_waive_command(result.check)):
        yield Facts([("accept one", command)])


def _to_look_up(result: SyncResult, wanted: Collection[SyncListing]) -> Iterator[Section]:
    lists: dict[str, Sequence[words.Row]] = {}
    if SyncListing.RESOLVED in wanted:
        lists |= {f"Resolved: {name}": rows for name, rows in words.resolutions(result).items() if name != FIXED}
        lists |= {"Offered again": words.offered(result), "Builtins left without a wrapper": words.raw_builtins(result)}
    if SyncListing.OMITTED in wanted:
        lists["Not in the merge, for a reason"] = words.explained(result)
    for title, rows in lists.items():
        yield from section(f"{title} ({len(rows):,})", PlaceList(rows), is_folded=True)


def _rolled_up(result: SyncResult, wanted: Collection[SyncListing]) -> Iterator[words.Row]:
    record, adjustments = result.record, words.adjustments(result)
    resolved = [f"{number:,} {name}" for name, number in by_resolver(record.conflicts).items()]
    if adjustments:
        resolved.append(f"{count(len(adjustments), 'other edit')}")
    if record.left_raw:
        resolved.append(f"{count(len(record.left_raw), 'builtin')} left without a wrapper")
    if resolved and SyncListing.RESOLVED not in wanted:
        yield "resolved", f"{', '.join(resolved)}  (--list resolved)"
    for path, hunks in Counter(item.path for item in adjustments if item.resolver == KEEP_FORK).items():
        yield "kept", f"{path}, without {count(hunks, 'change')} of upstream"
    if result.omissions is not None and not result.lost and SyncListing.OMITTED not in wanted:
        number = len(words.omissions(result))
        absent = f"{count(number, 'change')} not in the merge, each for a reason  (--list omitted)"
        yield "audit", absent if number else "every change of either side is in the merge"


def _fate(result: SyncResult, licence: str) -> str:
    if any(licence == undecided.id for undecided in result.licences):
        return "to be accepted or dropped"
    return "accepted" if licence in result.record.accepted_licences else "left out"


def markdown(result: SyncResult) -> str:
    return draw(pull_request(result))
