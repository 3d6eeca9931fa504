"""Guesses template arguments. The compiler sorts out which guesses work."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from forksync.api.model.printed import BUILTIN_TYPES, plain
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable, main_of
from forksync.cxx.brackets import inside, split
from forksync.cxx.tokens import Tokens, tokenize_printed
from forksync.probe.instance import Instance, UnspellableError, joined, key_of, operand, siblings
from forksync.probe.seeds import Seeds
from forksync.probe.stand_ins import StandIns
from forksync.probe.usage import Usage, Use, spelt_alone

_TYPES = ("float", "int", "double", "short", "float *", "char", "bool", "void")
_NUMBERS = ("4", "8", "1", "0", "3", "1024", "-1", "128")
_ALIASES_TRIED, _OWNERS_TRIED = 4, 60
_USES_TRIED, _OUTERS_TRIED, _SAMPLES_TRIED, _MAX_DEPTH = 8, 12, 16, 2


class Arguments:
    def __init__(
        self, old: SymbolTable, new: SymbolTable, samples: Mapping[str, Sequence[str]], types: Sequence[str]
    ) -> None:
        """`samples`: what to pass for the parameters whose names match a pattern. `types`: instances that compile."""
        self._usage, self._samples, self._seeds = Usage(old), samples, Seeds(types, samples)
        self._owners: dict[tuple[str, str], list[Instance]] = {}
        self.stand_ins = StandIns(new, lambda name, role: next(iter(self._usage.called(name, role)), None))

    def instances(self, entry: Symbol) -> Iterator[Instance]:
        """With instances of the classes around it too."""
        outers = list(itertools.islice(self.instances(entry.parent), _OUTERS_TRIED)) if entry.parent else [None]
        return interleaved([self.within(entry, outer) for outer in outers])

    def owners(self, entry: Symbol) -> list[Instance]:
        """Instances of a class whose members are in question. They are shared, so each is compiled once."""
        key = entry.path, entry.symbol
        if key not in self._owners:
            sources = self.instances(entry), self.aliased(entry)
            self._owners[key] = [one for source in sources for one in itertools.islice(source, _OWNERS_TRIED)]
        return self._owners[key]

    def aliased(self, entry: Symbol) -> Iterator[Instance]:
        """Instances that the library's own aliases name, such as a builder's result."""
        if entry.parent:
            return (own for outer in self.aliased(entry.parent) if (own := next(self.within(entry, outer), None)))
        users = self._usage.aliases(entry) if entry.signature.head else []
        seeded = (
            Instance(one, {}, outer) for one in users if not one.signature.head for outer in self._seeded_around(one)
        )
        guessed = interleaved([itertools.islice(self.instances(one), _USES_TRIED) for one in users[:_ALIASES_TRIED]])
        return (Instance(entry, {}, through=one) for one in itertools.chain(seeded, guessed))

    def within(self, entry: Symbol, outer: Instance | None) -> Iterator[Instance]:
        """The likeliest first."""
        blank, seen = Instance(entry, {}, outer), set()
        if not blank.head:
            yield blank
            return
        harvested = itertools.islice(self._from_uses(blank, 0), _USES_TRIED)
        for instance in itertools.chain(
            self._seeded(blank), self._sampled(blank), interleaved([self._guesses(blank), harvested])
        ):
            if (key := tuple(instance.arguments)) not in seen:
                seen.add(key)
                yield instance

    def _seeded(self, blank: Instance, depth: int = 0) -> Iterator[Instance]:
        """With the arguments that it has in the config's types, or that a class there passes on to it."""
        entry = blank.entry
        if entry.parent or entry.kind is not Kind.CLASS or not blank.head:
            return
        options = [_bound(blank, one) for one in self._seeds.arguments(entry.scope, entry.decl.bare_name)]
        for use in self._usage.uses(entry) if not options and not depth and self._seeds else ():
            users = (Instance(use.user, {}, outer, True) for outer in self._seeded_around(use.user, depth + 1))
            options += [_given(blank, use, one) for one in itertools.islice(users, _USES_TRIED)]
        yield from (one for given in options if given is not None and (one := self._filled(blank, given)))

    def _seeded_around(self, member: Symbol, depth: int = 0) -> Iterator[Instance]:
        """`depth`: its members will be spelt out, since they may be private."""
        return self._seeded(Instance(member.parent, {}, expanded=depth > 0), depth) if member.parent else iter(())

    def _sampled(self, blank: Instance) -> Iterator[Instance]:
        """With the config's samples, and the types that a specialisation's own conditions ask for."""
        lists = {
            one.name: _asked_for(blank.entry, one.name) or [s for s in self._samples_for(one.name) if _suits(s, one)]
            for one in blank.head
        }
        for turn in range(min(max(map(len, lists.values())), _SAMPLES_TRIED)):
            given = {name: values[turn % len(values)] for name, values in lists.items() if values}
            if instance := self._filled(blank, given):
                yield instance

    def _samples_for(self, name: str) -> Sequence[str]:
        return next((values for pattern, values in self._samples.items() if fnmatchcase(name.strip("_"), pattern)), ())

    def _guesses(self, blank: Instance) -> Iterator[Instance]:
        """Each turn takes the next option for every parameter. A spread gives neighbours different ones."""
        is_class = blank.entry.kind is Kind.CLASS and not blank.entry.decl.has(Flag.SPECIALISATION)
        if is_class and len(blank.head) == 1 and blank.head[0].pack:
            yield blank.with_values({key_of(blank.head[0], 0): ""})
        turns = [(0, 0, True, False), (0, 0, True, True), (0, 1, False, False), (1, 1, True, False)]
        for turn, spread, defaults, stand_ins in (*turns, *((turn, 0, False, False) for turn in range(1, len(_TYPES)))):
            if instance := self._filled(blank, {}, turn, spread, defaults, stand_ins):
                yield instance

    def _filled(
        self,
        blank: Instance,
        given: Mapping[str, str],
        turn: int = 0,
        spread: int = 0,
        defaults: bool = True,
        stand_ins: bool = False,
    ) -> Instance | None:
        instance = blank
        try:
            for index, one in enumerate(blank.head):
                value = given.get(key_of(one, index))
                if value is None and one.default and (defaults or not one.name):
                    value = instance.spell(one.default)
                if value is None and stand_ins:
                    value = self.stand_ins.name_for(blank.entry, one, index)
                if value is None:
                    options = self._options(instance, one, index)
                    value = options[(turn + spread * index) % len(options)]
                instance = instance.with_values({key_of(one, index): value})
            return instance if instance.name else None
        except UnspellableError:
            return None

    def _options(self, instance: Instance, parameter: Parameter, index: int) -> list[str]:
        entry = instance.entry
        is_primary = entry.kind is not Kind.FUNCTION and not entry.decl.has(Flag.SPECIALISATION)
        uses = [use for use in self._usage.uses(entry) if index < len(use.arguments)] if is_primary else []
        passed = [text for use in uses[:_USES_TRIED] if (text := spelt_alone(use.arguments[index], use.user))]
        known = [*passed[:2], *(self._usage.called(parameter.name, parameter.kind) if len(parameter.name) > 2 else ())]
        if parameter.kind != "value":
            stand_in = self.stand_ins.name_for(entry, parameter, index)
            return list(dict.fromkeys([*known, stand_in] if stand_in else [*known[:2], *_TYPES]))
        type_ = plain(parameter.type, {})
        if type_ == ("bool",):
            return ["false", "true"]
        named = [] if set(type_) <= BUILTIN_TYPES else entry.side.lookup(type_, entry.parent or entry.scope)
        if enum := next((one for one in named if one.kind is Kind.ENUM and one.decl.members), None):
            return [f"{instance.spell(type_)}::{one.name}" for one in enum.decl.members]
        return list(dict.fromkeys([*map(operand, known[:2]), *_NUMBERS]))

    def _from_uses(self, blank: Instance, depth: int) -> Iterator[Instance]:
        """Arguments that the library passes together, with guesses for the parameters of the class that does."""
        entry = blank.entry
        for use in self._usage.uses(entry) if entry.kind is not Kind.FUNCTION else ():
            if _outermost(use.user).decl.bare_name == _outermost(entry).decl.bare_name:
                continue
            user = self._instance_of_user(use.user, depth + 1)
            given = _given(blank, use, user) if user else None
            if given is not None and (instance := self._filled(blank, given)):
                yield instance

    def _instance_of_user(self, user: Symbol, depth: int) -> Instance | None:
        outer = self._instance_of_user(user.parent, depth) if user.parent else None
        if user.parent and outer is None:
            return None
        blank = Instance(user, {}, outer, expanded=True)
        is_open = depth < _MAX_DEPTH and any(one.default is None for one in blank.head)
        return (next(self._from_uses(blank, depth), None) if is_open else None) or self._filled(blank, {})


def _suits(sample: str, parameter: Parameter) -> bool:
    """One name may stand for a number in one template and for a type in another."""
    return parameter.kind == "value" or not sample.isdigit()


def _asked_for(entry: Symbol, name: str) -> list[str]:
    """The `Tag` of each `is_same_v<Name, Tag>`, and its like, in a specialisation's arguments."""
    tokens, found = entry.signature.arguments, []
    for index, token in enumerate(tokens[:-1]):
        if token.startswith(("is_same", "is_base_of", "is_any_of")) and tokens[index + 1] == "<":
            operands = split(inside(tokens, index + 1)[0])
            is_denied = {"!", "not"} & set(tokens[max(index - 3, 0) : index])
            if (name,) in operands and not is_denied:
                found += [text for one in operands if (text := spelt_alone(one, entry))]
    return found


def _given(blank: Instance, use: Use, user: Instance) -> dict[str, str] | None:
    try:
        arguments = [user.spell(one) for one in use.arguments]
    except UnspellableError:
        return None
    return _bound(blank, arguments)


def _bound(blank: Instance, arguments: Sequence[str]) -> dict[str, str] | None:
    """The values of its parameters, if it can be what its template's name with these arguments selects."""
    if not blank.entry.decl.has(Flag.SPECIALISATION):
        pairs = enumerate(zip(blank.head, arguments, strict=False))
        return {key_of(one, index): operand(text) if one.kind == "value" else text for index, (one, text) in pairs}
    found: dict[str, str] = {}
    patterns = split(blank.entry.signature.arguments)
    return (
        found
        if _match(patterns, list(map(tokenize_printed, _with_defaults(blank.entry, arguments))), blank, found)
        else None
    )


def _with_defaults(specialisation: Symbol, arguments: Sequence[str]) -> list[str]:
    primary, found = Instance(main_of(siblings(specialisation)), {}), list(arguments)
    with contextlib.suppress(UnspellableError):
        for index, one in enumerate(primary.head):
            if index == len(found) and one.default:
                found.append(primary.spell(one.default))
            primary = primary.with_values(dict(zip([key_of(one, index)], found[index:], strict=False)))
    return found


def _match(patterns: Sequence[Tokens], arguments: Sequence[Tokens], blank: Instance, found: dict[str, str]) -> bool:
    """Binds a specialisation's parameters. What only the compiler could work out is left to a guess."""
    names = {one.name for one in blank.head}
    for pattern, argument in zip(patterns, arguments, strict=False):
        if len(pattern) == 1 and pattern[0] in names:
            found.setdefault(pattern[0], joined(argument, argument))
        elif "<" in pattern and "<" in argument:
            ours, theirs = pattern.index("<"), argument.index("<")
            if pattern[ours - 1] == argument[theirs - 1]:
                inner = split(inside(pattern, ours)[0]), split(inside(argument, theirs)[0])
                if not _match(*inner, blank, found):
                    return False
        elif "<" not in (*pattern, *argument) and names.isdisjoint(pattern) and pattern[-1:] != argument[-1:]:
            return False
    return True


def _outermost(entry: Symbol) -> Symbol:
    return _outermost(entry.parent) if entry.parent else entry


def interleaved(groups: Sequence[Iterator[Instance]]) -> Iterator[Instance]:
    return (one for row in itertools.zip_longest(*groups) for one in row if one)
