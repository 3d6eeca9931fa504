"""An internal name that is renamed along with all its uses changes nothing for anybody."""

from collections.abc import Callable, Iterator, Sequence

from forksync.api.model.change import Change, Effect, body_start
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import tokenize

_OF_A_HEAD = ("base_changed", "template_default_changed", "constraint_tightened", "constraint_loosened")


def without_internal_renames(changes: Sequence[Change]) -> Iterator[Change]:
    gone = [one.old for one in changes if one.effect is Effect.REMOVED and one.old and one.old.is_internal]
    fresh = [one.new for one in changes if one.effect is Effect.ADDED and one.new and one.new.is_internal]
    old_names, new_names = ({one.decl.bare_name for one in side} for side in (gone, fresh))
    renamed: set[tuple[str, str]] = set()
    for was in gone:
        # Its text may name others that were renamed too.
        alike = (
            one
            for one in fresh
            if one.scope == was.scope and _alike(was.source, one.source, lambda a, b: a in old_names and b in new_names)
        )
        if now := next(alike, None):
            renamed.add((was.decl.bare_name, now.decl.bare_name))
            fresh.remove(now)
    for change in changes:
        if renamed and change.old and change.new and change.effect is not Effect.ADDED:
            before, after = (_text(one, change.rule) for one in (change.old, change.new))
            if before.split() != after.split() and _alike(before, after, lambda a, b: (a, b) in renamed):
                continue
        yield change


def _text(entry: Symbol, rule: str) -> str:
    source = entry.source
    return (
        source[: body_start(source, is_function=False)] if entry.kind is Kind.CLASS and rule in _OF_A_HEAD else source
    )


def _alike(before: str, after: str, is_rename: Callable[[str, str], bool]) -> bool:
    old, new = tokenize(before), tokenize(after)
    return len(old) == len(new) and all(was == now or is_rename(was, now) for was, now in zip(old, new, strict=True))
