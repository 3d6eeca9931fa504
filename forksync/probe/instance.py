"""A declaration with values for its template parameters, spelt as a program outside the library would."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.printed import QUALIFIERS, names_in
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Access, Flag, Kind, qualify
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import GREATER, LESS, SHIFT_RIGHT, Tokens, is_name, tokenize_printed
from forksync.lazy import cached_property

_MAX_TEXT = 2000
_NO_SCOPES = (Kind.FUNCTION, Kind.VARIABLE)
_CONSTANTS = (Kind.VARIABLE, Kind.ENUMERATOR)
_TIGHT_AFTER = ("(", "[", "{", "<", "::", ".", "->", "!", "~")
_TIGHT_BEFORE = (*")]}>,.<([{;", "->")


class UnspellableError(Exception):
    """It needs a parameter that has no value, or grows beyond what a person would read."""


@dataclass(frozen=True, eq=False)
class Instance:
    entry: Symbol
    values: Mapping[str, str]
    """By `key_of`. A pack holds one argument."""
    outer: "Instance | None" = None
    expanded: bool = False
    """Members are replaced by their definitions, so that naming them instantiates nothing."""
    through: "Instance | None" = None
    """An alias that names this class. Programs write that, so they need not know the class's own parameters."""

    @cached_property
    def head(self) -> tuple[Parameter, ...]:
        return head_with_defaults(self.entry)

    @property
    def arguments(self) -> list[str]:
        keys = [key_of(one, index) for index, one in enumerate(self.head)]
        if not self.values.keys() >= set(keys):
            raise UnspellableError
        return [self.values[key] for key in keys]

    @property
    def path(self) -> str:
        """Its qualified name, with no template arguments of its own."""
        name = self.entry.decl.bare_name
        return f"{self.outer.handle}::{name}" if self.outer else f"{self.entry.scope}::{name}"

    @cached_property
    def name(self) -> str:
        own = self.entry.signature
        if self.through:
            return self.through.name
        if self.entry.decl.has(Flag.SPECIALISATION):
            return f"{self.path}<{self.spell(own.arguments)}>"
        return f"{self.path}<{', '.join(self.arguments)}>" if own.head else self.path

    @cached_property
    def handle(self) -> str:
        """What later lines call it: `lines` gives a class template's instance a short name."""
        is_aliased = self.entry.signature.head is not None and self.entry.kind is Kind.CLASS and not self.expanded
        if not is_aliased:
            return self.name
        # A builder's result may be another class of the builder's name.
        taken = self.through is not None and any(f"using {self.entry.decl.bare_name} " in one for one in self._before)
        return self.entry.decl.bare_name + "Itself" * taken

    @property
    def _before(self) -> tuple[str, ...]:
        first = self.through or self
        return first.outer.lines if first.outer else ()

    @property
    def headers(self) -> tuple[str, ...]:
        """The last is its own."""
        first = self.through or self.outer
        return tuple(dict.fromkeys((*(first.headers if first else ()), self.entry.path)))

    @property
    def selection(self) -> tuple[str, ...]:
        """Lines that compile if its alias leads to this very specialisation."""
        if self.through is None:
            return self.outer.selection if self.outer else ()
        own = self.entry.signature
        if not self.entry.decl.has(Flag.SPECIALISATION):
            return ()
        open_ = Instance(self.entry, {one.name: one.name for one in self.head}, self.outer)
        sorts = {"type": "class", "value": "auto", "template": "template <class...> class"}
        head = (f"{sorts[one.kind]} {one.name}" for one in self.head)
        return (
            "template <class> struct Selects;",
            f"template <{', '.join(head)}> struct Selects<{open_.path}<{open_.spell(own.arguments)}>> {{}};",
            f"static_assert(sizeof(Selects<{self.handle}>) > 0);",
        )

    @cached_property
    def lines(self) -> tuple[str, ...]:
        """Instantiates it, if it is a class, and the classes around it."""
        around, handle = self._before, self.handle
        alias = (f"using {handle} = {self.name};",) if handle != self.name else ()
        return (*around, *alias, *([f"static_assert(sizeof({handle}) > 0);"] if self.entry.kind is Kind.CLASS else ()))

    def with_values(self, values: Mapping[str, str]) -> "Instance":
        return replace(self, values={**self.values, **values})

    def spell(self, tokens: Tokens, within: Symbol | None = None) -> str:
        """Tokens of its own declaration, or of the member `within`."""
        tokens = _without_expansions(tokens)
        words = list(tokens)
        for start, end in names_in(tokens):
            words[start] = self._word(tokens[start : end + 1], within or self.entry)
        text = joined(tokens, words)
        if len(text) > _MAX_TEXT:
            raise UnspellableError
        return text

    def _chain(self) -> Iterator["Instance"]:
        yield self
        yield from self.outer._chain() if self.outer else ()

    def _word(self, name: Tokens, within: Symbol) -> str:
        word, following = name[0], "".join(name[1:2])
        for one in self._chain():
            if word in one.values:
                return one.values[word]
            if any(word == parameter.name for parameter in one.head):
                return one._handed_on(word)
            if one.entry.kind not in (Kind.CLASS, Kind.ENUM):
                continue
            if word == one.entry.decl.bare_name:
                return one.path if following == "<" else one.handle if one is not self else one.name
            # A declaration sees only the members before it: `using Shape = Shape<4>` names another `Shape`.
            members = (own for own in one.entry.members.get(word, ()) if not own.decl.has(Flag.FRIEND))
            if member := next((own for own in members if _precedes(own, within)), None):
                return one._member(member)
        return _qualified(word, following == "::", self.entry) or self._inherited(word)

    def _handed_on(self, parameter: str) -> str:
        """The public member that repeats a parameter whose value is not known."""
        for name, (member, *_) in self.entry.members.items() if self.through else ():
            repeats = member.kind in (Kind.ALIAS, Kind.VARIABLE) and member.decl.access == Access.PUBLIC
            if repeats and (parameter,) in (member.signature.type, member.signature.value):
                return f"{self.handle}::{name}"
        raise UnspellableError

    def _member(self, member: Symbol) -> str:
        own, name = member.signature, member.decl.bare_name
        definition = own.type if member.kind is Kind.ALIAS else own.value if member.kind in _CONSTANTS else None
        if not definition or own.head is not None or (member.decl.access == Access.PUBLIC and not self.expanded):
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
        owners = (one for one in self._chain() if one.entry.kind is Kind.CLASS and one.entry.inherited(word))
        # Failing that, it may come through a using-directive further away than lookup follows.
        homes = self.entry.side.homes.get(word, ())
        return next((f"{one.handle}::{word}" for one in owners), f"{homes[0]}::{word}" if len(homes) == 1 else word)


def key_of(parameter: Parameter, index: int) -> str:
    return parameter.name or f"#{index}"


def operand(text: str) -> str:
    """An expression that is safe to put anywhere."""
    return text if text.replace("::", "").replace(".", "").replace("_", "").isalnum() else f"({text})"


def namespace_of(entry: Symbol) -> str:
    return namespace_of(entry.parent) if entry.parent else entry.scope


def siblings(entry: Symbol) -> list[Symbol]:
    """Everything of its name in its scope: redeclarations, overloads and specialisations."""
    name = entry.decl.bare_name
    return list(entry.parent.members.get(name, ()) if entry.parent else entry.side.declared(entry.scope, name))


def counterpart(entry: Symbol, side: SymbolTable, primary: bool = False) -> Symbol | None:
    """What has the same name, or is its primary template, on the other side."""
    parent = counterpart(entry.parent, side) if entry.parent else None
    if entry.parent and parent is None:
        return None
    name = entry.decl.bare_name if primary else entry.decl.name
    found = (one for one in siblings(replace(entry, side=side, parent=parent)) if one.decl.name == name)
    return max(found, key=lambda one: one.decl.has(Flag.DEFINITION), default=None)


def head_with_defaults(entry: Symbol) -> tuple[Parameter, ...]:
    """A default may stand in an earlier declaration than the definition."""
    head = list(entry.signature.head or ())
    is_primary = entry.kind is Kind.CLASS and not entry.decl.has(Flag.SPECIALISATION)
    for other in siblings(entry) if is_primary and head else ():
        theirs = other.signature.head or ()
        if not other.decl.has(Flag.SPECIALISATION) and len(theirs) == len(head):
            names = {their.name: own.name for their, own in zip(theirs, head, strict=True)}
            for index, one in enumerate(theirs):
                if one.default and head[index].default is None:
                    head[index] = replace(head[index], default=tuple(names.get(word, word) for word in one.default))
    return tuple(head)


def headers_named(text: str, side: SymbolTable) -> list[str]:
    """Where the qualified names in a program are defined."""
    tokens, found = tokenize_printed(text), []
    for start, end in names_in(tokens):
        parts = [token for token in tokens[start:end] if token != "::"]
        length = next((at for at in range(len(parts)) if "::".join(parts[: at + 1]) not in side.namespaces), None)
        if length is not None and (length or tokens[start] == "::"):
            entries = side.within("::".join(parts[:length]), [parts[length]])
            primaries = [one for one in entries if not one.decl.has(Flag.SPECIALISATION)]
            found += [one.path for one in primaries if one.decl.has(Flag.DEFINITION)][:1] or [
                one.path for one in primaries[:1]
            ]
    return list(dict.fromkeys(found))


def _precedes(member: Symbol, other: Symbol) -> bool:
    return member.path != other.path or member.decl.start < other.decl.start


def _qualified(word: str, is_scope: bool, entry: Symbol) -> str:
    scope, side = namespace_of(entry), entry.side
    while True:
        if is_scope and qualify(scope, word) in side.namespaces:
            return qualify(scope, word)
        if found := [one for one in side.within(scope, [word]) if not is_scope or one.kind not in _NO_SCOPES]:
            return f"{namespace_of(found[0])}::{word}"
        if not scope:
            return ""
        scope = scope.rpartition("::")[0]


def _without_expansions(tokens: Tokens) -> Tokens:
    """A pack holds one argument, so a pattern is its own expansion."""
    kept: list[str] = []
    rest = iter(enumerate(tokens))
    for index, token in rest:
        if token == "sizeof" and tokens[index + 1 : index + 2] == ("...",):
            kept.append("1")
            for _ in range(4):
                next(rest, None)
        elif token != "...":
            kept.append(token)
    return tuple(kept)


def joined(tokens: Tokens, words: Sequence[str]) -> str:
    text, previous = "", "("
    for token, word in zip(tokens, words, strict=True):
        is_member = token == "::" and (previous in (">", ")") or (is_name(previous) and previous not in _KEYWORDS))
        tight = previous in _TIGHT_AFTER or token in _TIGHT_BEFORE or is_member
        text += word if tight or {token, previous} & {LESS, GREATER, SHIFT_RIGHT} else f" {word}"
        previous = token
    return text.strip()


_KEYWORDS = QUALIFIERS | {"typename", "struct", "class", "enum"}
