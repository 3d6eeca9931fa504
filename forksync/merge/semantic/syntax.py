"""Whether merged CMake, Python, TOML and JSON files still parse, and repeat no key. Nothing in them is run."""

import json
import posixpath
import re
import tomllib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from forksync.files import decode
from forksync.merge.semantic.python import repeats
from forksync.merge.trial.store import Store, as_bytes

_CMAKE_TOKEN = re.compile(
    r"""(?P<blank>\s+|\#\[(?P<comment>=*)\[.*?\](?P=comment)\]|\#(?!\[=*\[)[^\n]*)
    |(?P<text>\[(?P<level>=*)\[.*?\](?P=level)\]|"(?:\\.|[^"\\])*+")
    |(?P<word>(?:\\.|[^\s()\#"\\])++)|(?P<bracket>[()])|(?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
_CMAKE_BLOCKS = ("if", "foreach", "while", "function", "macro", "block")


@dataclass(frozen=True)
class SyntaxFault:
    line: int
    message: str
    text: str = ""
    """The text of the faulty line."""


def broken_files(store: Store, merged: str, *sides: str) -> Iterator[tuple[str, SyntaxFault]]:
    """Yield the merged files that do not parse though each side's does, which rules out syntax that is too new."""
    versions = [store.files(side) for side in sides]
    for path, entry in store.files(merged).items():
        earlier = [files[path] for files in versions if path in files]
        if not (_reader(path) and earlier) or entry in earlier:
            continue
        text, *before = (decode(as_bytes(store.text(version) or "")) for version in (entry, *earlier))
        if (fault := syntax_fault(path, text)) and not any(syntax_fault(path, old) for old in before):
            yield path, replace(fault, message=f"the merged file does not parse: {fault.message}")
        elif path.endswith(".py") and (found := repeats(text)):
            for message in sorted(set(found).difference(*map(repeats, before))):
                yield path, SyntaxFault(found[message], message, text.split("\n")[found[message] - 1].strip())


def syntax_fault(path: str, text: str) -> SyntaxFault | None:
    read = _reader(path)
    fault = read(text) if read else None
    return fault and replace(fault, text="".join(text.split("\n")[fault.line - 1 : fault.line]).strip())


def _reader(path: str) -> Callable[[str], SyntaxFault | None] | None:
    readers = {"CMakeLists.txt": _cmake, ".cmake": _cmake, ".py": _python, ".toml": _toml, ".json": _json}
    return readers.get(posixpath.basename(path)) or readers.get(posixpath.splitext(path)[1])


def _python(text: str) -> SyntaxFault | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "merged", "exec", dont_inherit=True)  # unlike ast.parse, this sees a repeated argument
    except SyntaxError as error:
        return SyntaxFault(error.lineno or 1, error.msg)
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxFault(1, str(error) or "it is nested too deeply")
    return None


def _toml(text: str) -> SyntaxFault | None:
    try:
        tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))  # Python 3.11 gives the place in no other way
        return SyntaxFault(int(line[1]) if line else text.count("\n") or 1, str(error))
    return None


def _json(text: str) -> SyntaxFault | None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return SyntaxFault(error.lineno, error.msg)
    except (ValueError, RecursionError) as error:
        return SyntaxFault(1, str(error))
    return None


def _cmake(text: str) -> SyntaxFault | None:
    def fault(offset: int, message: str) -> SyntaxFault:
        return SyntaxFault(text.count("\n", 0, offset) + 1, message)

    commands: list[tuple[str, int]] = []
    depth, is_named, end = 0, False, -1
    for token in _CMAKE_TOKEN.finditer(text):
        if token["stray"]:
            return fault(token.start(), "a string or a comment is not closed")
        if token["blank"]:
            continue
        if depth or (is_named and token[0] == "("):
            depth, is_named, end = depth + (token[0] == "(") - (token[0] == ")"), False, token.end()
        elif not is_named and token[0].isidentifier() and (end < 0 or "\n" in text[end : token.start()]):
            commands.append((token[0].lower(), token.start()))
            is_named = True
        else:
            return fault(token.start(), f"expected {'(' if is_named else 'a command'}, and found {token[0][:40]}")
    if depth or is_named:
        return fault(commands[-1][1], f"the parentheses of {commands[-1][0]} are not closed")
    unpaired = _unpaired_block(commands)
    return fault(*unpaired) if unpaired else None


def _unpaired_block(commands: list[tuple[str, int]]) -> tuple[int, str] | None:
    opened: list[tuple[str, int]] = []
    for name, offset in commands:
        inside = opened[-1][0] if opened else None
        if name in _CMAKE_BLOCKS:
            opened.append((name, offset))
        elif name in ("else", "elseif"):
            if inside != "if":
                return offset, f"this {name}() {'follows an else()' if inside == 'else' else 'has no if()'}"
            opened[-1] = ("else" if name == "else" else "if", opened[-1][1])
        elif (block := name.removeprefix("end")) in _CMAKE_BLOCKS:
            if block != ("if" if inside == "else" else inside):
                return offset, f"this {name}() has no {block}()"
            opened.pop()
    return (opened[-1][1], "this block is never closed") if opened else None
