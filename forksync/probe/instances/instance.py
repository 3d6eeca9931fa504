"""A declaration with values for its template parameters, spelt as a program outside the library would."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.printed import QUALIFIERS, names_in
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Access, Flag, Kind, qualify
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import closing
from forksync.cxx.tokens import GREATER, LESS, SHIFT_RIGHT, Tokens, is_name, tokenize_printed
from forksync.lazy import cached_property

_MAX_TEXT = 2000
_KEYWORDS = QUALIFIERS | {"typename", "struct", "class", "enum"}
_NO_SCOPES = (Kind.FUNCTION, Kind.VARIABLE)
_CONSTANTS = (Kind.VARIABLE, Kind.ENUMERATOR)
_TIGHT_AFTER = ("(", "[", "{", "<", "::", ".", "->", "!", "~")
_TIGHT_BEFORE = (*")]}>,.<([{;", "->")


class UnspellableError(Exception):
    """The text needs a template parameter that has no value, or is too long for a person to read."""


@dataclass(frozen=True, eq=False)
class Instance:
    symbol: Symbol
    values: Mapping[str, str]
    """The template arguments, keyed by `key_of`. A pack's arguments are one text, with commas."""
    outer: "Instance | None" = None
    expanded: bool = False
    """Members are replaced by their definitions, so that naming them instantiates nothing."""
    through: "Instance | None" = None
    """An alias that names this class. Programs write that, so they need not know the class's own parameters."""
    written: int | None = None
    """How many template arguments a program writes, if it leaves the last ones to their defaults."""

    @cached_property
    def head(self) -> tuple[Parameter, ...]:
        return head_with_defaults(self.symbol)

    @property
    def arguments(self) -> list[str]:
        keys = [key_of(parameter, index) for index, parameter in enumerate(self.head)]
        if not self.values.keys() >= set(keys):
            raise UnspellableError
        return [self.values[key] for key in keys]

    @property
    def path(self) -> str:
        """Its qualified name, with no template arguments of its own."""
        name = self.symbol.decl.bare_name
        return f"{self.outer.handle}::{name}" if self.outer else f"{self.symbol.scope}::{name}"

    @cached_property
    def name(self) -> str:
        signature = self.symbol.signature
        if self.through:
            return self.through.name
        if self.symbol.decl.has(Flag.SPECIALISATION):
            return f"{self.path}<{self.spell(signature.arguments)}>".replace(", >", ">")  # after an empty pack
        listed = ", ".join(filter(None, self.arguments[: self.written]))
        return f"{self.path}<{listed}>" if signature.head else self.path

    @cached_property
    def handle(self) -> str:
        """The name that a program uses for the instance. For a class template it is the alias that `lines` declares."""
        is_aliased = self.symbol.signature.head is not None and self.symbol.kind is Kind.CLASS and not self.expanded
        if not is_aliased:
            return self.name
        # A builder's result may be another class of the builder's name.
        taken = self.through is not None and any(
            f"using {self.symbol.decl.bare_name} " in line for line in self.enclosing_lines
        )
        return self.symbol.decl.bare_name + "Itself" * taken

    @property
    def enclosing_lines(self) -> tuple[str, ...]:
        first = self.through or self
        return first.outer.lines if first.outer else ()

    @property
    def all_arguments(self) -> tuple[str, ...]:
        """The template arguments of the enclosing classes, followed by the instance's own."""
        # A reference is what a forwarding parameter deduces for any lvalue.
        forwarded = {p.type[0] for p in self.symbol.signature.parameters if p.type[1:] == ("&&",)}
        idle = {(key_of(p, at), "void") for at, p in enumerate(self.head) if p.default == ("void",)}
        given = (item for item in self.values.items() if item not in idle)
        values = (value.replace(" &", "") if name in forwarded else value for name, value in given)
        own = (self.name,) if self.through else tuple(values)
        return (*(self.outer.all_arguments if self.outer else ()), *own)

    @property
    def headers(self) -> tuple[str, ...]:
        """The headers of the enclosing classes, and last its own."""
        first = self.through or self.outer
        return tuple(dict.fromkeys((*(first.headers if first else ()), self.symbol.path)))

    @cached_property
    def lines(self) -> tuple[str, ...]:
        """Statements that instantiate the enclosing classes, and this one if it is a class."""
        around, handle = self.enclosing_lines, self.handle
        alias = (f"using {handle} = {self.name};",) if handle != self.name else ()
        return (*around, *alias, *([f"static_assert(sizeof({handle}) > 0);"] if self.symbol.kind is Kind.CLASS else ()))

    def with_values(self, values: Mapping[str, str]) -> "Instance":
        return replace(self, values={**self.values, **values})

    def spell(self, tokens: Tokens, within: Symbol | None = None) -> str:
        """Spells tokens of the declaration, or of its member `within`, with arguments put in and names qualified."""
        tokens = _without_expansions(tokens)
        words = list(tokens)
        for start, end in names_in(tokens):
            words[start] = self._word(tokens[start : end + 1], within or self.symbol)
        text = joined(tokens, words)
        text = text.removesuffix(" &&") if text.endswith("& &&") else text  # references collapse
        if len(text) > _MAX_TEXT:
            raise UnspellableError
        return text

    def _chain(self) -> Iterator["Instance"]:
        yield self
        if self.outer:
            yield from self.outer._chain()

    def _word(self, name: Tokens, within: Symbol) -> str:
        word, following = name[0], "".join(name[1:2])
        for instance in self._chain():
            if word in instance.values:
                return instance.values[word]
            if any(word == parameter.name for parameter in instance.head):
                return instance._member_exposing(word)
            if instance.symbol.kind not in (Kind.CLASS, Kind.ENUM):
                continue
            if word == instance.symbol.decl.bare_name:
                return instance.path if following == "<" else instance.handle if instance is not self else instance.name
            # A declaration sees only the members before it: `using Shape = Shape<4>` names another `Shape`.
            members = (
                candidate for candidate in instance.symbol.members.get(word, ()) if not candidate.decl.has(Flag.FRIEND)
            )
            if member := next((candidate for candidate in members if _precedes(candidate, within)), None):
                return instance._member(member)
        return _qualified(self.symbol.table, self.symbol.namespace, word, following == "::") or self._inherited(word)

    def _member_exposing(self, parameter: str) -> str:
        """The public member that repeats a parameter whose value is not known."""
        if self.through:
            for name, (member, *_) in self.symbol.members.items():
                repeats = member.kind in (Kind.ALIAS, Kind.VARIABLE) and member.decl.access == Access.PUBLIC
                if repeats and (parameter,) in (member.signature.type, member.signature.value):
                    return f"{self.handle}::{name}"
        raise UnspellableError

    def _member(self, member: Symbol) -> str:
        signature, name = member.signature, member.decl.bare_name
        definition = (
            signature.type if member.kind is Kind.ALIAS else signature.value if member.kind in _CONSTANTS else None
        )
        if not definition or signature.head is not None or (member.decl.access == Access.PUBLIC and not self.expanded):
            return f"{self.handle}::{name}"
        if name not in self._expansions:
            self._expansions[name] = ""  # stays so if spelling fails, or goes in a circle
            text = member.decl.value or self.spell(definition, member)
            self._expansions[name] = text if member.kind is Kind.ALIAS else operand(text)
        if not self._expansions[name]:
            raise UnspellableError
        return self._expansions[name]

    @cached_property
    def _expansions(self) -> dict[str, str]:
        return {}

    def _inherited(self, word: str) -> str:
        owners = (
            instance
            for instance in self._chain()
            if instance.symbol.kind is Kind.CLASS and instance.symbol.inherited(word)
        )
        # Failing that, it may come through a using-directive further away than lookup follows.
        homes = self.symbol.table.homes.get(word, ())
        return next(
            (f"{instance.handle}::{word}" for instance in owners), f"{homes[0]}::{word}" if len(homes) == 1 else word
        )


def key_of(parameter: Parameter, index: int) -> str:
    return parameter.name or f"#{index}"


def operand(text: str) -> str:
    """Puts an expression in parentheses unless it is a single name or number, so that it is safe anywhere."""
    return text if text.replace("::", "").replace(".", "").replace("_", "").isalnum() else f"({text})"


def siblings(symbol: Symbol) -> list[Symbol]:
    """Lists all declarations of the symbol's name in its scope: redeclarations, overloads and specialisations."""
    name = symbol.decl.bare_name
    return list(symbol.parent.members.get(name, ()) if symbol.parent else symbol.table.declared(symbol.scope, name))


def counterpart(symbol: Symbol, side: SymbolTable, primary: bool = False) -> Symbol | None:
    """The declaration with the same name in another symbol table, or with `primary` its primary template there."""
    parent = counterpart(symbol.parent, side) if symbol.parent else None
    if symbol.parent and parent is None:
        return None
    name = symbol.decl.bare_name if primary else symbol.decl.name
    namesakes = (
        sibling for sibling in siblings(replace(symbol, table=side, parent=parent)) if sibling.decl.name == name
    )
    return max(namesakes, key=lambda sibling: sibling.decl.has(Flag.DEFINITION), default=None)


def head_with_defaults(symbol: Symbol) -> tuple[Parameter, ...]:
    """Gives a template's parameters with their defaults, which may stand in an earlier declaration."""
    head = list(symbol.signature.head or ())
    is_primary = symbol.kind is Kind.CLASS and not symbol.decl.has(Flag.SPECIALISATION)
    if is_primary and head:
        for other in siblings(symbol):
            theirs = other.signature.head or ()
            if not other.decl.has(Flag.SPECIALISATION) and len(theirs) == len(head):
                names = {their.name: ours.name for their, ours in zip(theirs, head, strict=True)}
                for index, parameter in enumerate(theirs):
                    if parameter.default and head[index].default is None:
                        head[index] = replace(
                            head[index], default=tuple(names.get(word, word) for word in parameter.default)
                        )
    return tuple(head)


def headers_named(text: str, side: SymbolTable) -> list[str]:
    """Lists the headers that define the qualified names in a program."""
    tokens, paths = tokenize_printed(text), []
    for start, end in names_in(tokens):
        parts = [token for token in tokens[start:end] if token != "::"]
        length = next((at for at in range(len(parts)) if "::".join(parts[: at + 1]) not in side.namespaces), None)
        if length is not None and (length or tokens[start] == "::"):
            symbols = side.within("::".join(parts[:length]), [parts[length]])
            primaries = [declaration for declaration in symbols if not declaration.decl.has(Flag.SPECIALISATION)]
            definitions = [primary for primary in primaries if primary.decl.has(Flag.DEFINITION)]
            paths += [declaration.path for declaration in (definitions or primaries)[:1]]
    return list(dict.fromkeys(paths))


def _precedes(member: Symbol, other: Symbol) -> bool:
    return member.path != other.path or member.decl.start < other.decl.start


def _qualified(side: SymbolTable, scope: str, word: str, is_scope: bool) -> str:
    while True:
        if is_scope and qualify(scope, word) in side.namespaces:
            return qualify(scope, word)
        if declarations := [
            declaration
            for declaration in (_declared(side, scope, word) if word in side.homes else ())
            if not is_scope or declaration.kind not in _NO_SCOPES
        ]:
            return f"{declarations[0].namespace}::{word}"
        if not scope:
            return ""
        scope = scope.rpartition("::")[0]


def _declared(side: SymbolTable, scope: str, word: str) -> list[Symbol]:
    """Looks up `scope::word` through `lookup`, because that caches its results."""
    return side.lookup(("::", *qualify(scope, word).replace("::", " :: ").split()), "")[:8]


def _without_expansions(tokens: Tokens) -> Tokens:
    """Drops each `...` and makes `sizeof...` 1, treating every pack as holding one argument."""
    kept: list[str] = []
    index = 0
    while index < len(tokens):
        if tokens[index : index + 3] == ("sizeof", "...", "("):
            kept.append("1")
            index = closing(tokens, index + 2)
        elif tokens[index] != "...":
            kept.append(tokens[index])
        index += 1
    return tuple(kept)


def joined(tokens: Tokens, words: Sequence[str]) -> str:
    """Joins `words` into one text, with the spacing that the corresponding `tokens` would have."""
    text, previous = "", "("
    for token, word in zip(tokens, words, strict=True):
        is_member = token == "::" and (previous in (">", ")") or (is_name(previous) and previous not in _KEYWORDS))
        tight = previous in _TIGHT_AFTER or token in _TIGHT_BEFORE or is_member
        text += word if tight or {token, previous} & {LESS, GREATER, SHIFT_RIGHT} else f" {word}"
        previous = token
    return text.strip()
