"""Reads a downstream project's `compile_commands.json`: its sources, and the macros and include folders of each."""

import posixpath
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from forksync.errors import ForksyncError
from forksync.files import read_text
from forksync.trees import Source

NAME = "compile_commands.json"
_FOLDER_OPTIONS, _MACRO_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter"), ("-D", "-U")


class _Entry(Struct, frozen=True):
    directory: str
    file: str
    command: str = ""
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class CompileCommand:
    """Paths are relative to the project's root, or absolute if they lie outside it."""

    source: str
    flags: tuple[str, ...]
    """The macros and the language standard."""
    folders: tuple[str, ...]
    is_whole: bool
    """False if more options lie in a response file."""


def read_commands(source: Source, files: Collection[str]) -> list[CompileCommand]:
    """Read the file at the project's root, else the one in a build folder. There may be none."""
    where, text = NAME, source.file(NAME)
    patterns = (NAME, f"*/{NAME}", f"*/*/{NAME}") if text is None else ()
    found = (file for pattern in patterns if source.directory for file in sorted(source.directory.glob(pattern)))
    if file := next(found, None):
        where, text = str(file), read_text(file)
    try:
        entries = msgspec.json.decode(text or "[]", type=list[_Entry])
        words = [entry.arguments or shlex.split(entry.command) for entry in entries]
    except (msgspec.DecodeError, ValueError) as error:
        raise ForksyncError(f"{where} is no compilation database ({error}). Write it again, or delete it.") from error
    root = _root(entries, files, source.directory)
    return [_command(entry, arguments, root) for entry, arguments in zip(entries, words, strict=True)]


def _root(entries: Sequence[_Entry], files: Collection[str], directory: Path | None) -> str:
    """Find where the project lay when the file was written, which need not be where it lies now."""
    paths = (_absolute(entry, entry.file) for entry in entries)
    roots = Counter(
        path[:at] for path in paths for at, character in enumerate(path) if character == "/" and path[at + 1 :] in files
    )
    return roots.most_common(1)[0][0] if roots else str(directory or "")


def _absolute(entry: _Entry, path: str) -> str:
    return posixpath.normpath(posixpath.join(entry.directory, path))


def _command(entry: _Entry, words: Sequence[str], root: str) -> CompileCommand:
    def relative(path: str) -> str:
        path = _absolute(entry, path)
        return "." if path == root else path.removeprefix(f"{root}/")

    options = list(_options(words))
    flags = [option + value for option, value in options if option not in _FOLDER_OPTIONS]
    folders = [relative(value) for option, value in options if option in _FOLDER_OPTIONS]
    is_whole = not any(word.startswith("@") and not word.endswith(".modmap") for word in words)
    return CompileCommand(relative(entry.file), tuple(flags), tuple(dict.fromkeys(folders)), is_whole)


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    rest = iter(words)
    for word in rest:
        if option := next(filter(word.startswith, (*_FOLDER_OPTIONS, *_MACRO_OPTIONS)), None):
            yield option, word.removeprefix(option) or next(rest, "")
        elif word.startswith(("-std=c++", "-std=gnu++")):
            yield "", word
