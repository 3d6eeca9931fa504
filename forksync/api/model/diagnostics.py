"""Compiler errors. libclang gives only their text, so this is the one place that reads it."""

import functools
import re
from enum import Enum, auto

from msgspec import Struct

from forksync.cxx.tokens import words

_QUOTED = re.compile(r"'([^']+)'")
_NOT_FOUND = re.compile(r"undeclared|unknown type|no (member|type|template)( named)? @")
_REDEFINITION = re.compile(r"redefinition|redeclar|duplicate member|cannot be overloaded|multiple overloads")


class ErrorKind(Enum):
    FILE_NOT_FOUND = auto()
    UNDECLARED = auto()
    NO_MEMBER = auto()
    UNKNOWN_TYPE = auto()
    MISPARSE = auto()
    """Some name on the line is not what the compiler expected, and the error does not say which."""
    OTHER = auto()


_KINDS = {
    ErrorKind.FILE_NOT_FOUND: ("file not found",),
    ErrorKind.UNDECLARED: ("undeclared",),
    ErrorKind.NO_MEMBER: ("no member",),
    ErrorKind.UNKNOWN_TYPE: ("unknown type",),
    ErrorKind.MISPARSE: (
        *("no matching", "expected ", "requires a type", "type specifier", "does not refer", "non-template"),
    ),
}
# Finding ids hash the text on the right, so it never changes. The pattern on the left takes any wording of that error
# which quotes the same names; a libclang that words an error otherwise needs a wider pattern, or a new row.
_ID_TEXTS = {
    r"(header |file )?@( file)?( was)? not found": "'{}' file not found",
    r"(use of )?undeclared (identifier|name) @|@ (is|was) not declared.*": "use of undeclared identifier '{}'",
    r"unknown type( name)? @": "unknown type name '{}'",
    r"no member( named)? @ in namespace @": "no member named '{}' in namespace '{}'",
    r"no member( named)? @ in (class |struct )?@": "no member named '{}' in '{}'",
    r"no type( named)? @ in namespace @": "no type named '{}' in namespace '{}'",
    r"no template( named)? @ in namespace @": "no template named '{}' in namespace '{}'",
    r"no template( named)? @": "no template named '{}'",
    r"no (matching|viable) function for (a )?call to @": "no matching function for call to '{}'",
    r"redefinition of @|@ is defined twice": "redefinition of '{}'",
    r"libclang crash.*": "libclang crashed on this header",
}


class Diagnostic(Struct, frozen=True, array_like=True):
    """A compiler error, placed in the tree."""

    path: str
    line: int
    message: str
    trail: tuple[tuple[str, int], ...] = ()
    """The places in the tree that the error's notes name."""
    in_sdk: bool = False

    @property
    def in_tree(self) -> bool:
        return not self.path.startswith(("/", "../", "<"))

    @property
    def shown_path(self) -> str:
        """The path for reports, in which a file that was laid beside the tree appears as if it were inside."""
        return self.path.removeprefix("../")

    @property
    def brief(self) -> str:
        return self.message[:400]

    @property
    def kind(self) -> ErrorKind:
        return _kind(self.message)

    @property
    def is_missing_file(self) -> bool:
        return self.kind is ErrorKind.FILE_NOT_FOUND

    @property
    def is_about_a_name(self) -> bool:
        """Whether the error says that lookup found nothing for `name`."""
        return _NOT_FOUND.search(_QUOTED.sub("@", self.message)) is not None

    @property
    def is_redefinition(self) -> bool:
        return _REDEFINITION.search(self.message) is not None

    @property
    def quoted(self) -> list[str]:
        return _QUOTED.findall(self.message)

    @property
    def name(self) -> str:
        """The first name that the message quotes, unqualified and without template arguments, or else empty."""
        return "".join(words(self.quoted[0].partition("<")[0])[-1:]) if self.quoted else ""

    @property
    def all_names(self) -> set[str]:
        """Every word that the message quotes."""
        return set(words(" ".join(self.quoted)))

    @property
    def fingerprint(self) -> str:
        """The text that ids hash. Common errors get a fixed wording, so that ids survive a new libclang."""
        quoted, frame = self.quoted, _QUOTED.sub("@", self.message)
        for pattern, text in _ID_TEXTS.items():
            if text.count("{}") == len(quoted) and re.fullmatch(pattern, frame):
                return text.format(*quoted)
        return self.message


@functools.lru_cache(maxsize=4096)
def _kind(message: str) -> ErrorKind:
    frame = _QUOTED.sub("@", message)
    return next((kind for kind, phrases in _KINDS.items() if any(map(frame.__contains__, phrases))), ErrorKind.OTHER)
