"""A sync as a document: the verdict and what is left first, the long lists on request."""

import itertools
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

_LINES_OF_A_LOSS, _LOSSES_WITH_LINES, _ROWS, _FEW = 6, 5, 10, 3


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
    yield from _to_read(result, wanted, is_local=False)
    licences = (*record.incoming.licences, *record.incoming.dropped)
    rows = [(path, f"{licence.id}, {_fate(result, licence.id)}") for licence in licences for path in licence.paths]
    yield from section("New licences", PlaceList(rows))
    by_hand = [(item.path, item.explanation) for item in record.conflicts if not item.resolver and result.commit]
    yield from section("Resolved by hand", PlaceList(by_hand))
    yield from _to_look_up(result, wanted)


def _to_read(result: SyncResult, wanted: Collection[SyncListing], is_local: bool = True) -> Iterator[Block]:
    yield from _left(result, SyncListing.LEFT in wanted)
    for licence in result.licences:
        paths = PlaceList(words.by_folder([(path, "") for path in licence.paths]), _FEW)
        commands = map(CommandLine, words.decision_commands(result, "licence", licence.id))
        yield from section(f"A licence that the fork does not have: {licence.id}", paths, *commands)
    for folder in result.folders:
        ((name, size),) = words.folder_rows([folder])
        commands = map(CommandLine, words.decision_commands(result, "folder", folder.path))
        yield from section(f"A new top-level folder: {name} with {size}", *commands)
    yield from _losses(result, SyncListing.LEFT in wanted)
    yield from _findings(result, SyncListing.CHECK in wanted)
    offers: list[Block] = []
    for patch in result.patches[:_ROWS]:
        offers.append(Paragraph(f"{patch.commit[:9]} {cut(patch.subject, 60)}: {summary.listed(patch.paths, _FEW)}"))
        if is_local:
            offers.append(CommandLine(words.patch_command(result, patch)))
    yield from section("Upstream changed code that the fork has copied", *offers)
    yield from machine_code.sections(result.check.machine_code if result.check else ())
    yield from section("Fixed for the backend: review these", PlaceList(words.resolutions(result).get(FIXED, [])))
    if SyncListing.INCOMING in wanted or not result.resumed:
        most = None if SyncListing.INCOMING in wanted else _FEW
        others = [folder for folder in result.record.incoming.folders if folder not in result.folders]
        folders = PlaceList(words.folder_rows(others), most, "--list incoming")
        yield from section("New folders", folders)


def _left(result: SyncResult, in_full: bool) -> Iterator[Section]:
    blocks: list[Block] = [PlaceList(words.left(result, in_full), None if in_full else 2 * _ROWS, "--list left")]
    if command := words.keep_command(result):
        blocks.append(CommandLine(f"keep the fork's side for good: {command}"))
    for sentence, diff in itertools.islice(words.small_edits(result), None if in_full else 2):
        blocks += (Paragraph(sentence), Output(diff, "diff"))
    yield from section("Left for a person", *blocks)


def _losses(result: SyncResult, in_full: bool) -> Iterator[Section]:
    rows = [(words.place(loss), f"a change of {words.OWNERS[loss.side]}") for loss in result.lost]
    blocks: list[Block] = []
    if len(rows) > _LOSSES_WITH_LINES and not in_full:
        blocks += (PlaceList(words.by_folder(rows, "change"), 2 * _ROWS), Paragraph("--list left shows each."))
    else:
        for row, loss in zip(rows, result.lost, strict=True):
            blocks += (PlaceList([row]), Output("\n".join(loss.change.split("\n")[:_LINES_OF_A_LOSS]), "diff"))
    yield from section("Lost in the merge", *blocks)


def _findings(result: SyncResult, in_full: bool) -> Iterator[Block]:
    findings, failing = words.new_findings(result), result.check.failing if result.check else ()
    first = findings if in_full else [finding for finding in findings if finding in failing][:_FEW]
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
