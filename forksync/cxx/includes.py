"""The include walker: which file an `#include` names, and which headers reach which."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.directives import INCLUDES, Directive, Header
from forksync.lazy import cached_property

_NAMED_FILE = re.compile(r'"([^"\n]+)"|<([^<>\n]+)>')
_MAY_INCLUDE = re.compile(r"""include(?:_next)?[ \t\\\n(]*(?:/\*.*?\*/[ \t]*)?("[^"\n]+"|<[^>\n]+>)""")
_HAS_INCLUDE = re.compile(r"""__has_include\w*[\s\\]*\([\s\\]*("[^"\n]+"|<[^>\n]+>)""")
_HAS_COMPUTED = re.compile(r"__has_include\w*\s*\(\s*\w+\s*\(")
_MAY_DEFINE = re.compile(r"""define[ \t]+\w+[ \t]+("[\w./-]+"|<[\w./-]+>)""")


@dataclass(frozen=True)
class Include:
    directive: Directive
    target: str | None
    """The included header's path, or None if it is outside the tree or a macro names it."""


def may_name(text: str) -> list[str]:
    """The files, with their quotes, that a text's includes and macros name. It is quick, and reads comments too."""
    return _MAY_INCLUDE.findall(text) + _MAY_DEFINE.findall(text)


def tests_a_computed_name(header: Header) -> bool:
    """Whether a condition asks `__has_include` for a file whose name a function-like macro builds."""
    return any(_HAS_COMPUTED.search(item.rest) for item in header.directives if item.name in ("if", "elif"))


def candidates(includer: str, written: str, include_dirs: Sequence[str]) -> Iterator[str]:
    """The paths that `#include WRITTEN` may mean, in the order in which a compiler tries them."""
    if named := _NAMED_FILE.match(written):
        for folder in (posixpath.dirname(includer), *include_dirs) if named[1] else include_dirs:
            yield posixpath.normpath(f"{folder or '.'}/{named[1] or named[2]}")


class Resolver:
    """Finds the file that an `#include` names."""

    def __init__(self, paths: Iterable[str], include_dirs: Sequence[str]) -> None:
        self._paths, self._include_dirs = frozenset(paths), include_dirs
        self._targets: dict[tuple[str, str], str | None] = {}

    def name_of(self, path: str) -> str:
        """Gives a header's name as an `#include` would spell it."""
        return min((path.removeprefix(f"{folder}/") for folder in self._include_dirs), key=len, default=path)

    def found_by_tests(self, includer: str, header: Header) -> list[str]:
        """The files, with their quotes, that the header's `__has_include` tests find in the tree."""
        tested = _HAS_INCLUDE.findall(header.code)
        return [name for name in tested if not self._paths.isdisjoint(candidates(includer, name, self._include_dirs))]

    def named_otherwise(self, includer: str, header: Header) -> list[str]:
        """The files of the tree that the header's macros and tests name."""
        others = (item.rest for item in header.directives if item.name in ("define", "if", "elif"))
        named = (match[0] for match in _NAMED_FILE.finditer("\n".join(others)))
        return [
            path for name in named for path in candidates(includer, name, self._include_dirs) if path in self._paths
        ]

    def __call__(self, includer: str, directive: Directive) -> str | None:
        if directive.name not in INCLUDES:
            return None
        key = includer[: includer.rfind("/") + 1], directive.rest
        if key not in self._targets:
            paths = candidates(includer, directive.rest, self._include_dirs)
            self._targets[key] = next(filter(self._paths.__contains__, paths), None)
        return self._targets[key]


def breadth_first(starts: Iterable[str], neighbours: Callable[[str], Iterable[str | None]]) -> dict[str, str | None]:
    """Everything that `starts` lead to, nearest first, each with the one from which it was reached."""
    parents: dict[str, str | None] = dict.fromkeys(starts)
    queue = list(parents)
    for current in queue:
        for neighbour in neighbours(current):
            if neighbour and neighbour not in parents:
                parents[neighbour] = current
                queue.append(neighbour)
    return parents


class IncludeGraph:
    """The includes among some headers. `directives_of` chooses the directives that count."""

    def __init__(
        self, paths: Collection[str], directives_of: Callable[[str], Iterable[Directive]], resolve: Resolver
    ) -> None:
        self._paths, self._directives_of, self.resolve = paths, directives_of, resolve
        self._includes: dict[str, tuple[Include, ...]] = {}
        self._closures: dict[str, frozenset[str]] = {}

    @staticmethod
    def of_all_branches(headers: Mapping[str, Header], include_dirs: Sequence[str]) -> "IncludeGraph":
        """Builds the graph of all that may be included, whichever branches a compiler takes."""
        return IncludeGraph(headers, lambda path: headers[path].directives, Resolver(headers, include_dirs))

    def includes(self, path: str) -> tuple[Include, ...]:
        if path not in self._includes:
            directives = self._directives_of(path) if path in self._paths else ()
            self._includes[path] = tuple(
                Include(directive, self.resolve(path, directive))
                for directive in directives
                if directive.name in INCLUDES
            )
        return self._includes[path]

    def closure(self, path: str) -> frozenset[str]:
        """A header and all that it includes from the tree."""
        if path not in self._closures:
            self._closures[path] = frozenset(self.routes([path]))
        return self._closures[path]

    def routes(self, starts: Iterable[str]) -> dict[str, str | None]:
        """Every header that `starts` reach, nearest first, with the header that includes it."""
        return breadth_first(starts, lambda path: (include.target for include in self.includes(path)))

    def includers(self, *paths: str) -> dict[str, str | None]:
        """Every header that reaches one of `paths`, nearest first, with its next step toward it."""
        return breadth_first(paths, lambda path: self.included_by.get(path, ()))

    @cached_property
    def included_by(self) -> dict[str, list[str]]:
        """For each header that is included at all, the headers that name it."""
        includers: dict[str, list[str]] = {}
        for path in sorted(self._paths):
            for include in self.includes(path):
                if include.target:
                    includers.setdefault(include.target, []).append(path)
        return includers

    def in_order(self, roots: Iterable[str]) -> Iterator[tuple[str, Directive]]:
        """The directives as the preprocessor meets them, entering each header once."""
        entered: set[str] = set()
        stack: list[tuple[str, Iterator[Directive]]] = []

        def enter(path: str | None) -> None:
            if path and path in self._paths and path not in entered:
                entered.add(path)
                stack.append((path, iter(self._directives_of(path))))

        for root in roots:
            enter(root)
            while stack:
                path, pending = stack[-1]
                if (directive := next(pending, None)) is None:
                    stack.pop()
                else:
                    yield path, directive
                    enter(self.resolve(path, directive))
