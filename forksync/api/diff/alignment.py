"""Finds where two sequences of tokens or lines differ."""

from collections.abc import Sequence
from difflib import SequenceMatcher

Hunk = tuple[slice, slice]
"""A run of the old sequence, and the run of the new one that took its place. Either may be empty."""


def hunks(old: Sequence[str], new: Sequence[str], skip_common_items: bool = False) -> list[Hunk]:
    """`skip_common_items`: do not start a match at items such as blank lines, which are everywhere."""
    opcodes = SequenceMatcher(None, old, new, skip_common_items).get_opcodes()
    return [(slice(a, b), slice(c, d)) for tag, a, b, c, d in opcodes if tag != "equal"]
