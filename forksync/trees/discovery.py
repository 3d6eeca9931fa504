"""Decides which files are headers: those that users can include, and those that a header includes."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol

from forksync import cache
from forksync.cxx.directives import INCLUDES, Header
from forksync.cxx.includes import candidates, may_name
from forksync.cxx.outline import Outline
from forksync.files import decode
from forksync.trees.tree import Reading, Selector, Tree, has_header_suffix, stays_inside

# Documents, data, scripts and the inputs of build systems. They are read only if a header includes them.
_OTHER_SUFFIXES = (
    *(".md", ".rst", ".txt", ".html", ".css", ".js", ".dox", ".pdf", ".png", ".jpg", ".gif", ".svg", ".ipynb"),
    *(".json", ".toml", ".yml", ".yaml", ".xml", ".csv", ".py", ".pyc", ".sh", ".patch", ".diff", ".orig", ".rej"),
    *(".in", ".cmake", ".am", ".ac", ".m4", ".mk", ".bazel", ".bzl", ".build", ".jam", ".o", ".a", ".so", ".bak", "~"),
)
_PROGRAM_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip")
_KEYWORDS = frozenset(
    "namespace struct class enum template typedef using constexpr const extern inline static void int".split()  # noqa: SIM905
)


class Files(Protocol):
    def files(self, roots: Sequence[str], select: Selector, reading: Reading = Reading.STRICT) -> Tree: ...


def find_headers(source: Files, roots: Sequence[str], include_dirs: Sequence[str]) -> Tree:
    def is_listed(path: str) -> bool:
        if "/." not in f"/{path}":
            return True
        inside_a_root = (posixpath.relpath(path, root) for root in roots if root == "." or path.startswith(root))
        return any("/." not in f"/{rest}" or rest == "." for rest in inside_a_root)

    def is_undecided(path: str) -> bool:
        return not has_header_suffix(path) and not path.lower().endswith(_OTHER_SUFFIXES) and is_listed(path)

    tree = source.files(roots, lambda path: has_header_suffix(path) and is_listed(path))
    undecided = source.files(roots, is_undecided, Reading.LENIENT)
    tree = added = tree.plus(undecided.only(_cxx_among(undecided)))
    while wanted := sorted(_named_files(added, tree.blobs, include_dirs or roots) - tree.blobs.keys()):
        added = source.files(wanted, frozenset(wanted).__contains__, Reading.TRACKED)
        tree = tree.plus(added, only_included=True)
    return tree


def _cxx_among(tree: Tree) -> list[str]:
    def sniff() -> list[str]:
        return [path for path, data in tree.loader(tree.blobs).items() if _can_be_included(path, data)]

    key = cache.digest("C++ files", cache.code_digest(__name__), tree.digest)
    return cache.remember(key, list[str], sniff) if tree.blobs else []


def _can_be_included(path: str, data: bytes) -> bool:
    """Tells from its content whether a file is a header. A `.cpp` or the like counts only with an include guard."""
    if b"\0" in data or data.startswith(b"#!"):
        return False
    header = Header(decode(data))
    if header.is_guarded or path.lower().endswith(_PROGRAM_SUFFIXES):
        return header.is_guarded
    outline = Outline(header)
    if not outline.is_complete:
        return False
    # In a build file `# include ...` and `# define ...` are comments, and other text stands between them.
    if outline.nodes:
        return any(_KEYWORDS.intersection(node.head) for node in outline.nodes)
    if re.fullmatch("[a-z_]+", posixpath.basename(path)):  # even an empty `vector` hides the standard header
        return True
    return any(directive.name in (*INCLUDES, "define") for directive in header.directives)


def _named_files(tree: Tree, known: Collection[str], include_dirs: Sequence[str]) -> set[str]:
    """Where to look for the files that `tree` may include and that are not `known`."""

    def scan() -> set[str]:
        return {path for path in _unresolved(tree.loader(tree.blobs), known, include_dirs) if stays_inside(path)}

    key = cache.digest("named files", cache.code_digest(__name__), tree.digest, sorted(known), include_dirs)
    return cache.remember(key, set[str], scan) if tree.blobs else set()


def _unresolved(files: Mapping[str, bytes], known: Collection[str], include_dirs: Sequence[str]) -> Iterator[str]:
    for path, data in files.items():
        for written in may_name(decode(data)):
            places = list(candidates(path, written, include_dirs))
            if not any(place in known for place in places):
                yield from (place for place in places if place.isprintable() and place != ".")
