"""The four versions of the code that a semantic conflict lies between, and whose each merged line is."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from forksync.cxx.diff import line_map
from forksync.cxx.outline import Outline
from forksync.cxx.tokens import blank_comments_and_literals, words
from forksync.cxx.uses import NameIndex
from forksync.cxx.wrappers import Wrappers
from forksync.files import decode
from forksync.merge.lacking.code import Code
from forksync.merge.trial.store import Store


class BlobTexts:
    """Texts by blob id, read once for all targets."""

    def __init__(self, store: Store, wrappers: Wrappers) -> None:
        self._store, self.wrappers = store, wrappers
        self.texts: dict[str, str] = {"": ""}
        self.code = functools.cache(lambda blob: blank_comments_and_literals(self.texts[blob]))
        self.names = functools.cache(lambda blob: frozenset(words(self.code(blob))))
        self.parsed = functools.cache(lambda blob: Code(self.texts[blob], wrappers))
        self.same_lines = functools.cache(self._same_lines)

    def load(self, files: Mapping[str, str]) -> dict[str, str]:
        blobs = set(files.values()) - self.texts.keys()
        contents = self._store.repository.objects(blobs)
        self.texts |= {blob: decode(contents.get(blob, b"")) for blob in blobs}
        return dict(files)

    def _plain_lines(self, blob: str) -> list[str]:
        lines = self.texts[blob].split("\n")
        if not self.names(blob).isdisjoint(self.wrappers.by_name):
            lines = [self.wrappers.map_back(line) if "(" in line else line for line in lines]
        return ["".join(line.split()) for line in lines]

    def _same_lines(self, blob: str, other: str) -> dict[int, int]:
        """Map each line number of `blob` to the same line's in `other`, ignoring blanks and wrappers."""
        if blob == other:
            return {line: line for line in range(1, self.texts[blob].count("\n") + 2)}
        return line_map(self._plain_lines(blob), self._plain_lines(other))


@dataclass(frozen=True, eq=False)
class MergeVersions:
    """Four maps from path to blob. `merged` holds the headers and also the C++ files that only the fork has."""

    blobs: BlobTexts
    base: Mapping[str, str]
    fork: Mapping[str, str]
    target: Mapping[str, str]
    merged: Mapping[str, str]

    def text(self, version: Mapping[str, str], path: str) -> str:
        return self.blobs.texts[version.get(path, "")]

    def code(self, version: Mapping[str, str], path: str) -> str:
        """The text without comments and literals; offsets and lines stay."""
        return self.blobs.code(version.get(path, ""))

    def outline(self, version: Mapping[str, str], path: str) -> Outline:
        return self.parsed(version, path).outline

    def parsed(self, version: Mapping[str, str], path: str) -> Code:
        return self.blobs.parsed(version.get(path, ""))

    def holding(self, version: Mapping[str, str], name: str) -> list[str]:
        """Return the files of `base`, `target` or `merged` whose code has the name."""
        return next(index for known, index in self._indexes if known is version).holders(name)

    @functools.cached_property
    def _indexes(self) -> list[tuple[Mapping[str, str], NameIndex[str]]]:
        versions = (self.base, self.target, self.merged)
        return [(version, NameIndex({path: self.code(version, path) for path in version})) for version in versions]

    def line(self, path: str, number: int, version: Mapping[str, str] | None = None) -> str:
        lines = self.text(self.merged if version is None else version, path).split("\n")
        return lines[number - 1].strip() if 0 < number <= len(lines) else ""

    def line_in(self, version: Mapping[str, str], path: str, line: int) -> int | None:
        """Return the number that this line of the merged file has in `version`, or None if it is not there."""
        if path not in version or path not in self.merged:
            return None
        return self.blobs.same_lines(self.merged[path], version[path]).get(line)

    def is_own(self, path: str, line: int) -> bool:
        """Whether the merged line is the fork's and not upstream's."""
        return self.line_in(self.target, path, line) is None

    @functools.cached_property
    def own_files(self) -> list[str]:
        """The merged files with code of the fork's."""
        return [path for path, blob in sorted(self.merged.items()) if self.target.get(path) != blob]

    @functools.cached_property
    def own_names(self) -> dict[str, list[str]]:
        """Maps each name on a line of the fork's own to the files that have it on such a line."""
        files: dict[str, list[str]] = {}
        for path in self.own_files:
            names = self.blobs.names(self.merged[path])
            if path in self.target:
                rows = enumerate(self.code(self.merged, path).split("\n"), 1)
                names = frozenset(words("\n".join(row for at, row in rows if self.is_own(path, at))))
            for name in names:
                files.setdefault(name, []).append(path)
        return files
