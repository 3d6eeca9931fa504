"""Guesses template arguments. The compiler later tells which guesses work."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from forksync.api.model.printed import BUILTIN_TYPES, plain
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable, main_of
from forksync.config import Config
from forksync.cxx.brackets import find, inside, split
from forksync.cxx.tokens import Tokens, tokenize_printed
from forksync.probe.instances.configured import ConfiguredTypes
from forksync.probe.instances.instance import Instance, UnspellableError, joined, key_of, operand, siblings
from forksync.probe.instances.made_up import MadeUpTypes
from forksync.probe.instances.usage import LibraryUsage, TemplateUse, spell_if_concrete

_TYPES = ("float", "int", "double", "short", "float *", "char", "bool", "void")
_NUMBERS = ("4", "8", "1", "0", "3", "1024", "-1", "128")
_ALIASES_TRIED = 4
_USES_TRIED, _OUTERS_TRIED, _SAMPLES_TRIED, _MAX_DEPTH = 8, 12, 16, 2


@dataclass(frozen=True)
class _Guess:
    """How to choose values for the template parameters that have none yet."""

    option: int = 0
    """The index of the option that the first template parameter takes."""
    stride: int = 0
    """How many options further each next parameter goes, so that neighbours differ."""
    defaults: bool = True
    made_up: bool = False


_FIRST_GUESS = _Guess()
_GUESSES = (
    _FIRST_GUESS,
    _Guess(made_up=True),
    _Guess(stride=1, defaults=False),
    _Guess(option=1, stride=1),
    *(_Guess(option, defaults=False) for option in range(1, len(_TYPES))),
)


class ArgumentGuesser:
    def __init__(self, old: SymbolTable, new: SymbolTable, config: Config) -> None:
        self._usage, self._samples = LibraryUsage(old), config.witness_arguments
        self._configured = ConfiguredTypes(config.witness_types, self._samples)
        self.made_up = MadeUpTypes(new, lambda name, role: next(iter(self._usage.called(name, role)), None))

    def instances(self, symbol: Symbol) -> Iterator[Instance]:
        """Instances of a declaration, each inside an instance of its enclosing classes."""
        outers = list(itertools.islice(self.instances(symbol.parent), _OUTERS_TRIED)) if symbol.parent else [None]
        return interleaved([self.within(symbol, outer) for outer in outers])

    def aliased(self, symbol: Symbol) -> Iterator[Instance]:
        """Instances that the library's own aliases name, such as a builder's result."""
        if symbol.parent:
            return (inner for outer in self.aliased(symbol.parent) if (inner := next(self.within(symbol, outer), None)))
        users = self._usage.aliases(symbol) if symbol.signature.head else []
        seeded = (
            Instance(alias, {}, outer)
            for alias in users
            if not alias.signature.head
            for outer in self._configured_owners(alias)
        )
        guessed = interleaved(
            [itertools.islice(self.instances(alias), _USES_TRIED) for alias in users[:_ALIASES_TRIED]]
        )
        return (Instance(symbol, {}, through=alias) for alias in itertools.chain(seeded, guessed))

    def within(self, symbol: Symbol, outer: Instance | None) -> Iterator[Instance]:
        """Instances of a declaration inside `outer`, those most likely to compile first."""
        blank, seen = Instance(symbol, {}, outer), set()
        if not blank.head:
            yield blank
            return
        harvested = itertools.islice(self._from_uses(blank, 0), _USES_TRIED)
        for instance in itertools.chain(
            self._from_config(blank),
            self._from_samples(blank),
            interleaved([self._guesses(blank), harvested]),
        ):
            if (key := tuple(instance.arguments)) not in seen:
                seen.add(key)
                yield instance

    def _from_config(self, blank: Instance, depth: int = 0) -> Iterator[Instance]:
        """Yields instances with the arguments that the config's `witness_types` pass, directly or in their members."""
        symbol = blank.symbol
        if symbol.parent or symbol.kind is not Kind.CLASS or not blank.head:
            return
        options = [
            bound_arguments(blank, arguments)
            for arguments in self._configured.arguments(symbol.scope, symbol.decl.bare_name)
        ]
        if not options and not depth and self._configured:
            for use in self._usage.uses(symbol):
                users = (Instance(use.user, {}, outer, True) for outer in self._configured_owners(use.user, depth + 1))
                options += [_given(blank, use, user) for user in itertools.islice(users, _USES_TRIED)]
        yield from (instance for given in options if given is not None and (instance := self._filled(blank, given)))

    def _configured_owners(self, member: Symbol, depth: int = 0) -> Iterator[Instance]:
        """Yields configured instances of a member's class. Above depth 0, members are expanded: they may be private."""
        return self._from_config(Instance(member.parent, {}, expanded=depth > 0), depth) if member.parent else iter(())

    def _from_samples(self, blank: Instance) -> Iterator[Instance]:
        """Instances with the config's `witness_arguments`, or the types that a specialisation's conditions require."""
        lists = {
            parameter.name: _required_tags(blank.symbol, parameter.name)
            or [sample for sample in self._samples_for(parameter.name) if _suits(sample, parameter)]
            for parameter in blank.head
        }
        for turn in range(min(max(map(len, lists.values())), _SAMPLES_TRIED)):
            given = {name: values[turn % len(values)] for name, values in lists.items() if values}
            if instance := self._filled(blank, given):
                yield instance

    def customary(self, name: str) -> list[str]:
        """Lists the usual types for a parameter of this name, or nothing unless all are qualified or templates."""
        usual = self._usage.called(name, "type") if len(name) > 2 and self._usage.is_common(name) else []
        usual = [*self._samples_for(name), *usual]
        return usual if all("<" in type_ or "::" in type_ for type_ in usual) else []

    def _samples_for(self, name: str) -> Sequence[str]:
        return next((values for pattern, values in self._samples.items() if fnmatchcase(name.strip("_"), pattern)), ())

    def _guesses(self, blank: Instance) -> Iterator[Instance]:
        is_class = blank.symbol.kind is Kind.CLASS and not blank.symbol.decl.has(Flag.SPECIALISATION)
        if is_class and len(blank.head) == 1 and blank.head[0].pack:
            yield blank.with_values({key_of(blank.head[0], 0): ""})
        for guess in _GUESSES:
            if instance := self._filled(blank, {}, guess):
                yield instance

    def _filled(self, blank: Instance, given: Mapping[str, str], guess: _Guess = _FIRST_GUESS) -> Instance | None:
        """An instance with the given values, and guesses for its other parameters."""
        instance = blank
        try:
            for index, parameter in enumerate(blank.head):
                value = given.get(key_of(parameter, index))
                if value is None and parameter.default and (guess.defaults or not parameter.name):
                    value = instance.spell(parameter.default)
                if value is None and guess.made_up:
                    value = self.made_up.name_for(blank.symbol, parameter, index)
                if value is None:
                    options = self._options(instance, parameter, index)
                    value = options[(guess.option + guess.stride * index) % len(options)]
                instance = instance.with_values({key_of(parameter, index): value})
            return instance if instance.name else None
        except UnspellableError:
            return None

    def _options(self, instance: Instance, parameter: Parameter, index: int) -> list[str]:
        symbol = instance.symbol
        is_primary = symbol.kind is not Kind.FUNCTION and not symbol.decl.has(Flag.SPECIALISATION)
        uses = [use for use in self._usage.uses(symbol) if index < len(use.arguments)] if is_primary else []
        passed = [text for use in uses[:_USES_TRIED] if (text := spell_if_concrete(use.arguments[index], use.user))]
        known = [*passed[:2], *(self._usage.called(parameter.name, parameter.kind) if len(parameter.name) > 2 else ())]
        if parameter.kind != "value":
            made_up_type = self.made_up.name_for(symbol, parameter, index)
            return list(dict.fromkeys([*known, made_up_type] if made_up_type else [*known[:2], *_TYPES]))
        type_ = plain(parameter.type, {})
        if type_ == ("bool",):
            return ["false", "true"]
        named = [] if set(type_) <= BUILTIN_TYPES else symbol.table.lookup(type_, symbol.parent or symbol.scope)
        if enum := next((target for target in named if target.kind is Kind.ENUM and target.decl.members), None):
            return [f"{instance.spell(type_)}::{enumerator.name}" for enumerator in enum.decl.members]
        return list(dict.fromkeys([*map(operand, known[:2]), *_NUMBERS]))

    def _from_uses(self, blank: Instance, depth: int) -> Iterator[Instance]:
        """Yields instances with arguments that the library passes together, guessing the using class's parameters."""
        symbol = blank.symbol
        if not (symbol.kind is not Kind.FUNCTION):
            return
        for use in self._usage.uses(symbol):
            if use.user.outermost.decl.bare_name == symbol.outermost.decl.bare_name:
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
        is_open = depth < _MAX_DEPTH and any(parameter.default is None for parameter in blank.head)
        return (next(self._from_uses(blank, depth), None) if is_open else None) or self._filled(blank, {})


def _suits(sample: str, parameter: Parameter) -> bool:
    """Tells whether a sample fits the parameter. One name may be a number in one template and a type in another."""
    return parameter.kind == "value" or not sample.isdigit()


def _required_tags(symbol: Symbol, name: str) -> list[str]:
    """The `Tag` of each `is_same_v<Name, Tag>`, and its like, in a specialisation's arguments."""
    tokens, tags = symbol.signature.arguments, []
    for index, token in enumerate(tokens[:-1]):
        if token.startswith(("is_same", "is_base_of", "is_any_of")) and tokens[index + 1] == "<":
            operands = split(inside(tokens, index + 1)[0])
            is_denied = {"!", "not"} & set(tokens[max(index - 3, 0) : index])
            if (name,) in operands and not is_denied:
                tags += [text for argument in operands if (text := spell_if_concrete(argument, symbol))]
    return tags


def _given(blank: Instance, use: TemplateUse, user: Instance) -> dict[str, str] | None:
    try:
        arguments = [user.spell(argument) for argument in use.arguments]
    except UnspellableError:
        return None
    return bound_arguments(blank, arguments)


def arguments_in(type_: Tokens) -> list[str]:
    """Gives the arguments of the first template that a type names."""
    at = find(type_, "<")
    return [joined(argument, argument) for argument in split(inside(type_, at)[0])] if at is not None else []


def bound_arguments(blank: Instance, arguments: Sequence[str]) -> dict[str, str] | None:
    """Binds the parameters of `blank` to `Template<arguments>`. A specialisation that cannot match gives None."""
    if not blank.symbol.decl.has(Flag.SPECIALISATION):
        pairs = enumerate(zip(blank.head, arguments, strict=False))
        return {
            key_of(parameter, index): operand(text) if parameter.kind == "value" else text
            for index, (parameter, text) in pairs
        }
    values: dict[str, str] = {}
    patterns = split(blank.symbol.signature.arguments)
    return (
        values
        if _match(patterns, list(map(tokenize_printed, _with_defaults(blank.symbol, arguments))), blank, values)
        else None
    )


def _with_defaults(specialisation: Symbol, arguments: Sequence[str]) -> list[str]:
    primary, complete = Instance(main_of(siblings(specialisation)), {}), list(arguments)
    with contextlib.suppress(UnspellableError):
        for index, parameter in enumerate(primary.head):
            if index == len(complete) and parameter.default:
                complete.append(primary.spell(parameter.default))
            primary = primary.with_values(dict(zip([key_of(parameter, index)], complete[index:], strict=False)))
    return complete


def _match(patterns: Sequence[Tokens], arguments: Sequence[Tokens], blank: Instance, values: dict[str, str]) -> bool:
    """Matches arguments to a specialisation's patterns and fills `values`. What needs a compiler is left to a guess."""
    names = {parameter.name for parameter in blank.head}
    for pattern, argument in zip(patterns, arguments, strict=False):
        if len(pattern) == 1 and pattern[0] in names:
            values.setdefault(pattern[0], joined(argument, argument))
        elif "<" in pattern and "<" in argument:
            pattern_start, argument_start = pattern.index("<"), argument.index("<")
            if pattern[pattern_start - 1] == argument[argument_start - 1]:
                inner = split(inside(pattern, pattern_start)[0]), split(inside(argument, argument_start)[0])
                if not _match(*inner, blank, values):
                    return False
        elif "<" not in (*pattern, *argument) and names.isdisjoint(pattern) and pattern[-1:] != argument[-1:]:
            return False
    return True


def interleaved(groups: Sequence[Iterator[Instance]]) -> Iterator[Instance]:
    return (instance for row in itertools.zip_longest(*groups) for instance in row if instance)
