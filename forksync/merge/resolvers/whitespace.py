"""One side changed only blanks: at line ends, in empty lines, or between C++ tokens."""

import functools
import re
from collections.abc import Sequence

from forksync.cxx.calls import called
from forksync.cxx.directives import BRANCHES, Header
from forksync.cxx.stringified import ALL, stringified_spans
from forksync.cxx.tokens import blank_comments_and_literals, not_code, tokenize
from forksync.merge.hunks import ConflictHunk, Piece, split_lines
from forksync.merge.resolvers.align import realign
from forksync.merge.resolvers.context import Conflicted

_DEFINITION = re.compile(r"#\s*define\b(?:\\[ \t]*\r?\n|[^\n])*")
_DEFINED = re.compile(r"#\s*define\s+(\w+)\(")


@functools.lru_cache(maxsize=8)
def lines_with_telling_blanks(text: str, defined: frozenset[str]) -> frozenset[str]:
    """Return the lines whose inner blanks a macro may turn into a string: those of its arguments, or of a `#define`."""
    code = blank_comments_and_literals(text)
    known = defined.union(_DEFINED.findall(code), ["assert"])
    macros = {name: frozenset([ALL]) for name in called(code) if name in known or name.isupper()}  # or an SDK's
    spans = [span for span in stringified_spans(code, macros) if len(tokenize(code[span.start : span.stop])) > 1]
    spans += (range(*match.span()) for match in _DEFINITION.finditer(code))
    whole = (text[text.rfind("\n", 0, span.start) + 1 : text.find("\n", span.stop) + 1 or len(text)] for span in spans)
    return frozenset(line for lines in whole for line in split_lines(lines))


def without_blanks(line: str, blanks_count: bool = False) -> str:
    """Normalise the blanks between the tokens of a C++ line. Those in comments, literals and macros stay."""
    bare = line.strip()
    if bare.startswith("#") and any(directive.name not in BRANCHES for directive in Header(bare).directives):
        return "#" + bare[1:].lstrip()
    if blanks_count and not bare.startswith("#"):
        return bare
    parts: list[str] = []
    position = 0
    for match in not_code(bare):
        before = bare[position : match.start()]
        # A word that touches a literal is its prefix or suffix, except in the name of a literal operator.
        is_name = match[0] == '""' and before.rstrip().endswith("operator")
        prefix, suffix = (_glue(text, is_name) for text in (before[-1:], bare[match.end() : match.end() + 1]))
        parts += [*tokenize(before), prefix + match[0] + suffix]
        position = match.end()
    return " ".join((*parts, *tokenize(bare[position:])))


def _glue(neighbour: str, is_name: bool) -> str:
    return "\0" if (neighbour.isalnum() or neighbour == "_") and not is_name else ""


def key(line: str, context: Conflicted) -> str:
    """Return a key that is equal for lines that differ only in insignificant blanks."""
    bare = line.rstrip()
    if bare.endswith("\\") or not context.ignores_blanks:  # a blank after a backslash would end the continuation
        return line
    if context.is_cxx:
        bare = bare.lstrip() if line in context.comment_lines else without_blanks(bare, _blanks_count(line, context))
    # Line ends that differ are made even beforehand, unless the file mixes them.
    return bare + ("\r" if line.endswith("\r\n") else "")


def _blanks_count(line: str, context: Conflicted) -> bool:
    sides = context.sides
    return any(
        line in lines_with_telling_blanks(text, context.macros) for text in (sides.base, sides.fork, sides.upstream)
    )


def resolve(hunk: ConflictHunk, context: Conflicted) -> Sequence[Piece] | None:
    if not context.ignores_blanks or context.is_verbatim(hunk):
        return None
    if (pieces := realign(hunk, lambda line: key(line, context))) is not None:
        return pieces
    if any(line.rstrip().endswith("\\") for line in (*context.before[-1:], *hunk.lines)):
        return None
    base, fork, upstream = (
        [key(line, context) for line in side if line.strip()] for side in (hunk.base, hunk.fork, hunk.upstream)
    )
    if fork in (base, upstream):
        return hunk.upstream
    return hunk.fork if upstream == base else None
