"""One difference between two trees, before any policy is applied."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from forksync.api.model.printed import plain
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol

_MAX_TEXT = 1200
_PUNCTUATION = re.compile(r"""[][(){}?]|::?|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'""")


class Effect(Enum):
    REMOVED = "removed"
    ADDED = "added"
    CHANGED = "changed"
    BODY = "body"
    BUILD = "build"
    LINT = "lint"


class Subject(Enum):
    """What sort of thing a change is about."""

    DECLARATION = auto()
    MACRO = auto()
    HEADER = auto()
    INCLUDE = auto()
    """What one header reaches in another; the key names the other."""
    INSTANTIATION = auto()
    """An explicit instantiation; the key is its text."""
    CONDITION = auto()
    """An `#if`; the key is its header."""
    GLOBAL_NAMES = auto()
    """All that one header adds to the global namespace; the key is the header."""
    BUILD = auto()
    """A compile error; the key is its header."""
    STANDALONE_BUILD = auto()
    """A compile error that shows only when a header is included first; the key is its place."""


@dataclass(frozen=True, kw_only=True)
class Change:
    rule: str
    effect: Effect = Effect.CHANGED
    symbol: str
    path: str
    line: int
    message: str
    before: str = ""
    after: str = ""
    subject: Subject = Subject.DECLARATION
    key: str = ""
    """Tells subjects with the same symbol apart, such as overloads."""
    fingerprints: tuple[str, ...] = ()
    """What is wrong, free of places, layout and parameter names: one entry for each separate fault."""
    blame: tuple[tuple[str, int, int], ...] = ()
    include_chain: tuple[str, ...] = ()
    affected: tuple[str, ...] = ()
    old: Symbol | None = None
    new: Symbol | None = None
    inherited: bool = False
    """Upstream's own text and guards make this difference; the fork's edits do not."""
    indirect: bool = False
    """Its text is as it was; something that it names has changed."""

    @property
    def entry(self) -> Symbol | None:
        return self.old or self.new


def change_of(
    rule: str, old: Symbol | None, new: Symbol | None, message: str, mark: str = "", effect: Effect | None = None
) -> Change:
    """A change of one declaration. One that is gone is placed where it stood."""
    entry = new or old
    assert entry is not None
    first, last = entry.lines
    if entry.kind in (Kind.CLASS, Kind.FUNCTION) and old and new:
        source = entry.source
        last = first + source[: source.find("{") % (len(source) + 1)].count("\n")
    return Change(
        rule=rule,
        effect=effect or (Effect.CHANGED if old and new else Effect.ADDED if new else Effect.REMOVED),
        symbol=(old or entry).symbol,
        path=entry.path,
        line=entry.decl.line,
        message=message,
        before=declaration(old) if old else "",
        after=declaration(new) if new else "",
        key=overload_key(old or entry),
        fingerprints=(mark,),
        blame=((entry.path, first, last),) if new else (),
        old=old,
        new=new,
    )


def overload_key(entry: Symbol) -> str:
    """The same for every spelling of one overload's parameters."""
    if entry.kind not in (Kind.FUNCTION, Kind.GUIDE):
        return ""
    signature = entry.signature
    names = {one.name: f"${index}" for index, one in enumerate(signature.head or ())}
    types = [" ".join(plain(one.type, names)) for one in (*(signature.head or ()), *signature.parameters)]
    return f"{','.join(types)}{' '.join(signature.qualifiers)}{' '.join(plain(signature.arguments, names))}"


def declaration(entry: Symbol) -> str:
    """As its author wrote it, less its body."""
    source = entry.source
    if entry.kind in (Kind.CLASS, Kind.ENUM, Kind.FUNCTION):
        source = source[: body_start(source, entry.kind is Kind.FUNCTION)]
    text = " ".join(source.split())
    named = entry.decl.bare_name in text or not entry.decl.bare_name.isidentifier()
    return shorten(text if text and named else entry.decl.text.removesuffix(" {}"))


def body_start(source: str, is_function: bool) -> int:
    """The offset of a definition's body, or of a constructor's initialisers."""
    depth, last, asked = 0, len(source), False
    for found in _PUNCTUATION.finditer(source):
        mark = found[0]
        if depth == 0 and mark == "{":
            last = found.start()
        elif depth == 0 and mark == ":" and is_function and not asked:
            return found.start()
        asked = asked or (depth == 0 and mark == "?")
        depth += (mark in "({[") - (mark in ")}]")
    return last if source.rstrip().endswith("}") else len(source)


def short(symbol: str) -> str:
    """For messages: a specialisation's arguments can fill a screen."""
    return re.sub(r"<.{40,}>", "<...>", symbol)


def shorten(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + " ..."
