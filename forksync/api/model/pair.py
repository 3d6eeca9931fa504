"""A declaration before and after, with common names for the parameters of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from forksync.api.model.aliases import after_moves, resolve
from forksync.api.model.printed import BUILTIN_TYPES, plain, substitute, without_idle_brackets
from forksync.api.model.signature import Parameter
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import Tokens, tokenize_printed


@dataclass(frozen=True)
class ParameterMap:
    """Gives the two sides' parameters common names, so that a rename is no difference."""

    old: Mapping[str, str] = field(default_factory=dict)
    new: Mapping[str, str] = field(default_factory=dict)
    equivalents: Mapping[Tokens, Tokens] = field(default_factory=dict)
    moved: bool = False
    """Some template parameter has changed its position."""
    bound: Mapping[str, Tokens] = field(default_factory=dict)
    """The value of each template parameter that only the new side has, in every use that the old side allows."""

    @property
    def is_plain(self) -> bool:
        """Whether both sides name their parameters alike, so that equal text has equal meaning."""
        return self.old == self.new

    def pairing(self, pairs: Sequence[tuple[Parameter, Parameter]]) -> "ParameterMap":
        common = [f"${was.name or now.name}" for was, now in pairs]
        old = {was.name: name for (was, _), name in zip(pairs, common, strict=True) if was.name}
        new = {now.name: name for (_, now), name in zip(pairs, common, strict=True) if now.name}
        packs = {name: (name,) for (was, now), name in zip(pairs, common, strict=True) if now.pack and not was.pack}
        return replace(self.renaming(old, new), bound={**self.bound, **packs})

    def renaming(self, old: Mapping[str, str], new: Mapping[str, str]) -> "ParameterMap":
        return replace(self, old={**self.old, **old}, new={**self.new, **new})


@dataclass(frozen=True)
class Pair:
    """A declaration before and after."""

    old: Symbol
    new: Symbol
    naming: ParameterMap

    def spelt_alike(self, before: Tokens, after: Tokens) -> bool:
        old, new = plain(before, self.naming.old), plain(after, self.naming.new)
        return old == new or _injected(old, self.old, self.naming.old) == bind(
            _injected(new, self.new, self.naming.new), self.naming.bound
        )

    def resolved(self, before: Tokens, after: Tokens) -> tuple[Tokens, Tokens]:
        naming = self.naming
        old = resolve(_injected(self.equivalent(plain(before, naming.old)), self.old, naming.old), self.old, naming.old)
        new = resolve(_injected(self.equivalent(plain(after, naming.new)), self.new, naming.new), self.new, naming.new)
        bound = {name: resolve(value, self.new, naming.new) for name, value in naming.bound.items() if name in new}
        return self.equivalent(old), self.equivalent(bind(new, bound))

    def equivalent(self, tokens: Tokens) -> Tokens:
        for theirs, ours in self.naming.equivalents.items():
            if theirs[0] in tokens:
                for index in reversed(range(len(tokens))):
                    if tokens[index : index + len(theirs)] == theirs:
                        tokens = tokens[:index] + ours + tokens[index + len(theirs) :]
        return tokens

    def same(self, before: Tokens | None, after: Tokens | None) -> bool:
        """Whether two types or expressions read the same once aliases are written out. Probes decide the rest."""
        if before is None or after is None:
            return before is after
        if self.spelt_alike(before, after):
            return True
        was, now = map(without_idle_brackets, self.resolved(before, after))
        return was == now or self._same_after_moves(was, now) or self._same_today(before, after)

    def _same_after_moves(self, was: Tokens, now: Tokens) -> bool:
        """Whether two resolved types differ only in classes that have moved, and whose old names still lead to them."""
        moved = after_moves(was, self.old, self.new)
        return moved is not None and without_idle_brackets(moved) == without_idle_brackets(now)

    def _same_today(self, before: Tokens, after: Tokens) -> bool:
        """Whether the old spelling, read in the new tree, means what the new one does: what it names has moved."""
        if any(token.startswith("$") for token in plain(before, self.naming.old)):
            return False
        old, new = (resolve(plain(side, {}), self.new, {}) for side in (before, after))
        return old == new and not any(token[0].isdigit() or token in BUILTIN_TYPES for token in new)

    def same_type(self, before: Tokens, after: Tokens, canonical: tuple[str, str]) -> bool:
        """Tells whether two types are the same: by clang's canonical types where they settle it, else by `same`."""
        if self.spelt_alike(before, after):
            return True
        # Canonical types number template parameters by position.
        if all(canonical) and "dependent" not in canonical[0] and not self.naming.moved:
            if self.equivalent(tokenize_printed(canonical[0])) == self.equivalent(tokenize_printed(canonical[1])):
                return True
            if not self.naming.equivalents and not any(map(_is_dependent, canonical)):
                return self._same_today(before, after) or self._same_after_moves(*self.resolved(before, after))
        return self.same(before, after)


def bind(tokens: Tokens, values: Mapping[str, Tokens]) -> Tokens:
    """Substitutes values for template parameters. A bound pack loses its `...`; an empty last argument is dropped."""
    if not values:
        return tokens
    found = substitute(
        tuple(token for at, token in enumerate(tokens) if token != "..." or tokens[at - 1] not in values), values
    )
    return tuple(token for index, token in enumerate(found) if found[index : index + 2] != (",", ">"))


def _injected(tokens: Tokens, member: Symbol, names: Mapping[str, str]) -> Tokens:
    """Shortens `Owner<its own arguments>`, which clang prints inside a class template, to the bare `Owner`."""
    owner = member.parent
    if owner is None or owner.decl.bare_name not in tokens:
        return tokens
    own = plain((owner.decl.bare_name, "<", *owner.signature.own_arguments, ">"), names)
    for index in reversed(range(len(tokens))):
        if tokens[index : index + len(own)] == own:
            tokens = (*tokens[: index + 1], *tokens[index + len(own) :])
    return tokens


def _is_dependent(canonical: str) -> bool:
    return "type-parameter" in canonical or "<" in canonical or "decltype" in canonical or "auto" in canonical
