"""After a small edit: a unit's cached snapshot from before it, with the edited headers parsed again."""

from collections.abc import Callable, Collection
from dataclasses import replace

from forksync import cache
from forksync.api.snapshot import Diagnostic, Snapshot
from forksync.parse.unit import Unit

_MAX_EDITED = 4


def from_before_the_edit(
    unit: Unit, compiler: str, exposed: Callable[[str], frozenset[str] | None], parse: Callable[[Unit], Snapshot]
) -> Snapshot | None:
    """None if only a parse of the whole unit will do. `exposed` is `exposed_by_edit`."""
    texts, near = unit.texts, unit.texts.near
    edited = sorted(path for path in unit.reached if near and texts.ids[path] != near.ids.get(path))
    if near is None or not 0 < len(edited) <= _MAX_EDITED or any(path not in near.ids for path in edited):
        return None
    if unit.preamble or unit.replacements.keys() & edited:
        return None
    compiled = {path: exposed(path) for path in edited if path not in unit.unseen}
    if None in compiled.values():
        return None
    ids, walk = {path: near.ids[path] for path in edited}, unit.walk or frozenset()
    # Before the edit a header may have been as in base, and so not walked.
    walks = (unit.walk, walk - set(edited)) if unit.is_whole else (unit.walk,)
    found = (cache.load(replace(unit, walk=one).key(compiler, ids), Snapshot) for one in dict.fromkeys(walks))
    earlier = next((one for one in found if one), None)
    if earlier is None or any(earlier.instantiated.get(path, set()) & (own or set()) for path, own in compiled.items()):
        return None
    # What a profile does not compile can only move what it does.
    if not compiled and walk.isdisjoint(edited) and not _errors_about(earlier, edited):
        return earlier
    if unit.walk is None:
        return None
    roots = tuple(dict.fromkeys((*texts.settings.first[:1], *edited)))
    small = replace(unit, roots=roots, reached=texts.reach(roots), walk=walk & set(edited), is_whole=False)
    return _patched(earlier, parse(small), edited) if len(small.reached) < len(unit.reached) else None


def _errors_about(snapshot: Snapshot, paths: Collection[str]) -> list[Diagnostic]:
    return [one for one in snapshot.errors if one.path in paths or any(path in paths for path, _ in one.trail)]


def _patched(earlier: Snapshot, fresh: Snapshot, edited: Collection[str]) -> Snapshot | None:
    """None unless the edited headers have just the errors that they had: any other needs the whole parse to judge."""
    before, now = _errors_about(earlier, edited), _errors_about(fresh, edited)
    if [(one.path, one.message) for one in now] != [(one.path, one.message) for one in before]:
        return None
    moved = dict(zip(before, now, strict=True))
    decls = {path: found for path, found in earlier.decls.items() if path not in edited}
    decls |= {path: found for path, found in fresh.decls.items() if path in edited}
    instantiated = dict(earlier.instantiated)
    for path, names in fresh.instantiated.items():
        instantiated[path] = names | instantiated.get(path, frozenset())
    return Snapshot(dict(sorted(decls.items())), tuple(moved.get(one, one) for one in earlier.errors), instantiated)
