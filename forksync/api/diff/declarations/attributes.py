"""Attributes: where code runs, where data lives, and what a compiler says about using it."""

from collections.abc import Iterator

from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, change_of
from forksync.api.model.meaning import Pair
from forksync.api.model.signature import Signature
from forksync.api.model.snapshot import Access, Kind
from forksync.api.model.symbols import Symbol

_SPACES = frozenset(("host", "device", "global"))
_MEMORY = frozenset(("device", "shared", "constant", "managed"))
_LIMITS = ("launch_bounds", "maxnreg", "cluster_dims", "group_size")


def execution_space(signature: Signature) -> frozenset[str]:
    return (signature.attributes & _SPACES) or frozenset(("host",))


def compare_access(old: Symbol, new: Symbol) -> Iterator[Change]:
    if old.parent and new.decl.access > old.decl.access != Access.NONE:
        access = Access(new.decl.access).name.lower()
        yield change_of("access_narrowed", old, new, f"it is {access} now", access)


def compare_attributes(pair: Pair, was: Signature, now: Signature, settings: Settings) -> Iterator[Change]:
    def found(rule: str, message: str, mark: object = "") -> Change:
        return change_of(rule, pair.old, pair.new, message, str(mark))

    def words(names: frozenset[str]) -> str:
        return " ".join(f"__{name.strip('_')}__" for name in sorted(names, reverse=True)) or "none"

    for rule, message, fingerprints in (
        ("function_deleted", "it is marked unavailable", ("unavailable",)),
        ("deprecated_added", "it is deprecated now", ("deprecated",)),
        ("nodiscard_added", "its result may no longer be ignored", ("nodiscard", "warn_unused_result")),
    ):
        if now.attribute(*fingerprints) and not was.attribute(*fingerprints):
            yield found(rule, message)
    if ('extern "C"' in was.attributes) != ('extern "C"' in now.attributes):
        yield found("linkage_changed", "it has " + ("C" if 'extern "C"' in now.attributes else "C++") + " linkage now")
    if settings.across_backends:
        return
    if pair.old.kind is Kind.FUNCTION:
        before, after = execution_space(was), execution_space(now)
        # A function that is defaulted where it is first declared runs wherever it is called.
        if before != after and ("default",) not in (was.value, now.value):
            rule = "execution_space_changed" if before - after else "compatible_change"
            yield found(rule, f"it was {words(before)}, and is {words(after)} now", sorted(after))
        if (limits := now.attribute(*_LIMITS)) != was.attribute(*_LIMITS):
            old, new = (", ".join(sorted(side)) or "none" for side in (was.attribute(*_LIMITS), limits))
            yield found("launch_bounds_changed", f"its launch limits were {old}, and are {new} now", new)
    elif (before := was.attributes & _MEMORY) != (after := now.attributes & _MEMORY):
        rule = "compatible_change" if not before and "constexpr" in now.specifiers else "memory_space_changed"
        yield found(rule, f"its memory space was {words(before)}, and is {words(after)} now", sorted(after))
