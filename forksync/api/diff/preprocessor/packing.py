"""Compares the pragmas that set a class's layout. A template has no size, so only they can show such a change."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from forksync.api.diff.preprocessor.state import directives_of
from forksync.api.model.change import Change, change_of
from forksync.api.model.limits import MAX_NESTED_CLASSES
from forksync.api.model.printed import substitute
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import inside, split
from forksync.cxx.directives import Directive
from forksync.cxx.includes import breadth_first
from forksync.cxx.tokens import Tokens, tokenize
from forksync.cxx.view import TreeView
from forksync.lazy import cached_property

_LAYOUT_PRAGMA = re.compile(
    r"\b(?:(pack)\s*\(([^()]*)\)|(ms_struct|scalar_storage_order|(?:options\s+)?align\s*=)\s*(\w+))"
)
_DEFAULTS = ("", "0", "off", "reset", "default", "natural", "native")
_NATURAL = "no layout pragma"
_MAX_EXPANSIONS, _MAX_TOKENS = 8, 400

Timeline = list[tuple[int, str]]
"""The offsets in one header at which the layout pragmas in force change, each with the pragmas from there on."""


def repacked_classes(old: SymbolTable, new: SymbolTable, known: Sequence[Change]) -> Iterator[Change]:
    """Reports the classes that are under other layout pragmas now, unless `known` has their layout change already."""
    before, after = _Packing(old.tree), _Packing(new.tree)
    reported = {change.symbol for change in known if change.rule == "layout_changed"}
    names = {name for path in before.timelines for name in old.names_of(path)}
    names |= {name for path in after.timelines for name in new.names_of(path)}
    for scope, name in sorted(names):
        for was, now in _class_pairs(old.declared(scope, name), new.declared(scope, name)):
            had, has = before.around(was), after.around(now)
            if had != has and was.symbol not in reported and _has_storage(was):
                message = f"it was laid out under {had}, and is under {has} now"
                yield change_of("layout_changed", was, now, message, "".join(re.findall(r"`(.*?)`", has)))


def _class_pairs(before: Sequence[Symbol], after: Sequence[Symbol], depth: int = 0) -> Iterator[tuple[Symbol, Symbol]]:
    """The definitions of one name that both trees have, and the classes inside them."""
    old, new = _definitions(before), _definitions(after)
    pairs = [(was, new[name]) for name, was in old.items() if name in new]
    # A specialisation's name has those of its parameters, which may have been renamed.
    gone, added = [old[name] for name in old if name not in new], [new[name] for name in new if name not in old]
    if len(gone) == len(added):
        pairs += zip(gone, added, strict=True)
    for was, now in pairs:
        yield was, now
        if depth < MAX_NESTED_CLASSES:
            for name, members in was.members.items():
                yield from _class_pairs(members, now.members.get(name, ()), depth + 1)


def _definitions(symbols: Sequence[Symbol]) -> dict[str, Symbol]:
    classes = (symbol for symbol in symbols if symbol.kind is Kind.CLASS)
    return {class_.decl.name: class_ for class_ in classes if class_.decl.has(Flag.DEFINITION)}


def _has_storage(class_: Symbol) -> bool:
    members = (member for group in class_.members.values() for member in group)
    return bool(class_.signature.bases) or any(m.kind is Kind.FIELD or m.decl.has(Flag.VIRTUAL) for m in members)


@dataclass
class _PackingState:
    """What the layout pragmas so far have set."""

    values: dict[str, str] = field(default_factory=dict)
    saved: list[tuple[str, str]] = field(default_factory=list)
    """The label and the packing of each `push`."""

    def __str__(self) -> str:
        pragmas = [f"`#pragma {name}({value})`" for name, value in self.values.items() if value not in _DEFAULTS]
        return " and ".join(sorted(pragmas)) or _NATURAL

    def apply(self, pragma: str, tree: TreeView) -> None:
        found = _LAYOUT_PRAGMA.match(pragma)
        if found and found[1]:
            self._pack([word for word in _expanded(tokenize(found[2]), tree) if word != ","])
        elif found:
            self.values["align" if "align" in found[3] else found[3]] = found[4]

    def _pack(self, words: list[str]) -> None:
        if not words:
            self.values["pack"] = ""
            return
        label = "".join(word for word in words[1:] if not word.isdigit())
        if words[0] == "push":
            self.saved.append((label, self.values.get("pack", "")))
        elif words[0] == "pop":
            while self.saved:
                saved_label, self.values["pack"] = self.saved.pop()
                if label in ("", saved_label):
                    break
        if words[-1].isdigit():
            self.values["pack"] = words[-1]


class _Packing:
    """The layout pragmas that are in force in each part of a tree."""

    def __init__(self, tree: TreeView) -> None:
        self._tree = tree
        self._pragmas = {path: pragmas for path in tree.views if (pragmas := self._pragmas_in(path))}

    def around(self, class_: Symbol) -> str:
        """Describes the pragmas in force at a class's start, fields and end. Compilers disagree on which counts."""
        decl = class_.decl
        fields = (member for member in decl.members if member.kind is Kind.FIELD and not member.path)
        places = (decl.start, *(member.start for member in fields), decl.end - 1)
        timelines = {class_.path: [(0, _NATURAL)], **self.timelines.get(class_.path, {})}
        return " or ".join(sorted({_state_at(timeline, place) for timeline in timelines.values() for place in places}))

    @cached_property
    def timelines(self) -> dict[str, dict[str, Timeline]]:
        """The timelines of each header that a layout pragma may reach, by the header that a program includes."""
        timelines: dict[str, dict[str, Timeline]] = {}
        for entry in sorted(self._setters):
            for path, offset, state in self._walk(entry):
                timelines.setdefault(path, {}).setdefault(entry, []).append((offset, state))
        return timelines

    @cached_property
    def _setters(self) -> Collection[str]:
        """The headers that have a layout pragma, or take one from a file with no include guard, such as a prologue."""
        tree = self._tree
        return breadth_first(
            self._pragmas, lambda path: () if tree.headers[path].is_guarded else tree.included_by.get(path, ())
        )

    def _walk(self, entry: str) -> Iterator[tuple[str, int, str]]:
        """Yields each path, offset and state from `entry` on. What guarded headers leak is reported elsewhere."""
        tree, state, entered = self._tree, _PackingState(), {entry}
        stack = [(entry, self._steps(entry), 0)]
        while stack:
            path, pending, offset = stack.pop()
            yield path, offset, str(state)
            if (step := next(pending, None)) is None:
                continue
            stack.append((path, pending, step.start))
            target = tree.resolve(path, step)
            if step.name == "pragma":
                state.apply(step.rest, tree)
            elif target and target in tree.views and all(target != outer for outer, _, _ in stack):
                is_prologue = target in self._setters and not tree.headers[target].is_guarded
                if is_prologue or (target not in entered and str(state) != _NATURAL):
                    stack.append((target, self._steps(target), 0))
                entered.add(target)

    def _steps(self, path: str) -> Iterator[Directive]:
        includes = (include.directive for include in self._tree.includes(path))
        return iter(sorted((*includes, *self._pragmas.get(path, ())), key=lambda step: step.start))

    def _pragmas_in(self, path: str) -> list[Directive]:
        view = self._tree.views[path]
        pragmas = [
            event for event in directives_of(view) if event.name == "pragma" and _LAYOUT_PRAGMA.match(event.rest)
        ]
        for name in self._macros:
            if name not in view.header.code:
                continue
            for use in re.finditer(rf"\b{name}\b(\s*\((?:[^()]|\([^()]*\))*\))?", view.text):
                line, text = view.header.line_of(use.start()), " ".join(_expanded(tokenize(use[0]), self._tree))
                written = (found[0] for found in _LAYOUT_PRAGMA.finditer(text))
                pragmas += [Directive("pragma", pragma, line, use.start(), 0, 0) for pragma in written]
        return pragmas

    @cached_property
    def _macros(self) -> list[str]:
        """The macros that may expand to a layout pragma."""
        macros, users = self._tree.macros, dict[str, list[str]]()
        for macro in macros.values():
            for word in macro.body:
                users.setdefault(word, []).append(macro.name)
        writers = [name for name in breadth_first(["_Pragma"], lambda name: users.get(name, ())) if name in macros]
        return [
            name
            for name in writers
            if macros[name].parameters or _LAYOUT_PRAGMA.search(" ".join(_expanded((name,), self._tree)))
        ]


def _state_at(timeline: Timeline, place: int) -> str:
    return next((state for offset, state in reversed(timeline) if offset <= place), _NATURAL)


def _expanded(tokens: Tokens, tree: TreeView) -> Tokens:
    """Expands the tree's macros as far as a pragma needs it. `#` and `##` are left as they are."""
    for _ in range(_MAX_EXPANSIONS):
        result: list[str] = []
        at = 0
        while at < len(tokens):
            macro, at = tree.macros.get(tokens[at]), at + 1
            if macro is None or len(result) > _MAX_TOKENS:
                result.append(tokens[at - 1])
            elif macro.parameters is not None and tokens[at : at + 1] == ("(",):
                listed, at = inside(tokens, at)
                values = dict(zip(macro.parameters, split(listed), strict=False))
                result += substitute(macro.body, {**values, "__VA_ARGS__": listed})
            else:
                result += macro.body
        tokens = tuple(result)
    return tokens
