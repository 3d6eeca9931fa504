"""The view: the text of a tree that one profile really compiles."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.brackets import surplus
from forksync.cxx.declarators import Declares
from forksync.cxx.directives import BRANCHES, INCLUDES, TOP, Directive, Header
from forksync.cxx.includes import Include, IncludeGraph, Resolver
from forksync.cxx.outline import Outline
from forksync.cxx.tokens import Tokens, blank, tokenize, words
from forksync.lazy import cached_property


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: Tokens | None
    body: Tokens
    path: str
    directive: Directive
    overridable: bool
    exported: bool = True
    """False if the library undefines it again."""

    @property
    def text(self) -> str:
        return "#define " + " ".join(self.directive.rest.split())


class View:
    """One header under one profile."""

    def __init__(self, header: Header, taken: frozenset[int]) -> None:
        self.header, self.taken = header, taken

    @cached_property
    def directives(self) -> tuple[Directive, ...]:
        """The directives that take effect under the profile, without the conditionals."""
        quiet = (*BRANCHES, "endif")
        return tuple(
            directive
            for directive in self.header.directives
            if directive.within in self.taken and directive.name not in quiet
        )

    @cached_property
    def text(self) -> str:
        """The code with skipped branches and all directives but pragmas turned to spaces."""
        code, pieces, position, live = self.header.code, [], 0, TOP in self.taken
        for index, directive in enumerate(self.header.directives):
            pieces.append(code[position : directive.start] if live else blank(code[position : directive.start]))
            written = code[directive.start : directive.end]
            pieces.append(
                written if live and directive.name == "pragma" and directive.rest != "once" else blank(written)
            )
            position, live = directive.end, (index if directive.name in BRANCHES else directive.within) in self.taken
        return "".join((*pieces, code[position:] if live else blank(code[position:])))

    def compiled_pieces(self) -> Iterator[str | Directive]:
        """The stretches of code and the directives that take effect, in order."""
        code, position, live = self.header.code, 0, TOP in self.taken
        for index, directive in enumerate(self.header.directives):
            if live:
                yield code[position : directive.start]
                if directive.name not in (*BRANCHES, "endif"):
                    yield directive
            position, live = directive.end, (index if directive.name in BRANCHES else directive.within) in self.taken
        if live:
            yield code[position:]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(words(self.text))

    @cached_property
    def nested_includes(self) -> frozenset[Directive]:
        """The `#include`s that stand inside a class, an enum or a function."""
        code = self.header.code
        includes = (directive for directive in self.directives if directive.name in INCLUDES)
        if not (candidates := [directive for directive in includes if surplus(code[: directive.start], "{}")]):
            return frozenset()
        outline = Outline(self.header)
        nodes = {directive: outline.at(directive.start) for directive in candidates}
        return frozenset(item for item, node in nodes.items() if node and node.kind is not Declares.NAMESPACE)

    def takes(self, line: int) -> bool:
        return self.header.branch_at(line) in self.taken


class TreeView(IncludeGraph):
    """A tree under one profile. `views` has the headers that the profile reaches from `roots`."""

    def __init__(
        self, headers: Mapping[str, Header], views: Mapping[str, View], roots: Sequence[str], resolve: Resolver
    ) -> None:
        super().__init__(views, lambda path: views[path].directives, resolve)
        self.headers, self.views, self.roots = headers, views, roots

    def is_textual(self, includer: str, include: Include) -> bool:
        """Tells whether an include pastes text rather than a header: an unguarded file, or one inside a declaration."""
        if include.target not in self.views or include.target is None:
            return False
        return not self.headers[include.target].is_guarded or include.directive in self.views[includer].nested_includes

    @cached_property
    def textual_neighbours(self) -> dict[str, list[str]]:
        """For each header, those that it includes as text, and those that include it so."""
        neighbours: dict[str, list[str]] = {}
        for path in self.views:
            for include in self.includes(path):
                if include.target and self.is_textual(path, include):
                    neighbours.setdefault(path, []).append(include.target)
                    neighbours.setdefault(include.target, []).append(path)
        return neighbours

    @cached_property
    def order(self) -> list[tuple[str, Directive]]:
        return list(self.in_order(self.roots))

    @cached_property
    def macros(self) -> dict[str, Macro]:
        """The last definition of each macro, leaving out include guards."""
        last: dict[str, tuple[str, Directive, bool]] = {}
        for path, directive in self.order:
            name = macro_name(directive)
            guard = self.headers[path].guard if name else None
            if directive.name == "undef" and name in last:
                last[name] = (*last[name][:2], False)
            elif directive.name == "define" and name and not (guard and guard[1] == name):
                last[name] = (path, directive, True)
        return {name: self._macro(name, *definition) for name, definition in last.items()}

    def _macro(self, name: str, path: str, directive: Directive, exported: bool) -> Macro:
        header, rest, parameters = self.headers[path], directive.rest[len(name) :], None
        if rest.startswith("("):
            listed, _, rest = rest[1:].partition(")")
            parameters = tuple("".join(item.split()) for item in listed.split(",") if item.strip())
        overridable = any(name in tokenize(test.rest) for test in header.tests(directive))
        return Macro(name, parameters, tokenize(rest), path, directive, overridable, exported)


def macro_name(directive: Directive) -> str:
    """The macro that a `#define` or an `#undef` names. Empty for any other directive."""
    name = re.match(r"\w+", directive.rest) if directive.name in ("define", "undef") else None
    return name[0] if name else ""
