"""No program written against base can name a class that only the new tree has, so a test for one is false."""

from forksync.api.model.expression import trials
from forksync.api.model.printed import names_in
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import inside, split, unwrap
from forksync.cxx.tokens import Tokens, is_name

_TESTS = ("is_same", "is_base_of")
_MAX_DEPTH = 4


def for_old_programs(tokens: Tokens, old: SymbolTable, new: SymbolTable) -> Tokens:
    """Resolved tokens of the new tree, with such tests and the choices that they make worked out."""
    if not any(word in tokens for word in (*_TESTS, "conditional")):
        return tokens
    for start, end in names_in(tokens):
        word = tokens[end - 1]
        if word not in (*_TESTS, "conditional") or tokens[end : end + 1] != ("<",):
            continue
        held, after = inside(tokens, end)
        arguments = [for_old_programs(one, old, new) for one in split(held)]
        member, value = tokens[after : after + 2], None
        if word == "conditional" and member == ("::", "type") and len(arguments) == 3:
            outcomes = {bool(one) for (one,) in trials([arguments[0]])} if "false" in arguments[0] else set()
            value = arguments[1 if True in outcomes else 2] if len(outcomes) == 1 else None
        elif word in _TESTS and member == ("::", "value") and len(arguments) == 2:
            orders = (arguments, arguments[::-1]) if word == "is_same" else (arguments,)
            if any(_is_new(one, old, new) and _is_dependent(other) for one, other in orders):
                value = ("false",)
        if value:
            return for_old_programs((*tokens[:start], *value, *tokens[after + 2 :]), old, new)
    return tokens


def _is_dependent(tokens: Tokens) -> bool:
    return any(token[0] == "$" for token in tokens)


def _is_new(type_: Tokens, old: SymbolTable, new: SymbolTable) -> bool:
    """A new class, unless a name that base has too is an alias of it, or derives from it."""
    type_ = unwrap(type_)
    name = type_[-1] if type_ and all(token == "::" or is_name(token) for token in type_) else ""
    found = new.lookup(type_, "") if name and name not in old.homes else []
    return any(one.kind is Kind.CLASS and not one.parent for one in found) and not _is_handed_out(name, old, new, 0)


def _is_handed_out(name: str, old: SymbolTable, new: SymbolTable, depth: int) -> bool:
    users = (Symbol(new, path, one, one.scope) for path, own in new.decls.items() for one in own if name in one.text)
    for user in users:
        is_alias, own = user.kind is Kind.ALIAS, user.decl.bare_name
        targets = user.classes_named(user.signature.type) if is_alias else user.bases if user.kind is Kind.CLASS else []
        is_heir = own != name and any(one.decl.bare_name == name for one in targets)
        if is_heir and (own in old.homes or depth == _MAX_DEPTH or _is_handed_out(own, old, new, depth + 1)):
            return True
    return False
