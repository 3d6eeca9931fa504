"""Programs about headers and macros. They need no declaration, only the two trees' views."""

import itertools
from collections.abc import Iterator

from forksync.cxx.brackets import is_balanced
from forksync.cxx.tokens import scan
from forksync.cxx.view import Macro
from forksync.policy.finding import Finding
from forksync.probe.programs.program import Program
from forksync.probe.trees import TreePair

_BUILDS = ("header_broken", "header_not_standalone", "backend_header_broken", "conflict_marker")
_NAMES_TRIED = 3


def about_headers(finding: Finding, trees: TreePair) -> Iterator[Program]:
    name_of, path = trees.old.tree.resolve.name_of, finding.path
    include = f"#include <{name_of(path)}>"
    if finding.rule in _BUILDS:
        yield from _builds(finding, trees)
    elif finding.rule == "header_removed":
        yield Program(claim=(include,), bare=True, expected="file not found", form="include")
    elif finding.rule == "include_guard_removed":
        yield Program(
            headers=(path,), claim=(include,), bare=True, expected="redefinition", in_library=True, form="include"
        )
    elif finding.rule == "pragma_leaked":  # of all pragmas, only packing shows in one program
        own, unpacked = (
            "struct Own { char tag; long double value; };",
            "static_assert(alignof(Own) == alignof(long double));",
        )
        yield Program(setup=(include, own), claim=(unpacked,), bare=True, form="include")
    elif finding.rule == "include_removed":
        for name in finding.affected[:_NAMES_TRIED]:
            claim = _needs_macro(name) if name in trees.old.tree.macros else (f"using ::{name};",)
            yield Program(headers=(path,), claim=claim, exact=True, form="name")
    elif finding.symbol in trees.old.tree.macros or finding.symbol in trees.new.tree.macros:
        yield from _macros(finding, trees)


def _builds(finding: Finding, trees: TreePair) -> Iterator[Program]:
    chain = finding.include_chain or (finding.path,)
    includers = trees.new.tree.includers(chain[-1])
    entries = [chain[0], *(path for path in trees.old.tree.roots if path in includers)]
    if finding.rule == "header_not_standalone":
        entries = sorted(finding.affected, key=lambda path: trees.new.tree.resolve.name_of(path) != finding.symbol)
    # History may have moved the finding to an #include; its first span is always the line that fails.
    path, line, _ = finding.blame[0] if finding.blame else (finding.path, finding.line, 0)
    for entry in [header for header in dict.fromkeys(entries) if header in trees.old.tree.views][:_NAMES_TRIED]:
        claim = (f"#include <{trees.old.tree.resolve.name_of(entry)}>",)
        yield Program(claim=claim, bare=True, in_library=True, place=(path, line, line), form="include")


def _macros(finding: Finding, trees: TreePair) -> Iterator[Program]:
    name, was = finding.symbol, trees.old.tree.macros.get(finding.symbol)
    path = was.path if was else finding.path

    def program(*claim: str, setup: tuple[str, ...] = ()) -> Program:
        return Program(headers=(path,), setup=setup, claim=claim, form="macro")

    if was is None or finding.rule == "macro_enabled":
        yield program(f"#ifdef {name}", f"#error {name} is defined", "#endif")
        return
    use = name if was.parameters is None else f"{name}({', '.join(map(str, range(1, len(was.parameters) + 1)))})"
    if finding.rule in ("macro_removed", "backend_api_missing", "declaration_unreachable"):
        exact = finding.rule == "declaration_unreachable"
        yield Program(headers=(path,), claim=_needs_macro(name), exact=exact, form="macro")
    elif finding.rule == "macro_override_lost":
        override = (f"#define {use} 12345", f"#include <{trees.old.tree.resolve.name_of(path)}>")
        yield Program(setup=override, claim=(f"static_assert({use} == 12345);",), bare=True, form="macro")
    else:
        body = _expansion(was)
        if body is not None:
            yield program(f"static_assert({use} == ({body}));", setup=(f"using Value = decltype({body});",))
            yield program(f"static_assert(64 * {use} == 64 * {body});", setup=(f"using Value = decltype({body});",))
            yield program(f"static_assert(__is_same({use}, Type));", setup=(f"using Type = {body};",))


def _expansion(macro: Macro) -> str | None:
    """The macro's body with 1, 2, ... for its parameters, if that can be an expression or a type."""
    if not macro.body or not is_balanced(macro.body) or set(macro.body) & {"#", "##", ";", "{", "}"}:
        return None
    numbers = {parameter: str(number) for number, parameter in enumerate(macro.parameters or (), 1)}
    # Tokens alone would lose the difference between `> >` and `>>`, so the blanks between them are kept as written.
    source = macro.directive.rest
    tokens = list(scan(source))[-len(macro.body) :]
    gaps = [" " * (following.start() > token.end()) for token, following in itertools.pairwise(tokens)]
    return "".join(gap + numbers.get(token[0], token[0]) for gap, token in zip(["", *gaps], tokens, strict=True))


def _needs_macro(name: str) -> tuple[str, ...]:
    return f"#ifndef {name}", f"#error {name} is not defined", "#endif"
