"""The sorts of things that can change."""

from enum import Enum, auto


class Subject(Enum):
    """What sort of thing a change is about."""

    DECLARATION = auto()
    MACRO = auto()
    HEADER = auto()
    INCLUDE = auto()
    """The change is about what one header reaches in another. Its key names the other."""
    INSTANTIATION = auto()
    """An explicit instantiation; the key is its text."""
    CONDITION = auto()
    """An `#if`; the key is its header."""
    BRANCH = auto()
    """Text that no profile compiles; the key is its header."""
    GLOBAL_NAMES = auto()
    """All that one header adds to the global namespace; the key is the header."""
    BUILD = auto()
    """A compile error; the key is its header."""
    STANDALONE_BUILD = auto()
    """A compile error that shows only when a header is included first; the key is its place."""
