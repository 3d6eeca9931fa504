"""Matches the functions of one name across two trees."""

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from forksync.api.diff.declarations.attributes import execution_space
from forksync.api.diff.declarations.matching import likeness, pair_off
from forksync.api.diff.declarations.templates import head_of, is_deducible, packs_of_one
from forksync.api.model.meaning import bind, conditions_in, resolve
from forksync.api.model.printed import plain
from forksync.api.model.signature import Signature, without_top_const
from forksync.api.model.snapshot import Flag
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import find, inside, split
from forksync.cxx.tokens import Tokens, tokenize_printed
from forksync.lazy import cached_property

Names = tuple[dict[str, str], dict[str, str]]
"""The common names of the enclosing templates' parameters, for the old side and the new."""


@dataclass(frozen=True, eq=False)
class Function:
    """One overload, with all its declarations."""

    entries: tuple[Symbol, ...]
    _meanings: dict[tuple[tuple[str, str], ...], tuple[Tokens, ...]] = field(default_factory=dict)

    @cached_property
    def main(self) -> Symbol:
        inside_class = [one for one in self.entries if not one.decl.has(Flag.OUT_OF_LINE)] or self.entries
        return next((one for one in inside_class if one.decl.has(Flag.DEFINITION)), inside_class[0])

    @property
    def definition(self) -> Symbol | None:
        return next((one for one in self.entries if one.decl.has(Flag.DEFINITION)), None)

    @cached_property
    def signature(self) -> Signature:
        """With what any declaration adds, and with every constraint moved to `requires`."""
        own = self.main.signature
        head, conditions = head_of(self.entries, self.main)
        returns, more = conditions_in(own.type)
        single = packs_of_one(self.main)
        head = [replace(one, pack=False) if one.name in single else one for one in head]
        parameters = []
        for index, one in enumerate(own.parameters):
            defaults = (other.signature.parameters[index : index + 1] for other in self.entries)
            default = next((found[0].default for found in defaults if found and found[0].default), None)
            type_, held = conditions_in(bind(one.type, {name: (name,) for name in single}))
            more += held
            if not (held and default and not one.name):
                parameters.append(replace(one, type=type_, default=default))
        return replace(
            own,
            head=None if own.head is None else tuple(head),
            requires=(*conditions, *more),
            attributes=frozenset().union(*(one.signature.attributes for one in self.entries)),
            type=returns,
            parameters=tuple(parameters),
        )

    @cached_property
    def canonical(self) -> tuple[str, list[str]]:
        """The return type and the parameters' types as the compiler sees them."""
        tokens = tokenize_printed(self.main.decl.canonical)
        start = find(tokens, "(")
        start = None if start is None or tokens[start - 1] == "decltype" else start
        listed = split(inside(tokens, start)[0]) if start is not None else []
        if (
            start is None
            or len(listed) != len(self.signature.parameters)
            or "->" in tokens
            or tokens[start + 1] in ("*", "&")
        ):
            return "", [""] * len(self.signature.parameters)
        return _text(tokens[:start]), [_text(without_top_const(one)) for one in listed]

    @cached_property
    def positions(self) -> dict[str, str]:
        names = {one.name: f"${index}" for index, one in enumerate(self.signature.head or ())}
        return names | {one.name: f"$p{index}" for index, one in enumerate(self.signature.parameters)}

    def spelling(self, outer: dict[str, str]) -> tuple[Tokens, ...]:
        """Its identity as written."""
        own, names = self.signature, outer | self.positions
        head = tuple(token for one in own.head or () for token in (one.kind, *one.type, *("...",) * one.pack))
        types = [(*one.type, *("...",) * one.pack) for one in own.parameters]
        extra = [*own.requires, tuple(sorted(execution_space(own)))]
        return tuple(plain(part, names) for part in (*types, own.qualifiers, own.arguments, head, *extra))

    def meaning(self, outer: dict[str, str]) -> tuple[Tokens, ...]:
        """Its parameters' types with aliases resolved, then its qualifiers."""
        key = tuple(outer.items())
        if key not in self._meanings:
            types = (resolve(one.type, self.main, outer | self.positions) for one in self.signature.parameters)
            self._meanings[key] = (*types, self.signature.qualifiers)
        return self._meanings[key]

    @property
    def is_deleted(self) -> bool:
        return self.signature.value == ("delete",)


def _text(tokens: Tokens) -> str:
    return " ".join(tokens).replace(" < ", "<").replace(" >", ">")


def functions_of(entries: Sequence[Symbol]) -> list[Function]:
    groups: dict[object, list[list[Symbol]]] = {}
    for entry in entries:
        own = entry.signature
        head = (
            ()
            if entry.decl.has(Flag.OUT_OF_LINE)
            and entry.decl.text.count("template <") < 2
            and entry.parent
            and entry.parent.signature.head
            else own.head
        )
        key = (entry.decl.canonical, tuple(one.kind for one in head or ()), own.arguments)
        # Two definitions with one type differ in their constraints or in where they run.
        defined = entry.decl.has(Flag.DEFINITION)
        fitting = [
            group
            for group in groups.setdefault(key, [])
            if not (defined and any(one.decl.has(Flag.DEFINITION) for one in group))
            and (entry.parent is None or entry.decl.has(Flag.OUT_OF_LINE))
            and _head_text(group[0]) == _head_text(entry)
        ]
        if fitting:
            fitting[0].append(entry)
        else:
            groups[key].append([entry])
    return [Function(tuple(group)) for same_type in groups.values() for group in same_type]


def _head_text(entry: Symbol) -> list[Tokens]:
    head = entry.signature.head or ()
    names = {one.name: f"${index}" for index, one in enumerate(head)}
    return [plain(one.type, names) for one in head if conditions_in(one.type)[1]]


_KEYS: tuple[Callable[[dict[str, str], Function], Hashable], ...] = (
    lambda names, one: (one.main.decl.text, one.main.source),
    lambda names, one: (one.main.decl.canonical, one.main.source),
    lambda names, one: one.spelling(names),
    lambda names, one: one.spelling(names)[:-1],
    lambda names, one: (one.main.decl.canonical, one.spelling(names)[len(one.signature.parameters) :]),
)


def match(
    old: Sequence[Function], new: Sequence[Function], outer: Names
) -> Iterator[tuple[Function | None, Function | None]]:
    """Pairs, then what is left of either side. The surest evidence is used first."""
    before, after = list(old), list(new)
    for key in _KEYS:
        keys = tuple(functools.partial(key, side) for side in outer)
        yield from pair_off(before, after, keys, lambda _, partners: partners[0])
    scores = sorted(
        (-_likeness(one, other, outer), first, second)
        for first, one in enumerate(before[:60])
        for second, other in enumerate(after[:60])
    )
    paired: set[Function] = set()
    alone = len(old) == len(new) == 1
    for score, first, second in scores:
        if (alone or -score > 1.0) and not {before[first], after[second]} & paired:
            paired |= {before[first], after[second]}
            yield before[first], after[second]
    yield from ((one, None) for one in before if one not in paired)
    yield from ((None, one) for one in after if one not in paired)


def _likeness(old: Function, new: Function, outer: Names) -> float:
    same_calls = old.meaning(outer[0]) == new.meaning(outer[1])
    written = [
        [one.kind for one in side.signature.head or () if not (one.pack or one.default or is_deducible(one, side.main))]
        for side in (old, new)
    ]
    texts = likeness(tokenize_printed(old.main.decl.text), tokenize_printed(new.main.decl.text))
    sources = likeness(old.main.source.split(), new.main.source.split())
    # Where a body has moved to a helper overload, the arguments that calls write say more than the text.
    counts = {len(side.signature.parameters) for side in (old, new)}
    same_heads = bool(written[0]) and written[0] == written[1] and len(counts) == 1
    return 2 * same_calls + 0.8 * same_heads + texts + 0.9 * sources


def accepts(new: Function, old: Function, outer: Names) -> bool:
    """Whether `new` takes every call that `old` took."""
    was, now = old.signature, new.signature
    if new.is_deleted or new.main.is_private or now.required > was.required or now.requires:
        return False
    if ("const" in was.qualifiers and "const" not in now.qualifiers and "static" not in now.specifiers) or (
        len(now.parameters) < len(was.parameters) and not any(one.pack for one in now.parameters)
    ):
        return False
    generic = {one.name for one in now.head or ()}
    for before, after, parameter in zip(
        old.meaning(outer[0]), new.meaning(outer[1]), now.parameters[: len(was.parameters)], strict=False
    ):
        anything = [token for token in parameter.type if token not in ("const", "&", "&&")]
        if not (before == after or widens(before, after) or (len(anything) == 1 and anything[0] in generic)):
            return False
    return True


def widens(before: Tokens, after: Tokens) -> bool:
    """Whether a parameter of the new type takes every argument that the old took, with the same value."""
    if after in (("const", *before), ("const", *before, "&")) and find(before, "*", "&") in (None, len(before) - 1):
        return after[-1] == before[-1] or before[-1] not in ("*", "&", "&&")
    return before == ("const", *after, "&") or (before[-1:] == ("*",) and after == (*before, "const", "&"))
