"""Reads trees into headers. A text is taken apart once, and a tree's worth of them is kept in the cache."""

from collections.abc import Mapping

from forksync import cache
from forksync.config.model import Headers
from forksync.cxx.directives import Directive, Header
from forksync.parse.header_set import HeaderSet
from forksync.parse.repair import repair_directives
from forksync.trees.tree import Tree

# A header's code, its directives, and whether it needs repair.
_Read = tuple[str, tuple[Directive, ...], bool]
_WORTH_KEEPING = 50


class Reader:
    """Trees that have a text in common share its `Header`."""

    def __init__(self, settings: Headers) -> None:
        self._settings = settings
        self._known: dict[str, tuple[Header, bool]] = {}

    def texts(self, tree: Tree, fallback: HeaderSet | None, near: HeaderSet | None) -> HeaderSet:
        """A header beyond repair is replaced by `fallback`'s. `near`: the tree before a small edit."""
        seen = {blob for other in (fallback, near) if other for blob in other.tree.blobs.values()}
        self._learn(tree, {blob: path for path, blob in tree.blobs.items() if blob not in seen})
        headers, ids, damage = {}, dict(tree.blobs), []
        for path, blob in tree.blobs.items():
            headers[path], is_damaged = self._known[blob]
            spare = fallback.headers.get(path) if fallback else None
            if is_damaged and (repaired := repair_directives(path, headers[path], spare)):
                headers[path], fault = repaired
                ids[path] = cache.digest(headers[path].code)
                damage.append(fault)
        return HeaderSet(tree, self._settings, headers, ids, tuple(damage), near)

    def _learn(self, tree: Tree, paths: Mapping[str, str]) -> None:
        """`paths` has one path for each content id."""

        def read() -> dict[str, _Read]:
            found = {tree.blobs[path]: Header(text) for path, text in tree.read(paths.values()).items()}
            return {
                blob: (one.code, one.directives, repair_directives("", one, None) is not None)
                for blob, one in found.items()
            }

        code = cache.code_digest(__name__)
        key = cache.digest("headers", code, sorted(paths))
        found = cache.remember(key, dict[str, _Read], read) if len(paths) >= _WORTH_KEEPING else read()
        for blob, (text, directives, is_damaged) in found.items():
            self._known.setdefault(blob, (Header.restored(text, directives), is_damaged))
