"""Tells whether the fork's remaining edits need an include that a change takes from upstream's users."""

import functools
import re
from collections.abc import Callable, Iterator

from forksync.compare.configurations.projected import ProjectedTrees
from forksync.cxx.directives import Header
from forksync.cxx.outline import outline_of
from forksync.cxx.projection.lines import Line
from forksync.cxx.tokens import words

_STANDARD_HEADER = re.compile(r'#include\s*[<"]\w+[>"]')
_STANDARD_NAME = re.compile(r"\bstd\s*::\s*(\w+)")


class LostIncludes:
    """`own_text` gives what upstream's users compile of a header after the change, less base's text."""

    def __init__(self, before: ProjectedTrees, after: ProjectedTrees, own_text: Callable[[str], str]) -> None:
        self._before, self._after, self._own_text = before, after, own_text
        self._closure = functools.cache(after.live_closure)

    def is_needed(self, path: str, include: Line) -> bool:
        """Whether the fork's text, in `path` or in a header that includes it, has a name that came only from there."""
        including = self._after.new.graph.includers(path)
        users = [user for user in self._after.shared if user in including and path in self._closure(user)]
        if include.target:
            return any(self._lacks_a_definition(user, include.target) for user in users)
        return bool(_STANDARD_HEADER.fullmatch(include.text)) and any(map(self._has_a_new_standard_name, users))

    def _lacks_a_definition(self, user: str, target: str) -> bool:
        kept, headers = self._closure(user), self._after.new.headers
        lost = (self._before.new.headers[path] for path in self._before.live_closure(target) - kept)
        for name in set(words(self._own_text(user))).intersection(name for header in lost for name in _defined(header)):
            if not any(
                name in _defined(headers[path]) for path in kept.intersection(self._after.new.names.holders(name))
            ):
                return True
        return False

    def _has_a_new_standard_name(self, user: str) -> bool:
        """Whether the fork's text has a name of `std` that base's text in the same includes does not rely on."""
        names = _STANDARD_NAME.findall(self._own_text(user))
        return any(self._closure(user).isdisjoint(self._after.old.names.holders(name)) for name in names)


def _defined(header: Header) -> Iterator[str]:
    """Yield the names that a header declares outside classes, except those of classes that it leaves incomplete."""
    for node in outline_of(header).nodes:
        if node.is_top_level and (node.body is not None or node.head[-2:-1] not in (("struct",), ("class",))):
            yield node.name.partition("<")[0]
