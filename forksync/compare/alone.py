"""A header that compiles when it is included first and alone must go on doing so.

One parse a header would take many minutes, so the include graph picks the suspects and a real parse judges each.
"""

import functools
import re
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace

from forksync.api.diff import builds
from forksync.api.model.change import Change, Subject
from forksync.api.model.snapshot import Diagnostic
from forksync.api.model.symbols import SymbolTable
from forksync.compare.passes import Pass
from forksync.compare.plan import Plan
from forksync.cxx.directives import INCLUDES
from forksync.cxx.tokens import mentions, words
from forksync.cxx.view import TreeView, View, macro_name
from forksync.parse.header_set import HeaderSet
from forksync.parse.parser import Parser
from forksync.parse.unit import Depth, Unit

_FEW = 12
_STANDARD_NAME = re.compile(r"\bstd\s*::\s*(\w+)|\b(u?int\d+_t|size_t|assert|printf|memcpy|memset)\b")


def standalone_faults(parser: Parser, pool: Executor, first: Pass) -> Iterator[Change]:
    plan = first.plan
    known = {(one.path, one.message) for one in first.errors}

    def errors_of(texts: HeaderSet, path: str, depth: Depth) -> tuple[Diagnostic, ...]:
        repaired = {} if texts is plan.old_texts else plan.repaired
        unseen = plan.unseen if texts is plan.new_texts else frozenset()
        unit = Unit(texts, plan.profile, [path], texts.reach([path]), None, repaired, depth=depth, unseen=unseen)
        return parser.snapshot(unit).errors

    def own_error(texts: HeaderSet, path: str, depth: Depth) -> Diagnostic | None:
        errors = errors_of(texts, path, depth)
        # Errors after one that the whole tree has too may follow from it, unless they lie in this very header.
        fresh = (
            one for one in errors if (one.path, one.message) not in known and (errors[0] is one or one.path == path)
        )
        return None if errors and builds.names_in_error(errors[0]) & lost else next(fresh, None)

    def first_error(path: str) -> Diagnostic | None:
        near = plan.new_texts.near
        is_covered = near is not None and _meets_the_edit_as_the_whole_does(plan, near, path)
        for depth in (Depth.DIRECTIVES, Depth.BODIES) if _uses_a_macro_early(plan.new, path) else (Depth.BODIES,):
            if near and is_covered and not own_error(near, path, depth):
                continue
            if error := own_error(plan.new_texts, path, depth):
                return None if errors_of(plan.old_texts, path, max(depth, Depth.DECLARATIONS)) else error
        return None

    lost = {one.symbol for one in first.changes if one.rule == "macro_removed"}
    suspects = _suspects(first, parser.config.headers.alone)
    if suspects:
        parser.progress(f"Parsing {len(suspects)} headers first and alone")
    by_place: dict[str, list[tuple[str, Diagnostic]]] = {}
    for path, error in zip(suspects, pool.map(first_error, suspects), strict=True):
        if error:
            by_place.setdefault(error.path, []).append((path, error))
    for place, failures in by_place.items():
        entry, error = next((one for one in failures if one[0] == place), failures[0])
        found = builds.build_fault(
            "header_not_standalone", plan.old, plan.new, place, error.line, _cause(plan.new, error)
        )
        affected = tuple(path for path, _ in failures)
        # The line that fails may be upstream's own, and the fork's edit one of the includes around it.
        lines = [one.line for one in plan.new.headers[place].directives if one.name in INCLUDES] if place else []
        found = replace(found, blame=(*found.blame, (place, lines[0], lines[-1]))) if lines else found
        yield replace(
            found,
            symbol=plan.new.resolve.name_of(entry),
            subject=Subject.STANDALONE_BUILD,
            key=str(place),
            affected=affected,
        )


def _meets_the_edit_as_the_whole_does(plan: Plan, near: HeaderSet, path: str) -> bool:
    """Whether its parse reads the same text as the whole tree's from the edit on, and so can show no other error."""
    tree, edited = plan.new, plan.new_texts.edited_since(near) & plan.new.closure(path)
    if any(
        one in plan.repaired or not tree.headers[one].has_the_directives_of(near.headers.get(one)) for one in edited
    ):
        return False
    alone = list(tree.in_order([path]))
    whole = tree.order[: len(alone)]
    differing = (index + 1 for index, step in enumerate(alone) if step != whole[index])
    return path in near.headers and set(alone) == set(whole) and plan.starts_as_before(max(differing, default=0))


def _cause(tree: TreeView, error: Diagnostic) -> str:
    used = re.match(r"#\s*include\s+(\w+)", tree.headers[error.path].line(error.line)) if error.path else None
    return f"it uses {used[1]} before the header that defines it" if used and used[1] in tree.macros else error.message


def _suspects(first: Pass, mode: str) -> list[str]:
    plan = first.plan
    old, new = plan.old, plan.new
    touched = plan.edited & new.views.keys()
    reaching = {path for one in touched for path in new.includers(one)}
    shared = [path for path in plan.old_texts.entries if path in reaching and path not in first.old.errors]
    if mode != "suspects" or len(shared) <= _FEW:
        return shared if mode != "none" else []
    homes = _homes(first.new)
    rewired = {path for path in touched if _targets(old, path) != _targets(new, path)}
    losing = {path for path in rewired if path in old.views and set(_targets(old, path)) - set(_targets(new, path))}
    below_a_loss = {path for one in losing for path in old.includers(one)}
    new_names = functools.cache(lambda path: _new_names(old.views.get(path), new.views[path]))
    found = []
    for path in shared:
        own = [path] if path in touched else []
        own += [
            one.target
            for one in new.includes(path)
            if one.target in touched and one.target not in old.views and one.target
        ]
        if (
            (path in rewired and (_uses_a_macro_early(new, path) or _closes_a_cycle(old, new, path)))
            or any(_needs_more(first, path, new_names(one), homes) for one in own)
            or (path in below_a_loss and _needs_what_it_lost(first, path, homes))
        ):
            found.append(path)
    return found


def _targets(tree: TreeView, path: str) -> list[str]:
    return [one.target or one.directive.rest for one in tree.includes(path)]


def _homes(side: SymbolTable) -> dict[str, set[str]]:
    """For each macro and each name outside classes, the headers that declare it."""
    homes: dict[str, set[str]] = {}
    for names in side.scopes.values():
        for name, found in names.items():
            homes.setdefault(name, set()).update(path for path, _ in found)
    for path, view in side.tree.views.items():
        for directive in view.directives:
            homes.setdefault(macro_name(directive), set()).add(path)
    return homes


def _uses_a_macro_early(tree: TreeView, path: str) -> bool:
    defined = set()
    for _, directive in tree.in_order([path]):
        defined.add(macro_name(directive))
        used = re.match(r"\w+", directive.rest) if directive.name in INCLUDES else None
        if used and used[0] not in defined:
            return True
    return False


def _closes_a_cycle(old: TreeView, new: TreeView, path: str) -> bool:
    """A new include that leads back here, or a new order among those that do."""
    before, after = (
        [one.target for one in tree.includes(path) if one.target and path in tree.closure(one.target)]
        for tree in (old, new)
    )
    return bool(after) and before != after


def _needs_more(first: Pass, entry: str, names: tuple[set[str], set[str]], homes: dict[str, set[str]]) -> bool:
    """Whether a header has come to use one of these names, which `entry` does not reach."""
    old, reached = first.plan.old, first.plan.new.closure(entry)
    if any(name in homes and not homes[name] & reached for name in names[0]):
        return True
    before = [old.views[one].text for one in old.closure(entry) if one in old.views] if names[1] else []
    return any(not any(mentions(text, name) for text in before) for name in names[1])


def _new_names(was: View | None, now: View) -> tuple[set[str], set[str]]:
    """The names that a header has come to use, and the standard library's among them."""
    before = was.text if was else ""
    added = "\n".join(set(now.text.split("\n")).difference(before.split("\n")))
    names = {name for name in set(words(added)) if not mentions(before, name)}
    return names, names & {"".join(found) for found in _STANDARD_NAME.findall(added)}


def _needs_what_it_lost(first: Pass, path: str, homes: dict[str, set[str]]) -> bool:
    old, new = first.plan.old, first.plan.new
    reached = new.closure(path)
    lost = old.closure(path) - reached
    if any(homes[name] & lost and not homes[name] & reached for name in new.views[path].names if name in homes):
        return True
    outside = {one.directive.rest for header in reached for one in new.includes(header) if one.target is None}
    return any(one.target is None and one.directive.rest not in outside for one in old.includes(path))
