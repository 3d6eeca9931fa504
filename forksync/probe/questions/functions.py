"""Calls of a function: with the arguments that it declares, with others that convert, and with many values."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.printed import BUILTIN_TYPES, QUALIFIERS
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Flag, Kind
from forksync.cxx.brackets import split
from forksync.cxx.tokens import tokenize, tokenize_printed
from forksync.lazy import cached_property
from forksync.probe.instances.instance import Instance, UnspellableError, joined
from forksync.probe.instances.samples import ARITHMETIC, Sampler
from forksync.probe.questions.call import Call
from forksync.probe.questions.question import Form, Question, Topic
from forksync.probe.questions.values import observers, observers_of, public_fields

PLAIN = "template <class T> using PlainType = __remove_cvref(T);"
_SUFFIXES = {"int": "", "long": "L", "unsigned": "u", "unsigned int": "u", "unsigned long": "ul", "long long": "LL"}
_CONVERTED = 4
"""How many of a function's parameters get arguments of other types."""


class Calls:
    """The calls of one instance of a function."""

    def __init__(self, function: Instance, sampler: Sampler, is_followed: bool) -> None:
        self._call, self._sampler, self._symbol = Call(function), sampler, function.symbol
        self._is_followed, self._owner = is_followed, function.outer.symbol if function.outer else None
        self._types, self._names = self._parameters(function)
        kept = (line for line in self._call.setup if not line.startswith("using Arg"))
        self.setup: tuple[str, ...] = (
            *kept,
            PLAIN,
            *(f"using Arg{at} = {type_};" for at, type_ in enumerate(self._types, 1)),
        )
        # No program has an object of a class that cannot be instantiated.
        objects = (at for at, type_ in enumerate(self._types, 1) if type_.rstrip(" &").endswith(">"))
        self.setup += tuple(f"static_assert(sizeof(Arg{at}) > 0);" for at in objects)
        self._unknown = [f"any<Arg{at}>()" for at in range(1, len(self._types) + 1)]
        self._builds = self._symbol.decl.name == CONSTRUCTOR or self._symbol.kind is Kind.GUIDE

    @property
    def _evaluates(self) -> bool:
        return "constexpr" in self._symbol.signature.specifiers or self._symbol.signature.value == ("default",)

    @property
    def _is_stateless(self) -> bool:
        return self._owner is not None and CONSTRUCTOR not in self._owner.members and not public_fields(self._owner)

    def declared(self) -> Iterator[Question]:
        """Asks for calls with every argument and with only the required ones, in each way to name the function."""
        for count in dict.fromkeys((len(self._types), min(self._symbol.signature.required, len(self._types)))):
            yield from (self._question(text, is_exact=True) for text in self._spellings(self._unknown[:count]))
        text = self._spellings(self._unknown)[0]
        if self._symbol.signature.noexcept != ("false",):
            yield Question(Form.NUMBER, f"noexcept({text})", self._symbol, Topic.MINOR_PROMISE)

    def address(self) -> Iterator[Question]:
        symbol = self._symbol
        if symbol.decl.name.isidentifier() and symbol.signature.head is None and not self._call.is_friend:
            name = f"&{self._call.owner or symbol.scope}::{symbol.decl.name}"
            yield Question(Form.TYPE, f"decltype({name})", symbol, is_rare=True, compares_type=False)

    def from_each_side(self) -> Iterator[Question]:
        """Asks for calls from a host function and from a device function, since a probe's own lambda counts as both."""
        call = self._spellings([f"*(PlainType<Arg{at}> *)0" for at in range(1, len(self._types) + 1)])[0]
        for side in ("host", "device"):
            claim = f"__attribute__(({side})) void from_{side}() {{ (void)({call}); }}"
            yield Question(Form.CLAIM, claim, self._symbol)

    def converted(self) -> Iterator[Question]:
        """Asks for calls in which one argument at a time is an lvalue, is in braces, or has another type."""
        pairs = zip(self._types, self._unknown, strict=True)
        usual = [_literal(_arithmetic(t), 5) if _arithmetic(t) and not _is_output(t) else text for t, text in pairs]
        for at, type_ in enumerate(self._types[:_CONVERTED]):
            own = f"PlainType<Arg{at + 1}>"
            others = [
                f"any<{own} &>()",
                f"any<const {own} &>()",
                f"any<{own}>()",
                f"{{{self._unknown[at]}}}",
                "{}",
                "0",
            ]
            others += [_literal(other, 3) for other in ARITHMETIC[: None if _arithmetic(type_) else 3]]
            others += [
                "nullptr",
                '"text"',
                *([f"any<__remove_pointer({own}) (&)[4]>()"] if type_.endswith("*") else []),
            ]
            others += [f"any<{other} &>()" for other in self._sampler.library_types[:8]]
            for other in others:
                arguments = [*usual[:at], other, *usual[at + 1 :]]
                is_rare = (
                    other == "{}"
                    or (other[0] == "{" and not _arithmetic(type_))
                    or (other == "0" and type_.endswith("*"))
                    or (other in ('"text"', "nullptr") and type_ == "bool")
                )
                on = "" if "any<" in "".join(arguments) or not self._is_stateless else f"{self._call.owner}{{}}"
                yield replace(
                    self._question(self._spellings(arguments, on)[0], is_rare=is_rare), evaluates=self._evaluates
                )
        if self._call.needs_object and not self._builds:
            for object_ in (f"any<{self._call.owner} &>()", f"any<{self._call.owner}>()"):
                yield self._question(self._call.expression(self._unknown, self._heads[0], object_))

    def valued(self, count: int, is_thorough: bool) -> Iterator[Question]:
        """Asks for calls with numbers as arguments. Objects are built from the numbers in each way that may work."""
        has_objects = (self._call.needs_object and not self._builds) or not all(map(_is_simple, self._types))
        rows = self._sampler.rows(self._names, count) if self._types else [()]
        for turn, row in enumerate(rows):
            for width in (0, 1, 2, 3) if has_objects and turn < 2 * is_thorough else ((turn + 1) % 3 * has_objects,):
                yield from self._with_values(row, width, is_first=turn == 0)
        if is_thorough and self._evaluates and self._types and not _is_simple(self._types[-1]):
            yield from self._with_like_objects()

    def _with_like_objects(self) -> Iterator[Question]:
        """Asks for calls with objects that are equal or differ in one place, which is what tests a comparison."""
        for width, place in ((count, at) for count in (1, 2, 3) for at in range(-1, count)):
            usual = _listed(7, width)
            other = ", ".join(str(7 + 2 * at + (at == place)) for at in range(width))
            lists = [*[usual] * (len(self._types) - 1), other]
            arguments = [f"PlainType<Arg{at}>{{{listed}}}" for at, listed in enumerate(lists, 1)]
            on = f"{self._call.owner}{{{usual}}}" if self._call.needs_object and not self._builds else ""
            yield self._observation(self._spellings(arguments, on)[0], ())

    @cached_property
    def _heads(self) -> list[str]:
        return [re.sub(r"(, )+>$", ">", head) for head in self._call.heads()]

    @cached_property
    def _deducible_heads(self) -> list[str]:
        """The lists of template arguments that end with one which the call's own arguments give."""
        function, deduced = self._call.function, {word for p in self._symbol.signature.parameters for word in p.type}
        counts = (count for count, parameter in enumerate(function.head, 1) if parameter.name in deduced)
        return [f"<{', '.join(filter(None, function.arguments[:count]))}>" for count in counts]

    def _with_values(self, row: Sequence[int], width: int, is_first: bool) -> Iterator[Question]:
        made = [_argument(type_, at + 1, row[at], width) for at, type_ in enumerate(self._types)]
        statements, arguments = [statement for statement, _ in made if statement], [text for _, text in made]
        outputs = [
            text + ("[0]" if type_.endswith("*") else "")
            for (own, text), type_ in zip(made, self._types, strict=True)
            if own
        ]
        on = ""
        if self._call.needs_object and not self._builds:
            statements.append(f"{self._call.owner} self{{{_listed(7, width)}}};")
            on, changes_it = "self", "const" not in self._symbol.signature.qualifiers
            if self._owner and changes_it:
                outputs += [f"self{part}" for part in observers(self._owner)]
        texts = self._spellings(arguments, on)
        shortest = self._spellings(arguments[: self._symbol.signature.required], on)[0]
        for text in dict.fromkeys((*texts, shortest) if is_first else texts[:1]):
            parts = ["", *self._result_parts] if width < 3 else [""]
            yield from (self._observation(text + part, statements) for part in parts)
        yield from (self._observation(f"((void){texts[0]}, +{output})", statements) for output in outputs)

    @cached_property
    def _result_parts(self) -> list[str]:
        if self._builds:
            return observers(self._owner) if self._owner else []
        return observers_of(self._symbol.signature.type, self._symbol)

    def _observation(self, text: str, statements: Sequence[str]) -> Question:
        question = self._question(text)
        return replace(question, topic=Topic.OBSERVATION, statements=" ".join(statements), evaluates=self._evaluates)

    def _question(self, text: str, is_exact: bool = False, is_rare: bool = False) -> Question:
        """Makes the question for a call. It is rare if it relies on ADL or spells out a deducible template argument."""
        name = self._symbol.decl.name
        statements = "using namespace std;" if not self._symbol.parent and text.startswith(name) else ""
        is_rare = is_rare or bool(statements) or any(f"{name}{head}(" in text for head in self._deducible_heads)
        return Question(
            Form.CALL,
            text,
            self._symbol,
            statements=statements,
            is_exact=is_exact,
            is_rare=is_rare,
            is_followed=self._is_followed,
        )

    def _spellings(self, arguments: Sequence[str], on: str = "") -> list[str]:
        """Lists the ways to write a call with these arguments, the commonest first."""
        call, symbol, listed = self._call, self._symbol, ", ".join(arguments)
        if symbol.kind is Kind.GUIDE:
            return [f"{call.function.path}({listed})", f"{call.function.path}{{{listed}}}"]
        if symbol.decl.name == CONSTRUCTOR and call.function.outer:
            outer = call.function.outer
            deduced = [f"{outer.path}({listed})", f"{outer.path}{{{listed}}}"] if outer.head and arguments else []
            implicit = f"receive_<{call.owner}>({listed if len(arguments) == 1 else f'{{{listed}}}'})"
            return [f"({call.owner}({listed}))", f"{call.owner}{{{listed}}}", implicit, *deduced]
        texts = [call.expression(arguments, head, on) for head in self._heads]
        operator = symbol.decl.name.removeprefix("operator")
        if not symbol.parent and operator in ("-", "+", "!", "~", "*", "&") and len(arguments) == 1:
            texts.insert(0, f"({operator}{arguments[0]})")
        elif (
            not symbol.parent and symbol.decl.name.isidentifier() and symbol.scope and arguments and not self._heads[0]
        ):
            texts.append(f"{symbol.decl.name}({listed})")  # by argument-dependent lookup
        return list(dict.fromkeys(texts))

    def _parameters(self, function: Instance) -> tuple[list[str], list[str]]:
        """Gives the types and the names of the function's parameters. A pack gives one for each of its arguments."""
        types, names = [], []
        parameters = [parameter for parameter in self._symbol.signature.parameters if parameter.type != ("...",)]
        for parameter, type_ in zip(parameters, self._call.types, strict=False):
            pack = next((p.name for p in function.head if p.pack and p.name in parameter.type), "") * parameter.pack
            own = [type_]
            if pack:
                items = (joined(item, item) for item in split(tokenize_printed(function.values[pack])))
                own = [function.with_values({pack: item}).spell(parameter.type) for item in items]
            types += own
            names += [parameter.name] * len(own)
        return types, names


def calls_of(function: Instance, sampler: Sampler, is_followed: bool) -> Calls | None:
    symbol = function.symbol
    if symbol.decl.name == DESTRUCTOR or (symbol.decl.has(Flag.FRIEND) and not symbol.signature.parameters):
        return None
    with contextlib.suppress(UnspellableError):
        calls = Calls(function, sampler, is_followed)
        next(calls.declared())
        return calls
    return None


def _arithmetic(type_: str) -> str:
    """Gives the arithmetic type that `type_` is or refers to, or an empty string for any other type."""
    words = [word for word in tokenize(type_) if word not in QUALIFIERS and word not in ("&", "&&")]
    return " ".join(words) if words and set(words) <= BUILTIN_TYPES - {"void", "auto"} else ""


def _is_output(type_: str) -> bool:
    return type_.endswith("&") and not type_.endswith("&&") and "const" not in tokenize(type_)


def _is_simple(type_: str) -> bool:
    return bool(_arithmetic(type_.removesuffix("*")))


def _literal(type_: str, number: int) -> str:
    if type_ in _SUFFIXES and -(1 << 31) * ("unsigned" not in type_) <= number < 1 << 31:
        return f"{number}{_SUFFIXES[type_]}"
    if type_ in ("float", "double"):
        return f"{number}.{5 * (number % 2)}" + ("f" if type_ == "float" else "")
    return ("true" if number % 2 else "false") if type_ == "bool" else f"({type_}){number}"


def _listed(number: int, width: int) -> str:
    return ", ".join(str(number + 2 * at) for at in range(width))


def _argument(type_: str, position: int, number: int, width: int) -> tuple[str, str]:
    """A statement that declares a variable, if the argument needs one, and the argument."""
    name, plain = f"a{position}", f"PlainType<Arg{position}>"
    if type_.endswith("*") and (element := _arithmetic(type_[:-1])):
        return f"{element} {name}[16] = {{3, 1, 4, 1, 5, 9, 2, 6}};", name
    value = _literal(own, number) if (own := _arithmetic(type_)) else f"{plain}{{{_listed(number, width)}}}"
    if width == 1 and not own:
        value = f"{plain}({number})"
    return (f"auto {name} = {value};", name) if _is_output(type_) else ("", value)
