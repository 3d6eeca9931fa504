"""A sync as the text of its pull request."""

from collections.abc import Iterator, Sequence

from forksync.merge.outcome import FIXED
from forksync.merge.sync.result import SyncResult
from forksync.render.check import summary
from forksync.render.check.markdown import LIMIT_BYTES
from forksync.render.sync import words
from forksync.render.text import code, cut, escape, prose

_ROWS = 300


def render(result: SyncResult) -> str:
    rows = _ROWS
    while True:
        page = "\n\n".join(_blocks(result, rows)) + "\n"
        if len(page.encode()) <= LIMIT_BYTES or not rows:
            return page
        rows = rows * 3 // 4


def _blocks(result: SyncResult, limit: int) -> Iterator[str]:
    record, resolved = result.record, words.resolutions(result)
    yield f"## {escape(words.headline(result))}"
    if result.status == "merged":
        yield prose(words.next_step(result))
    yield "\n".join(f"- **{name}:** {prose(cut(text, 2000))}" for name, text in words.facts(result))
    by_hand = [(item.path, item.explanation) for item in record.conflicts if not item.resolver and result.commit]
    licences = [
        (path, f"{licence.id}, {_fate(result, licence.id)}")
        for licence in (*record.incoming.licences, *record.incoming.dropped)
        for path in licence.paths
    ]
    findings = [
        (summary.place(finding), f"{finding.severity} `{finding.rule}`: {finding.message}{_commit(finding.commit)}")
        for finding in words.new_findings(result)
    ]
    to_read = {
        "Lost in the merge": [(words.place(loss), f"a change of {words.OWNERS[loss.side]}") for loss in result.lost],
        "Left for a person": words.left(result),
        "New findings": findings,
        "New licences": licences,
        "Resolved by hand": by_hand,
        "Fixed for the backend": resolved.pop(FIXED, []),
        "New folders": words.folder_rows(record.incoming.folders),
    }
    to_look_up = {
        **_grouped("Not in the merge", words.explained(result)),
        "Offered again": words.offered(result),
        "Builtins left without a wrapper": words.raw_builtins(result),
        **{f"Resolved: {name}": rows for name, rows in resolved.items()},
    }
    for title, rows in to_read.items():
        yield from (f"### {title}", _list(rows, limit)) if rows else ()
    for title, rows in to_look_up.items():
        if rows:
            yield from (f"<details><summary>{title} ({len(rows):,})</summary>", _list(rows, limit), "</details>")


def _grouped(title: str, rows: Sequence[words.Row]) -> dict[str, list[words.Row]]:
    groups: dict[str, list[words.Row]] = {}
    for place, what in rows:
        groups.setdefault(f"{title}: {what.replace('`', '')}", []).append((place, ""))
    return groups


def _fate(result: SyncResult, licence: str) -> str:
    if any(licence == undecided.id for undecided in result.licences):
        return "to be accepted or dropped"
    return "accepted" if licence in result.record.accepted_licences else "left out"


def _commit(commit: str | None) -> str:
    return f" (`{commit[:9]}`)" if commit else ""


def _list(rows: Sequence[words.Row], limit: int) -> str:
    lines = [f"- {code(cut(place, 300))}" + f": {prose(cut(what, 500))}" * bool(what) for place, what in rows[:limit]]
    return "\n".join([*lines, *([f"- and {len(rows) - limit:,} more"] if len(rows) > limit else [])])
