"""Finds the line of a header from which a refused line of inline assembly was made."""

import re
from collections.abc import Iterator, Mapping, Sequence

from forksync.cxx.directives import Header
from forksync.cxx.tokens import not_code

_OPERAND = re.compile(r"%(?:\d+|\[\w+\]|=)")
_LEAST_SHARE = 0.3
_NEARBY = 8


def source_of(line: str, around: Sequence[str], texts: Mapping[str, str]) -> tuple[str, int] | None:
    """Choose the string that spells most of `line`. Of equal ones, take that whose neighbours spell `around`."""
    found = []
    for path, text in sorted(texts.items()):
        patterns = list(_patterns(text)) if "asm" in text else []
        for number, parts in patterns:
            if size := _spelt(parts, line):
                nearby = (others for at, others in patterns if abs(at - number) <= _NEARBY)
                context = sum(max(_spelt(others, other) for other in around) for others in nearby)
                found.append(((size, context), (path, number)))
    return max(found, key=lambda match: match[0])[1] if found else None


def _patterns(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each line of assembly in the text's strings, as its line number and the fixed text between operands."""
    header, strings = Header(text), dict[int, list[str]]()
    for literal in not_code(header.code):
        if literal[0].endswith('"'):
            content = literal[0].partition('"')[2][:-1]
            for offset, part in enumerate(content.split("\n")):
                strings.setdefault(header.line_of(literal.start()) + offset, []).append(part)
    for number, parts in strings.items():
        # What stands between two strings is a macro's argument, which is as unknown as an operand.
        for instruction in "%0".join(parts).replace("\\t", " ").split("\\n"):
            yield number, ["".join(part.replace("%%", "%").split()) for part in _OPERAND.split(instruction)]


def _spelt(parts: Sequence[str], line: str) -> int:
    """Count the characters of the parts if the line has them all, in this order."""
    rest, size = "".join(line.split()), sum(map(len, parts))
    if not size or size < len(rest) * _LEAST_SHARE:
        return 0
    for part in filter(None, parts):
        _, found, rest = rest.partition(part)
        if not found:
            return 0
    return size
