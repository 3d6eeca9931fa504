"""After a small edit: a unit's cached snapshot from before it, with as little as possible parsed again."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from forksync import cache
from forksync.api.diff import builds
from forksync.api.model.snapshot import Diagnostic, Snapshot
from forksync.cxx.tokens import mentions
from forksync.parse.edits import Edit
from forksync.parse.rivals import Rivals
from forksync.parse.unit import Unit

_MAX_EDITED = 4
# The parse of an edit's users is wasted if their errors change, so it must be well below the whole.
_MAX_SHARE = 2 / 3
Parse = Callable[[Unit], Snapshot]


def from_before_the_edit(unit: Unit, compiler: str, edit_of: Callable[[str], Edit], parse: Parse) -> Snapshot | None:
    """None if only a parse of the whole unit will do."""
    texts, near = unit.texts, unit.texts.near
    edited = sorted(path for path in unit.reached if near and texts.ids[path] != near.ids.get(path))
    if near is None or not 0 < len(edited) <= _MAX_EDITED or any(path not in near.ids for path in edited):
        return None
    if unit.preamble or unit.replacements.keys() & edited:
        return None
    ids, walk = {path: near.ids[path] for path in edited}, unit.walk or frozenset()
    # Before the edit a header may have been as in base, and so not walked.
    walks = (unit.walk, walk - set(edited)) if unit.is_whole else (unit.walk,)
    kept = (cache.load(replace(unit, walk=one).key(compiler, ids), Snapshot) for one in dict.fromkeys(walks))
    earlier = next((one for one in kept if one), None)
    if earlier is None:
        return None
    compiled = {path: edit_of(path) for path in edited if path not in unit.unseen}
    # What a profile does not compile can only move what it does.
    if not compiled and walk.isdisjoint(edited) and not _errors_about(earlier, edited):
        return earlier
    if unit.walk is None or unit.surroundings is None:
        return None
    (tree, unwalked), used = unit.surroundings, earlier.instantiated
    rivals = Rivals(compiled, tree, unit.roots, unwalked().decls | earlier.decls)
    showing = [one for path, one in compiled.items() if one.bodies is None or one.bodies & used.get(path, set())]
    unit = replace(unit, precompiled=unit.precompiled or unit.precompiled_since)
    if showing:
        found = _with_the_users(unit, earlier, edited, showing, rivals, parse)
    else:
        found = _without_the_users(unit, earlier, edited, rivals, parse)
    return found or (_if_nothing_is_hidden(earlier, parse(unit)) if unit.precompiled_since else None)


def _if_nothing_is_hidden(earlier: Snapshot, fresh: Snapshot) -> Snapshot | None:
    """An error that is gone may have been a use of a precompiled header before its include."""
    return None if builds.new_errors(fresh.errors, earlier.errors) else fresh


def _without_the_users(
    unit: Unit, earlier: Snapshot, edited: Sequence[str], rivals: Rivals, parse: Parse
) -> Snapshot | None:
    """Parses the edited headers with ever more of what came before them, until they have the errors that they had."""
    texts, first = unit.texts, unit.texts.settings.first
    tried: dict[tuple[str, ...], Snapshot] = {}

    def behind(*way: str) -> Snapshot | None:
        roots = tuple(dict.fromkeys((*way, *edited)))
        part = _part(unit, roots, edited)
        if roots in tried or len(part.reached) >= len(unit.reached):
            return None
        tried[roots] = parse(part)
        return _patched(earlier, tried[roots], edited, edited)

    # By themselves, where that is much the cheaper. Then as the unit meets them. Then behind what they lacked.
    included = texts.reach(edited)
    stand_alone = included.isdisjoint(first[1:]) and not rivals.missed_by((*first[:1], *edited))
    if stand_alone and (found := behind(*first[:1])):
        return found
    includers = (texts.reaching([path]) for path in edited)
    leading = {next((root for root in unit.roots if root in paths), "") for paths in includers}
    places = [index for index, root in enumerate(unit.roots) if root in leading] or [0]
    way = [root for root in unit.roots[: places[-1] + 1] if root in leading or root in first]
    way = _with_rivals(unit, way, edited, rivals)
    if (found := behind(*way)) or not tried:
        return found
    errors = _errors_about(list(tried.values())[-1], edited)
    suppliers = _declaring(unit, texts.reach(unit.roots[: places[0]]) - included, errors)
    return behind(*(root for root in way if root in first), *suppliers, *way)


def _declaring(unit: Unit, paths: Collection[str], errors: Iterable[Diagnostic]) -> list[str]:
    """Those that declare a type or macro which an error names, and which its header used before the edit too."""
    before = unit.texts.near.headers if unit.texts.near else {}
    lacking = ((before.get(error.path), name) for error in errors for name in builds.names_in_error(error))
    names = sorted({re.escape(name) for header, name in lacking if header and mentions(header.code, name)})
    declares = re.compile(rf"(?:struct|class|enum|define)\s+(?:{'|'.join(names)})\b(?!\s*[<>,=;])")
    return [path for path in sorted(paths) if declares.search(unit.texts.headers[path].code)] if names else []


def _with_the_users(
    unit: Unit, earlier: Snapshot, edited: Sequence[str], edits: Sequence[Edit], rivals: Rivals, parse: Parse
) -> Snapshot | None:
    """Parses the headers that include an edited one or name what changed. Their errors must be those they had."""
    if any(edit.names is None for edit in edits):
        return None
    texts, names = unit.texts, {name for edit in edits for name in edit.names or ()}
    naming = [path for path in unit.reached if any(mentions(texts.headers[path].code, name) for name in names)]
    users = texts.reaching([*edited, *naming])
    roots = [path for path in unit.roots if path in users or path in texts.settings.first]
    small = _part(unit, _with_rivals(unit, roots, edited, rivals), users)
    if len(set(small.reached).intersection(unit.reached)) > _MAX_SHARE * len(unit.reached):
        return None

    def elsewhere(errors: Iterable[Diagnostic]) -> set[tuple[str, int, str]]:
        """Without their trails, which have the way by which a header was first included."""
        return {(one.path, one.line, one.message) for one in errors if one.path not in edited}

    fresh = parse(small)
    same = elsewhere(earlier.errors) >= elsewhere(fresh.errors) >= elsewhere(_errors_about(earlier, users))
    return _patched(earlier, fresh, edited, users) if same else None


def _with_rivals(unit: Unit, roots: Collection[str], edited: Sequence[str], rivals: Rivals) -> list[str]:
    wanted = rivals.missed_by((*roots, *edited)).union(roots)
    return [root for root in unit.roots if root in wanted]


def _part(unit: Unit, roots: Sequence[str], wanted: Collection[str]) -> Unit:
    walk = frozenset(unit.walk or ()).intersection(wanted)
    return replace(unit, roots=tuple(roots), reached=unit.texts.reach(roots), walk=walk, is_whole=False)


def _errors_about(snapshot: Snapshot, paths: Collection[str]) -> list[Diagnostic]:
    return [one for one in snapshot.errors if one.path in paths or any(path in paths for path, _ in one.trail)]


def _patched(earlier: Snapshot, fresh: Snapshot, edited: Collection[str], renewed: Collection[str]) -> Snapshot | None:
    """None unless the edited headers have just the errors that they had: any other needs the whole parse to judge."""
    before, now = _errors_about(earlier, edited), _errors_about(fresh, edited)
    if [(one.path, one.message) for one in now] != [(one.path, one.message) for one in before]:
        return None
    moved = dict(zip(before, now, strict=True))
    decls = {path: found for path, found in earlier.decls.items() if path not in renewed}
    decls |= {path: found for path, found in fresh.decls.items() if path in renewed}
    instantiated = dict(earlier.instantiated)
    for path, names in fresh.instantiated.items():
        instantiated[path] = names | instantiated.get(path, frozenset())
    return Snapshot(dict(sorted(decls.items())), tuple(moved.get(one, one) for one in earlier.errors), instantiated)
