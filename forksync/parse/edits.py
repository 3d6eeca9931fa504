"""Tells, from text alone, whether an edit of one header can matter to the compiling of others."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from forksync.api.model.printed import BUILTIN_TYPES, NOISE, QUALIFIERS
from forksync.cxx.directives import Header
from forksync.cxx.tokens import blank_comments_and_literals, mentions, words
from forksync.parse.statements import Statement, statements

_KEYWORDS = BUILTIN_TYPES | NOISE | QUALIFIERS | {"static", "constexpr", "inline", "public", "protected", "private"}
# Also within a macro's name, as in `LIB_CONSTEXPR_17`.
_SHOWS_ITS_RESULT = re.compile(r"(?i:constexpr|consteval)|\bauto\b")


@dataclass(frozen=True)
class Edit:
    bodies: frozenset[str] | None
    """Only a unit that instantiates one of these templates can notice it from outside. None: any unit may."""
    names: frozenset[str] | None
    """The classes, and the other names outside classes, whose declarations it touches. None: that cannot be told."""
    words: frozenset[str] = frozenset()
    """Those on the lines that it adds or changes."""
    scopes: frozenset[str] = frozenset()
    """The names of the namespaces and classes around what it adds."""


def edit_of(path: str, before: Header, tree: Mapping[str, Header]) -> Edit:
    listed = [statements(one) for one in (before, tree[path])]
    old, new = map(Counter, listed)
    # The order of fields and enumerators is meaning too.
    kept = [[one for one in side if one in old and one in new] for side in listed]
    if kept[0] != kept[1]:
        return Edit(None, None)
    names = frozenset(one.owner or one.name for one in (old - new) + (new - old))
    others = [header for other, header in tree.items() if other != path]
    return Edit(
        _exposed_bodies(old, new, others),
        None if "" in names else names,
        frozenset(word for line in _lines(tree[path]) - _lines(before) for word in words(line)),
        frozenset(word for one in new - old for word in words(" ".join(one.scopes))),
    )


def _lines(header: Header) -> Counter[str]:
    return Counter(line.strip() for line in blank_comments_and_literals(header.code).split("\n"))


def _exposed_bodies(old: Counter[Statement], new: Counter[Statement], others: list[Header]) -> frozenset[str] | None:
    exposed: set[str] = set()
    kept = old & new
    for own, opposite in ((old, new), (new, old)):
        heads = {one.head for one in opposite if one.body}
        foreign = _for_the_sdk(list(own))
        for one in own - opposite:
            only_the_body = bool(one.body) and one.head in heads
            if only_the_body and one.function and (one.is_generic or not _SHOWS_ITS_RESULT.search(one.text)):
                exposed.add(one.function)
                continue
            name = one.name if only_the_body or not _depends_on_its_class(one, own) else one.owner
            if not name or name in foreign or _is_named(name, kept, others):
                return None
    return frozenset(exposed)


def _for_the_sdk(header: list[Statement]) -> set[str]:
    """What an SDK may use unseen: macros defined before an include, and templates that are only specialised here."""
    last = max((at for at, one in enumerate(header) if re.match(r"#include <", one.text)), default=0)
    declared = {one.name for one in header if not (one.specialises or one.owner)}
    specialised = {one.name for one in header if one.specialises} - declared
    return specialised | {one.name for one in header[:last] if one.text.startswith("#")}


def _depends_on_its_class(member: Statement, header: Collection[Statement]) -> bool:
    """A class template's declarations are instantiated with it, whether or not anything calls them."""
    if not member.in_template:
        return False
    parts = (one for one in header if one.name == member.owner and not one.function)
    dependent = {word for one in parts for word in words(one.text)} - _KEYWORDS | {"decltype", "this"}
    return not dependent.isdisjoint(words(member.text))


def _is_named(name: str, kept: Collection[Statement], others: list[Header]) -> bool:
    """By what the edit left as it was. Its own header counts too: others may reach it through what is there."""
    outside = (one for one in kept if name != one.owner and not (name == one.name and one.text.endswith("{")))
    texts = (" ".join((one.text, one.body, *one.guards)) for one in outside)
    return any(mentions(text, name) for text in texts) or any(mentions(one.code, name) for one in others)
