"""Applies the fork's wrappers to upstream's code: the inverse of `Wrappers.map_back`."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from forksync.cxx.calls import Arity, argument_count, declares
from forksync.cxx.directives import Header
from forksync.cxx.tokens import blank_comments_and_literals, tokenize
from forksync.cxx.wrappers import Wrappers, wrapper_name

Hindrance = Callable[[str, int], str | None]
"""Says why the wrapper of this name cannot be used on this line, if other files give a reason."""


@dataclass(frozen=True)
class Site:
    """A raw builtin in upstream's code."""

    line: int
    builtin: str
    wrapper: str
    obstacle: str | None = None
    """Why the builtin was not wrapped, or None if it was."""


@dataclass(frozen=True)
class Wrapped:
    text: str
    sites: tuple[Site, ...]


def _is_read_by_the_preprocessor(before: str, after: str) -> bool:
    """Whether a name between these two parts of a line is pasted, or is in a directive but not in a macro's body."""
    if before.rstrip().endswith("##") or after.lstrip().startswith("##"):
        return True
    return any(directive.name != "define" or not directive.rest for directive in Header(before).directives)


class Wrapping:
    """Replaces builtins by wrappers. `arities` has the fork's wrappers by name, with None where none is defined."""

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
        hindrance: Hindrance = lambda name, line: None,
    ) -> Wrapped:
        """Wraps the builtins on `lines`. `around` is more of the file."""
        code = blank_comments_and_literals(text)
        scope = blank_comments_and_literals(around) + "\n" + code
        sites, parts, position = [], [], 0
        for match in self._pattern.finditer(code):
            line = code.count("\n", 0, match.start()) + 1
            before = code[max(0, match.start() - 80) : match.start()].rstrip()
            if (lines is not None and line not in lines) or re.search(r"(\.|->|[\w>]::)$", before):
                continue
            builtin, wrapper = match[0], self._by_builtin[match[0]]
            if declares(scope, tokenize(builtin)[0]):  # a variable that happens to be called gridDim
                continue
            obstacle = self._obstacle(code, match, scope) or hindrance(wrapper_name(wrapper), line)
            sites.append(Site(line, builtin, wrapper, obstacle))
            if obstacle is None:
                parts += [text[position : match.start()], wrapper]
                position = match.end()
        wrapped = "".join([*parts, text[position:]])
        if self.wrappers.map_back(wrapped) != self.wrappers.map_back(text):
            return Wrapped(text, tuple(replace(site, obstacle="it would not map back") for site in sites))
        return Wrapped(wrapped, tuple(sites))

    def _obstacle(self, code: str, match: re.Match[str], scope: str) -> str | None:
        wrapper = self._by_builtin[match[0]]
        name = wrapper_name(wrapper)
        before = code[code.rfind("\n", 0, match.start()) + 1 : match.start()]
        after = code[match.end() : match.end() + 80]
        if _is_read_by_the_preprocessor(before, after):
            return "the preprocessor uses its name"
        if declares(scope, name):
            return f"this file has a {name} of its own"
        if wrapper.endswith(")"):
            if re.search(r"(^|[(,=]|\breturn)\s*&\s*$", before) or re.match(r"\s*([-+*/%|&^]?=(?!=)|\+\+|--)", after):
                return "it is used as a variable"
        else:
            count, arity = argument_count(code, match.end()), self._arities[name]
            if count is None:
                return "it is not called here"
            if arity and not arity.accepts(count):
                return f"{name} does not take {count} argument{'s' if count != 1 else ''}"
        if self.wrappers.map_back(before + wrapper + after) != self.wrappers.map_back(before + match[0] + after):
            return "it would not map back"
        return None
