"""Mapping a wrapper back is sound only if, on upstream's devices, it is its builtin and nothing more."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.change import Change, Effect, body_start, change_of
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass
from forksync.cxx.brackets import unwrap
from forksync.cxx.directives import Header
from forksync.cxx.tokens import Tokens, tokenize
from forksync.parse.unit import Unit

_COMPUTES = frozenset(
    (*"+-*/%&|^~!?", "<<", "++", "--", "&&", "||", "==", "!=", "if", "switch", "+=", "-=", "&=", "|=")
)
_ARGUMENT_TYPES = ("int", "unsigned", "long long", "float", "double")
_PROBE = "forksync_wrappers.h"


def wrapper_faults(engine: Engine, done: Pass) -> list[Change]:
    """For the wrappers that a pass under one of upstream's device profiles has read, and not yet found fault with."""
    if done.plan.is_backend or not done.plan.settings.device:
        return []
    by_name, judged = (
        done.plan.settings.wrappers.by_name,
        {change.symbol for change in done.changes if change.rule == "wrapper_mismatch"},
    )
    wrappers = [
        (symbol, by_name[decl.name])
        for path in done.plan.differing
        for decl in done.new.decls.get(path, ())
        if decl.kind is Kind.FUNCTION and decl.name in by_name
        if (symbol := Symbol(done.new, path, decl, decl.scope, None)).symbol not in judged and _body(symbol)
    ]
    faults = [fault for symbol, builtin in wrappers if (fault := _does_more(symbol, builtin))]
    plain = [item for item in wrappers if item[0].symbol not in {fault.symbol for fault in faults}]
    return faults + list(_other_result_types(engine, done, plain) if plain else ())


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


def _other_result_types(engine: Engine, done: Pass, wrappers: Sequence[tuple[Symbol, str]]) -> Iterator[Change]:
    """Two lines for each type of argument ask the compiler: is the builtin's call valid, and is the type the same?"""
    trials = [(symbol, builtin, kind) for symbol, builtin in wrappers for kind in _ARGUMENT_TYPES]
    lines = [line for number, trial in enumerate(trials) for line in _same_result(number, *trial)]
    source, homes = done.plan.new_source, (symbol.path for symbol, _ in wrappers)
    roots = dict.fromkeys((*filter(source.headers.__contains__, source.settings.first[:1]), *homes, _PROBE))
    unit = Unit(source, done.plan.profile, tuple(roots), None, ((_PROBE, Header("\n".join(lines))),))
    failed = {error.line for error in engine.parser.snapshot_across_edits(unit).errors if error.path == _PROBE}
    wrong = (
        trial[:2] for number, trial in enumerate(trials) if 2 * number + 1 not in failed and 2 * number + 2 in failed
    )
    for symbol, builtin in dict.fromkeys(wrong):
        message = f"its result has another type than that of `{builtin}`"
        yield _fault("wrapper_not_builtin", symbol, builtin, message, "result type")


def _same_result(number: int, wrapper: Symbol, builtin: str, kind: str) -> tuple[str, str]:
    """In device functions: only there does a call find one, even in `decltype`."""
    arguments = ", ".join("v" for parameter in wrapper.signature.parameters if not parameter.default)
    ours, theirs = (
        (f"+{wrapper.symbol}()", f"+{builtin}")
        if "." in builtin
        else (f"{wrapper.symbol}({arguments})", f"{builtin}({arguments})")
    )
    return (
        f"__attribute__((device)) void forksync_valid{number}({kind} v) {{ using Result = decltype({theirs}); }}",
        f"__attribute__((device)) void forksync_same{number}({kind} v)"
        f' {{ static_assert(__is_same(decltype({ours}), decltype({theirs})), ""); }}',
    )


def _fault(rule: str, function: Symbol, builtin: str, message: str, fingerprint: str) -> Change:
    change = change_of(rule, None, function, message, fingerprint, Effect.BODY)
    return replace(
        change, before=builtin, after=" ".join(function.source.split()), blame=((function.path, *function.lines),)
    )
