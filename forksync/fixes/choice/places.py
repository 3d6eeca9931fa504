"""The places where the fork differs from base for upstream's users, each with the names that it declares and uses."""

import functools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from forksync.compare.configurations.projected import ProjectedTrees
from forksync.config import Config
from forksync.cxx.brackets import surplus
from forksync.cxx.declarators import Declares
from forksync.cxx.diff import touch
from forksync.cxx.directives import INCLUDES, Directive, Header
from forksync.cxx.includes import IncludeGraph, Resolver
from forksync.cxx.outline import Node, outline_of
from forksync.cxx.projection.conditions import TooComplexError
from forksync.cxx.projection.lines import dead_branches
from forksync.cxx.tokens import blank_comments_and_literals, words
from forksync.cxx.view import macro_name
from forksync.fixes.strategies.strategy import FixSite
from forksync.fixes.text.audiences import Audiences
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.regions import Region, regions
from forksync.lazy import cached_property
from forksync.parse.header_set import HeaderSet
from forksync.parse.reading import Reader
from forksync.trees import Tree

_UTF_16 = (b"\xff\xfe", b"\xfe\xff")


def bare_name(symbol: str) -> str:
    """Strip a symbol of its scopes and template arguments."""
    return symbol.partition("<")[0].rpartition("::")[2] if "operator" not in symbol else symbol.rpartition("::")[2]


def overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


@dataclass(frozen=True, eq=False)
class Version:
    """Base's or the fork's lines at a place where they differ."""

    header: Header
    lines: range

    @cached_property
    def code(self) -> str:
        return blank_comments_and_literals("\n".join(map(self.header.line, self.lines)))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(words(self.code))

    @cached_property
    def directives(self) -> list[Directive]:
        return [directive for directive in self.header.directives if directive.line in self.lines]

    @cached_property
    def nodes(self) -> list[Node]:
        """The declarations whose heads overlap these lines."""
        line_of = self.header.line_of
        return [
            node
            for node in outline_of(self.header).nodes
            if node.kind is not Declares.NAMESPACE
            if overlap(self.lines, range(line_of(node.start), line_of(node.body or node.end - 1) + 1))
        ]

    @cached_property
    def around(self) -> Node | None:
        """The innermost declaration, other than a namespace, that is open where these lines start."""
        node = outline_of(self.header).at(self.header.span_of(self.lines.start)[0] - 1)
        return node if node and node.kind is not Declares.NAMESPACE else None

    @cached_property
    def declared(self) -> dict[str, set[tuple[str, ...]]]:
        """Maps each name that these lines declare to its heads. Members of a class declared here are left out."""
        heads: dict[str, set[tuple[str, ...]]] = {}
        for node in self.nodes:
            if node.name and node.parent not in self.nodes:
                heads.setdefault(bare_name(node.name), set()).add(node.head)
        is_in_an_enum = any(node and node.kind is Declares.ENUM for node in (self.around, *self.nodes))
        enumerators = re.findall(r"(?:^|[{,])\s*([^\W\d]\w*)\s*(?=[,=}]|$)", self.code, re.M) if is_in_an_enum else ()
        for name in (*filter(None, map(macro_name, self.directives)), *enumerators):
            heads.setdefault(name, set()).add(())
        return heads


@dataclass(frozen=True, eq=False)
class FixPlace:
    path: str
    region: Region
    old: Version
    new: Version

    @property
    def line(self) -> int:
        return self.region.new.start

    @cached_property
    def has_includes(self) -> bool:
        return any(directive.name in INCLUDES for directive in (*self.old.directives, *self.new.directives))

    @cached_property
    def declared(self) -> frozenset[str]:
        return frozenset((*self.old.declared, *self.new.declared))

    @cached_property
    def subjects(self) -> frozenset[str]:
        """The names that the place declares, and that of the function or initialiser which it lies in."""
        around = self.new.around
        return (
            self.declared | {bare_name(around.name)} if around and around.kind is not Declares.CLASS else self.declared
        )

    @cached_property
    def extra_braces(self) -> int:
        """How many more braces the fork's version leaves open than base's."""
        return surplus(self.new.code, "{}") - surplus(self.old.code, "{}")

    def lies_in(self, lines: range) -> bool:
        """Whether the place overlaps these lines of the fork. A deletion does if it is strictly between two of them."""
        return overlap(self.region.new, lines) if self.region.new else lines.start < self.line < lines.stop


class DifferingPlaces:
    """The places where one state of the fork differs from base. Headers are read on first use."""

    def __init__(self, config: Config, base: HeaderSet, fork: HeaderSet, finely: Collection[str] = ()) -> None:
        """In the headers `finely`, a place has no unchanged line, so that one edit can stay while another goes."""
        self.config, self.base, self.fork, self._finely = config, base, fork, finely
        self.trees = ProjectedTrees(config, base, fork)
        self.site, self.places = functools.cache(self._site), functools.cache(self._places)

    @staticmethod
    def of(config: Config, reader: Reader, trees: tuple[Tree, Tree], finely: Collection[str] = ()) -> "DifferingPlaces":
        """Read the headers of `trees`, which are base and the fork."""
        base = reader.read(trees[0])
        return DifferingPlaces(config, base, reader.read(trees[1], base), finely)

    @cached_property
    def audiences(self) -> Audiences:
        resolve = Resolver((*self.base.headers, *self.fork.headers), self.fork.include_dirs)
        return Audiences.of(self.config, self.trees.projector, resolve)

    @cached_property
    def graph(self) -> IncludeGraph:
        """The fork's includes that some build of upstream's users may follow."""
        return IncludeGraph(self.fork.headers, self._live_directives, self.fork.graph.resolve)

    @cached_property
    def homes(self) -> frozenset[str]:
        """The fork's own headers that define its wrappers. Upstream's users need them."""
        names = self.trees.projector.wrappers.by_name
        own = (path for path in self.trees.shared if path not in self.base.headers)
        return frozenset(
            path
            for path in own
            if any(name in self.fork.headers[path].code for name in names)
            if any(node.name in names and node.body for node in outline_of(self.fork.headers[path]).nodes)
        )

    @cached_property
    def all(self) -> list[FixPlace]:
        return [place for path in self.trees.differing for place in self.places(path)]

    def successors(self, earlier: FixPlace) -> Iterator[FixPlace]:
        """Yield what has become of a place of another state of the fork. Only base's lines keep their numbers."""
        for place in self.places(earlier.path):
            has_its_text = bool(earlier.region.new) and earlier.new.code.strip() in place.new.code
            is_there = touch(place.region.old, earlier.region.old)
            if overlap(place.region.old, earlier.region.old) or (is_there and has_its_text):
                yield place

    def moved_to(self, place: FixPlace) -> str | None:
        """Return the wrappers' header that now has the declaration which the place has lost, if any."""
        lost = () if place.region.new else place.old.nodes
        return next((self._in_homes[node.symbol] for node in lost if node.symbol in self._in_homes), None)

    @cached_property
    def _in_homes(self) -> dict[str, str]:
        return {node.symbol: home for home in self.homes for node in outline_of(self.fork.headers[home]).nodes}

    def is_editable(self, path: str) -> bool:
        return path in self.fork.headers and self.fork.tree.loader([path])[path][:2] not in _UTF_16

    def everywhere(self, names: frozenset[str]) -> Iterator[FixPlace]:
        """The places in all headers that mention one of these names."""
        holders = {path for side in (self.base, self.fork) for name in names for path in side.names.holders(name)}
        return (place for path in self.trees.differing if path in holders for place in self.places(path))

    def place(self, path: str, region: Region) -> FixPlace:
        site = self.site(path)
        return FixPlace(path, region, Version(site.base.header, region.old), Version(site.fork.header, region.new))

    def _site(self, path: str) -> FixSite:
        sides = (side.tree for side in (self.base, self.fork))
        base, fork = (Draft.of(path, tree.loader([path])[path] if path in tree.blobs else b"") for tree in sides)
        return FixSite(base, fork, self.audiences, self.config)

    def _places(self, path: str) -> list[FixPlace]:
        if path not in self.base.headers or path not in self.trees.edited or not self.is_editable(path):
            return []
        try:
            site = self.site(path)
            found = regions(site.base, site.fork, site.audiences.upstream, path in self._finely)
            return [self.place(path, region) for region in found]
        except TooComplexError:
            return []

    def _live_directives(self, path: str) -> list[Directive]:
        header = self.fork.headers[path]
        dead = dead_branches(header, self.audiences.upstream.projector) if path in self.trees.edited else set()
        return [directive for directive in header.directives if directive.within not in dead]
