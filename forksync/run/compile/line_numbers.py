"""Gives the fork's lines base's numbers, which end up in a program's code through `__LINE__`."""

import contextlib
import itertools
from collections import defaultdict
from dataclasses import replace

from forksync.config import Config
from forksync.cxx.diff import anchored_diff, kept
from forksync.cxx.directives import Header
from forksync.cxx.includes import Resolver
from forksync.cxx.projection.conditions import TooComplexError
from forksync.cxx.projection.lines import Projector, project
from forksync.cxx.wrappers import Wrappers
from forksync.trees import Tree


def with_bases_lines(base: Tree, fork: Tree, config: Config) -> Tree:
    """Return the fork with `#line` directives in the edited headers, or the fork itself if no line has moved."""
    paths = [path for path, blob in fork.blobs.items() if base.blobs.get(path, blob) != blob]
    before, after, files = base.read(paths), fork.read(paths), {}
    for path in paths:
        old, new = Header(before[path]), Header(after[path])
        with contextlib.suppress(TooComplexError):
            numbers = _numbers(path, old, new, config)
            if any(own != number for own, number in numbers.items()):
                lines = (
                    f"#line {numbers[at]}\n{text}" if at in numbers else text for at, text in enumerate(new.lines, 1)
                )
                files[path] = "\n".join(lines).encode()
    return replace(fork.plus(Tree.of(fork.label, files)), commit=None) if files else fork


def _numbers(path: str, old: Header, new: Header, config: Config) -> dict[int, int]:
    """Map the lines that upstream's users compile to base's, moved or not. An edited one takes its forerunner's."""
    backends = frozenset(filter(config.is_backend_macro, new.tested_macros - old.tested_macros))
    projector, resolve = Projector(backends, frozenset(), Wrappers(config.wrappers)), Resolver((), ())
    was, now = (
        [line for line in project(path, header, projector, resolve) if not line.is_directive] for header in (old, new)
    )
    edits = anchored_diff([line.text for line in was], [line.text for line in now])
    replaced = (zip(edit.old, edit.new, strict=False) for edit in edits)
    gone: defaultdict[str, list[int]] = defaultdict(list)
    for first in (first for edit in edits for first in edit.old):
        gone[was[first].text].append(first)
    added = (second for edit in edits for second in edit.new)
    moved = [(gone[now[second].text].pop(0), second) for second in added if gone[now[second].text]]
    pairs = itertools.chain(kept(edits, len(was)).items(), *replaced, moved)
    return {now[second].number: was[first].number for first, second in pairs}
