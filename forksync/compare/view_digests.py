"""Digests that are equal for views that differ only in layout, comments, skipped branches and wrappers."""

import hashlib
import re

from forksync import cache
from forksync.cxx.view import View
from forksync.cxx.wrappers import Wrappers

_STRING = re.compile(r'"[^"\n]*"')
_MAX_KEPT = 20_000


class ViewDigests:
    """Computes the digests of views, and caches them for each base, since most stay the same from run to run."""

    def __init__(self, wrappers: Wrappers, base: str) -> None:
        self._wrappers = wrappers
        self._entry = cache.digest("view digests", cache.code_digest(__name__), wrappers.table, base)
        kept = cache.load(self._entry, dict[str, bytes]) or {}
        self._digests = kept if len(kept) < _MAX_KEPT else {}
        self._saved = len(self._digests)

    def __call__(self, view: View | None) -> bytes:
        if view is None:
            return b""
        name = cache.digest(view.header.digest, view.taken)
        if name not in self._digests:
            directives = " ".join(f"#{directive.name} {directive.rest}" for directive in view.directives)
            text = f"{self._wrappers.map_back(view.text)} {directives} {view.header.is_guarded}"
            text += "".join(string.replace(" ", "_") for string in _STRING.findall(text))  # there, blanks count
            words = " ".join(text.split()).encode(errors="replace")
            self._digests[name] = hashlib.sha1(words, usedforsecurity=False).digest()
        return self._digests[name]

    def save(self) -> None:
        if len(self._digests) > self._saved:
            self._saved = len(self._digests)
            cache.store(self._entry, dict(self._digests))
