"""Asks the compiler whether new names clash with the macros and global names of the standard headers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Evidence, Verdict
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.directives import Header
from forksync.parse.unit import Depth, Unit
from forksync.probe.edits import descendants
from forksync.probe.programs.program import CLIENT
from forksync.probe.trees import TreePair
from forksync.probe.verdicts.attribution import FOUND_BY_PROBES

_HEADERS = (
    *("cassert", "cerrno", "cfenv", "cfloat", "cinttypes", "climits", "clocale", "cmath", "csetjmp", "csignal"),
    *("cstdarg", "cstddef", "cstdint", "cstdio", "cstdlib", "cstring", "ctime", "unistd.h"),
)


def standard_clashes(trees: TreePair, changes: Sequence[Change]) -> list[tuple[Change, Change]]:
    """Each change that brings such a name, before and after it has its evidence."""
    tests = [
        (change, *test) for change in changes if _may_add_names(change, trees.old) for test in _tests(change, trees.old)
    ]
    if not tests:
        return []
    includes = [f"#if __has_include(<{name}>)\n#include <{name}>\n#endif" for name in _HEADERS]
    includes.append("#define SPELT(...) #__VA_ARGS__\n#define EXPANDED(...) SPELT(__VA_ARGS__)\n")
    lines = sorted({line for _, line, _ in tests})
    program = Header(
        "\n".join((*includes, *(f"namespace witness_{at} {{ {line} }}" for at, line in enumerate(lines)))) + "\n"
    )
    base = trees.base
    unit = Unit(base.source, base.profile, (CLIENT,), replaced=((CLIENT, program),), depth=Depth.DECLARATIONS)
    errors = base.parser.snapshot(unit).errors
    refused = {
        lines[at]
        for error in errors
        if error.path == CLIENT and 0 <= (at := error.line - 3 * len(includes) - 1) < len(lines)
    }
    clashes = {
        id(change): (change, text)
        for change, line, text in reversed(tests)
        if (line in refused) != line.startswith("using namespace")
    }
    return [(change, _with_warning(change, text)) for change, text in clashes.values()]


def _with_warning(change: Change, text: str) -> Change:
    rule = FOUND_BY_PROBES if change.rule == "declaration_added" else ""
    return replace(change, evidence=Evidence(Verdict.DIFFERS_RARELY, text, rule=rule))


def _may_add_names(change: Change, old: SymbolTable) -> bool:
    """In a header that old programs include."""
    if (
        change.new is None
        or change.effect is not Effect.ADDED
        or change.rule not in ("declaration_added", "enumerator_added")
    ):
        return False
    return not old.tree.views.keys().isdisjoint(change.new.table.tree.includers(change.new.path))


def _tests(change: Change, old: SymbolTable) -> Iterator[tuple[str, str]]:
    """A line of C++, and what it means if it fails. A using-directive means that if it compiles."""
    assert change.new is not None
    for symbol in (change.new, *descendants([change.new])):
        name = symbol.decl.bare_name
        if (
            name.isidentifier()
            and symbol.kind not in (Kind.USING, Kind.FRIEND)
            and name not in symbol.table.tree.macros
        ):
            use = name + "(int)" * (symbol.kind is Kind.FUNCTION)
            text = f"`{name}` is a macro of the standard headers, so programs that include those first do not compile"
            yield f'static_assert(__builtin_strcmp(EXPANDED({use}), "{use}") == 0);', text
    for namespace in _new_namespaces(change.new, old):
        outermost = change.new.scope.partition("::")[0]
        text = f"its namespace hides `::{namespace}` in programs that write `using namespace {outermost}`"
        yield f"using namespace ::{namespace};", text


def _new_namespaces(symbol: Symbol, old: SymbolTable) -> Iterator[str]:
    parts = symbol.namespace.split("::")
    return (parts[at] for at in range(1, len(parts)) if "::".join(parts[: at + 1]) not in old.namespaces)
