"""The tokeniser, for source text and for text that clang printed."""

import functools
import re
from collections.abc import Callable, Iterator

Tokens = tuple[str, ...]

_RAW_STRING = r'R"(?P<delimiter>[^\s()\\]{0,16})\((?s:.*?)\)(?P=delimiter)"'
_STRING = r'"(?:[^"\\\n]|\\(?s:.))*+"'
_CHARACTER = r"'(?:[^'\\\n]|\\(?s:.))++'"
_SPLICES = r"(?:\\[ \t]*\n)*+"
_COMMENT = rf"/{_SPLICES}(?:/(?:[^\\\n]++|\\[ \t]*\n|\\)*+|\*(?s:.*?)\*{_SPLICES}/)"
# A literal that is never closed, as in `#error don't`, takes the rest of its line.
_REST_OF_LITERAL = r"(?:[^{0}\\\n]|\\[ \t]*\n|\\(?:\\[ \t]*\n)*+.?)*+{0}?"
# Every branch starts with one of / " ' so that the regex engine can skip ahead to those characters.
_NOT_CODE = re.compile(
    "|".join(
        (
            _COMMENT,
            r'"(?<=R")(?<![^\WuUL8]R")(?P<delimiter>[^\s()\\]{0,16})\((?s:.*?)\)(?P=delimiter)"',
            '"' + _REST_OF_LITERAL.format('"'),
            # After a digit it is a separator, as in 1'000, unless that digit ends a word, as in case'a'.
            r"'(?:(?<![0-9a-fA-F]')|(?<=[g-wyzG-WYZ_].'))" + _REST_OF_LITERAL.format("'"),
        )
    )
)
# `>>` is two tokens, so that `> >` is the same text.
_TOKEN_PATTERN = (
    rf"(?:u8|[uUL])?(?:{_RAW_STRING}|{_STRING}|{_CHARACTER})|[^\W\d][\w$]*|\.?\d(?:[eEpP][+-]|'\w|[\w.])*"
    r"|::|->\*?|\.\.\.|\+\+|--|<<=?|&&|\|\||##|[-+*/%&|^!=<>]=|[^\s\\]"
)
TOKEN = re.compile(_TOKEN_PATTERN)
# clang prints spaces around these operators. They stay in the token, so that every bare `<` or `>` is a bracket.
LESS, GREATER, SHIFT_RIGHT = " < ", " > ", " >> "
_OPERATOR_NAME = (
    r'operator\s*(?:\(\)|\[\]|""\s?\w+|(?<=\s)(?:new|delete)\b(?:\[\])?|<=>|<<=?|>>=?|->\*?|&&|\|\||\+\+|--'
    r"|[-+*/%^&|~!=<>]=?|,)"
)
_PRINTED_TOKEN = re.compile(rf"{_OPERATOR_NAME}| (?:<|>>?) |type-parameter-\d+-\d+|{_TOKEN_PATTERN}")
_WORD = re.compile(r"[^\W\d]\w*")


def blank(text: str) -> str:
    """Replaces every character but the line breaks by a space."""
    return "\n".join([" " * len(line) for line in text.split("\n")]) if "\n" in text else " " * len(text)


def blank_comments(text: str) -> str:
    """The text with its comments turned to spaces; every offset and line number stays."""
    return _NOT_CODE.sub(lambda match: blank(match[0]) if match[0][0] == "/" else match[0], text)


def blank_comments_and_literals(text: str) -> str:
    return _NOT_CODE.sub(lambda match: blank(match[0]), text)


def not_code(text: str) -> Iterator[re.Match[str]]:
    """The comments and the string and character literals."""
    return _NOT_CODE.finditer(text)


def replace_not_code(text: str, replacement: Callable[[re.Match[str]], str]) -> str:
    return _NOT_CODE.sub(replacement, text)


def scan(code: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    """Tokens with their places, from text without comments."""
    return TOKEN.finditer(code, start, len(code) if end is None else end)


@functools.lru_cache(maxsize=1 << 12)
def tokenize(code: str) -> Tokens:
    return tuple([match[0] for match in scan(code)])


@functools.lru_cache(maxsize=1 << 16)
def tokenize_printed(text: str) -> Tokens:
    """Tokens of text that clang printed. An operator's name, such as `operator<`, is one token."""
    return tuple([match[0] for match in _PRINTED_TOKEN.finditer(text)])


def words(text: str) -> list[str]:
    """Lists every word that could be a name, in order, including those in comments and literals."""
    return _WORD.findall(text)


def is_name(token: str) -> bool:
    return token.isidentifier()


@functools.lru_cache(maxsize=1 << 12)
def whole_word(name: str) -> re.Pattern[str]:
    # The name comes first, so that the regex engine can skip ahead to it.
    return re.compile(rf"{re.escape(name)}(?<!\w{re.escape(name)})(?!\w)")


def mentions(code: str, name: str) -> bool:
    """Whether `name` stands in the text as a whole word."""
    return name in code and whole_word(name).search(code) is not None


def names_a_macro(text: str, name: str) -> bool:
    """Whether a build file or a document has the name, by itself or as a compiler's option."""
    return mentions(text, name) or mentions(text, f"-D{name}")
