"""Gives kernels short names. Their own run to thousands of characters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

# For a launch over a plain range, the runtime adds a second kernel that rounds the range up.
_ROUNDED = re.compile(r"sycl::\w+::detail::(?:__pf_kernel_wrapper<|RoundedRangeKernel<sycl::\w+::item<[^>]*>, \d+, )")
_WORD = re.compile(r"\w+\b(?!::)|[*&]|(?<=\()-\d+")
_BRACKETED = re.compile(r"<[^<>(){}\[\]]*>|\([^<>(){}\[\]]*\)|\{[^<>(){}\[\]]*\}|\[[^<>(){}\[\]]*\]")
_LONGEST_FAMILY = 80


@dataclass(frozen=True)
class KernelName:
    family: str
    """The name without scopes and template arguments. For a lambda, it is that of the function around it."""
    words: tuple[str, ...]

    @staticmethod
    def of(demangled: str) -> "KernelName":
        name, suffix = demangled.removeprefix("typeinfo name for "), ""
        if rounded := _ROUNDED.match(name):
            name, suffix = name[rounded.end() : -1], " (rounded)"
        outer, removed = name, 1
        while removed:
            outer, removed = _BRACKETED.subn("", outer)
        scopes = [word for word in re.findall(r"\w+", outer) if word not in ("operator", "const")]
        return KernelName("".join(scopes[-1:])[:_LONGEST_FAMILY] + suffix, tuple(_WORD.findall(name)))


def short_names(names: Mapping[str, KernelName]) -> dict[str, str]:
    """Name each symbol by its family, and by just those template arguments that tell it from the family's others."""
    families: dict[str, list[str]] = {}
    for symbol in sorted(names):
        families.setdefault(names[symbol].family, []).append(symbol)
    return {
        symbol: f"{family}<{', '.join(words)}>" if words else family
        for family, symbols in families.items()
        for symbol, words in _told_apart(symbols, names)
    }


def _told_apart(symbols: Sequence[str], names: Mapping[str, KernelName]) -> Iterator[tuple[str, list[str]]]:
    """Split the symbols at the first word in which they differ, and each part again."""
    if len(symbols) == 1:
        yield symbols[0], []
        return
    longest = max(len(names[symbol].words) for symbol in symbols)
    for at in range(longest):
        parts: dict[str, list[str]] = {}
        for symbol in symbols:
            parts.setdefault("".join(names[symbol].words[at : at + 1]) or "…", []).append(symbol)
        if len(parts) > 1:
            for word, part in parts.items():
                yield from ((symbol, [word, *words]) for symbol, words in _told_apart(part, names))
            return
    yield from ((symbol, [f"#{number}"]) for number, symbol in enumerate(symbols, 1))
