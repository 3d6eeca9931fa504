"""Draws template arguments from an edit's hints and from boundary values. The same edit always gets the same."""

import contextlib
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.printed import BUILTIN_TYPES, plain
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag, Kind, ParameterKind
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import split
from forksync.lazy import cached_property
from forksync.probe.instances.arguments import ArgumentGuesser, interleaved
from forksync.probe.instances.hints import Hints
from forksync.probe.instances.instance import Instance, UnspellableError, key_of, siblings

_NUMBERS = (4, 8, 1, 2, 3, 16, 0, 32, 64, 5, 7, 128, 12, 31, 33, 6, 9, 63, 65, 96, 100, 127, 255, 256, 257, 1024)
_NEGATIVE = (-1, -3, -8, -17)
_LARGE = (1 << 15, 1 << 16, 100_000, 1 << 30, (1 << 31) - 1, 1 << 32, 1 << 40)
ARITHMETIC = ("int", "float", "double", "char", "bool", "short", "long", "unsigned", "unsigned char", "long long")
_MORE_TYPES = ("unsigned long", "signed char", "unsigned short", "long double", "int *", "const float *")
_DERIVED = ("const {}", "{} &", "{} *", "const {} &")
_ODD = ("void", "int[4]", "volatile float", "int &&", "int *const", "int **", "int (*)(int)")
_CLASSES = {
    "Empty": "struct @ {};",
    "Bytes": "struct @ { char a, b, c; };",
    "Owner": "struct @ { int v; @(int v = 0) : v(v) {} @(const @ &o) : v(o.v) {} @ &operator=(const @ &); ~@() {} };",
    "MoveOnly": "struct @ { @() = default; @(@ &&) = default; @ &operator=(@ &&) = default; int v; };",
    "NoDefault": "struct @ { constexpr explicit @(int v) : v(v) {} int v; };",
    "Wide": "struct alignas(32) @ { float v[16]; };",
    "Enum": "enum class @ : short { a, b };",
}
SAMPLE = "Sample"
_LONG_TEXT = 6000
_FEW_PARAMETERS, _GUESSED, _COMBINATIONS, _PACK_LENGTHS = 4, 24, 81, (2, 1, 3, 0, 2, 4)


class Sampler:
    def __init__(self, guesser: ArgumentGuesser, hints: Hints, edited: Sequence[Symbol]) -> None:
        """`edited` holds the declarations whose made-up types also serve as arguments for their users."""
        self._guesser, self.hints, self._edited = guesser, hints, edited
        self._pools: dict[tuple[int, int], list[str]] = {}

    @cached_property
    def numbers(self) -> list[int]:
        """The numbers to try: those of the edit, each also plus and minus one, and then boundary values."""
        hints = self.hints
        near = [number + step for step in (0, 1, -1) for number in hints.numbers]
        multiples = [2 * number for number in hints.numbers[:4]]
        large = _LARGE if hints.is_about_width else ()
        return list(dict.fromkeys((*_NUMBERS[:2], *near, *_NUMBERS, *multiples, *_NEGATIVE, *large)))

    @cached_property
    def types(self) -> list[str]:
        define = self._guesser.made_up.define
        classes = [define(name, text, SAMPLE) for name, text in _CLASSES.items()]
        if {"sizeof", "alignof"} & set(self.hints.whole):
            sizes = (size + step for size in self.hints.numbers[:4] for step in (0, 1) if 2 < size <= 1 << 24)
            classes += [define(f"Bytes{size}", f"struct @ {{ char v[{size}]; }};", SAMPLE) for size in sizes]
        mixed = itertools.chain.from_iterable(itertools.zip_longest(ARITHMETIC, self.library_types, classes))
        written = [type_ for type_ in ARITHMETIC if type_ in self.hints.around][:3]
        derived = [form.format(type_) for type_ in (*written, *self.library_types[:2], "int") for form in _DERIVED]
        return list(dict.fromkeys((*filter(None, mixed), *self._made_up_of_the_edit, *_MORE_TYPES, *derived, *_ODD)))

    @cached_property
    def library_types(self) -> list[str]:
        """Instances of the hinted types, and classes that derive from the first few."""
        groups = [self._simple_instances(symbol) for symbol in self.hints.types]
        names = [name for row in itertools.zip_longest(*groups) for name in row if name]
        tags = [s for s in self.hints.types if s.kind is Kind.CLASS and s.signature.head is None][:3]
        define = self._guesser.made_up.define
        heirs = [
            define(f"Of_{tag.symbol.replace('::', '_')}", f"struct @ : ::{tag.symbol} {{}};", SAMPLE) for tag in tags
        ]
        return [*names, *heirs]

    def instances(self, symbol: Symbol, outer: Instance | None, count: int) -> list[Instance]:
        """Gives up to `count` instances. A large template seldom takes random arguments, so its guesses come first."""
        blank = Instance(symbol, {}, outer)
        if not blank.head:
            return [blank]
        guessed = list(itertools.islice(self._guesser.within(symbol, outer), min(count, _GUESSED)))
        if is_large(symbol):
            candidates: Iterator[Instance] = itertools.chain(
                guessed, self._varied(guessed[:2]), itertools.islice(self._drawn(blank), 8)
            )
        else:
            candidates = interleaved([self._drawn(blank), iter(guessed)])
        distinct: dict[str, Instance] = {}
        for instance in itertools.islice(candidates, 2 * count):
            with contextlib.suppress(UnspellableError):
                distinct.setdefault(instance.name + str(instance.written), instance)
        return list(distinct.values())[:count]

    def rows(self, names: Sequence[str], count: int) -> list[tuple[int, ...]]:
        """Gives up to `count` rows of numbers, with one number for each of a function's parameters."""
        chance, near = random.Random(len(names)), [self.hints.near(name) for name in names]
        first = [tuple(3 + 2 * at for at in range(len(names)))]
        if len(names) == 1:
            return list(dict.fromkeys((*first, *((number,) for number in self.numbers))))[:count]
        product = itertools.islice(itertools.product(*(values or [4] for values in near)), count // 3)
        drawn = (
            tuple(chance.choice(chance.choice((v or _NUMBERS, self.numbers, _NUMBERS[:8]))) for v in near)
            for _ in range(count)
        )
        equal = ((number,) * len(names) for number in self.numbers[: count // 8])
        return list(dict.fromkeys((*first, *product, *equal, *drawn)))[:count]

    @cached_property
    def _made_up_of_the_edit(self) -> list[str]:
        pairs = ((s, p) for s in self._edited[:4] for p in s.signature.head or () if p.kind is ParameterKind.TYPE)
        return [name for symbol, parameter in pairs for name in self._variants(symbol, parameter)[:4]][:12]

    def _variants(self, symbol: Symbol, parameter: Parameter) -> list[str]:
        positive = [number for number in self.numbers if 0 <= number <= 1024]
        return self._guesser.made_up.variants(symbol, parameter, positive) if parameter.name else []

    def _simple_instances(self, symbol: Symbol) -> list[str]:
        blank, names = Instance(symbol, {}), []
        if is_large(symbol) or symbol.decl.has(Flag.SPECIALISATION):
            return []
        for turn in range(4 if blank.head else 1):
            with contextlib.suppress(UnspellableError):
                instance = blank
                for index, parameter in enumerate(blank.head):
                    pool = self._plain_pool(instance, parameter)
                    items = [pool[(turn + index + at) % len(pool)] for at in range(2 if parameter.pack else 1)]
                    value = instance.spell(parameter.default) if parameter.default else ", ".join(items)
                    instance = instance.with_values({key_of(parameter, index): value})
                names.append(instance.name)
        return names

    def _plain_pool(self, instance: Instance, parameter: Parameter) -> Sequence[str]:
        return self._values(instance, parameter)[:6] if parameter.kind is ParameterKind.VALUE else ARITHMETIC[:4]

    def _values(self, instance: Instance, parameter: Parameter) -> list[str]:
        type_, symbol = plain(parameter.type, {}), instance.symbol
        if type_ == ("bool",):
            return ["false", "true"]
        if type_[-1:] == ("*",):
            return ["nullptr"]
        named = [] if set(type_) <= BUILTIN_TYPES else symbol.lookup(type_)
        if enum := next((target for target in named if target.kind is Kind.ENUM and target.decl.members), None):
            return [f"{instance.spell(type_)}::{enumerator.name}" for enumerator in enum.decl.members]
        return [*map(str, self.numbers), *(("true", "4u", "4L") if type_ == ("auto",) else ())]

    def _pool(self, instance: Instance, parameter: Parameter, index: int) -> list[str]:
        """Lists the arguments to try for one template parameter, the likeliest first."""
        symbol = instance.symbol
        if (id(symbol.decl), index) not in self._pools:
            if parameter.kind is ParameterKind.VALUE:
                pool = self._values(instance, parameter)
            elif parameter.kind is ParameterKind.TEMPLATE:
                templates = (f"{s.scope}::{s.decl.name}" for s in self.hints.types if s.signature.head)
                pool = [self._guesser.made_up.name_for(symbol, parameter, index) or "", *templates]
            elif usual := self._guesser.customary(parameter.name):
                pool = [*usual, *self._in_patterns(symbol, index), *self.library_types[:4]]
            else:
                made = self._variants(symbol, parameter)
                pool = [*made, *self._in_patterns(symbol, index), *self.types]
                if made:  # it asks for members, which few of the others have
                    pool = [*made, *self.library_types, *self._in_patterns(symbol, index), *self.types[:12]]
            self._pools[id(symbol.decl), index] = list(dict.fromkeys(pool))
        return self._pools[id(symbol.decl), index]

    def _in_patterns(self, symbol: Symbol, index: int) -> Iterator[str]:
        """Yields the arguments that specialisations have at this position. Mixing them can match several at once."""
        if symbol.decl.has(Flag.SPECIALISATION) or symbol.kind is Kind.FUNCTION:
            return
        related = (s for s in (*self._edited, *siblings(symbol)) if s.decl.bare_name == symbol.decl.bare_name)
        for special in itertools.islice((s for s in related if s.signature.arguments), 8):
            with contextlib.suppress(UnspellableError):
                blank, patterns = Instance(special, {}), split(special.signature.arguments)
                values = {key_of(p, at): self._plain_pool(blank, p)[0] for at, p in enumerate(blank.head)}
                if index < len(patterns):
                    yield blank.with_values(values).spell(patterns[index])

    def _drawn(self, blank: Instance) -> Iterator[Instance]:
        """Yields instances that try the first parameter's values and the literals near the edit, then random ones."""
        chance, head = random.Random(len(blank.head)), blank.head
        try:
            pools = [self._pool(blank, parameter, index) for index, parameter in enumerate(head)]
        except UnspellableError:
            return
        near = [
            [text for n in self.hints.near(p.name) if (text := str(n)) in pool]
            for p, pool in zip(head, pools, strict=True)
        ]
        sweep = (
            [pool[turn % len(pool)] if at == 0 else chance.choice(pool[:8]) for at, pool in enumerate(pools)]
            for turn in range(len(pools[0]))
        )
        product = itertools.product(*(own or pool[:2] for own, pool in zip(near, pools, strict=True)))
        drawn = (_draw(chance, pools, near) for _ in itertools.count())
        rows = itertools.chain.from_iterable(itertools.zip_longest(sweep, itertools.islice(product, _COMBINATIONS)))
        for turn, row in enumerate(itertools.chain(filter(None, rows), drawn)):
            lengthened = [
                _as_pack(chance, value, pool, turn) if p.pack else value
                for p, value, pool in zip(head, row, pools, strict=True)
            ]
            try:
                yield _filled(blank, lengthened, uses_defaults=turn % 3 == 0)
            except UnspellableError:
                return

    def _varied(self, instances: Sequence[Instance]) -> Iterator[Instance]:
        """Yields copies of the instances with other values for the parameters that the edit mentions."""
        for instance in instances:
            mentioned = [(at, p) for at, p in enumerate(instance.head) if p.name and p.name in self.hints.around]
            for index, parameter in mentioned[:3]:
                with contextlib.suppress(UnspellableError):
                    pool = self._pool(instance, parameter, index)
                    yield from (instance.with_values({parameter.name: value}) for value in pool[:4])


def is_odd(argument: str) -> bool:
    """Tells whether an argument is a type that few templates are meant for: a reference, an array, `void` or const."""
    items = argument.split(", ")
    return any(item in _ODD or item.endswith("&") or (item.startswith("const ") and item[-1] != "*") for item in items)


def is_large(symbol: Symbol) -> bool:
    """Tells whether a template has so many parameters or so much text that few guesses fit it and each is slow."""
    own = sum(parameter.default is None for parameter in symbol.signature.head or ())
    is_long = own > 1 and symbol.decl.end - symbol.decl.start > _LONG_TEXT
    return own > _FEW_PARAMETERS or is_long or (symbol.parent is not None and is_large(symbol.parent))


def _draw(chance: random.Random, pools: Sequence[Sequence[str]], near: Sequence[Sequence[str]]) -> list[str]:
    """Draws one random argument for each parameter. Now and then an argument repeats the one before it."""
    row: list[str] = []
    for pool, own in zip(pools, near, strict=True):
        repeats = row and row[-1] in pool and chance.random() < 0.15
        row.append(row[-1] if repeats else chance.choice(chance.choice((pool, pool, own or pool[:8]))))
    return row


def _as_pack(chance: random.Random, first: str, pool: Sequence[str], turn: int) -> str:
    items = [first, *(chance.choice(pool[:10]) for _ in range(max(_PACK_LENGTHS)))]
    return ", ".join(items[: _PACK_LENGTHS[turn % len(_PACK_LENGTHS)]])


def _filled(blank: Instance, row: Sequence[str], uses_defaults: bool) -> Instance:
    """Makes an instance from a row of arguments. A parameter that only enables the template keeps its default."""
    instance, written = blank, 0
    for index, (parameter, value) in enumerate(zip(blank.head, row, strict=True)):
        is_switch = not parameter.name or parameter.default == ("void",) or "enable_if" in "".join(parameter.type)
        if parameter.default and (uses_defaults or is_switch):
            value = instance.spell(parameter.default)
        else:
            written = index + 1
        instance = instance.with_values({key_of(parameter, index): value})
    return replace(instance, written=written)
