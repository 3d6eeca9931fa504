"""The quick test that spares most declarations a close look."""

from collections.abc import Sequence

from forksync.api.diff.settings import Settings
from forksync.api.model.snapshot import Decl
from forksync.api.model.symbols import Symbol


def untouched(before: Sequence[Symbol], after: Sequence[Symbol], settings: Settings) -> bool:
    return len(before) == len(after) and all(
        _identical(was, now, settings) for was, now in zip(before, after, strict=True)
    )


def _identical(was: Symbol, now: Symbol, settings: Settings) -> bool:
    if was.decl is not now.decl and not (
        was.source == now.source
        and was.fragment_texts == now.fragment_texts
        and _mean_the_same([was.decl], [now.decl], settings)
    ):
        return False
    return not was.decl.members or not (was.symbol in was.table.owners or now.symbol in now.table.owners)


def _mean_the_same(before: Sequence[Decl], after: Sequence[Decl], settings: Settings) -> bool:
    """Tells whether equal source still has the same types and values. Across backends, annotations may differ."""
    return len(before) == len(after) and all(
        (old.canonical, old.value, old.access) == (new.canonical, new.value, new.access)
        and (old.text == new.text or settings.across_backends)
        and (not old.members or _mean_the_same(old.members, new.members, settings))
        for old, new in zip(before, after, strict=True)
    )
