"""Programs that call a function as its old declaration allows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.printed import plain
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Flag, Kind
from forksync.cxx.declarators import read_declarator
from forksync.cxx.tokens import tokenize, tokenize_printed
from forksync.probe.instances.instance import Instance, UnspellableError, key_of
from forksync.probe.programs.program import Program

ANY = "template <class T> T &&any() noexcept;"
"""`std::declval`, without needing its header."""
_ANYTHING = "Anything"
_REFUSED = (
    "no matching|too (few|many)|no member|no viable|deleted|unavailable|private|protected|ambiguous|cannot|undeclared"
    "|bind|drops|invalid operands|invalid argument|not marked const|is an [lr]value|without an object|requires"
    "|does not|expected|not a function|no template named|excess elements|non-const|non-template|reference to"
)
_INFIX = frozenset("+ - * / % ^ & | << >> == != < > <= >= && || += -= *= /= %= ^= &= |= <<= >>=".split())  # noqa: SIM905
_BY_ADDRESS = ("parameter_type_changed", "method_qualifier_changed", "template_changed", "parameters_reordered")


class Call:
    """One instance of a function, and the ways to call it."""

    def __init__(self, function: Instance) -> None:
        self.function, self.symbol, self.signature = function, function.symbol, function.symbol.signature
        self.types = [
            _type_for(function, parameter)
            for parameter in self.signature.parameters
            if plain(parameter.type, {}) != ("...",)
        ]
        self.owner = function.outer.handle if function.outer else ""
        self.is_friend = self.symbol.decl.has(Flag.FRIEND)
        self.needs_object = bool(self.owner) and not self.is_friend and "static" not in self.signature.specifiers
        lines = [*(function.outer.lines if function.outer else ()), ANY]
        lines += [f"struct {_ANYTHING} {{ template <class T> operator T &(); }};"] * (_ANYTHING in self.types)
        if self.symbol.decl.access == Access.PROTECTED and self.symbol.decl.name.isidentifier():
            lines.append(f"struct Derived : {self.owner} {{ using {self.owner}::{self.symbol.decl.name}; }};")
            self.owner = "Derived"
        self.setup = (*lines, *(f"using Arg{number} = {type_};" for number, type_ in enumerate(self.types, 1)))

    def arguments(self, count: int | None = None) -> list[str]:
        return [f"any<Arg{number}>()" for number in range(1, len(self.types[:count]) + 1)]

    def heads(self) -> list[str]:
        """Explicit template arguments: none, those that cannot be deduced, and all."""
        function = self.function
        if self.signature.arguments and self.symbol.decl.name != CONSTRUCTOR:
            return [f"<{function.spell(self.signature.arguments)}>"]
        if not function.head or not self.symbol.decl.name.isidentifier():
            return [""]
        deduced = {word for parameter in self.signature.parameters for word in parameter.type}
        needed = [
            position
            for position, parameter in enumerate(function.head, 1)
            if parameter.name not in deduced and parameter.default is None
        ]
        named = [position for position, parameter in enumerate(function.head, 1) if parameter.name]
        counts = dict.fromkeys((max(needed, default=0), max(named, default=0), max(needed, default=0) + 1))
        return [f"<{', '.join(function.arguments[:count])}>" if count else "" for count in counts]

    def expression(self, arguments: Sequence[str], head: str = "", on: str = "") -> str:
        name, listed = self.symbol.decl.name, ", ".join(arguments)
        if self.symbol.kind is Kind.GUIDE:
            return f"{self.function.path}{{{listed}}}"
        if name == CONSTRUCTOR:
            return f"{self.owner}({listed})"
        qualifiers = self.signature.qualifiers
        const, reference = "const " * ("const" in qualifiers), "" if "&&" in qualifiers else " &"
        operands = [on or f"any<{const}{self.owner}{reference}>()"] * self.needs_object + list(arguments)
        symbol = name.removeprefix("operator").strip()
        if (
            name.startswith("operator")
            and symbol in _INFIX
            and len(operands) == 2
            and (self.owner or self.is_found_by_adl())
        ):
            return f"({operands[0]} {symbol} {operands[1]})"
        if self.needs_object:
            if name.startswith("operator ") and symbol[:1].isidentifier() and not symbol.startswith(("new", "delete")):
                return f"static_cast<{self.function.spell(self.converts_to())}>({operands[0]})"
            member = f"~{self.owner.rpartition('::')[2]}" if name == DESTRUCTOR else name
            return f"{operands[0]}.{member}{head}({listed})"
        if self.is_friend:
            return f"{name}{head}({listed})"
        launch = "<<<1, 1>>>" * ("global" in self.signature.attributes)
        return f"{self.owner or self.symbol.scope}::{name}{head}{launch}({listed})"

    def is_found_by_adl(self) -> bool:
        """Whether argument-dependent lookup may find it."""
        return any(f"{self.symbol.scope}::" in type_ for type_ in self.types)

    def converts_to(self) -> tuple[str, ...]:
        """clang's name for a conversion to a template parameter does not say which, so the source is read."""
        written = read_declarator(tokenize(self.symbol.source)).name
        name = written if written.startswith("operator") else self.symbol.decl.name
        return tokenize_printed(name.removeprefix("operator"))

    def expressions(self) -> list[str]:
        """Calls with every argument, and with only those that have no default."""
        counts = dict.fromkeys((len(self.types), self.signature.required))
        return [self.expression(self.arguments(count), head) for count in counts for head in self.heads()]

    def program(self, *claim: str, setup: Sequence[str] = (), expected: str = "") -> Program:
        return Program(setup=(*self.setup, *setup), claim=claim, expected=expected, form="call")


def _type_for(function: Instance, parameter: Parameter) -> str:
    """The parameter's type. For one that a program cannot name, a type that converts to anything."""
    symbol = function.symbol
    members = symbol.parent.members if symbol.parent else {}
    if any(
        member.kind is Kind.CLASS and member.is_private for word in parameter.type for member in members.get(word, ())
    ):
        return _ANYTHING
    try:
        return function.spell(parameter.type)
    except UnspellableError:
        if {template.name for template in function.head} & set(parameter.type):
            raise
        return _ANYTHING


def calls(rule: str, function: Instance) -> Iterator[Program]:
    call = Call(function)
    if rule in _ABOUT_A_WORKING_CALL:
        yield from _ABOUT_A_WORKING_CALL[rule](call)
        return
    for expression in call.expressions():
        yield call.program(f"using Result = decltype({expression});", expected=_REFUSED)
    if rule in ("constraint_tightened", "parameter_type_changed", "template_deduction_lost", "function_removed"):
        yield from _with_braced_arguments(call)
    if rule in ("template_parameter_added", "template_parameters_reordered"):
        yield from _with_shifted_arguments(call)
    if rule in ("template_parameter_added", "template_parameters_reordered", "deduction_guide_changed"):
        yield from _result(call)


def by_address(rule: str, function: Instance) -> Iterator[Program]:
    """The last resort: where every call still converts, only a pointer to the function shows the change."""
    call = Call(function)
    name, signature = call.symbol.decl.name, call.signature
    if rule in (*_BY_ADDRESS, "function_removed") and name not in (CONSTRUCTOR, DESTRUCTOR) and not call.is_friend:
        pointer = f"{call.owner}::*" if call.needs_object else "*"
        listed = ", ".join(f"Arg{number}" for number in range(1, len(call.types) + 1))
        taker = f"template <class Result> void receive_(Result ({pointer})({listed}) {' '.join(signature.qualifiers)});"
        for head in call.heads()[-2:]:
            claim = f"using Taken = decltype(receive_(&{call.owner or call.symbol.scope}::{name}{head}));"
            yield replace(call.program(claim, setup=[taker], expected=_REFUSED), form="address")


def _with_braced_arguments(call: Call) -> Iterator[Program]:
    """Calls with a braced argument, which rules out a narrowing conversion and template deduction."""
    arguments = call.arguments()
    for index, type_ in enumerate(call.types[:8]):
        if "::" not in type_ and type_[-1] not in "*&":
            braced = [*arguments[:index], f"{{{arguments[index]}}}", *arguments[index + 1 :]]
            claim = f"using Result = decltype({call.expression(braced, call.heads()[0])});"
            yield call.program(claim, expected="narrow")


def _with_shifted_arguments(call: Call) -> Iterator[Program]:
    """A shifted template argument fails deep in the library. That counts if the call works with deduced ones."""
    deduced, *explicit = (call.expression(call.arguments(), head) for head in call.heads())
    for expression in explicit:
        setup = [f"using Deduced = decltype({deduced});"]
        yield replace(call.program(f"using Result = decltype({expression});", setup=setup), in_library=True)


def _result(call: Call) -> Iterator[Program]:
    if "auto" in call.signature.type:
        return
    for head in call.heads():
        expression = call.expression(call.arguments(), head)
        setup = [
            f"using Result = decltype({expression});",
            f"using Expected = {call.function.spell(call.signature.type)};",
        ]
        yield call.program("static_assert(__is_same(Result, Expected));", setup=setup)


def _explicit(call: Call) -> Iterator[Program]:
    works = f"using Result = decltype({call.expression(call.arguments())});"
    if call.symbol.decl.name == CONSTRUCTOR:
        target, value = call.owner, f"{{{', '.join(call.arguments())}}}"
    else:
        target, value = call.function.spell(call.converts_to()), f"any<{call.owner} &>()"
    yield call.program(f"using Taken = decltype(receive_({value}));", setup=[works, f"void receive_({target});"])


def _static(call: Call) -> Iterator[Program]:
    for expression in call.expressions():
        on_object = expression.replace(f"{call.owner}::", f"any<{call.owner} &>().", 1)
        yield call.program(f"using Static = decltype({expression});", setup=[f"using Result = decltype({on_object});"])


def _constant_calls(call: Call, count: int | None = None) -> Iterator[list[str]]:
    numbers = range(1, len(call.types[:count]) + 1)
    yield [f"Plain<Arg{number}>({number + 1})" for number in numbers]
    yield [f"Plain<Arg{number}>{{}}" for number in numbers]


_PLAIN = "template <class T> using Plain = __remove_cvref(T);"


def _constexpr(call: Call) -> Iterator[Program]:
    for arguments in _constant_calls(call):
        for head in call.heads():
            expression = call.expression(arguments, head, on=f"{call.owner}{{}}")
            setup = [_PLAIN, f"using Result = decltype({expression});"]
            yield call.program(f"static_assert(((void){expression}, true));", setup=setup, expected="constant")
    claim = f"void use() {{ {call.expression(call.arguments(), call.heads()[0])}; }}"
    yield call.program(claim, expected="consteval")


def _default_argument(call: Call) -> Iterator[Program]:
    parameters, on = call.signature.parameters, f"{call.owner}{{}}"
    for count in range(call.signature.required, len(parameters)):
        defaults = [call.function.spell(parameter.default or ()) for parameter in parameters[count:]]
        for arguments in _constant_calls(call, count):
            short, full = (call.expression(listed, call.heads()[0], on) for listed in (arguments, arguments + defaults))
            setup = [_PLAIN, f"constexpr auto implied = {short};", f"constexpr auto spelt = {full};"]
            yield call.program("static_assert(implied == spelt);", setup=setup)


def _template_default(call: Call) -> Iterator[Program]:
    function = call.function
    for count, parameter in enumerate(function.head):
        if parameter.default and function.values[key_of(parameter, count)] == function.spell(parameter.default):
            heads = [f"<{', '.join(function.arguments[:length])}>" for length in (count, count + 1)]
            short, full = (call.expression(call.arguments(), head) for head in heads)
            setup = [f"using Implied = decltype({short});", f"using Spelt = decltype({full});"]
            yield call.program("static_assert(__is_same(Implied, Spelt));", setup=setup)
            if not call.needs_object:
                names = [f"&{call.owner or call.symbol.scope}::{call.symbol.decl.name}{head}" for head in heads]
                setup = [f"constexpr auto implied = {names[0]};", f"constexpr auto spelt = {names[1]};"]
                yield replace(call.program("static_assert(implied == spelt);", setup=setup), form="address")


def _execution_space(call: Call) -> Iterator[Program]:
    expression = call.expression(call.arguments(), call.heads()[0])
    for space in ("", "__attribute__((device)) "):
        for statement in (f"using Result = decltype({expression});", f"{expression};"):
            program = call.program(
                f"{space}void use() {{ {statement} }}", expected="no matching|__(host|device|global)__|global function"
            )
            setup = tuple(f"template <class T> {space}T &&any();" if line == ANY else line for line in program.setup)
            yield replace(program, setup=setup)


def _overrides(call: Call) -> Iterator[Program]:
    signature, name = call.signature, call.symbol.decl.name
    listed = ", ".join(f"Arg{number}" for number in range(1, len(call.types) + 1))
    tail = " ".join((*signature.qualifiers, *["noexcept"] * (signature.noexcept == ("true",)), "override"))
    member = (
        "~Mine() override" if name == DESTRUCTOR else f"{call.function.spell(signature.type)} {name}({listed}) {tail}"
    )
    yield call.program(f"struct Mine : {call.owner} {{ {member}; }};", expected="overrid|exception spec")


_ABOUT_A_WORKING_CALL = {
    "return_type_changed": _result,
    "explicit_added": _explicit,
    "static_lost": _static,
    "constexpr_lost": _constexpr,
    "default_argument_changed": _default_argument,
    "template_default_changed": _template_default,
    "execution_space_changed": _execution_space,
    "virtual_changed": _overrides,
    "final_added": _overrides,
}
