"""C++ text as tokens."""

import re
from collections.abc import Callable, Iterator, Sequence

Tokens = tuple[str, ...]

_RAW_STRING = r'R"(?P<delimiter>[^\s()\\]{0,16})\((?s:.*?)\)(?P=delimiter)"'
_STRING = r'"(?:[^"\\\n]|\\(?s:.))*+"'
_CHARACTER = r"'(?:[^'\\\n]|\\(?s:.))++'"
_COMMENT = r"//(?:[^\\\n]++|\\(?s:.)?)*+|/\*(?s:.*?)\*/"
# Every branch starts with one of / " ' so that the regex engine can skip ahead to those characters.
_NOT_CODE = re.compile(
    "|".join(
        (
            _COMMENT,
            r'"(?<=R")(?P<delimiter>[^\s()\\]{0,16})\((?s:.*?)\)(?P=delimiter)"',
            _STRING,
            r"'(?<![0-9a-fA-F]')(?:[^'\\\n]|\\(?s:.))++'",  # after a digit it is a separator: 1'000
            r"'(?<=u8')(?:[^'\\\n]|\\(?s:.))++'",
        )
    )
)
# `>>` is two tokens, so that `> >` is the same text.
TOKEN_PATTERN = (
    rf"(?:u8|[uUL])?(?:{_RAW_STRING}|{_STRING}|{_CHARACTER})|[^\W\d][\w$]*|\.?\d(?:[eEpP][+-]|'\w|[\w.])*"
    r"|::|->\*?|\.\.\.|\+\+|--|<<=?|&&|\|\||##|[-+*/%&|^!=<>]=|[^\s\\]"
)
_TOKEN = re.compile(TOKEN_PATTERN)
_WORD = re.compile(r"[^\W\d]\w*")
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}


def blank(text: str) -> str:
    """Spaces of the same length, with the line breaks kept."""
    return "\n".join([" " * len(line) for line in text.split("\n")]) if "\n" in text else " " * len(text)


def blank_comments(text: str) -> str:
    """The text with its comments turned to spaces; every offset and line number stays."""
    return _NOT_CODE.sub(lambda found: blank(found[0]) if found[0][0] == "/" else found[0], text)


def blank_comments_and_literals(text: str) -> str:
    return _NOT_CODE.sub(lambda found: blank(found[0]), text)


def not_code(text: str) -> Iterator[re.Match[str]]:
    """The comments and the string and character literals."""
    return _NOT_CODE.finditer(text)


def replace_not_code(text: str, replacement: Callable[[re.Match[str]], str]) -> str:
    return _NOT_CODE.sub(replacement, text)


def scan(code: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    """Tokens with their places, from text without comments."""
    return _TOKEN.finditer(code, start, len(code) if end is None else end)


def tokenize(code: str) -> Tokens:
    return tuple([found[0] for found in scan(code)])


def words(text: str) -> list[str]:
    """All that could be a name, in order. Comments and literals count as text."""
    return _WORD.findall(text)


def is_name(token: str) -> bool:
    return token.isidentifier()


def closing(tokens: Sequence[str], start: int) -> int:
    """The index of the bracket that closes the one at `start`, or the last index if none does."""
    opener = tokens[start]
    closer, depth = _CLOSER[opener], 0
    for index in range(start, len(tokens)):
        depth += (tokens[index] == opener) - (tokens[index] == closer)
        if depth == 0:
            return index
    return len(tokens) - 1


def mentions(code: str, name: str) -> bool:
    """Whether `name` stands in the text as a whole word."""
    return name in code and re.search(rf"{re.escape(name)}(?<!\w{re.escape(name)})(?!\w)", code) is not None
