"""What a worker is asked about one whole program, and how it answers."""

from msgspec import Struct

from forksync.api.model.diagnostics import Diagnostic

Lines = tuple[int, int]
Point = tuple[int, int]
"""A line and a column, which count from 1."""
Stretch = tuple[Point, Point]


class ProgramJob(Struct, frozen=True, tag=True):
    main: str
    passes: tuple[tuple[str, ...], ...]
    """A command line for each pass of the compiler, such as CUDA's for the device and for the host."""
    source: str | None = None
    """The file whose uses are followed, in the first pass. None: only the errors are wanted, of every pass."""
    names: frozenset[str] = frozenset()
    """The names to resolve in the files below `folder`. They are used only when `source` is None."""
    folder: str = ""


class Reference(Struct, frozen=True, array_like=True):
    """A name in a program, and what the compiler takes it for."""

    path: str
    line: int
    name: str
    targets: tuple[tuple[str, str], ...]
    """The file and the qualified name of each declaration that it may mean. The file is empty outside the tree."""
    is_open: bool = False
    """The targets are only candidates: the choice waits for template arguments, or it failed."""


class Usage(Struct, frozen=True):
    """What a program uses of the tree."""

    errors: tuple[Diagnostic, ...] = ()
    files: frozenset[str] = frozenset()
    declarations: dict[str, frozenset[Lines]] = {}
    """By file: the functions, classes, aliases and variables that the program leads to."""
    discarded: dict[str, frozenset[Stretch]] = {}
    """By file: the branches of `if constexpr` that every instance of their function discards."""
    blocks: dict[str, frozenset[Point]] = {}
    """By file: the braces in macros that open a block of those functions."""
    skipped: dict[str, frozenset[int]] = {}
    """By file: the lines that the preprocessor leaves out in every pass."""
    size: int = 0
    """How many declarations and instances the program reaches, as a measure of the time that it takes to compile."""
    functions: frozenset[str] = frozenset()
    """The bare names of the functions among `declarations`."""
    references: tuple[Reference, ...] = ()
