"""Headers that give the words of an edit a meaning. Beside one of them it may fail, though it compiles without."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from forksync.api.model.snapshot import Decl, Flag, Kind
from forksync.cxx.tokens import words
from forksync.cxx.view import TreeView, macro_name
from forksync.parse.edits import Edit


class Rivals:
    """Those that a parse of `roots` enters before an edited header."""

    def __init__(
        self, edits: Mapping[str, Edit], tree: TreeView, roots: Sequence[str], decls: Mapping[str, Sequence[Decl]]
    ) -> None:
        self._tree, self._roots = tree, roots
        self._sets = [one for at, edit in edits.items() for one in _rivals(edit, tree, _before(tree, roots, at), decls)]

    def missed_by(self, part: Iterable[str]) -> set[str]:
        """The roots that a parse of these headers must add, to meet them."""
        met, closure = self._tree.routes(part), self._tree.closure
        missed = (paths for paths in self._sets if paths.isdisjoint(met))
        return {next(root for root in self._roots if not paths.isdisjoint(closure(root))) for paths in missed}


def _before(tree: TreeView, roots: Sequence[str], path: str) -> dict[str, float]:
    """Each header that is entered before this one, and the line that it is read up to by then."""
    entered_at: dict[str, tuple[str, int] | None] = {}
    for header, directive in tree.in_order(roots):
        entered_at.setdefault(header, None)
        if (target := tree.resolve(header, directive)) and target in tree.views:
            entered_at.setdefault(target, (header, directive.line))
        if path in entered_at:
            break
    ends = dict.fromkeys(itertools.takewhile(path.__ne__, entered_at), math.inf)
    while place := entered_at.get(path):
        path, ends[place[0]] = place
    return ends


def _rivals(
    edit: Edit, tree: TreeView, ends: Mapping[str, float], decls: Mapping[str, Sequence[Decl]]
) -> list[set[str]]:
    """Sets of headers. The words mean all that they can in a parse that has one header of each set."""
    scopes_of: dict[str, set[str]] = {}
    for name, scope in _named(itertools.chain.from_iterable(decls.values()), edit.words):
        scopes_of.setdefault(name, set()).add(scope)
    twice = {scope.rpartition("::")[2] for scopes in scopes_of.values() if len(scopes) > 1 for scope in scopes}
    found: dict[object, set[str]] = {}
    for path, end in ends.items():
        declared = [one for one in decls.get(path, ()) if one.line < end]
        macros = (macro_name(one) for one in tree.views[path].directives if one.line < end)
        if any(_named(declared, edit.words)) or not edit.words.isdisjoint(macros):
            found[path] = {path}
        for effect in _on_lookup(edit, declared, twice):
            found.setdefault(effect, set()).add(path)
    return list(found.values())


def _named(decls: Iterable[Decl], names: Collection[str]) -> Iterator[tuple[str, str]]:
    """With their scopes."""
    for one in decls:
        if one.name in names and not one.flags & (Flag.SPECIALISATION | Flag.OUT_OF_LINE):
            yield one.name, one.scope
        if one.kind is Kind.ENUM and not one.text.startswith(("enum class ", "enum struct ")):
            yield from ((member.name, one.scope) for member in one.members if member.name in names)


def _on_lookup(edit: Edit, decls: Sequence[Decl], twice: Collection[str]) -> Iterator[tuple[str, ...]]:
    """Near the edit: a namespace that hides another, and a using-directive for one with a name that two have."""
    for parts in {tuple(scope.split("::")) for scope in {one.scope for one in decls}}:
        around = len(list(itertools.takewhile(edit.scopes.__contains__, parts)))
        yield from (parts[: index + 1] for index, part in enumerate(parts[: around + 1]) if part in edit.words)
    for one in decls:
        directs = one.kind is Kind.USING_NAMESPACE and words(one.text)[-1] in twice
        if directs and edit.scopes.issuperset(words(one.scope)):
            yield one.scope, one.text
