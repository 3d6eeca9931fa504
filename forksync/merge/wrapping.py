"""Applies the fork's wrappers to upstream's code: the inverse of `Wrappers.map_back`."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from forksync.cxx.tokens import blank_comments_and_literals, tokenize
from forksync.cxx.wrappers import Wrappers
from forksync.merge.calls import Arity, argument_count, declares


@dataclass(frozen=True)
class Site:
    """A raw builtin in upstream's code."""

    line: int
    builtin: str
    wrapper: str
    obstacle: str | None = None
    """Why it was left as it is."""


@dataclass(frozen=True)
class Wrapped:
    text: str
    sites: tuple[Site, ...]


def wrapper_name(wrapper: str) -> str:
    return tokenize(wrapper.partition("(")[0])[-1]


class Wrapping:
    """`arities` holds the wrappers that the fork has, by name, with None where no definition was found."""

    def __init__(self, wrappers: Wrappers, arities: Mapping[str, Arity | None]) -> None:
        self.wrappers, self._arities = wrappers, arities
        available = [wrapper for wrapper in wrappers.table if wrapper_name(wrapper) in arities]
        self._by_builtin = {wrappers.table[wrapper]: wrapper for wrapper in reversed(available)}
        spellings = "|".join(map(re.escape, sorted(self._by_builtin, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"(?<![\w$])(?:{spellings})(?![\w$])")

    def has_builtins(self, text: str) -> bool:
        return any(builtin in text for builtin in self._by_builtin)

    def apply(
        self,
        text: str,
        *,
        lines: Collection[int] | None = None,
        around: str = "",
        sees: Callable[[str], bool] = lambda name: True,
    ) -> Wrapped:
        """Wrap the builtins on these lines. `around` is more of the same file; `sees` tells if it has a wrapper."""
        code = blank_comments_and_literals(text)
        scope = blank_comments_and_literals(around) + "\n" + code
        sites, parts, position = [], [], 0
        for found in self._pattern.finditer(code):
            line = code.count("\n", 0, found.start()) + 1
            before = code[max(0, found.start() - 80) : found.start()].rstrip()
            if (lines is not None and line not in lines) or re.search(r"(\.|->|[\w>]::)$", before):
                continue
            builtin, wrapper = found[0], self._by_builtin[found[0]]
            if declares(scope, tokenize(builtin)[0]):  # a variable that happens to be called gridDim
                continue
            obstacle = self._obstacle(code, found, scope, sees)
            sites.append(Site(line, builtin, wrapper, obstacle))
            if obstacle is None:
                parts += [text[position : found.start()], wrapper]
                position = found.end()
        wrapped = "".join([*parts, text[position:]])
        if self.wrappers.map_back(wrapped) != self.wrappers.map_back(text):
            return Wrapped(text, tuple(Site(s.line, s.builtin, s.wrapper, "it would not map back") for s in sites))
        return Wrapped(wrapped, tuple(sites))

    def _obstacle(self, code: str, found: re.Match[str], scope: str, sees: Callable[[str], bool]) -> str | None:
        wrapper = self._by_builtin[found[0]]
        name = wrapper_name(wrapper)
        before = code[code.rfind("\n", 0, found.start()) + 1 : found.start()]
        after = code[found.end() : found.end() + 80]
        if re.match(r"\s*#(?!\s*define\s+\w+\W)", before) or re.search(r"##\s*$", before) or re.match(r"\s*##", after):
            return "the preprocessor uses its name"
        if declares(scope, name):
            return f"this file has a {name} of its own"
        if not sees(name):
            return f"this file does not include the definition of {name}"
        if wrapper.endswith(")"):
            if re.search(r"(^|[(,=]|\breturn)\s*&\s*$", before) or re.match(r"\s*([-+*/%|&^]?=(?!=)|\+\+|--)", after):
                return "it is used as a variable"
        else:
            count, arity = argument_count(code, found.end()), self._arities[name]
            if count is None:
                return "it is not called here"
            if arity and not arity.accepts(count):
                return f"{name} does not take {count} argument{'s' * (count != 1)}"
        if self.wrappers.map_back(before + wrapper + after) != self.wrappers.map_back(before + found[0] + after):
            return "it would not map back"
        return None
