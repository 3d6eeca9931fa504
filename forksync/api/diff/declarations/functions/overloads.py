"""Matches the functions of one name across two trees."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from forksync.api.diff.declarations.attributes import execution_space
from forksync.api.diff.declarations.matching import Candidates, likeness, pair_off
from forksync.api.diff.declarations.templates import head_of, is_deducible, packs_of_one
from forksync.api.model.aliases import resolve
from forksync.api.model.pair import bind
from forksync.api.model.printed import conditions_in, plain
from forksync.api.model.signature import Parameter, Signature
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import find
from forksync.cxx.tokens import Tokens, tokenize_printed
from forksync.lazy import cached_property

OuterNames = tuple[dict[str, str], dict[str, str]]
"""The common names of the enclosing templates' parameters, for the old side and the new."""

_BINDING = ("const", "&", "&&")
_MAX_PAIRED_BY_LIKENESS = 60


@dataclass(frozen=True, eq=False)
class Function:
    """One overload, with all its declarations."""

    declarations: tuple[Symbol, ...]
    _meanings: dict[tuple[tuple[str, str], ...], tuple[Tokens, ...]] = field(default_factory=dict)

    @cached_property
    def main(self) -> Symbol:
        """The declaration that represents the overload: the one in its class if any, and preferably a definition."""
        in_class = [
            symbol for symbol in self.declarations if not symbol.decl.has(Flag.OUT_OF_LINE)
        ] or self.declarations
        return next((symbol for symbol in in_class if symbol.decl.has(Flag.DEFINITION)), in_class[0])

    @property
    def definition(self) -> Symbol | None:
        return next((symbol for symbol in self.declarations if symbol.decl.has(Flag.DEFINITION)), None)

    @cached_property
    def signature(self) -> Signature:
        """The signature with the defaults and attributes of all declarations, and every constraint in `requires`."""
        declared = self.main.signature
        head, conditions = head_of(self.declarations, self.main)
        result, in_result = conditions_in(declared.type)
        conditions += in_result
        single = packs_of_one(self.main)
        head = [replace(parameter, pack=False) if parameter.name in single else parameter for parameter in head]
        parameters = []
        for index, parameter in enumerate(declared.parameters):
            type_, in_type = conditions_in(bind(parameter.type, {name: (name,) for name in single}))
            conditions += in_type
            default = self._default(index)
            if not (in_type and default and not parameter.name):  # else it only enables the function
                canonical = "" if in_type else parameter.canonical
                parameters.append(replace(parameter, type=type_, default=default, canonical=canonical))
        return replace(
            declared,
            head=None if declared.head is None else tuple(head),
            requires=tuple(conditions),
            attributes=frozenset().union(*(symbol.signature.attributes for symbol in self.declarations)),
            type=result,
            parameters=tuple(parameters),
        )

    def _default(self, index: int) -> Tokens | None:
        versions = (p for symbol in self.declarations for p in symbol.signature.parameters[index : index + 1])
        return next((parameter.default for parameter in versions if parameter.default), None)

    @cached_property
    def positions(self) -> dict[str, str]:
        """Maps each parameter's name to a placeholder for its position, such as `$0` or `$p0`."""
        names = {parameter.name: f"${index}" for index, parameter in enumerate(self.signature.head or ())}
        return names | {parameter.name: f"$p{index}" for index, parameter in enumerate(self.signature.parameters)}

    def spelling(self, outer: dict[str, str]) -> tuple[Tokens, ...]:
        """Identifies the overload as written: its parameter types first, its execution space last, the rest between."""
        signature, names = self.signature, outer | self.positions
        head = tuple(token for parameter in signature.head or () for token in (parameter.kind, *_spelt(parameter)))
        rest = signature.qualifiers, signature.arguments, head, *signature.requires, sorted(execution_space(signature))
        return tuple(plain(part, names) for part in (*map(_spelt, signature.parameters), *rest))

    def meaning(self, outer: dict[str, str]) -> tuple[Tokens, ...]:
        """Gives the parameter types with aliases resolved, followed by the function's qualifiers."""
        key = tuple(outer.items())
        if key not in self._meanings:
            names = outer | self.positions
            types = (resolve(parameter.type, self.main, names) for parameter in self.signature.parameters)
            self._meanings[key] = (*types, self.signature.qualifiers)
        return self._meanings[key]

    def index_keys(self, outer: dict[str, str]) -> list[Tokens | None]:
        """Gives `Candidates` keys: each required parameter's type without `const` or `&`, or None if it is generic."""
        return [
            None if self.takes_anything(parameter) else tuple(token for token in type_ if token not in _BINDING)
            for parameter, type_ in zip(self.signature.parameters, self.meaning(outer), strict=False)
            if parameter.is_required
        ]

    def takes_anything(self, parameter: Parameter) -> bool:
        words = [token for token in parameter.type if token not in _BINDING]
        return len(words) == 1 and words[0] in self.signature.template_names

    @property
    def is_deleted(self) -> bool:
        return self.signature.value == ("delete",)


def _spelt(parameter: Parameter) -> Tokens:
    return (*parameter.type, *(("...",) if parameter.pack else ()))


def indexed(functions: Sequence[Function], outer: dict[str, str]) -> Candidates[Function]:
    return Candidates(functions, lambda function: function.index_keys(outer))


def functions_of(symbols: Iterable[Symbol]) -> list[Function]:
    """Groups the declarations of one name into overloads."""
    by_type: dict[Hashable, list[list[Symbol]]] = {}
    redeclarable: dict[Hashable, list[list[Symbol]]] = {}
    for symbol in symbols:
        if symbol.kind not in (Kind.FUNCTION, Kind.GUIDE):
            continue
        identity = _identity(symbol)
        groups = redeclarable.setdefault((identity, _head_conditions(symbol)), [])
        if group := next((group for group in groups if _redeclares(symbol, group)), None):
            group.append(symbol)
        else:
            groups.append([symbol])
            by_type.setdefault(identity, []).append(groups[-1])
    return [Function(tuple(group)) for groups in by_type.values() for group in groups]


def _identity(symbol: Symbol) -> Hashable:
    signature, decl = symbol.signature, symbol.decl
    head = signature.head or () if decl.has(Flag.FUNCTION_TEMPLATE) or symbol.kind is Kind.GUIDE else ()
    too_large = symbol.kind is Kind.FUNCTION and not decl.canonical
    type_ = tuple(parameter.type for parameter in signature.parameters) if too_large else decl.canonical
    return type_, tuple(parameter.kind for parameter in head), signature.arguments


def _head_conditions(symbol: Symbol) -> tuple[Tokens, ...]:
    head = symbol.signature.head or ()
    names = {parameter.name: f"${index}" for index, parameter in enumerate(head)}
    return tuple(plain(parameter.type, names) for parameter in head if conditions_in(parameter.type)[1])


def _redeclares(symbol: Symbol, group: list[Symbol]) -> bool:
    """Tells whether `symbol` redeclares an overload. A second definition of the same type is another overload."""
    if symbol.parent and not symbol.decl.has(Flag.OUT_OF_LINE):
        return False
    return not (symbol.decl.has(Flag.DEFINITION) and any(other.decl.has(Flag.DEFINITION) for other in group))


_KEYS: tuple[Callable[[dict[str, str], Function], Hashable], ...] = (
    lambda names, function: (function.main.decl.text, function.main.source),
    lambda names, function: (function.main.decl.canonical, function.main.source),
    lambda names, function: function.spelling(names),
    lambda names, function: function.spelling(names)[:-1],
    lambda names, function: (
        function.main.decl.canonical,
        function.spelling(names)[len(function.signature.parameters) :],
    ),
)


def match(
    old: Sequence[Function], new: Sequence[Function], outer: OuterNames
) -> Iterator[tuple[Function | None, Function | None]]:
    """Yields old and new overloads in pairs, surest matches first, and then each unmatched one paired with None."""
    before, after = list(old), list(new)
    for key in _KEYS:
        keys = tuple(functools.partial(key, names) for names in outer)
        yield from pair_off(before, after, keys, lambda _, partners: partners[0])
    scores = sorted(
        (-_likeness(was, now, outer), first, second)
        for first, was in enumerate(before[:_MAX_PAIRED_BY_LIKENESS])
        for second, now in enumerate(after[:_MAX_PAIRED_BY_LIKENESS])
    )
    paired: set[Function] = set()
    not_overloaded = len(old) == len(new) == 1
    for score, first, second in scores:
        if (not_overloaded or -score > 1.0) and not {before[first], after[second]} & paired:
            paired |= {before[first], after[second]}
            yield before[first], after[second]
    yield from ((was, None) for was in before if was not in paired)
    yield from ((None, now) for now in after if now not in paired)


def _likeness(old: Function, new: Function, outer: OuterNames) -> float:
    same_calls = old.meaning(outer[0]) == new.meaning(outer[1])
    texts = likeness(tokenize_printed(old.main.decl.text), tokenize_printed(new.main.decl.text))
    sources = likeness(old.main.source.split(), new.main.source.split())
    # Where a body has moved to a helper overload, the arguments that calls write say more than the text.
    explicit = _explicit_arguments(old)
    same_count = len(old.signature.parameters) == len(new.signature.parameters)
    same_heads = bool(explicit) and same_count and explicit == _explicit_arguments(new)
    return 2 * same_calls + 0.8 * same_heads + texts + 0.9 * sources


def _explicit_arguments(function: Function) -> list[str]:
    """The kinds of the template arguments that every call must write."""
    head = function.signature.head or ()
    return [
        parameter.kind for parameter in head if parameter.is_required and not is_deducible(parameter, function.main)
    ]


def accepts(new: Function, old: Function, outer: OuterNames) -> bool:
    """Whether `new` takes every call that `old` took."""
    was, now = old.signature, new.signature
    if new.is_deleted or new.main.is_private or now.required > was.required or now.requires:
        return False
    if "const" in was.qualifiers and "const" not in now.qualifiers and "static" not in now.specifiers:
        return False
    if len(now.parameters) < len(was.parameters) and not any(parameter.pack for parameter in now.parameters):
        return False
    shared = zip(old.meaning(outer[0]), new.meaning(outer[1]), now.parameters[: len(was.parameters)], strict=False)
    return all(
        before == after or widens(before, after) or new.takes_anything(parameter) for before, after, parameter in shared
    )


def widens(before: Tokens, after: Tokens) -> bool:
    """Tells whether a parameter of type `after` takes every argument that `before` took, with the same value."""
    if after in (("const", *before), ("const", *before, "&")) and find(before, "*", "&") in (None, len(before) - 1):
        return after[-1] == before[-1] or before[-1] not in ("*", "&", "&&")
    return before == ("const", *after, "&") or (before[-1:] == ("*",) and after == (*before, "const", "&"))
