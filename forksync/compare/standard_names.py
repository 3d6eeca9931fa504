"""Asks the compiler whether new names clash with the C and C++ libraries' headers, which programs include too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Evidence, Verdict, change_of
from forksync.api.model.snapshot import Flag, Kind, Meaning, Snapshot
from forksync.api.model.subject import Subject
from forksync.api.model.symbols import Symbol
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass
from forksync.cxx.directives import Header
from forksync.cxx.view import Macro
from forksync.parse.unit import Depth, Unit
from forksync.probe.edits import descendants

_RULE, _PROGRAM = "standard_name_taken", "forksync_names.h"
_C_HEADERS = (
    *("cassert", "cctype", "cerrno", "cfenv", "cfloat", "cinttypes", "climits", "clocale", "cmath", "csetjmp"),
    *("csignal", "cstdarg", "cstddef", "cstdint", "cstdio", "cstdlib", "cstring", "ctime", "cwchar", "unistd.h"),
)
_CXX_HEADERS = ("algorithm", "array", "complex", "functional", "iostream", "limits", "map", "memory", "tuple", "vector")
_UNNAMED = (Kind.USING, Kind.USING_NAMESPACE, Kind.FRIEND, Kind.ASSERTION, Kind.GUIDE)


def standard_clashes(engine: Engine, done: Pass) -> list[Change]:
    """Find the new names that clash with the standard library, in the headers that existing programs reach."""
    plan = done.plan
    if plan.is_backend:
        return []
    paths = [
        path
        for path in plan.differing
        if path in plan.new.views and path not in plan.stood_in and (done.partial is None or path in done.partial)
        if not plan.old.views.keys().isdisjoint(plan.new.includers(path))
    ]
    outermost = [Symbol(done.new, path, decl, decl.scope) for path in paths for decl in done.new.decls.get(path, ())]
    symbols = [symbol for symbol in (*outermost, *descendants(outermost)) if _has_a_new_name(symbol, done)]
    macros = [
        macro
        for name, macro in plan.new.macros.items()
        if macro.path in paths and macro.exported and name not in plan.old.macros
        if not name.startswith(engine.config.api.macro_prefixes)
    ]
    library = _StandardLibrary(engine, done)
    return [*library.taken_by(symbols), *library.broken_by(macros), *_hiding_std(outermost, done)]


def _hiding_std(symbols: Sequence[Symbol], done: Pass) -> Iterator[Change]:
    for scope, symbol in {symbol.scope: symbol for symbol in reversed(symbols)}.items():
        outer, _, inner = scope.rpartition("::")
        if outer and inner == "std" and scope not in done.old.namespaces:
            evidence = Evidence(Verdict.DIFFERS_RARELY, f"programs that write `using namespace {outer}` cannot name it")
            yield replace(change_of(_RULE, None, symbol, "its namespace hides `::std`", "namespace"), evidence=evidence)


def _has_a_new_name(symbol: Symbol, done: Pass) -> bool:
    name, old = symbol.decl.bare_name, done.old
    if not name.isidentifier() or symbol.kind in _UNNAMED or symbol.decl.has(Flag.OUT_OF_LINE):
        return False
    if name in done.new.tree.macros:
        return False
    if _is_global(symbol):
        return all(known.decl.canonical != symbol.decl.canonical for known in old.declared("", name))
    return symbol.path not in old.tree.views or name not in old.view(symbol.path).names


class _StandardLibrary:
    """Compiles the standard headers without the tree, so that the results hold in any order of includes."""

    def __init__(self, engine: Engine, done: Pass) -> None:
        self._engine, self._plan = engine, done.plan

    def taken_by(self, symbols: Sequence[Symbol]) -> Iterator[Change]:
        uses = sorted({_use_of(symbol) for symbol in symbols})
        names = sorted({symbol.decl.bare_name for symbol in symbols if _is_global(symbol)})
        if not uses:
            return
        text = _includes(_C_HEADERS) + "#define SPELT(...) #__VA_ARGS__\n#define EXPANDED(...) SPELT(__VA_ARGS__)\n"
        first_test = text.count("\n") + 1
        text += "".join(f'static_assert(__builtin_strcmp(EXPANDED({use}), "{use}") == 0);\n' for use in uses)
        asked = []
        for name in names:
            text += "namespace witness { using ::"
            asked.append(((_PROGRAM, len(text)), name))
            text += f"{name}; }}\n"
        snapshot = self._compile(text, Depth.DECLARATIONS, asked)
        failed = {error.line for error in snapshot.errors if error.path == _PROGRAM}
        macros = {use for line, use in enumerate(uses, first_test) if line in failed}
        declared = dict(zip(names, snapshot.meanings, strict=False))
        for symbol in symbols:
            name = symbol.decl.bare_name
            if _use_of(symbol) in macros:
                message = f"`{name}` is a macro of the standard headers, so programs that include those first break"
                yield change_of(_RULE, None, symbol, message, "macro")
            elif _is_global(symbol) and any(_clashes(symbol, other) for other in declared.get(name, ())):
                message = (
                    f"the C library declares `{name}` too: programs that include its headers do not compile, "
                    "or get this one in its place"
                )
                yield change_of(_RULE, None, symbol, message, "declaration")

    def broken_by(self, macros: Sequence[Macro]) -> Iterator[Change]:
        """The macros after which the headers no longer compile, found by halving."""
        if not macros or not (errors := self._errors_after(macros) - self._errors_after(())):
            return
        if len(macros) > 1:
            yield from self.broken_by(macros[: len(macros) // 2])
            yield from self.broken_by(macros[len(macros) // 2 :])
            return
        (macro,), line = macros, macros[0].directive.line
        yield Change(
            rule=_RULE,
            effect=Effect.ADDED,
            subject=Subject.MACRO,
            symbol=macro.name,
            path=macro.path,
            line=line,
            message=f"the standard headers do not compile after this macro: {min(errors)}",
            after=macro.text,
            fingerprints=("",),
            blame=((macro.path, line, line),),
        )

    def _errors_after(self, macros: Sequence[Macro]) -> set[str]:
        text = "".join(f"{macro.text}\n" for macro in macros) + _includes((*_C_HEADERS, *_CXX_HEADERS))
        return {error.message for error in self._compile(text, Depth.BODIES).errors}

    def _compile(self, text: str, depth: Depth, asked: Sequence[tuple[tuple[str, int], str]] = ()) -> Snapshot:
        unit = Unit(self._plan.old_source, self._plan.profile, (_PROGRAM,), None, ((_PROGRAM, Header(text)),), depth)
        return self._engine.parser.snapshot(replace(unit, names=tuple(asked)))


def _includes(names: Sequence[str]) -> str:
    return "".join(f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in names)


def _use_of(symbol: Symbol) -> str:
    return symbol.decl.bare_name + ("(int)" if symbol.kind is Kind.FUNCTION else "")


def _is_global(symbol: Symbol) -> bool:
    return symbol.parent is None and not symbol.scope


def _clashes(symbol: Symbol, other: Meaning) -> bool:
    """Whether the symbol clashes with the C library's. An overload or a matching redeclaration does not."""
    if other.path or (symbol.kind is Kind.ALIAS and symbol.decl.canonical == other.type):
        return False
    if symbol.kind is not Kind.ALIAS and not symbol.decl.has(Flag.DEFINITION):
        return False
    if symbol.kind is not Kind.FUNCTION or other.parameters is None:
        return (symbol.kind is Kind.CLASS) <= (other.parameters is None)
    own = [parameter.canonical for parameter in symbol.signature.parameters]
    return symbol.signature.head is None and own == [parameter.type for parameter in other.parameters]
