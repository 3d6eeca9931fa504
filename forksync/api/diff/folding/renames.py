"""An internal name that is renamed along with all its uses changes nothing for anybody."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence

from forksync.api.model.change import Change, Effect, head_text
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import Tokens, is_name, tokenize

_OF_A_HEAD = ("base_changed", "template_default_changed", "constraint_tightened", "constraint_loosened")

Renames = dict[tuple[str, str], list[Symbol]]
"""Maps a pair of an old and a new name to the old declarations that were renamed so."""


def without_internal_renames(changes: Sequence[Change]) -> Iterator[Change]:
    renames = _confirmed(_lookalikes(changes))
    for change in changes:
        if renames and change.old and change.new and change.effect is not Effect.ADDED:
            before, after = (tokenize(_text(symbol, change.rule)) for symbol in (change.old, change.new))
            if before != after and _differ_by_renames(change.old, change.new, (before, after), renames):
                continue
        yield change


def _lookalikes(changes: Sequence[Change]) -> list[tuple[Symbol, Symbol]]:
    """Removed and added internal declarations whose texts differ only in names that came or went."""
    gone = [change.old for change in changes if change.effect is Effect.REMOVED and change.old]
    added = [change.new for change in changes if change.effect is Effect.ADDED and change.new]
    gone, added = ([symbol for symbol in side if symbol.is_internal] for side in (gone, added))
    names = {symbol.decl.bare_name for symbol in (*gone, *added)}
    waiting: dict[Tokens, deque[Symbol]] = {}
    if gone:
        for now in added:
            waiting.setdefault(_masked(now, names), deque()).append(now)
    return [(was, partners.popleft()) for was in gone if (partners := waiting.get(_masked(was, names)))]


def _masked(symbol: Symbol, names: Collection[str]) -> Tokens:
    return (symbol.scope, *("" if token in names else token for token in tokenize(symbol.source)))


def _confirmed(pairs: list[tuple[Symbol, Symbol]]) -> Renames:
    """Keeps the true renames. A declaration that now uses a different helper is none, and nor are its users."""
    while True:
        renames: Renames = {}
        for was, now in pairs:
            renames.setdefault((was.decl.bare_name, now.decl.bare_name), []).append(was)
        sound = [
            (was, now)
            for was, now in pairs
            if _differ_by_renames(was, now, (tokenize(was.source), tokenize(now.source)), renames)
        ]
        if len(sound) == len(pairs):
            return renames
        pairs = sound


def _text(symbol: Symbol, rule: str) -> str:
    return head_text(symbol) if symbol.kind is Kind.CLASS and rule in _OF_A_HEAD else symbol.source


def _differ_by_renames(old: Symbol, new: Symbol, texts: tuple[Tokens, Tokens], renames: Renames) -> bool:
    before, after = texts
    return len(before) == len(after) and all(
        was == now or any(_refers_to(renamed, before, at, old, new) for renamed in renames.get((was, now), ()))
        for at, (was, now) in enumerate(zip(before, after, strict=True))
    )


def _refers_to(renamed: Symbol, tokens: Tokens, at: int, old: Symbol, new: Symbol) -> bool:
    """Whether the word at this place in the text of `old` means the renamed declaration."""
    start = at
    while start >= 2 and tokens[start - 1] == "::" and is_name(tokens[start - 2]):
        start -= 2
    is_member = start > 0 and tokens[start - 1] in (".", "->", "::")
    scope = old if old.kind is Kind.CLASS else old.parent or old.scope
    if targets := [] if is_member else old.table.lookup(tokens[start : at + 1], scope):
        return any((target.scope, target.decl.bare_name) == (renamed.scope, tokens[at]) for target in targets)
    # Only the type of an object or of an argument could tell. Its own class, or no other use of the name, will do.
    if f"{old.symbol}::".startswith(f"{renamed.scope}::") and renamed.parent:
        return True
    views = new.table.tree.views
    return not any(tokens[at] in views[path].names for path in new.table.tree.closure(new.path) if path in views)
