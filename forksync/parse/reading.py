"""Reads trees into headers. A text is taken apart once, and a tree's worth of them is kept in the cache."""

from collections.abc import Mapping
from typing import NamedTuple

from forksync import cache
from forksync.config.model import Headers
from forksync.cxx.directives import Directive, Header
from forksync.parse.header_set import HeaderSet
from forksync.parse.oversized import OversizedSet, without_oversized_sets
from forksync.parse.repair import repair_directives
from forksync.threads import once
from forksync.trees.tree import Tree

_WORTH_CACHING = 50


class _Scanned(NamedTuple):
    code: str
    directives: tuple[Directive, ...]
    is_damaged: bool
    oversized: tuple[OversizedSet, ...]


Texts = dict[str, tuple[Header, _Scanned]]
"""The headers that were read, by content id."""


class Reader:
    """Reads trees into header sets. Trees that have a text in common share its `Header`."""

    def __init__(self, settings: Headers, texts: Texts | None = None) -> None:
        """Readers may share their `texts`."""
        self._settings, self._by_content = settings, {} if texts is None else texts
        self._header_set = once(self._read)
        self._trees: dict[str, Tree] = {}

    def read(self, tree: Tree, base: HeaderSet | None = None) -> HeaderSet:
        """Reads a tree's headers, scanning only new texts. For a header beyond repair, `base`'s is the stand-in."""
        return self._header_set(self._trees.setdefault(tree.digest, tree), base)

    def header_with(self, digest: bytes) -> Header | None:
        """Gives the header with this digest, if one was read."""
        return next((header for header, _ in list(self._by_content.values()) if header.digest == digest), None)

    def _read(self, tree: Tree, base: HeaderSet | None) -> HeaderSet:
        self._scan(tree, {blob: path for path, blob in tree.blobs.items() if blob not in self._by_content})
        headers, damage, oversized = {}, [], dict[tuple[str, str], OversizedSet]()
        for path, blob in tree.blobs.items():
            headers[path], scanned = self._by_content[blob]
            oversized |= {(path, item.symbol): item for item in scanned.oversized}
            stand_in = base.headers.get(path) if base else None
            if scanned.is_damaged and (repaired := repair_directives(path, headers[path], stand_in)):
                headers[path], fault = repaired
                damage.append(fault)
        return HeaderSet(tree, self._settings, headers, tuple(damage), oversized)

    def _scan(self, tree: Tree, paths: Mapping[str, str]) -> None:
        """Scans new texts into headers. `paths` has one path for each content id."""

        def scan() -> dict[str, _Scanned]:
            return {tree.blobs[path]: _scan_text(text) for path, text in tree.read(paths.values()).items()}

        key = cache.digest("headers", cache.code_digest(__name__), sorted(paths))
        scanned = cache.remember(key, dict[str, _Scanned], scan) if len(paths) >= _WORTH_CACHING else scan()
        for blob, text in scanned.items():
            self._by_content.setdefault(blob, (Header.restored(text.code, text.directives), text))


def _scan_text(text: str) -> _Scanned:
    header, oversized = without_oversized_sets(Header(text))
    return _Scanned(header.code, header.directives, repair_directives("", header, None) is not None, oversized)
