"""Finds the fork's uses of changed API where no parse sees them: in templates, and outside the headers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from forksync.api.tokens import is_name, mentions, tokenize
from forksync.merge.calls import Arity, argument_count, arguments, arity_of, declarations
from forksync.merge.semantic.scene import Scene
from forksync.policy.finding import Finding

_QUALIFIER = re.compile(r"(\w+)?\s*(<[^;(){}]*>|\([^;(){}]*\)|\[[^;]*\])?\s*(\.|->|::)\s*(?:template\s+)?\Z")


@dataclass(frozen=True)
class Use:
    path: str
    line: int
    qualifier: str | None
    """The name before `.`, `->` or `::`; empty where that is a longer expression."""
    count: int | None
    """Its arguments, if it is a call."""


def last_names(symbol: str) -> tuple[str, str]:
    """The owner's name and the own name of `a::Owner<T>::name`."""
    while (plain := re.sub(r"<[^<>]*>|\([^()]*\)", "", symbol)) != symbol:
        symbol = plain
    owner, name = ["", *symbol.split("::")][-2:]
    return owner.strip(), name.strip()


def uses_in(code: str, path: str, name: str) -> Iterator[Use]:
    declared = set(declarations(code, name))
    for found in re.finditer(rf"{re.escape(name)}(?<!\w{re.escape(name)})(?!\w)", code):
        if found.end() not in declared:
            qualifier = _QUALIFIER.search(code[max(0, found.start() - 120) : found.start()])
            line = code.count("\n", 0, found.start()) + 1
            yield Use(path, line, qualifier and (qualifier[1] or ""), argument_count(code, found.end()))


class Uses:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        upstream = "\n".join(scene.text(scene.target, path) for path in scene.target)
        self._namespaces = {
            name for names in re.findall(r"namespace\s+([\w:]+)\s*\{", upstream) for name in names.split("::")
        }

    def of(self, change: Finding) -> list[Use]:
        """The fork's own uses that can be tied to the changed symbol."""
        scene, (owner, name) = self._scene, last_names(change.symbol)
        found = []
        for path in scene.own_names.get(name, ()) if is_name(name) else ():
            code = scene.code(scene.merged, path)
            has_its_own = any(scene.is_own(path, code.count("\n", 0, end) + 1) for end in declarations(code, name))
            for use in uses_in(code, path, name):
                if scene.is_own(path, use.line) and self._is_tied(use, code, owner, name, has_its_own):
                    found.append(use)
        return found

    def broken_by(self, change: Finding) -> list[tuple[Use, str]]:
        """Those that fit the symbol as it was and not as it is, with the reason."""
        scene, (owner, name) = self._scene, last_names(change.symbol)
        if name not in scene.own_names or not mentions(change.before, name):
            return []
        if not mentions(change.after, name):
            if self._is_declared(owner, name, change.path):
                return self._miscounted(change, name)
            return [(use, "upstream no longer has it") for use in self.of(change)]
        return self._miscounted(change, name)

    def _miscounted(self, change: Finding, name: str) -> list[tuple[Use, str]]:
        scene, owner = self._scene, last_names(change.symbol)[0]
        old, new = _arities(change.before, name), _arities(change.after, name)
        if owner in self._namespaces or not owner:  # any header may hold another overload
            new += [
                one
                for path in self._holding(scene.merged, name)
                for one in _arities(scene.code(scene.merged, path), name)
            ]
        else:
            new += _arities(_body_of(scene.code(scene.merged, change.path), owner), name)
        return [
            (use, f"it no longer takes {use.count} argument{'s' * (use.count != 1)}")
            for use in (self.of(change) if old else ())
            if use.count is not None
            if any(one.accepts(use.count) for one in old) and not any(one.accepts(use.count) for one in new)
        ]

    def _is_declared(self, owner: str, name: str, path: str) -> bool:
        """Whether the merged tree still has the name there: as another overload, or as the fork's own copy."""
        scene = self._scene
        if owner and owner not in self._namespaces:
            return bool(declarations(_body_of(scene.code(scene.merged, path), owner), name))
        return any(declarations(scene.code(scene.merged, other), name) for other in self._holding(scene.merged, name))

    def _is_tied(self, use: Use, code: str, owner: str, name: str, has_its_own: bool) -> bool:
        if not owner or owner in self._namespaces:
            return use.qualifier == owner if use.qualifier is not None else not has_its_own
        if use.qualifier and use.qualifier != "this" and owner in _types_behind(code, use.qualifier):
            return True
        if has_its_own:
            return False
        if use.qualifier in (None, "this"):
            return (
                re.search(rf"[:,]\s*(public|protected|private)?\s*[\w:]*\b{re.escape(owner)}\b[^;{{(]*\{{", code)
                is not None
            )
        # The type is a template's parameter. Then upstream's own code shows what the spelling means.
        return self._was_given_up(use, name) or not self._holding(self._scene.target, name)

    def _was_given_up(self, use: Use, name: str) -> bool:
        """Whether base uses the name just so, and upstream has changed every such use."""

        def has(version: Mapping[str, str]) -> bool:
            found = (uses_in(self._scene.code(version, path), path, name) for path in self._holding(version, name))
            return any((one.qualifier, one.count) == (use.qualifier, use.count) for uses in found for one in uses)

        return bool(use.qualifier) and has(self._scene.base) and not has(self._scene.target)

    def _holding(self, version: Mapping[str, str], name: str) -> list[str]:
        scene = self._scene
        return [
            path for path in version if name in scene.text(version, path) and mentions(scene.code(version, path), name)
        ]


def _arities(code: str, name: str) -> list[Arity]:
    return [arity_of(found[0]) for end in declarations(code, name) if (found := arguments(code, end))]


def _body_of(code: str, owner: str) -> str:
    """The text of each class of this name."""
    bodies = []
    for found in re.finditer(rf"\b(?:struct|class|union|enum)\s[^;{{}}()]*?\b{re.escape(owner)}\b[^;{{}}]*\{{", code):
        depth = 1
        for brace in re.compile("[{}]").finditer(code, found.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                bodies.append(code[found.end() : brace.start()])
                break
    return "\n".join(bodies)


def _types_behind(code: str, name: str) -> set[str]:
    """The name, the types that this file declares it with, and what those are aliases of."""
    found, pending = {name}, [name]
    while pending:
        word = re.escape(pending.pop())
        aliases = re.findall(rf"\busing\s+{word}\s*=\s*(?:typename\s+)?([\w:]+)", code)
        types = re.findall(rf"\b(\w+)\s*(?:<[^;(){{}}]*>)?(?:\s+const\b)?(?:\s*[&*]\s*|\s+){word}\s*[;,)={{(]", code)
        new = {tokenize(spelling)[-1] for spelling in (*aliases, *types)} - found
        found |= new
        pending += new
    return found
