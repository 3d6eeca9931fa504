"""A fork's portability wrappers, and the upstream spellings that they stand for."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from forksync.cxx.tokens import blank_comments_and_literals, tokenize

# After one of these a name is called; after any other word it is being declared.
_BEFORE_A_CALL = ("return", "else", "do", "case", "co_return", "throw", "and", "or", "not")

_SHORT = 200  # below this length one search for all names is faster than one for each


@dataclass(frozen=True)
class WrapperUse:
    start: int
    end: int
    replacement: str


def wrapper_name(wrapper: str) -> str:
    return tokenize(wrapper.partition("(")[0])[-1]


class Wrappers:
    """`table` maps a wrapper (`ThreadIdxX()`, or a function's name) to its builtin. An empty builtin drops it."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self.table = {wrapper: builtin for wrapper, builtin in table.items() if builtin and tokenize(wrapper)}
        self.by_name = {wrapper_name(wrapper): builtin for wrapper, builtin in self.table.items()}
        self.objects = {builtin.partition(".")[0] for builtin in self.table.values() if "." in builtin}
        self._names = re.compile("|".join(map(re.escape, self.by_name)) or "(?!)")
        self._builtins = {tokenize(wrapper): builtin for wrapper, builtin in self.table.items()}
        spellings = sorted(self._builtins, key=lambda tokens: -len("".join(tokens)))
        # A bare name is a wrapper only where it is called: `int ffs = 0` declares a variable.
        patterns = [r"\s*".join(map(re.escape, t)) + ("" if t[-1] == ")" else r"(?=\s*\()") for t in spellings]
        self._pattern = re.compile(rf"\b(?:{'|'.join(patterns) or '(?!)'})")

    def without(self, names: Collection[str]) -> "Wrappers":
        if not names:
            return self
        return Wrappers(
            {wrapper: builtin for wrapper, builtin in self.table.items() if wrapper_name(wrapper) not in names}
        )

    def uses(self, text: str) -> list[WrapperUse]:
        """Finds the calls of wrappers outside comments and literals, skipping members and declarations of that name."""
        if not (self._names.search(text) if len(text) < _SHORT else any(name in text for name in self.by_name)):
            return []
        code = blank_comments_and_literals(text)
        uses = []
        for found in self._pattern.finditer(code):
            start = found.start()
            before = code[max(0, start - 80) : start]
            if before.rstrip().endswith((".", "->", "##")) or re.search(r"[\w>]::\s*$", before):
                continue
            word = re.search(r"(\w+)[ \t]+$", before)
            if word and word[1] not in _BEFORE_A_CALL and not re.search(r"#\s*define\s+\w+[ \t]+$", before):
                continue
            builtin = self._builtins[tokenize(found[0])]
            uses.append(WrapperUse(start, found.end(), builtin))
        return uses

    def map_back(self, text: str) -> str:
        """The text as upstream would spell it."""
        for use in reversed(self.uses(text)):
            text = text[: use.start] + use.replacement + text[use.end :]
        return text
