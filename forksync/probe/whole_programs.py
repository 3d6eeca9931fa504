"""Programs about headers and macros. They need no declaration, only the two trees' views."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Kind
from forksync.cxx.brackets import is_balanced
from forksync.cxx.tokens import scan
from forksync.cxx.view import Macro
from forksync.policy.finding import Finding
from forksync.probe.program import CLIENT
from forksync.probe.trees import TreePair

_BUILDS = ("header_broken", "header_not_standalone", "backend_header_broken", "conflict_marker")
_NAMES_TRIED = 3


@dataclass(frozen=True)
class WholeProgram:
    """A program that is compiled by itself. Only an error that its last line, or `place`, gives rise to counts."""

    lines: Sequence[str]
    place: tuple[str, int] | None = None
    """The line of the tree that the error must name."""
    in_library: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def claimed_error(self, errors: Iterable[Diagnostic]) -> Diagnostic | None:
        def counts(error: Diagnostic) -> bool:
            if self.place:
                return self.place in ((error.path, error.line), *error.trail)
            if self.in_library:
                return error.is_redefinition
            return error.path == CLIENT and not error.in_sdk and error.line >= len(self.lines)

        return next(filter(counts, errors), None)


def about_headers(finding: Finding, trees: TreePair) -> Iterator[WholeProgram]:
    include = _include(finding.path, trees)
    if finding.rule in _BUILDS:
        yield from _builds(finding, trees)
    elif finding.rule == "header_removed":
        yield WholeProgram([include])
    elif finding.rule == "include_guard_removed":
        yield WholeProgram([include, include], in_library=True)
    elif finding.rule == "pragma_leaked":  # of all pragmas, only packing shows in one program
        own = "struct Own { char tag; long double value; };"
        yield WholeProgram([include, own, "static_assert(alignof(Own) == alignof(long double));"])
    elif finding.rule in ("include_removed", "declaration_unreachable"):
        for name in finding.affected[:_NAMES_TRIED] or [finding.symbol]:
            yield WholeProgram([include, _needs_macro(name) if name in trees.old.tree.macros else f"using ::{name};"])
    elif finding.rule == "namespace_inline_lost":
        scope = finding.symbol.rpartition("::")[0]
        members = (d for d in trees.old.decls[finding.path] if d.scope == scope and d.kind is not Kind.INLINE_NAMESPACE)
        for member in itertools.islice(members, _NAMES_TRIED):
            yield WholeProgram([include, f"namespace named {{ using {scope}::{member.bare_name}; }}"])
    elif finding.symbol in trees.old.tree.macros or finding.symbol in trees.new.tree.macros:
        yield from _macros(finding, trees)


def _include(path: str, trees: TreePair) -> str:
    return f"#include <{trees.old.tree.resolve.name_of(path)}>"


def _builds(finding: Finding, trees: TreePair) -> Iterator[WholeProgram]:
    chain = finding.include_chain or (finding.path,)
    includers = trees.new.tree.includers(chain[-1])
    entries = [chain[0], *(path for path in trees.old.tree.roots if path in includers)]
    if finding.rule == "header_not_standalone":
        entries = sorted(finding.affected, key=lambda path: trees.new.tree.resolve.name_of(path) != finding.symbol)
    # History may have moved the finding to an #include; its first span is always the line that fails.
    place = finding.blame[0][:2] if finding.blame else (finding.path, finding.line)
    for entry in [header for header in dict.fromkeys(entries) if header in trees.old.tree.views][:_NAMES_TRIED]:
        yield WholeProgram([_include(entry, trees)], place)


def _macros(finding: Finding, trees: TreePair) -> Iterator[WholeProgram]:
    name, was = finding.symbol, trees.old.tree.macros.get(finding.symbol)
    include = _include(was.path if was else finding.path, trees)
    if was is None or finding.rule == "macro_enabled":
        yield WholeProgram([include, f"#ifdef {name}\n#error {name} is defined\n#endif"])
        return
    use = name if was.parameters is None else f"{name}({', '.join(map(str, range(1, len(was.parameters) + 1)))})"
    if finding.rule in ("macro_removed", "backend_api_missing"):
        yield WholeProgram([include, _needs_macro(name)])
    elif finding.rule == "macro_override_lost":
        yield WholeProgram([f"#define {use} 12345", include, f"static_assert({use} == 12345);"])
    elif (body := _expansion(was)) is not None:
        for claim in (f"{use} == ({body})", f"64 * {use} == 64 * {body}", f"__is_same({use}, {body})"):
            yield WholeProgram([include, f"static_assert({claim});"])


def _expansion(macro: Macro) -> str | None:
    """The macro's body with 1, 2, ... for its parameters, if that can be an expression or a type."""
    if not macro.body or not is_balanced(macro.body) or set(macro.body) & {"#", "##", ";", "{", "}"}:
        return None
    numbers = {parameter: str(number) for number, parameter in enumerate(macro.parameters or (), 1)}
    # Tokens alone would lose the difference between `> >` and `>>`, so the blanks between them are kept as written.
    source = macro.directive.rest
    tokens = list(scan(source))[-len(macro.body) :]
    gaps = [(" " if following.start() > token.end() else "") for token, following in itertools.pairwise(tokens)]
    return "".join(gap + numbers.get(token[0], token[0]) for gap, token in zip(["", *gaps], tokens, strict=True))


def _needs_macro(name: str) -> str:
    return f"#ifndef {name}\n#error {name} is not defined\n#endif"
