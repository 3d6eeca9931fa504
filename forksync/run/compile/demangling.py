"""Turns mangled names back into C++."""

from collections.abc import Mapping, Sequence

from forksync.run.process import execute

_AT_ONCE, _LONGEST = 16, 100_000


def demangled(names: Sequence[str], *options: str, tool: str = "c++filt") -> Mapping[str, str]:
    """Map each name to its C++ spelling, or to itself if binutils is missing."""
    plain: dict[str, str] = {}
    for start in range(0, len(names), _AT_ONCE):
        batch = names[start : start + _AT_ONCE]
        stems = (name[:_LONGEST].partition(".")[0] or name for name in batch)  # a section's name starts with a dot
        command = [tool, "--no-recurse-limit", *options, "--", *stems]
        outcome = execute(command, limit=60, keep=64 << 20)
        plain.update(zip(batch, outcome.output.splitlines() if outcome.status == 0 else batch, strict=True))
    return plain
