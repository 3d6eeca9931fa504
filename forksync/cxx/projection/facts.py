"""What the projection of one header must know of the macros that all the others define."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from forksync.cxx.brackets import outermost
from forksync.cxx.directives import Header
from forksync.cxx.includes import breadth_first
from forksync.cxx.stringified import Stringifiers, stringified_spans, stringifiers
from forksync.cxx.tokens import is_name, tokenize, words
from forksync.cxx.view import macro_name


@dataclass(frozen=True)
class MacroFacts:
    local: frozenset[str] = frozenset()
    """Macros that one header alone defines or undefines, so that its includes leave them as they are."""
    loose: frozenset[str] = frozenset()
    """Macros that expand to an operator outside parentheses, which regroups the condition around them."""
    stringifiers: Stringifiers = field(default_factory=dict)
    stringified: frozenset[str] = frozenset()
    """Macros whose expansion may become part of a string."""

    @staticmethod
    def of(trees: Iterable[Mapping[str, Header]]) -> "MacroFacts":
        headers = dict.fromkeys(item for tree in trees for item in tree.items())
        homes: dict[str, set[str]] = {}
        definitions: dict[str, list[str]] = {}
        for path, header in headers:
            for directive in header.directives:
                if name := macro_name(directive):
                    homes.setdefault(name, set()).add(path)
                    if directive.name == "define":
                        definitions.setdefault(name, []).append(directive.rest[len(name) :])

        def expansion(name: str) -> list[str]:
            return [word for text in definitions.get(name, ()) for word in words(text) if word in definitions]

        known = stringifiers(definitions)
        arguments = (
            header.code[span.start : span.stop]
            for _, header in headers
            for span in stringified_spans(header.code, known)
        )
        tested = {name for _, header in headers for name in header.tested_macros}
        return MacroFacts(
            local=frozenset(name for name, paths in homes.items() if len(paths) == 1),
            loose=frozenset(name for name in tested & definitions.keys() if _is_loose(name, definitions)),
            stringifiers=known,
            stringified=frozenset(breadth_first(definitions.keys() & words(" ".join(arguments)), expansion)),
        )

    def for_headers(self, headers: Sequence[Header]) -> "MacroFacts":
        """Gives only the facts that can matter to these headers."""
        defined = {macro_name(directive) for header in headers for directive in header.directives}
        return MacroFacts(
            local=self.local & defined,
            loose=self.loose & {name for header in headers for name in header.tested_macros},
            stringifiers={
                name: positions
                for name, positions in self.stringifiers.items()
                if any(name in header.code for header in headers)
            },
            stringified=self.stringified & defined,
        )


def _is_loose(name: str, definitions: Mapping[str, Sequence[str]]) -> bool:
    def outside_parentheses(macro: str) -> list[str]:
        found = []
        for text in definitions.get(macro, ()):
            tokens = tokenize(text.partition(")")[2] if text.startswith("(") else text)
            found += [tokens[index] for index in outermost(tokens, angles=False)]
        return found

    tokens = breadth_first([name], outside_parentheses)
    return any(token in ("and", "or") or not (is_name(token) or token[0] in "(!0123456789") for token in tokens)
