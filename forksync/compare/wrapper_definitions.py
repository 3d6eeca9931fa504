"""Mapping a wrapper back is sound only if, on upstream's devices, it is its builtin and nothing more."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from forksync.api.model.change import Change, Effect, body_start, change_of
from forksync.api.model.snapshot import Kind, Meaning, Spot, TypedValue
from forksync.api.model.symbols import Symbol
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass
from forksync.cxx.brackets import unwrap
from forksync.cxx.directives import Header
from forksync.cxx.projection.conditions import FALSE, TooComplexError, in_one_epoch
from forksync.cxx.projection.lines import Projector, branch_conditions
from forksync.cxx.tokens import Tokens, tokenize
from forksync.parse.unit import Unit

_COMPUTES = frozenset(
    (*"+-*/%&|^~!?", "<<", "++", "--", "&&", "||", "==", "!=", "if", "switch", "+=", "-=", "&=", "|=")
)
_PROBE = "forksync_wrappers.h"
_ON_DEVICE = "defined(__CUDA_ARCH__) && defined(__CUDACC__)"


@dataclass(frozen=True)
class Definitions:
    faults: tuple[Change, ...] = ()
    shared: frozenset[str] = frozenset()
    """The wrappers whose names the SDK declares too."""


def wrapper_definitions(engine: Engine, done: Pass, projector: Projector) -> Definitions:
    """Judges the wrappers that a pass under one of upstream's device profiles has read and found no fault in."""
    if done.plan.is_backend or not done.plan.settings.device:
        return Definitions()
    by_name = done.plan.settings.wrappers.by_name
    judged = {change.symbol for change in done.changes if change.rule == "wrapper_mismatch"}
    wrappers = [
        (symbol, by_name[decl.name])
        for path in done.plan.differing
        for decl in done.new.decls.get(path, ())
        if decl.kind is Kind.FUNCTION and decl.name in by_name
        if (symbol := Symbol(done.new, path, decl, decl.scope, None)).symbol not in judged and _body(symbol)
    ]
    faults, shared = [], set()
    for (symbol, builtin), (namesakes, builtins) in zip(wrappers, _meanings(engine, done, wrappers), strict=True):
        if any(not meaning.path for meaning in namesakes):
            shared.add(symbol.decl.name)
        own = [meaning for meaning in namesakes if (meaning.path, meaning.line) == (symbol.path, symbol.decl.line)]
        fault = _does_more(symbol, builtin) or _has_another_signature(symbol, builtin, own, builtins)
        fault = fault or _lacks_an_overload(symbol, builtin, own, namesakes, builtins)
        if fault := fault or _has_other_versions(symbol, builtin, done.plan.new_source.headers[symbol.path], projector):
            faults.append(fault)
    return Definitions(tuple(faults), frozenset(shared))


def _body(function: Symbol) -> Tokens:
    return tokenize(function.source[body_start(function.source, True) :])


def _does_more(function: Symbol, builtin: str) -> Change | None:
    body, names = _body(function), ", ".join(parameter.name for parameter in function.signature.parameters)
    result = unwrap(body[1 + (body[1] == "return") : -2])
    if body[-2] == ";" and result[result[:1] == ("::",) :] == tokenize(
        builtin if "." in builtin else f"{builtin}({names})"
    ):
        return None
    if _COMPUTES.intersection(body):
        return _fault(
            "wrapper_mismatch", function, builtin, f"it stands for `{builtin}`, but computes more", " ".join(body)
        )
    return _fault(
        "wrapper_not_builtin",
        function,
        builtin,
        f"it stands for `{builtin}`, but does more than call it",
        " ".join(body),
    )


def _has_other_versions(function: Symbol, builtin: str, header: Header, projector: Projector) -> Change | None:
    """Report a wrapper whose text depends on any macro but the device's own: only one version was compiled."""
    first, last = function.lines
    on_device = projector.macros().condition(_ON_DEVICE)
    with contextlib.suppress(TooComplexError):
        conditions = branch_conditions(header, projector)
        steering = {conditions[header.branch_at(line)] for line in range(first, last + 1)}
        if all((in_one_epoch(when) & on_device) in (on_device, FALSE) for when in steering):
            return None
    message = f"it stands for `{builtin}`, but its text depends on a macro, and not every version was compared"
    return _fault("wrapper_not_builtin", function, builtin, message, "other versions")


def _meanings(
    engine: Engine, done: Pass, wrappers: Sequence[tuple[Symbol, str]]
) -> list[tuple[tuple[Meaning, ...], tuple[Meaning, ...]]]:
    """Look up all overloads of each wrapper and of its builtin, which a call in a template keeps as candidates."""
    text, names = "", list[tuple[Spot, str]]()

    def write(before: str, name: str, after: str) -> None:
        nonlocal text
        names.append(((_PROBE, len(text + before)), name))
        text += f"{before}{name}{after}"

    for number, (symbol, builtin) in enumerate(wrappers):
        head = f"template <class T> __attribute__((device)) void forksync_{number}(T v) {{ "
        write(f"{head}{symbol.scope}::", symbol.decl.name, "(v); ")
        if "." in builtin:
            write("auto ", "value", f" = +{builtin}; }}\n")
        else:
            write("", builtin, "(v); }\n")
    if not wrappers:
        return []
    source, homes = done.plan.new_source, (symbol.path for symbol, _ in wrappers)
    roots = dict.fromkeys((*filter(source.headers.__contains__, source.settings.first[:1]), *homes, _PROBE))
    unit = Unit(source, done.plan.profile, tuple(roots), None, ((_PROBE, Header(text)),), names=tuple(names))
    found = engine.parser.snapshot_across_edits(unit).meanings
    return list(zip(found[::2], found[1::2], strict=True))


def _has_another_signature(
    function: Symbol, builtin: str, own: Sequence[Meaning], overloads: Sequence[Meaning]
) -> Change | None:
    if not own or not overloads:
        message = f"the compiler does not show it or `{builtin}`, so the two could not be compared"
        return _fault("wrapper_not_builtin", function, builtin, message, "not compared")
    wrapper, ours = own[0], own[0].parameters or ()
    fitting = [other for other in overloads if _takes_the_same(ours, other.parameters or ())]
    if not fitting:
        message = f"its parameters have other types than those of `{builtin}`"
        return _fault("wrapper_not_builtin", function, builtin, message, "parameter types")
    for other in fitting:
        for own_parameter, theirs in zip(ours, other.parameters or (), strict=False):
            if None not in (own_parameter.default, theirs.default) and not _has_the_same_default(own_parameter, theirs):
                was, now = (parameter.default or "no number" for parameter in (theirs, own_parameter))
                message = f"a default argument of `{builtin}` is {was}, and the wrapper's is {now}"
                return _fault("wrapper_mismatch", function, builtin, message, f"default {now}")
        # A template's result may have the type of one of its arguments.
        deduced = dict(zip((item.type for item in ours), (item.type for item in other.parameters or ()), strict=False))
        result = deduced.get(wrapper.type, wrapper.type) if _is_generic(wrapper.type) else wrapper.type
        if result not in (other.type, "auto"):
            message = f"its result has another type than that of `{builtin}`"
            return _fault("wrapper_not_builtin", function, builtin, message, "result type")
    return None


def _lacks_an_overload(
    function: Symbol, builtin: str, own: Sequence[Meaning], namesakes: Sequence[Meaning], overloads: Sequence[Meaning]
) -> Change | None:
    """Report an overload of the builtin that the wrapper lacks, since such calls get their arguments converted."""
    wrappers = [meaning.parameters or () for meaning in namesakes if meaning.path]
    rivals = (other.parameters for other in overloads if len(other.parameters or ()) == len(own[0].parameters or ()))
    if all(any(_takes_the_same(ours, theirs or ()) for ours in wrappers) for theirs in rivals):
        return None
    message = f"`{builtin}` has an overload for other types, which the wrapper lacks"
    return _fault("wrapper_not_builtin", function, builtin, message, "parameter types")


def _takes_the_same(ours: Sequence[TypedValue], theirs: Sequence[TypedValue]) -> bool:
    """Whether the parameters match the builtin's. Integers of one size do, since converting keeps their bits."""
    return (
        len(ours) <= len(theirs)
        and all(parameter.default is not None for parameter in theirs[len(ours) :])
        and all(
            _is_generic(own.type) or own.type == other.type or 0 < own.integer_size == other.integer_size
            for own, other in zip(ours, theirs, strict=False)
        )
    )


def _has_the_same_default(ours: TypedValue, theirs: TypedValue) -> bool:
    if not (ours.default and theirs.default and ours.integer_size and theirs.integer_size):
        return bool(ours.default) and ours.default == theirs.default
    return (int(ours.default) - int(theirs.default)) % (1 << 8 * theirs.integer_size) == 0


def _is_generic(type_: str) -> bool:
    return type_.startswith("type-parameter-")


def _fault(rule: str, function: Symbol, builtin: str, message: str, fingerprint: str) -> Change:
    change = change_of(rule, None, function, message, fingerprint, Effect.BODY)
    return replace(
        change, before=builtin, after=" ".join(function.source.split()), blame=((function.path, *function.lines),)
    )
