"""Both sides added items to a Python or CMake list whose order has no meaning: both stay, upstream's first."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence

from forksync.merge.hunks import ConflictHunk, Lines, Piece, is_cxx
from forksync.merge.resolvers.context import CMAKE_TEXT, Conflicted
from forksync.python_text import parsed

_UNORDERED_NAMES = ("__all__", "packages", "py_modules", "install_requires")
_TAKE_FILES = ("add_library", "add_executable", "target_sources", "source_group", "install")
_LIST_OF_FILES = re.compile(r"(?i)(sources?|srcs?|headers|files)$")


def resolve(hunk: ConflictHunk, context: Conflicted) -> Sequence[Piece] | None:
    """Keep both sides of a hunk in which each only added lines, if those are distinct items of one list."""
    if context.path.endswith(".py"):
        ours = _python_items(hunk.fork, context.sides.fork)
        theirs = _python_items(hunk.upstream, context.sides.upstream)
    elif context.path.endswith(".cmake") or posixpath.basename(context.path) == "CMakeLists.txt":
        ours, theirs = (_cmake_items(side, "".join(context.before)) for side in (hunk.fork, hunk.upstream))
    else:
        return None
    if ours is None or theirs is None or not ours.isdisjoint(theirs):
        return None
    return (*hunk.upstream, *hunk.fork)


def _python_items(lines: Lines, file: str) -> set[str] | None:
    """Return the keys or items of the lines, if they are whole entries of an unordered literal in the file."""
    text = "".join(lines)
    if (module := parsed(file)) is None or file.count(f"\n{text}") != 1:
        return None
    first = file.count("\n", 0, file.index(f"\n{text}")) + 2
    rows = range(first, first + len(lines))
    for literal, keys, values in _unordered(module):
        inside = [(key, value) for key, value in zip(keys, values, strict=True) if (key or value).lineno in rows]
        is_around = literal.lineno < rows.start and rows.stop <= (literal.end_lineno or 0)
        if is_around and inside and all(keys) and _are_whole_entries(text, literal, len(inside)):
            return {ast.unparse(key) for key, _ in inside if key}
    return None


def _unordered(module: ast.Module) -> Iterator[tuple[ast.expr, Sequence[ast.expr | None], Sequence[ast.expr]]]:
    """Yield each literal whose order has no meaning, with its keys and its values."""
    for node in ast.walk(module):
        value: ast.expr | None = None
        if isinstance(node, ast.Dict):
            yield node, node.keys, node.values
        elif isinstance(node, ast.Set):
            value = node
        elif (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in _UNORDERED_NAMES) or (
            isinstance(node, ast.keyword) and node.arg in _UNORDERED_NAMES
        ):
            value = node.value
        elif isinstance(node, ast.Compare) and isinstance(node.ops[-1], ast.In | ast.NotIn):
            value = node.comparators[-1]
        if isinstance(value, ast.Set | ast.List | ast.Tuple):
            yield value, value.elts, value.elts


def _are_whole_entries(text: str, literal: ast.expr, count: int) -> bool:
    """Whether one more entry can follow the text, which then has just `count` before it."""
    match parsed(f"{{{text}x: x}}" if isinstance(literal, ast.Dict) else f"{{{text}x}}"):
        case ast.Module(body=[ast.Expr(ast.Dict(values=entries) | ast.Set(elts=entries))]):
            return len(entries) == count + 1
    return False


def _cmake_items(lines: Lines, above: str) -> set[str] | None:
    """Return the words of the lines, if they are source files or dependencies in a command that is still open."""
    call = re.search(r"(\w+)\s*\(([^()]*)\Z", CMAKE_TEXT.sub(_without_comment, above))
    words = CMAKE_TEXT.sub(_without_comment, "".join(lines)).split()
    if (
        call is None
        or not words
        or not all(re.fullmatch(r"[\w./${}+-]+", word) and not word.isupper() for word in words)
    ):
        return None
    command, earlier = call[1].lower(), call[2].split()
    keyword = next((word for word in reversed(earlier) if re.fullmatch("[A-Z_]+", word)), "")
    if (command == "add_dependencies" and earlier) or (command == "add_custom_target" and keyword == "DEPENDS"):
        return set(words)
    is_of_files = command in _TAKE_FILES or command.endswith(("add_executable", "add_library"))
    if command in ("set", "list"):
        is_of_files = any(map(_LIST_OF_FILES.search, earlier[:2]))
    return set(words) if is_of_files and earlier and all(map(is_cxx, words)) else None


def _without_comment(match: re.Match[str]) -> str:
    return " " if match[0].startswith("#") else '""'
