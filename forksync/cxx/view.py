"""The view: the text of a tree that one profile really compiles."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.directives import BRANCHES, INCLUDES, TOP, Directive, Header
from forksync.cxx.tokens import Tokens, blank, tokenize, words
from forksync.lazy import cached_property


@dataclass(frozen=True)
class Include:
    directive: Directive
    target: str | None
    """None for a header outside the tree."""


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: Tokens | None
    body: Tokens
    path: str
    directive: Directive
    overridable: bool
    exported: bool = True
    """False if the library undefines it again."""

    @property
    def text(self) -> str:
        return "#define " + " ".join(self.directive.rest.split())


class View:
    """One header under one profile."""

    def __init__(self, header: Header, taken: frozenset[int]) -> None:
        self.header, self.taken = header, taken

    @cached_property
    def directives(self) -> tuple[Directive, ...]:
        """Those that take effect, less the conditionals."""
        quiet = (*BRANCHES, "endif")
        return tuple(one for one in self.header.directives if one.within in self.taken and one.name not in quiet)

    @cached_property
    def text(self) -> str:
        """The code with skipped branches and all directives but pragmas turned to spaces."""
        code, pieces, position, live = self.header.code, [], 0, TOP in self.taken
        for index, one in enumerate(self.header.directives):
            pieces.append(code[position : one.start] if live else blank(code[position : one.start]))
            own = code[one.start : one.end]
            pieces.append(own if live and one.name == "pragma" and one.rest != "once" else blank(own))
            position, live = one.end, (index if one.name in BRANCHES else one.within) in self.taken
        return "".join((*pieces, code[position:] if live else blank(code[position:])))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(words(self.text))

    def takes(self, line: int) -> bool:
        return self.header.branch_at(line) in self.taken


class Resolver:
    """Finds the file that an `#include` names."""

    def __init__(self, paths: Iterable[str], include_dirs: Sequence[str]) -> None:
        self._paths, self._include_dirs = frozenset(paths), include_dirs
        self._found: dict[tuple[str, str], str | None] = {}

    def name_of(self, path: str) -> str:
        """As an `#include` would spell it."""
        return min((path.removeprefix(f"{folder}/") for folder in self._include_dirs), key=len, default=path)

    def __call__(self, path: str, directive: Directive) -> str | None:
        if directive.name not in INCLUDES:
            return None
        key = path[: path.rfind("/") + 1], directive.rest
        if key not in self._found:
            self._found[key] = self._search(path, directive.rest)
        return self._found[key]

    def _search(self, path: str, written: str) -> str | None:
        named = re.match(r'"([^"]+)"|<([^>]+)>', written)
        if named is None:
            return None
        for folder in (posixpath.dirname(path), *self._include_dirs) if named[1] else self._include_dirs:
            target = posixpath.normpath(f"{folder or '.'}/{named[1] or named[2]}")
            if target in self._paths:
                return target
        return None


class TreeView:
    """A tree under one profile."""

    def __init__(
        self, headers: Mapping[str, Header], views: Mapping[str, View], roots: Sequence[str], resolve: Resolver
    ):
        self.headers, self.views, self.roots, self.resolve = headers, views, roots, resolve
        self._includes: dict[str, tuple[Include, ...]] = {}
        self._closures: dict[str, frozenset[str]] = {}

    def includes(self, path: str) -> tuple[Include, ...]:
        if path not in self._includes:
            directives = self.views[path].directives if path in self.views else ()
            found = (Include(one, self.resolve(path, one)) for one in directives if one.name in INCLUDES)
            self._includes[path] = tuple(found)
        return self._includes[path]

    def closure(self, path: str) -> frozenset[str]:
        """A header and all that it includes from the tree."""
        if path not in self._closures:
            self._closures[path] = frozenset(self.routes([path]))
        return self._closures[path]

    def routes(self, starts: Iterable[str]) -> dict[str, str | None]:
        """Every header that `starts` reach, nearest first, with the header that includes it."""
        parents: dict[str, str | None] = dict.fromkeys(starts)
        queue = list(parents)
        for path in queue:
            for include in self.includes(path):
                if include.target and include.target not in parents:
                    parents[include.target] = path
                    queue.append(include.target)
        return parents

    def includers(self, path: str) -> dict[str, str | None]:
        """Every header that reaches `path`, nearest first, with its next step toward it."""
        steps: dict[str, str | None] = {path: None}
        queue = [path]
        for current in queue:
            for includer in self._included_by.get(current, ()):
                if includer not in steps:
                    steps[includer] = current
                    queue.append(includer)
        return steps

    @cached_property
    def _included_by(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in sorted(self.views):
            for include in self.includes(path):
                if include.target:
                    found.setdefault(include.target, []).append(path)
        return found

    def in_order(self, roots: Iterable[str]) -> Iterator[tuple[str, Directive]]:
        """The directives as the preprocessor meets them."""
        seen: set[str] = set()
        for root in roots:
            stack = [(root, iter(self.views[root].directives))] if root in self.views and root not in seen else []
            seen.add(root)
            while stack:
                path, pending = stack[-1]
                directive = next(pending, None)
                if directive is None:
                    stack.pop()
                    continue
                yield path, directive
                target = self.resolve(path, directive) if directive.name in INCLUDES else None
                if target and target in self.views and target not in seen:
                    seen.add(target)
                    stack.append((target, iter(self.views[target].directives)))

    @cached_property
    def order(self) -> list[tuple[str, Directive]]:
        return list(self.in_order(self.roots))

    @cached_property
    def macros(self) -> dict[str, Macro]:
        """Each macro's last definition. Include guards are none."""
        last: dict[str, tuple[str, Directive, bool]] = {}
        for path, directive in self.order:
            name = macro_name(directive)
            guard = self.headers[path].guard if name else None
            if directive.name == "undef" and name in last:
                last[name] = (*last[name][:2], False)
            elif directive.name == "define" and name and not (guard and guard[1] == name):
                last[name] = (path, directive, True)
        return {name: self._macro(name, *found) for name, found in last.items()}

    def _macro(self, name: str, path: str, directive: Directive, exported: bool) -> Macro:
        header, rest, parameters = self.headers[path], directive.rest[len(name) :], None
        if rest.startswith("("):
            listed, _, rest = rest[1:].partition(")")
            parameters = tuple("".join(one.split()) for one in listed.split(",") if one.strip())
        overridable = any(name in tokenize(test.rest) for test in header.tests(directive))
        return Macro(name, parameters, tokenize(rest), path, directive, overridable, exported)


def macro_name(directive: Directive) -> str:
    found = re.match(r"\w+", directive.rest) if directive.name in ("define", "undef") else None
    return found[0] if found else ""
