"""Compares access and attributes: where code runs, where data lives, and what a compiler says about using it."""

from collections.abc import Iterator

from forksync.api.diff.settings import Settings
from forksync.api.model import frozen
from forksync.api.model.change import Change, change_of, changed, head_text
from forksync.api.model.pair import Pair
from forksync.api.model.signature import Signature
from forksync.api.model.snapshot import Access, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import tokenize

_SPACES = frozenset(("host", "device", "global"))
_MEMORY = frozenset(("device", "shared", "constant", "managed"))
_LIMITS = ("launch_bounds", "maxnreg", "cluster_dims", "group_size")
_RESTRICTIONS = (
    (("unavailable",), "function_deleted", "it is marked unavailable"),
    (("deprecated",), "deprecated_added", "it is deprecated now"),
    (("nodiscard", "warn_unused_result"), "nodiscard_added", "its result may no longer be ignored"),
)


def execution_space(signature: Signature) -> frozenset[str]:
    return (signature.attributes & _SPACES) or frozenset(("host",))


def deprecation_note(symbol: Symbol) -> str:
    """Gives the message of the symbol's `deprecated` attribute. clang prints none for a function template."""
    if not symbol.signature.attribute("deprecated"):
        return ""
    tokens = tokenize(f"{symbol.decl.text} {head_text(symbol)}")
    notes = (tokens[at + 2] for at in range(len(tokens) - 2) if tokens[at : at + 2] == ("deprecated", "("))
    return next((note for note in notes if note.startswith('"') and note != '""'), "")


def compare_access(old: Symbol, new: Symbol) -> Iterator[Change]:
    if old.parent and new.decl.access > old.decl.access != Access.NONE:
        access = Access(new.decl.access).name.lower()
        yield change_of("access_narrowed", old, new, f"it is {access} now", access)


def compare_attributes(pair: Pair, was: Signature, now: Signature, settings: Settings) -> Iterator[Change]:
    for names, rule, message in _RESTRICTIONS:
        if now.attribute(*names) and not was.attribute(*names):
            note = deprecation_note(pair.new) if rule == "deprecated_added" else ""
            yield changed(pair, rule, f"{message}: {note}" if note else message)
    if 'extern "C"' in was.attributes ^ now.attributes:
        language = "C" if 'extern "C"' in now.attributes else "C++"
        yield changed(pair, "linkage_changed", f"it has {language} linkage now")
    if settings.across_backends:
        return
    if pair.old.kind is Kind.FUNCTION:
        yield from _compare_execution(pair, was, now)
    elif (before := was.attributes & _MEMORY) != (after := now.attributes & _MEMORY):
        rule = "compatible_change" if not before and "constexpr" in now.specifiers else "memory_space_changed"
        message = f"its memory space was {_spelt(before)}, and is {_spelt(after)} now"
        yield changed(pair, rule, message, str(sorted(after)))


def _compare_execution(pair: Pair, was: Signature, now: Signature) -> Iterator[Change]:
    before, after = execution_space(was), execution_space(now)
    # A function that is defaulted where it is first declared runs wherever it is called.
    if before != after and ("default",) not in (was.value, now.value):
        rule = "execution_space_changed" if before - after else "compatible_change"
        yield changed(pair, rule, f"it was {_spelt(before)}, and is {_spelt(after)} now", str(sorted(after)))
    before, after = was.attribute(*_LIMITS), now.attribute(*_LIMITS)
    if before != after:
        old_limits, new_limits = (", ".join(sorted(limits)) or "none" for limits in (before, after))
        message = f"its launch limits were {old_limits}, and are {new_limits} now"
        yield changed(pair, "launch_bounds_changed", message, frozen.launch_limits(after))


def _spelt(attributes: frozenset[str]) -> str:
    return " ".join(f"__{name.strip('_')}__" for name in sorted(attributes, reverse=True)) or "none"
