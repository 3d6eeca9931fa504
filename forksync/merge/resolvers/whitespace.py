"""One side changed only blanks: at line ends, in empty lines, or between C++ tokens."""

from collections.abc import Sequence

from forksync.cxx.directives import BRANCHES, Header
from forksync.cxx.tokens import not_code, tokenize
from forksync.merge.hunks import ConflictHunk, Piece
from forksync.merge.resolvers.align import realign
from forksync.merge.resolvers.context import Conflicted


def without_blanks(line: str) -> str:
    """Normalise the blanks between the tokens of a C++ line. Those in comments, literals and macros stay."""
    bare = line.strip()
    if bare.startswith("#") and any(directive.name not in BRANCHES for directive in Header(bare).directives):
        return "#" + bare[1:].lstrip()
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
        bare = bare.lstrip() if line in context.comment_lines else without_blanks(bare)
    # Line ends that differ are made even beforehand, unless the file mixes them.
    return bare + ("\r" if line.endswith("\r\n") else "")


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
