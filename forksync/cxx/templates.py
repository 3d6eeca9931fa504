"""Which classes a header declares and which it specialises, from a quick scan that reads no scopes."""

import re
from typing import NamedTuple

from forksync.cxx.tokens import words

# One pattern for each keyword, so that the regex engine can skip ahead to it.
_CLASSES = [
    re.compile(rf"{key}(?<!\w{key})\s+(?:[A-Z_]+\s+)?(\w+)\s*(?:final\s*)?(<|[{{;]|:(?!:))")
    for key in ("struct", "class")
]
_NAMESPACE = re.compile(r"namespace\s+([\w:\s]+)\{")


class Classes(NamedTuple):
    """The classes and namespaces of one header, by their unqualified names."""

    declared: frozenset[str]
    specialised: frozenset[str]
    """The classes that the header specialises without declaring them too."""
    namespaces: frozenset[str]
    """The namespaces that the header opens."""


def classes_in(code: str) -> Classes:
    heads = [head for pattern in _CLASSES for head in pattern.findall(code)]
    declared = frozenset(name for name, following in heads if following != "<")
    specialised = frozenset(name for name, following in heads if following == "<") - declared
    return Classes(declared, specialised, frozenset(words(" ".join(_NAMESPACE.findall(code)))))
