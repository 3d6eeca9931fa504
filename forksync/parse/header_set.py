"""A tree's headers, made fit to parse."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from forksync.config.model import Headers
from forksync.cxx.directives import BRANCHES, INCLUDES, Directive, Header
from forksync.cxx.includes import Resolver
from forksync.lazy import cached_property
from forksync.parse.repair import Damage
from forksync.trees.tree import FRAGMENT_SUFFIXES, Tree

_KEPT_PRAGMAS = ("once", "push_macro", "pop_macro")
MARK = "forksync branch"
_ANY = ""  # the target of an include whose file a macro names


@dataclass(frozen=True, eq=False)
class HeaderSet:
    tree: Tree
    settings: Headers
    headers: Mapping[str, Header]
    ids: Mapping[str, str]
    """Path → an id of the text in `headers`."""
    damage: tuple[Damage, ...]
    near: "HeaderSet | None" = None

    @cached_property
    def include_dirs(self) -> tuple[str, ...]:
        return self.settings.include_dirs or self.settings.roots

    @cached_property
    def resolve(self) -> Resolver:
        return Resolver(self.headers, self.include_dirs)

    @cached_property
    def skeletons(self) -> dict[str, str]:
        """Each header's directives alone, with a marker that shows in each branch that is taken."""
        return {path: _skeleton(header) for path, header in self.headers.items()}

    @cached_property
    def entries(self) -> tuple[str, ...]:
        """The headers that a program may include, in the order in which they are parsed together."""
        settings = self.settings
        kept = [path for path in self.headers if not matches(path, settings.exclude + settings.apart)]
        kept = [
            path for path in kept if not path.endswith(FRAGMENT_SUFFIXES) and path.isprintable() and '"' not in path
        ]
        kept = [path for path in kept if self.headers[path].is_guarded or path not in self.included]
        # A header that others include is reached through them, after whatever it needs.
        order = sorted(kept, key=lambda path: (path in self.included, posixpath.split(path)))
        return tuple(dict.fromkeys([*(path for path in settings.first if path in kept), *order]))

    @cached_property
    def included(self) -> frozenset[str]:
        """The headers that some `#include` names, in any branch."""
        return frozenset(target for includes in self._includes.values() for _, target in includes if target)

    @cached_property
    def _includes(self) -> dict[str, list[tuple[Directive, str | None]]]:
        return {
            path: [(one, self.resolve(path, one)) for one in header.directives if one.name in INCLUDES]
            for path, header in self.headers.items()
        }

    def edited_since(self, old: "HeaderSet") -> frozenset[str]:
        """The headers whose code differs, in any branch."""
        if old not in self._edited:
            pairs = ((path, old.headers.get(path), now) for path, now in self.headers.items())
            self._edited[old] = frozenset(
                path for path, was, now in pairs if not was or (was is not now and was.code.split() != now.code.split())
            )
        return self._edited[old]

    @cached_property
    def _edited(self) -> dict["HeaderSet", frozenset[str]]:
        return {}

    def reach(self, roots: Iterable[str], unconditional: bool = False) -> set[str]:
        """What these headers can include under any profile, or must include under all."""
        found = list(dict.fromkeys(roots))
        seen = set(found)
        for path in found:
            header = self.headers[path]
            for directive, target in self._includes[path]:
                if directive.rest.isidentifier() and not unconditional:
                    return set(self.headers)  # a macro names the file
                if target and target not in seen and not (unconditional and any(header.conditions(directive))):
                    seen.add(target)
                    found.append(target)
        return seen

    def reaching(self, targets: Iterable[str]) -> set[str]:
        """These headers, and all that can include one of them under any profile."""
        found = [*targets, *self._includers.get(_ANY, ())]
        seen = set(found)
        for path in found:
            fresh = [one for one in self._includers.get(path, ()) if one not in seen]
            seen.update(fresh)
            found += fresh
        return seen

    @cached_property
    def _includers(self) -> dict[str | None, list[str]]:
        found: dict[str | None, list[str]] = {}
        for path, includes in self._includes.items():
            for directive, target in includes:
                found.setdefault(_ANY if directive.rest.isidentifier() else target, []).append(path)
        return found


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) or path.startswith(pattern.rstrip("/") + "/") for pattern in patterns)


def _skeleton(header: Header) -> str:
    lines = [f"#error {MARK} -1"]
    for index, directive in enumerate(header.directives):
        name, rest = directive.name, directive.rest
        if name not in ("error", "warning", "line", "pragma") or (name == "pragma" and rest.startswith(_KEPT_PRAGMAS)):
            lines.append(f"#{name} {rest}")
        if name in BRANCHES:
            lines.append(f"#error {MARK} {index}")
    return "\n".join(lines) + "\n"
