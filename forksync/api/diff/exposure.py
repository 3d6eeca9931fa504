"""Private members and internal namespaces are API only where a public name exposes them."""

from collections.abc import Iterator

from forksync.api.model.printed import names_in, plain
from forksync.api.model.snapshot import Access, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import inside
from forksync.cxx.tokens import Tokens

_MAX_STEPS = 3


class Exposure:
    def __init__(self, side: SymbolTable) -> None:
        self.side = side
        self._users: dict[str, list[tuple[Symbol, str | None, bool]]] = {}

    def exposer(self, entry: Symbol, steps: int = 0) -> Symbol | None:
        """A public declaration through which programs meet this one."""
        if not entry.is_internal:
            return entry
        member = None
        while steps <= _MAX_STEPS:
            for user, named, as_type in self._users_of(entry):
                # A member is exposed by `Owner<...>::member`, or by handing out the whole class.
                if (member is None or named == member or (named is None and as_type)) and (
                    found := self.exposer(user, steps + 1)
                ):
                    return found
            if entry.parent is None or entry.is_private:
                break
            entry, member = entry.parent, entry.decl.bare_name
        return None

    def _users_of(self, entry: Symbol) -> list[tuple[Symbol, str | None, bool]]:
        """Who names it, the member that they pick from it, and whether it is the very type that they give out."""
        name = entry.decl.bare_name
        key = f"{entry.scope}::{name}"
        if key not in self._users:
            if entry.kind is Kind.FUNCTION or entry.kind is Kind.FIELD or not name.isidentifier():
                candidates: list[Symbol] = []
            elif entry.parent:
                candidates = list(_with_members(entry.parent, name))
            else:
                paths = (path for path in sorted(self.side.decls) if name in self.side.view(path).header.code)
                outer = (Symbol(self.side, path, decl, decl.scope) for path in paths for decl in self.side.decls[path])
                candidates = [inner for one in outer for inner in _with_members(one, name)]
            self._users[key] = [use for user in candidates if user.decl is not entry.decl for use in _uses(user, entry)]
        return self._users[key]


def _with_members(entry: Symbol, name: str) -> Iterator[Symbol]:
    if (
        name in entry.decl.text
        and entry.kind not in (Kind.ASSERTION, Kind.FRIEND)
        and not entry.decl.has(Flag.OUT_OF_LINE)
    ):
        yield entry
    for decl in entry.decl.members:
        if decl.members or name in decl.text:
            yield from _with_members(Symbol(entry.side, entry.path, decl, entry.symbol, entry), name)


def _uses(user: Symbol, used: Symbol) -> Iterator[tuple[Symbol, str | None, bool]]:
    own = user.signature
    given = [own.type, *(base.type for base in own.bases if base.access is not Access.PRIVATE)]
    others: list[Tokens | None] = [own.value, *(one.default for one in own.head or ())]
    others += [part for one in own.parameters for part in (one.type, one.default)]
    for tokens, as_type in (*((one, True) for one in given), *((one or (), False) for one in others)):
        tokens = plain(tokens, {})
        for start, end in names_in(tokens):
            if used.decl.bare_name not in tokens[start:end]:
                continue
            stop = tokens.index(used.decl.bare_name, start) + 1
            targets = user.side.lookup(tokens[start:stop], user.parent or user.scope)
            if any(one.scope == used.scope for one in targets):
                after = inside(tokens, stop)[1] if tokens[stop : stop + 1] == ("<",) else stop
                member = tokens[after + 1] if tokens[after : after + 1] == ("::",) else None
                yield user, member, as_type and start <= 1
