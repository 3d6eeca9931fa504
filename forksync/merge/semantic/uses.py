"""Finds the fork's uses of changed API where no parse sees them: in templates, and outside the headers."""

import functools
import re
from collections.abc import Mapping

from forksync.cxx.brackets import find, outermost
from forksync.cxx.calls import (
    Arity,
    arguments,
    arity_of,
    declarations,
    declared_arities,
    qualifiers,
    types_behind,
    used_names,
)
from forksync.cxx.declarators import Declares
from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import Tokens, is_name, mentions, tokenize, words
from forksync.cxx.uses import Use, uses_in
from forksync.merge.semantic.versions import MergeVersions
from forksync.policy.finding import Finding

_BODY_RULES = ("body_changed", "branch_changed")
"""The rules whose findings have statements in `before`, not a declaration."""
_OPENS_A_NAMESPACE = re.compile(r"namespace(?<!\wnamespace)\s([\w\s:]*)\{")


@functools.lru_cache(maxsize=256)
def last_names(symbol: str) -> tuple[str, str]:
    """Return the last two names of a symbol: `Owner` and `name` for `a::Owner<T>::name`."""
    tokens = tokenize(symbol)
    plain = [tokens[at] for at in outermost(tokens) if tokens[at] not in ("<", "(") or tokens[at - 1] == "operator"]
    spelt = "".join(f" {token}" if is_name(token) else token for token in plain)
    owner, name = ["", *spelt.split("::")][-2:]
    return owner.strip(), name.strip()


class Uses:
    """Ties names in the fork's own lines to upstream's symbols, as far as text can."""

    def __init__(self, versions: MergeVersions) -> None:
        self._versions = versions
        self._own_uses, self._given_up = functools.cache(self._read_own_uses), functools.cache(self._was_given_up)
        self._declaring = functools.cache(self._scopes_declaring)
        opened = (_namespaces_in(versions.code(versions.target, path)) for path in versions.target)
        self._namespaces = {name for names in opened for name in names}

    def of(self, change: Finding) -> list[Use]:
        """The fork's own uses that can be tied to the changed symbol."""
        name = last_names(change.symbol)[1]
        return [
            use
            for path in self._versions.own_names.get(name, ())
            for use, has_its_own in self._own_uses(path, name)
            if self._is_tied(use, change.symbol, has_its_own)
        ]

    def resolves_to(self, use: Use, change: Finding) -> bool:
        """Whether the use is of this overload, and of this namespace's name where other scopes have the name too."""
        versions, (owner, name) = self._versions, last_names(change.symbol)
        arities = declared_arities(change.before, name) if change.rule not in _BODY_RULES else []
        if use.count is not None and arities and not _accepts(arities, use.count):
            return False
        if owner and owner not in self._namespaces:
            return True
        code, wanted = versions.code(versions.merged, use.path), tuple(change.symbol.split("::")[:-1])
        written, scopes = qualifiers(code, use.start), self._declaring(name)
        if written is None or self._is_replaced(change, wanted, name, use.count):
            return False
        node = _outline(code).at(use.start)
        around = tuple(node.symbol.split("::")) if node else ()
        nearest = (scope for depth in range(len(around), -1, -1) if (scope := (*around[:depth], *written)) in scopes)
        if (found := next(nearest, None)) == wanted:
            return True
        if any(_ends_with(wanted, (*used, *written)) or (*wanted, name) == used for used in used_names(code)):
            return True
        fitting = {scope for scope in scopes if _ends_with(scope, written)}
        return found is None and _ends_with(wanted, written) and fitting <= {wanted}

    def _is_replaced(self, change: Finding, scope: tuple[str, ...], name: str, count: int | None) -> bool:
        """Whether one of the fork's own headers declares an overload that takes the call instead of upstream's."""
        versions = self._versions
        theirs = _first_parameters(versions.code(versions.base, change.path), name, count)
        own = (path for path in self._declaring(name).get(scope, ()) if path not in versions.target)
        return any(theirs & _first_parameters(versions.code(versions.merged, path), name, count) for path in own)

    def _scopes_declaring(self, name: str) -> dict[tuple[str, ...], set[str]]:
        """The namespaces and classes of the merged tree that have a member of this name, each with the files."""
        versions, scopes = self._versions, dict[tuple[str, ...], set[str]]()
        for path in versions.holding(versions.merged, name):
            for node in _outline(versions.code(versions.merged, path)).nodes:
                if node.name.partition("<")[0].strip() == name:
                    scopes.setdefault(tuple(node.parent.symbol.split("::")) if node.parent else (), set()).add(path)
        return scopes

    def _read_own_uses(self, path: str, name: str) -> list[tuple[Use, bool]]:
        """List the fork's own uses of `name` in a file, each with whether the fork also declares it there."""
        versions, code = self._versions, self._versions.code(self._versions.merged, path)
        has_its_own = any(versions.is_own(path, code.count("\n", 0, end) + 1) for end in declarations(code, name))
        return [(use, has_its_own) for use in uses_in(code, path, name) if versions.is_own(path, use.line)]

    def broken_by(self, change: Finding) -> list[tuple[Use, str]]:
        """Return the fork's uses that fitted the symbol before the change and no longer do, each with the reason."""
        versions, (owner, name) = self._versions, last_names(change.symbol)
        if name not in versions.own_names or not mentions(change.before, name):
            return []
        if not mentions(change.after, name):
            if self._is_declared(owner, name, change.path):
                return self._miscounted(change, name)
            return [(use, "upstream no longer has it") for use in self.of(change)]
        return self._miscounted(change, name)

    def _miscounted(self, change: Finding, name: str) -> list[tuple[Use, str]]:
        versions, owner = self._versions, last_names(change.symbol)[0]
        old, new = declared_arities(change.before, name), declared_arities(change.after, name)
        fitting = {use.count for use in self.of(change) if use.count is not None} if old and old != new else set()
        if not any(_accepts(old, count) and not _accepts(new, count) for count in fitting):
            return []
        if owner in self._namespaces or not owner:  # any header may hold another overload
            for path in versions.holding(versions.merged, name):
                new += declared_arities(versions.code(versions.merged, path), name)
        else:
            new += declared_arities(_body_of(versions.code(versions.merged, change.path), owner), name)
        return [
            (use, f"it no longer takes {use.count} argument{'s' if use.count != 1 else ''}")
            for use in self.of(change)
            if use.count is not None and _accepts(old, use.count) and not _accepts(new, use.count)
        ]

    def _is_declared(self, owner: str, name: str, path: str) -> bool:
        """Whether the merged tree still has the name there: as another overload, or as the fork's own copy."""
        versions = self._versions
        if owner and owner not in self._namespaces:
            return bool(declarations(_body_of(versions.code(versions.merged, path), owner), name))
        return any(
            declarations(versions.code(versions.merged, other), name)
            for other in versions.holding(versions.merged, name)
        )

    def _is_tied(self, use: Use, symbol: str, has_its_own: bool) -> bool:
        versions, (owner, name) = self._versions, last_names(symbol)
        code, names = versions.code(versions.merged, use.path), versions.blobs.names(versions.merged[use.path])
        # Many classes have an `Arguments`, so the file must name what tells this one from the others.
        is_named = _telling_names(symbol) - self._namespaces <= names
        if not owner or owner in self._namespaces:
            return is_named and (use.qualifier == owner if use.qualifier is not None else not has_its_own)
        names_owner = is_named and not (use.path not in versions.target and _body_of(code, owner))
        if names_owner and use.qualifier and use.qualifier != "this" and owner in types_behind(code, use.qualifier):
            return True
        if use.qualifier in (None, "this"):
            return names_owner and not has_its_own and _derives_from(code, owner)
        # The type is a template's parameter. Then upstream's own code shows what the spelling means.
        is_gone = not has_its_own and not versions.holding(versions.target, name)
        return is_gone or self._given_up(name, use.qualifier, use.count)

    def _was_given_up(self, name: str, qualifier: str, count: int | None) -> bool:
        """Whether upstream has changed every use of the name that is spelt like this one."""
        versions = self._versions

        def has(version: Mapping[str, str]) -> bool:
            paths = (
                path for path in versions.holding(version, name) if qualifier in versions.blobs.names(version[path])
            )
            uses = (use for path in paths for use in uses_in(versions.code(version, path), path, name))
            return any((use.qualifier, use.count) == (qualifier, count) for use in uses)

        return versions.base is not versions.target and not has(versions.target) and has(versions.base)


@functools.lru_cache(maxsize=256)
def _telling_names(symbol: str) -> frozenset[str]:
    """Each class in the symbol, and the first argument of each specialisation."""
    tokens = tokenize(symbol)
    outer = (tokens[at + (tokens[at] == "<") :][:1] for at in outermost(tokens))
    return frozenset(token for first in outer for token in first if is_name(token))


@functools.lru_cache(maxsize=256)
def _first_parameters(code: str, name: str, count: int | None) -> set[tuple[Tokens, ...]]:
    """Return the first `count` parameters, without defaults, of each overload that accepts so many arguments."""
    lists = (call[0] for end in declarations(code, name) if (call := arguments(code, end)))
    fitting = (parameters[:count] for parameters in lists if count and arity_of(parameters).accepts(count))
    return {tuple(parameter[: find(parameter, "=")] for parameter in parameters) for parameters in fitting}


def _ends_with(scope: tuple[str, ...], end: tuple[str, ...]) -> bool:
    return scope[len(scope) - len(end) :] == end


def _accepts(arities: list[Arity], count: int) -> bool:
    return any(arity.accepts(count) for arity in arities)


@functools.lru_cache(maxsize=2048)
def _outline(code: str) -> Outline:
    return Outline(Header(code))


def _scopes(code: str) -> list[Node]:
    """The namespaces, classes and enums that the text defines."""
    nodes = _outline(code).nodes
    return [node for node in nodes if node.body is not None and node.kind is not Declares.FUNCTION]


def _namespaces_in(code: str) -> list[str]:
    return words(" ".join(_OPENS_A_NAMESPACE.findall(code)))


@functools.lru_cache(maxsize=4096)
def _body_of(code: str, owner: str) -> str:
    """The text of each class or enum of this name."""
    types = (
        node for node in _scopes(code) if node.kind is not Declares.NAMESPACE and last_names(node.name)[1] == owner
    )
    return "\n".join(code[node.body : node.end] for node in types)


def _derives_from(code: str, owner: str) -> bool:
    heads = (node.head for node in _scopes(code) if node.kind is Declares.CLASS)
    return any(owner in head[colon:] for head in heads if (colon := find(head, ":")) is not None)
