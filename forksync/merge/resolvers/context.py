"""What a resolver may know of the file around a hunk."""

import functools
import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from forksync.cxx.tokens import not_code
from forksync.cxx.wrapping import Wrapping
from forksync.merge.hunks import ConflictHunk, Sides, is_cxx, split_lines

# For each language in which trailing blanks and empty lines mean nothing, its comments and its strings.
# In any other, such as Markdown, YAML, a makefile or a patch, they may mean something.
_PYTHON = re.compile(r"""#[^\n]*|("{3}|'{3}|"|')(?:\\.|(?!\1)[^\\])*+\1""", re.DOTALL)
CMAKE_TEXT = re.compile(r'#?\[(=*)\[.*?\]\1\]|#[^\n]*|"(?:\\.|[^"\\])*+"', re.DOTALL)
_LANGUAGES = {".py": _PYTHON, ".toml": _PYTHON, ".json": _PYTHON, ".cmake": CMAKE_TEXT, "CMakeLists.txt": CMAKE_TEXT}


@dataclass(frozen=True)
class Conflicted:
    path: str
    sides: Sides
    before: Sequence[str]
    """The merged lines above the hunk."""
    wrapping: Wrapping
    enabled: Collection[str]
    macros: frozenset[str]
    """The macros with parameters that the tree defines."""

    @property
    def is_cxx(self) -> bool:
        return is_cxx(self.path)

    @property
    def ignores_blanks(self) -> bool:
        """Whether the file's language is one that is known to ignore trailing blanks and empty lines."""
        return self.is_cxx or _language(self.path) is not None

    @property
    def comment_lines(self) -> frozenset[str]:
        """The lines that hold part of a comment of several lines, and so cannot be read alone."""
        return _spanning_lines(self.path, self.sides)[0]

    def is_verbatim(self, hunk: ConflictHunk) -> bool:
        """Whether the hunk has part of a string of several lines, in which every character counts."""
        in_strings = _spanning_lines(self.path, self.sides)[1]
        return any(line in in_strings for line in hunk.lines)


def _language(path: str) -> re.Pattern[str] | None:
    return _LANGUAGES.get(posixpath.basename(path)) or _LANGUAGES.get(posixpath.splitext(path)[1])


@functools.lru_cache(maxsize=4)
def _spanning_lines(path: str, sides: Sides) -> tuple[frozenset[str], frozenset[str]]:
    """The lines of any side that are part of a comment, and of a string, of several lines."""
    comments: set[str] = set()
    strings: set[str] = set()
    language = _language(path)
    for text in (sides.base, sides.fork, sides.upstream):
        for match in language.finditer(text) if language else not_code(text):
            if "\n" in match[0].rstrip("\r\n"):
                start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.end()) + 1 or len(text)
                (comments if match[0][0] in "/#" else strings).update(split_lines(text[start:end]))
    return frozenset(comments), frozenset(strings)
