"""Compares the PTX that nvcc makes of one kernel against two trees."""

import difflib
import re
import zlib

# nvcc names a file's private symbols with hashes of its path and of its own process.
PRIVATE_NAME = re.compile(
    r"(_INTERNAL_|_GLOBAL__N__)[0-9a-f]{8}_(\d+_\w+?_(?:cpp|cu|cc|cxx|c)_)(?:[0-9a-f]{8}(?:_\d+)?)?"
)
_ASSERT_LINE = re.compile(r"(st\.param\.b32\s+\[param2(?:\+0)?\], )\d+(;(?:(?!call)[^}])*?call[^;]*__assertfail)")
_SHOWN_LINES = 30


def ptx_difference(base: bytes, fork: bytes) -> str | None:
    """None if the two compressed texts are the same code, else the start of their difference."""
    old, new = _code(base), _code(fork)
    if old == new:
        return None
    same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    window = slice(max(same - 2, 0), same + 200)  # difflib is quadratic, and PTX is long
    lines = list(difflib.unified_diff(old[window], new[window], lineterm="", n=2))[3:]
    head = f"{len(old)} lines against base, {len(new)} against the fork; they first differ at line {same + 1}"
    return "\n".join([head, *(line[:200] for line in lines[:_SHOWN_LINES])])


def _code(compressed: bytes) -> list[str]:
    """The lines of PTX, without comments, private hashes, and the line numbers that assertions would print."""
    text = re.sub(r"//.*", "", zlib.decompress(compressed).decode(errors="replace"))
    text = _ASSERT_LINE.sub(r"\1LINE\2", PRIVATE_NAME.sub(r"\1\2", text))
    return [
        line.strip()
        for line in text.splitlines()
        if line.strip() and not line.strip().startswith((".loc\t", ".loc ", ".file"))
    ]
