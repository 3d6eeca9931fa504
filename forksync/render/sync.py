"""The outcome of `sync`, for a terminal, as JSON, and as Markdown for the pull request."""

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from rich.console import Group, RenderableType
from rich.text import Text

from forksync.merge.outcome import Adjustment, Conflict, by_resolver
from forksync.merge.sync.audit import Omission, Reason, Side
from forksync.merge.sync.result import SyncResult
from forksync.render import json as check_json
from forksync.render.check import markdown as check_markdown
from forksync.render.check import terminal as check_terminal
from forksync.render.layout import grid
from forksync.render.text import code, count, escape, one_line, prose

_FEW = 3
_MARKDOWN_ROWS = 150
_LISTED_PLACES = 12
_LINES_OF_A_LOSS = 6
_REASONS = {
    Reason.ACCEPTED: "accepted as lost",
    Reason.BY_HAND: "in a conflict that was resolved by hand",
    Reason.REWRITTEN: "rewritten in the merge",
    Reason.CHANGED_BY_FORK: "at places that the fork had changed itself",
    Reason.DROPPED: "in files that stay out of the fork",
    Reason.SUPERSEDED: "taken from upstream earlier, and changed by upstream since",
}
_OWNERS = {Side.FORK: "the fork", Side.UPSTREAM: "upstream"}


def headline(result: SyncResult) -> str:
    record = result.record
    settled = sum(by_resolver(record.conflicts).values())
    tally = f"{settled:,} of {count(len(record.conflicts), 'conflicted file')} resolved automatically"
    failure = f"it loses {count(len(result.lost), 'change')}" if result.lost else "the check fails"
    return {
        "up-to-date": f"The fork already has {record.target}. Nothing was done.",
        "aborted": f"The merge of {record.target} is dropped, with its branch and worktree.",
        "conflicts": f"{count(len(result.remaining), 'file')} left for a person; {tally}",
        "check-failed": f"{record.target} is merged on {record.branch}, but {failure}; {tally}",
        "merged": f"{record.target} is merged on {record.branch}; {tally}",
    }[result.status]


def next_step(result: SyncResult) -> str:
    record = result.record
    if result.status == "aborted" and result.commit:
        return f"To get the worktree's files back: git branch RESCUED {result.commit[:12]}"
    again = f"cd {shlex.quote(record.worktree)}, then: forksync sync --continue  (or --abort)"
    if result.lost:
        accept = f"--accept-loss {shlex.quote(result.lost[0].path)}"
        return f"Put the lost changes back, or add {accept} for each file where that is meant. {again}"
    return {
        "conflicts": f"Resolve the files above. {again}",
        "check-failed": f"Fix or waive the findings above. {again}",
        "merged": f"Review {record.branch}, and land it with a merge commit: a squash would lose upstream's parent.",
    }.get(result.status, "")


def resolutions(conflicts: Sequence[Conflict], adjustments: Sequence[Adjustment]) -> dict[str, list[tuple[str, str]]]:
    """Every automatic resolution as (place, what was done), by resolver. Dropped files are counted by folder."""
    listed: dict[str, list[tuple[str, str]]] = {}
    for conflict in conflicts:
        if conflict.resolver:
            listed.setdefault(conflict.resolver, []).append((conflict.path, conflict.explanation))
    for adjustment in adjustments:
        listed.setdefault(adjustment.resolver, []).append((_place(adjustment), adjustment.explanation))
    if dropped := listed.pop("dropped", None):
        sizes = Counter(_area(path) for path, _ in dropped)
        folders = [
            (f"{size:,} files in {folder}", "the fork dropped them, or their folder")
            for folder, size in sizes.items()
            if size > _FEW
        ]
        listed["dropped"] = sorted(folders + [row for row in dropped if sizes[_area(row[0])] <= _FEW])
    return listed


def _area(path: str) -> str:
    return "".join(f"{part}/" for part in path.split("/")[:-1][:2]) or path


def _left(result: SyncResult) -> list[tuple[str, str]]:
    why = {conflict.path: conflict.explanation for conflict in result.record.conflicts}
    return [(path, why.get(path, "unmerged")) for path in result.remaining]


def _raw(result: SyncResult) -> list[tuple[str, str]]:
    return [(_place(builtin), builtin.explanation) for builtin in result.record.left_raw]


def _place(item: Adjustment | Omission) -> str:
    return item.path + (f":{item.line}" if item.line else "")


def _explained(result: SyncResult) -> list[tuple[str, str]]:
    """The files with changes that are absent for a reason. A long list is counted by folder."""
    rows = []
    for (reason, why), side in itertools.product(_REASONS.items(), Side):
        paths = Counter(item.path for item in result.omissions or () if (item.reason, item.side) == (reason, side))
        title = f"{count(paths.total(), 'change')} of {_OWNERS[side]}, {why}"
        if reason is Reason.SUPERSEDED and len(paths) > _LISTED_PLACES:
            rows.append((count(len(paths), "file"), title))
        elif reason is Reason.DROPPED and len(paths) > _LISTED_PLACES:
            rows += [(f"{folder} ({size:,})", title) for folder, size in Counter(map(_area, paths)).items()]
        else:
            rows += [(path + f" ({size:,})" * (size > 1), title) for path, size in paths.items()]
    return rows


def _audit(result: SyncResult) -> Iterator[RenderableType]:
    if result.omissions == ():
        yield from ("", Text("Every change of either side is in the merge."))
    yield from _section("Not in the merge, for a reason", _explained(result))
    yield from ("", Text("Lost in the merge", "bold red underline")) if result.lost else ()
    for loss in result.lost:
        yield Text(f"  {one_line(_place(loss))}, a change of {_OWNERS[loss.side]}")
        yield from (Text(f"    | {one_line(line)}", "dim") for line in loss.change.split("\n")[:_LINES_OF_A_LOSS])


def terminal(result: SyncResult) -> RenderableType:
    record = result.record
    verdict = Text(one_line(headline(result)), "bold green" if result.passed else "bold yellow")
    parts: list[RenderableType] = [verdict]
    if result.record_file:
        facts = [("merge", f"{record.target} at {record.target_commit[:9]}, from the base {record.base}")]
        facts += [("branch", record.branch), ("worktree", record.worktree)]
        facts += [("review", f"each resolution with its text: {result.record_file}")]
        parts += ["", grid([*facts, *(("note", note) for note in record.notes)])]
        if not result.resumed or result.status == "merged":
            for resolver, rows in resolutions(record.conflicts, record.adjustments).items():
                parts += _section(f"Resolved: {resolver}", rows)
            parts += _section("Builtins left without a wrapper", _raw(result))
        parts += [*_section("Left for a person", _left(result)), *_audit(result)]
    elif result.status == "aborted":
        parts += [Text(one_line(note)) for note in record.notes]
    if result.check:
        parts += ["", Text("Check of the merge", "bold underline"), check_terminal.report(result.check)]
    parts += ["", verdict] if result.record_file else []
    parts += [Text(one_line(step))] if (step := next_step(result)) else []
    return Group(*parts)


def _section(title: str, rows: Sequence[tuple[str, str]]) -> Iterator[RenderableType]:
    """The places, under what they have in common."""
    places: dict[str, list[str]] = {}
    for place, what in rows:
        places.setdefault(what, []).append(place)
    yield from ("", Text(title, "bold underline")) if rows else ()
    for what, group in places.items():
        yield Text(f"  {one_line(what)}", "dim")
        yield Text("\n".join(f"    {one_line(place)}" for place in group), no_wrap=True, overflow="ignore")


def markdown(result: SyncResult) -> str:
    record = result.record
    blocks = [f"## {escape(headline(result))}", *map(prose, record.notes)]
    sections = {
        "Lost in the merge": [(_place(loss), f"a change of {_OWNERS[loss.side]}") for loss in result.lost],
        "Left for a person": _left(result),
        "Not in the merge, for a reason": _explained(result),
        "Builtins left without a wrapper": _raw(result),
    }
    if result.record_file:
        sections |= {
            f"Resolved: {name}": rows for name, rows in resolutions(record.conflicts, record.adjustments).items()
        }
    for title, rows in sections.items():
        if rows:
            lines = [f"- {code(place)}: {prose(what)}" for place, what in rows[:_MARKDOWN_ROWS]]
            lines += [f"- and {len(rows) - _MARKDOWN_ROWS:,} more"] if len(rows) > _MARKDOWN_ROWS else []
            blocks += [f"### {title}", "\n".join(lines)]
    blocks += [check_markdown.render(result.check).removeprefix(check_markdown.MARKER)] if result.check else []
    return "\n\n".join(blocks) + "\n"


def json(result: SyncResult) -> str:
    record = result.record
    document: dict[str, Any] = {
        "schema": check_json.SCHEMA,
        "status": result.status,
        "passed": result.passed,
        "target": record.target,
        "trees": {
            "fork": {"commit": record.fork_commit},
            "upstream": {"commit": record.target_commit},
            "base": {"commit": record.base_commit},
        },
        "branch": record.branch if result.status != "up-to-date" else None,
        "worktree": record.worktree if result.record_file else None,
        "commit": result.commit,
        "remaining": result.remaining,
        "conflicts": record.conflicts,
        "adjustments": record.adjustments,
        "left_raw": record.left_raw,
        "omissions": result.omissions,
        "notes": record.notes,
        "check": msgspec.json.decode(check_json.render(result.check)) if result.check else None,
    }
    return check_json.dumps(document)
