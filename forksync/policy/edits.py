"""Reports what a change does to the config and the baseline that judge it."""

import json
import tomllib
from collections.abc import Iterator
from typing import Any

from forksync.policy.baseline import Baseline
from forksync.policy.finding import Finding
from forksync.policy.notice import notice
from forksync.policy.since import Known
from forksync.policy.waivers import waiver_lines

_LISTED = 20


def config_edits(before: str | None, after: str | None, path: str) -> Iterator[Finding]:
    """One finding for the settings, and one for each waiver added or altered. Comments and layout do not count."""
    old, new = _table(before), _table(after)
    old_waivers, new_waivers = (
        [_lines(waiver) for waiver in _as_list(table.pop("waiver", []))] for table in (old, new)
    )
    yield from _setting_edits(dict(_settings(old)), dict(_settings(new)), before, after, path)
    yield from _waiver_edits(old_waivers, new_waivers, after or "", path)


def _setting_edits(
    old: dict[str, str], new: dict[str, str], before: str | None, after: str | None, path: str
) -> Iterator[Finding]:
    if keys := sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
        removed, added = ("\n".join(f"{key} = {side[key]}" for key in keys if key in side) for side in (old, new))
        verb = "adds" if before is None else "deletes" if after is None else "edits"
        rows = enumerate((after or "").split("\n"), 1)
        yield notice(
            "policy_edited",
            f"{removed}\0{added}",
            symbol=path,
            path=path,
            line=next((number for number, row in rows if row.lstrip("[ ").startswith(keys[0].split(".")[0])), 1),
            message=f"This change {verb} the settings that judge it: {', '.join(keys)}.",
            before=removed,
            after=added,
        )


def _waiver_edits(old: list[str], new: list[str], config_text: str, path: str) -> Iterator[Finding]:
    """Reports added, altered and removed waivers. Each is given as its `key = value` lines, in any order."""
    had, has = ({frozenset(text.split("\n")) for text in side} for side in (old, new))
    for text, line in zip(new, waiver_lines(config_text, len(new)), strict=True):
        if frozenset(text.split("\n")) not in had:
            message = "This change adds or alters a waiver, which applies to the change itself."
            yield notice("policy_edited", text, symbol="waiver", path=path, line=line, message=message, after=text)
    if removed := "\n\n".join(text for text in old if frozenset(text.split("\n")) not in has):
        yield notice(
            "policy_edited",
            f"removed\0{removed}",
            symbol="waiver",
            path=path,
            line=1,
            message="This change removes or replaces waivers.",
            before=removed,
            is_minor=True,
        )


def baseline_edits(before: Baseline | None, after: Baseline | None, path: str) -> Iterator[Finding]:
    old, new = (side.findings if side else () for side in (before, after))
    had, has = Known(old), Known(new)
    added = [entry for entry in new if not had.covers(entry)]
    removed = [entry for entry in old if not has.covers(entry)]
    if added or removed:
        was, now = (
            "\n".join(f"{entry.severity} {entry.rule} {entry.symbol} ({entry.path})" for entry in side[:_LISTED])
            + (f"\n… {len(side) - _LISTED:,} more" if len(side) > _LISTED else "")
            for side in (removed, added)
        )
        yield notice(
            "policy_edited",
            " ".join(entry.id for entry in (*removed, *added)),
            symbol=path,
            path=path,
            line=1,
            message=f"This change edits the baseline: {len(added):,} accepted, {len(removed):,} dropped.",
            before=was,
            after=now,
            is_minor=not added,
        )


def _table(text: str | None) -> dict[str, Any]:
    try:
        return tomllib.loads(text or "")
    except (tomllib.TOMLDecodeError, RecursionError):  # the change may be the one that fixes it
        return {}


def _as_list(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _settings(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, default=str, ensure_ascii=False, sort_keys=True)


def _lines(table: dict[str, Any]) -> str:
    return "\n".join(f"{key} = {value}" for key, value in _settings(table))
