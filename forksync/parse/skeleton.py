"""Finds the text that a compiler reads, by preprocessing the directives alone.

A header's skeleton is its directives, with an `#error` in each branch. The errors that come back name the branches
that were taken.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable

from msgspec import Struct

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Snapshot
from forksync.cxx.directives import BRANCHES, TOP, Directive, Header
from forksync.cxx.tokens import words
from forksync.cxx.view import View, macro_name

_MARKER = "forksync branch"
_MACRO_PRAGMAS = ("push_macro", "pop_macro")
_CALLERS_PLACE = ("__builtin_LINE", "__builtin_COLUMN", "source_location")
_IS_DEFINED = re.compile(r"\bdefined\b[\s(]*\w+")
_RAW_STRING = re.compile(r'\b(u8|[uUL])?R"')
_HIDDEN_PRAGMA = re.compile(r'_Pragma\s*\(\s*"(once|\w+\s+system_header)')
# The warning by which a parse reports `__LINE__`, and the groups that hold it.
_LINE_WARNING = re.compile(r"-W(deprecated|deprecated-pragma|everything)(?![\w-])")
_SPLICE = re.compile(r"\\[ \t\f\v]*\n")


class Preprocessed(Struct, frozen=True):
    taken: dict[str, frozenset[int]]
    """For each header that is reached, the branches that are taken."""
    repeated: frozenset[str]
    """The headers that are entered more than once."""
    errors: tuple[Diagnostic, ...]
    """The errors other than the branch markers. Their line numbers are those of the skeletons."""
    asks_for_lines: bool
    """Whether a directive has expanded `__LINE__`, which is wrong in a skeleton."""


def skeleton(header: Header) -> str:
    lines = [f"#error {_MARKER} {TOP}"]
    for index, directive in enumerate(header.directives):
        if _steers(directive):
            lines.append(f"#{directive.name} {directive.rest}")
        if directive.name in BRANCHES:
            lines.append(f"#error {_MARKER} {index}")
    return "\n".join(lines) + "\n"


def _steers(directive: Directive) -> bool:
    if directive.name == "pragma":
        return directive.rest.startswith(("once", *_MACRO_PRAGMAS))
    return directive.name not in ("error", "warning", "line")


def read_markers(parsed: Snapshot) -> Preprocessed:
    """Reads which branches were taken from the errors that preprocessing the skeletons gave."""
    visits: dict[str, Counter[int]] = {}
    real = []
    for error in parsed.errors:
        if error.message.startswith(_MARKER):
            visits.setdefault(error.path, Counter())[int(error.message.removeprefix(_MARKER))] += 1
        else:
            real.append(error)
    repeated = frozenset(path for path, counts in visits.items() if counts[TOP] > 1)
    taken = {path: frozenset(visits[path]) for path in sorted(visits)}
    return Preprocessed(taken, repeated, tuple(real), bool(parsed.line_users))


def line_macros(directives: Iterable[Directive]) -> frozenset[str]:
    """`__LINE__`, and the macros that may expand to it by one of these directives.

    A parse reports its uses of `__LINE__` too, but not once an SDK has turned that warning off.
    """
    definitions = [directive for directive in directives if directive.name == "define"]
    names, fresh = {"__LINE__"}, {"__LINE__"}
    while fresh:
        users = (directive for directive in definitions if any(map(directive.rest.__contains__, fresh)))
        fresh = set(map(macro_name, users)) - names - {""}
        names |= fresh
    return frozenset(names)


def defeats_skeletons(header: Header, line_macros: frozenset[str]) -> bool:
    """Tells whether a header's code can steer the preprocessor, or use a line's number unreported."""
    code = header.code
    conditions = " ".join(directive.rest for directive in header.directives if directive.name in ("if", "elif"))
    pragmas = " ".join(directive.rest for directive in header.directives if directive.name == "pragma")
    return (
        any(map(code.__contains__, _CALLERS_PLACE))
        or any(code.count(pragma) > pragmas.count(pragma) for pragma in _MACRO_PRAGMAS)
        or any(pattern.search(code) for pattern in (_HIDDEN_PRAGMA, _LINE_WARNING))
        or any(directive.name == "line" for directive in header.directives)
        or not (line_macros | {"__COUNTER__"}).isdisjoint(words(_IS_DEFINED.sub("", conditions)))
    )


def is_system_header(view: View) -> bool:
    """Clang gives no warning in such a header or in what it includes, so a use of `__LINE__` is not reported there."""
    return any(directive.name == "pragma" and "system_header" in directive.rest for directive in view.directives)


def compiled_digest(view: View, line_macros: Collection[str]) -> bytes:
    """Gives a digest that two views share only if they compile the same lines. Empty lines count where they matter."""
    pieces = [
        piece if isinstance(piece, str) else f"\n#{piece.name} {piece.rest}\n" for piece in view.compiled_pieces()
    ]
    text = "".join(pieces)
    if _SPLICE.search(text) or ('R"' in text and _RAW_STRING.search(text)):
        return view.header.digest
    lines = "\n".join(filter(None, (line.rstrip(" \t") for line in text.split("\n"))))
    if any(map(text.__contains__, line_macros)):
        lines += "\n".join(map(str.rstrip, view.text.split("\n"))).rstrip()
    return hashlib.sha1(lines.encode(errors="replace"), usedforsecurity=False).digest()
