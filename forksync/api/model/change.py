"""One difference between two trees, before any policy is applied."""

import functools
import itertools
import operator
import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from forksync.api.model import frozen
from forksync.api.model.limits import check_expression
from forksync.api.model.pair import Pair
from forksync.api.model.printed import plain, without_idle_brackets
from forksync.api.model.snapshot import Kind
from forksync.api.model.subject import Subject as Subject
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import outermost, surplus
from forksync.cxx.tokens import Tokens, scan

_MAX_TEXT = 1200


class Effect(Enum):
    REMOVED = "removed"
    ADDED = "added"
    CHANGED = "changed"
    BODY = "body"
    BUILD = "build"
    LINT = "lint"


class Verdict(Enum):
    DIFFERS = auto()
    DIFFERS_RARELY = auto()
    """Only unusual programs notice."""
    UNDECIDED = auto()
    HARMLESS = auto()
    """The change is known for certain to be harmless, as when two constants are equal. Samples never show this."""


@dataclass(frozen=True)
class Evidence:
    """What the probes say about a change."""

    verdict: Verdict
    text: str
    program: str = ""
    """The witness: it compiles against the old tree, and fails with `error` against the new."""
    error: str = ""
    rule: str = ""
    """The rule to report where the change's own rule calls it harmless. The id still comes from its own rule."""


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
    """What is wrong, free of places, layout and parameter names: one for each separate fault.

    Ids are hashed from these, so they are never taken from a message.
    """
    blame: tuple[tuple[str, int, int], ...] = ()
    include_chain: tuple[str, ...] = ()
    affected: tuple[str, ...] = ()
    suggestion: str = ""
    """The name that was probably meant."""
    old: Symbol | None = None
    new: Symbol | None = None
    inherited: bool = False
    """Upstream's own text and guards make this difference; the fork's edits do not."""
    indirect: bool = False
    """The declaration's text is unchanged, but something that it names has changed."""
    types: tuple[Tokens, Tokens] | None = None
    """The old and the new type or value, if one took the place of another in the declaration."""
    open_question: tuple[Tokens, Tokens] | None = None
    """The two definitions with their aliases written out, if only an instantiation can tell whether they agree."""
    may_live_on: bool = False
    """Set on a removal if another overload, a new base class or a new specialisation may do the same work."""
    evidence: Evidence | None = None

    def __post_init__(self) -> None:
        before, after = _shorten_pair(self.before, self.after)
        object.__setattr__(self, "before", before)
        object.__setattr__(self, "after", after)

    @property
    def entry(self) -> Symbol | None:
        return self.old or self.new

    @property
    def detached(self) -> "Change":
        """A copy of the change without its declarations, so that it can be stored."""
        return replace(self, old=None, new=None)


def change_of(
    rule: str, old: Symbol | None, new: Symbol | None, message: str, fingerprint: str = "", effect: Effect | None = None
) -> Change:
    """Makes a change of one declaration. A removed declaration is placed where it stood."""
    symbol = new or old
    assert symbol is not None
    first, last = symbol.lines
    if symbol.kind in (Kind.CLASS, Kind.FUNCTION) and old and new:
        last = first + symbol.source.partition("{")[0].count("\n")
    return Change(
        rule=rule,
        effect=effect or (Effect.CHANGED if old and new else Effect.ADDED if new else Effect.REMOVED),
        symbol=(old or symbol).symbol,
        path=symbol.path,
        line=symbol.decl.line,
        message=message,
        before=_whole_declaration(old) if old else "",
        after=_whole_declaration(new) if new else "",
        key=overload_key(old or symbol),
        fingerprints=(str(fingerprint),),
        blame=((symbol.path, first, last),) if new else (),
        old=old,
        new=new,
    )


def changed(pair: Pair, rule: str, message: str, fingerprint: str | Tokens = "") -> Change:
    """Makes a change of a declaration that both trees have. A fingerprint in tokens uses the new tree's names."""
    if not isinstance(fingerprint, str):
        fingerprint = " ".join(plain(fingerprint, pair.naming.new))
    return change_of(rule, pair.old, pair.new, message, fingerprint)


def with_types(change: Change, pair: Pair, before: Tokens, after: Tokens) -> Change:
    change = replace(change, types=(plain(before, pair.naming.old), plain(after, pair.naming.new)))
    return with_question(change, pair, before, after)


def with_question(change: Change, pair: Pair, before: Tokens, after: Tokens) -> Change:
    was, now = pair.resolved(before, after)
    check_expression(was)
    check_expression(now)
    return replace(change, open_question=(without_idle_brackets(was), without_idle_brackets(now)))


def overload_key(symbol: Symbol) -> str:
    """Gives a key that identifies an overload, whatever its parameters are named."""
    if symbol.kind not in (Kind.FUNCTION, Kind.GUIDE):
        return ""
    signature, head = symbol.signature, symbol.signature.head or ()
    names = {parameter.name: f"${index}" for index, parameter in enumerate(head)}
    types = [" ".join(plain(frozen.parameter_type(parameter), names)) for parameter in (*head, *signature.parameters)]
    return f"{','.join(types)}{' '.join(signature.qualifiers)}{' '.join(plain(signature.arguments, names))}"


def declaration(symbol: Symbol) -> str:
    """Gives the declaration as its author wrote it, without its body."""
    return shorten(_whole_declaration(symbol))


def _whole_declaration(symbol: Symbol) -> str:
    text = " ".join(head_text(symbol).split())
    is_named = symbol.decl.bare_name in text or not symbol.decl.bare_name.isidentifier()
    return text if text and is_named else symbol.decl.text.removesuffix(" {}")


def head_text(symbol: Symbol) -> str:
    """Gives the source of a class, an enum or a function up to its body, and the whole source of anything else."""
    source, has_a_body = symbol.source, symbol.kind in (Kind.CLASS, Kind.ENUM, Kind.FUNCTION)
    return source[: body_start(source, symbol.kind is Kind.FUNCTION)] if has_a_body else source


@functools.lru_cache(maxsize=1 << 10)
def body_start(source: str, is_function: bool) -> int:
    """The offset of a definition's body, or of a constructor's initialisers."""
    has_a_body, head = source.rstrip().endswith("}"), source.partition("{")[0]
    # Most heads hold no brace, so the body need not be read.
    is_simple = has_a_body and "requires" not in head and not any(surplus(head, pair) for pair in ("()", "[]", "<>"))
    matches = list(scan(source, 0, len(head) + 1 if is_simple and '"' not in head else None))
    tokens = [match[0] for match in matches]
    last_brace, may_have_initialisers = len(source), is_function
    for index in outermost(tokens, angles=False):
        if tokens[index] == "{":
            last_brace = matches[index].start()
        elif tokens[index] == ":" and may_have_initialisers:
            return matches[index].start()
        elif tokens[index] == "?":
            may_have_initialisers = False
    return last_brace if has_a_body else len(source)


def short(symbol: str) -> str:
    """Elides long template arguments for a message, since those of a specialisation can fill a screen."""
    return re.sub(r"<.{40,}>", "<...>", symbol)


def shorten(text: str, most: int = _MAX_TEXT) -> str:
    return text if len(text) <= most else text[:most] + " ..."


def _shorten_pair(before: str, after: str) -> tuple[str, str]:
    """Shortens two texts so that each keeps their first difference and what follows it."""
    if max(len(before), len(after)) <= _MAX_TEXT or before == after or not (before and after):
        return shorten(before), shorten(after)
    common = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, before, after)))
    if common > 2 * _MAX_TEXT:
        before, after = (f"{text[:_MAX_TEXT]} ... {text[common - _MAX_TEXT // 4 :]}" for text in (before, after))
    return shorten(before, 4 * _MAX_TEXT), shorten(after, 4 * _MAX_TEXT)
