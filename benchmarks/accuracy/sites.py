"""The declarations that a profile compiles, with their places in the text.

Only the compiler's command line comes from forksync, so that a fault of its parser or diff cannot hide a site.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from clang import cindex

from forksync.config import Config
from forksync.parse.clang.job import MAIN, TREE
from forksync.parse.compiler import Compilers

KINDS = {
    kind: name
    for name, kinds in {
        "namespace": "NAMESPACE",
        "class": "STRUCT_DECL CLASS_DECL CLASS_TEMPLATE CLASS_TEMPLATE_PARTIAL_SPECIALIZATION",
        "function": "FUNCTION_DECL FUNCTION_TEMPLATE CXX_METHOD CONSTRUCTOR CONVERSION_FUNCTION",
        "alias": "TYPE_ALIAS_DECL TYPEDEF_DECL",
        "variable": "VAR_DECL",
        "field": "FIELD_DECL",
        "enum": "ENUM_DECL",
        "enumerator": "ENUM_CONSTANT_DECL",
        "parameter": "PARM_DECL",
        "head": "TEMPLATE_TYPE_PARAMETER TEMPLATE_NON_TYPE_PARAMETER TEMPLATE_TEMPLATE_PARAMETER",
        "base": "CXX_BASE_SPECIFIER",
        "body": "COMPOUND_STMT",
        "assertion": "STATIC_ASSERT",
        "macro": "MACRO_DEFINITION",
        "other": "UNION_DECL USING_DECLARATION FRIEND_DECL TYPE_ALIAS_TEMPLATE_DECL DESTRUCTOR",
    }.items()
    for kind in kinds.split()
}
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.S)
_INTERNAL = re.compile(r"detail|impl|internal|^_|^$", re.I)
_DETAILED_RECORD, _KEEP_GOING = 0x1, 0x200


@dataclass(eq=False)
class Node:
    kind: str
    name: str
    path: str
    start: int
    end: int
    at: int
    """Where the name is."""
    access: str
    parent: Node | None
    library: Library = field(repr=False)
    children: list[Node] = field(default_factory=list)

    @property
    def code(self) -> str:
        return self.between(self.start, self.end)

    def between(self, start: int, end: int) -> str:
        return self.library.code(self.path)[start:end]

    def parts(self, *kinds: str) -> list[Node]:
        return [child for child in self.children if child.kind in kinds]

    def chain(self) -> list[Node]:
        return [*(self.parent.chain() if self.parent else ()), self]

    @property
    def symbol(self) -> str:
        return "::".join(one.name for one in self.chain() if one.kind != "header")

    @property
    def owner(self) -> Node | None:
        return self.parent if self.parent and self.parent.kind == "class" else None

    @property
    def outermost(self) -> Node:
        return next((one for one in self.chain() if one.kind not in ("header", "namespace")), self)

    @property
    def is_public(self) -> bool:
        named = [one for one in self.chain() if one.kind != "header"]
        return all(one.access in ("PUBLIC", "INVALID") and not _INTERNAL.search(one.name) for one in named)

    @property
    def namesakes(self) -> list[Node]:
        """Its overloads, specialisations and other declarations."""
        family = self.owner.children if self.owner else self.library.by_symbol[self.symbol]
        return [one for one in family if one.name == self.name and one is not self]

    def find(self, pattern: str, start: int | None = None, end: int | None = None) -> list[re.Match[str]]:
        code = self.library.code(self.path)
        return list(re.compile(pattern, re.S).finditer(code, start or self.start, end or self.end))

    def uses(self, name: str) -> list[re.Match[str]]:
        return self.find(rf"\b{re.escape(name)}\b")


@dataclass(frozen=True)
class Error:
    message: str
    places: tuple[tuple[str, int], ...]
    """The error's and its notes' files and lines, in the tree."""


class Library:
    """A tree on disk. Texts are read as Latin-1, so that the compiler's byte offsets index them."""

    def __init__(self, folder: Path, paths: list[str], config: Config, profile: str) -> None:
        self.folder, self.config = folder, config
        self.texts = {path: (folder / path).read_bytes().decode("latin-1") for path in paths}
        self._compiler = Compilers(config).compiler(profile)
        self._code: dict[str, str] = {}
        self.nodes: dict[str, list[Node]] = {}
        self.by_symbol: dict[str, list[Node]] = defaultdict(list)
        unit = self._parse({}, _DETAILED_RECORD)
        self.known_errors = _errors(unit)
        self._walk(unit.cursor, None)
        for error in self.known_errors:
            for path, _ in error.places[:1]:
                self.nodes.pop(path, None)

    def code(self, path: str) -> str:
        """The text with its comments and the insides of its strings blanked."""
        if path not in self._code:
            self._code[path] = _COMMENT_OR_STRING.sub(_blank, self.texts[path])
        return self._code[path]

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(word for path in self.texts for word in re.findall(r"\b[A-Za-z_]\w*", self.code(path)))

    @cached_property
    def included(self) -> frozenset[str]:
        """The file names in any `#include`."""
        lines = (re.findall(r'include\s*[<"]([^>"\n]+)', text) for text in self.texts.values())
        return frozenset(Path(name).name for names in lines for name in names)

    def new_errors(self, replaced: Mapping[str, str]) -> list[Error]:
        known = {error.message for error in self.known_errors}
        return [error for error in _errors(self._parse(replaced, 0)) if error.message not in known]

    def _parse(self, replaced: Mapping[str, str], options: int) -> Any:
        headers = self.config.headers
        left_out = (*headers.exclude, *headers.apart)
        paths = [path for path in self.texts if not any(fnmatchcase(path, pattern) for pattern in left_out)]
        paths = [path for path in paths if "#pragma once" in self.texts[path] and not path.endswith(".inl")]
        paths.sort(key=lambda path: Path(path).name in self.included)
        roots = [TREE + path for path in dict.fromkeys((*headers.first, *paths)) if path in self.texts]
        main = "".join(f'#include "{name}"\n' for name in (*self._compiler.prelude, *roots))
        folders = headers.include_dirs or headers.roots
        arguments = self._compiler.arguments(self.folder, folders, self.folder.with_suffix(".overlay"))
        files = [(MAIN, main), *((TREE + path, text.encode("latin-1")) for path, text in replaced.items())]
        cindex.Config.libcxx_dir = None  # the bindings would add a second C++ library
        return cindex.Index.create().parse(MAIN, list(arguments), files, options | _KEEP_GOING)

    def _walk(self, cursor: Any, parent: Node | None) -> None:
        for child in cursor.get_children():
            kind = KINDS.get(child.kind.name)
            if not kind or (parent and parent.kind == "function" and kind not in ("parameter", "head", "body")):
                continue
            location, extent = child.location, child.extent
            file = location.file.name if location.file else ""
            if not file.startswith(TREE):
                continue
            path = file.removeprefix(TREE)
            if path not in self.nodes:
                self.nodes[path] = [Node("header", path, path, 0, len(self.texts[path]), 0, "INVALID", None, self)]
            name = child.spelling if child.spelling.startswith("operator") else child.spelling.partition("<")[0]
            span = extent.start.offset, extent.end.offset, location.offset
            above = parent if parent and parent.path == path else self.nodes[path][0]
            node = Node(kind, name, path, *span, child.access_specifier.name, parent or above, self)
            above.children.append(node)
            if kind in ("namespace", "class", "function", "enum"):
                self._walk(child, node)
            if kind in ("parameter", "head", "base", "body"):
                continue
            if not node.owner:
                self.by_symbol[node.symbol].append(node)
            written = kind == "assertion" or (name and self.texts[path].startswith(name, node.at))
            if written and not self.code(path)[max(node.at - 8, 0) : node.at].rstrip().endswith("::"):
                self.nodes[path].append(node)
            else:  # from a macro, unnamed, or defined out of line
                hidden = set(_below(node))
                while self.nodes[path][-1] in hidden:
                    self.nodes[path].pop()


def _below(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield child
        yield from _below(child)


def _blank(match: re.Match[str]) -> str:
    text = match[0]
    return f'"{" " * (len(text) - 2)}"' if text[0] == '"' else re.sub(r"[^\n]", " ", text)


def _errors(unit: Any) -> list[Error]:
    found = []
    for one in unit.diagnostics:
        if one.severity >= cindex.Diagnostic.Error:
            notes = [note for note in one.children if "in file included from" not in note.spelling]
            places = [(at.file.name, at.line) for at in (part.location for part in (one, *notes)) if at.file]
            ours = tuple((name.removeprefix(TREE), line) for name, line in places if name.startswith(TREE))
            found.append(Error(one.spelling, ours))
    return found
