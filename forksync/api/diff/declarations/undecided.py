"""Tells a template's definition that plainly differs from one that only an instantiation could tell from the old."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from forksync.api.model.meaning import Pair, alike
from forksync.api.model.printed import names_in, plain
from forksync.cxx.brackets import find, inside, split, unwrap
from forksync.cxx.tokens import Tokens, is_name

_CASTS = ("static_cast", "sizeof", "alignof", "int", "long", "bool", "unsigned")


def is_undecided(pair: Pair, before: Tokens, after: Tokens) -> bool:
    """Whether, wherever the two differ, each side works its result out in a way of its own."""
    was, now = pair.resolved(before, after)
    found = list(_differences(was, now)) if _parameters(was + now) else []
    is_plain = _has_the_same_shape(before, after) or _has_other_terms(before, after)
    return bool(found) and not is_plain and all(_may_agree(*one) for one in found)


def _differences(before: Tokens, after: Tokens) -> Iterator[tuple[Tokens, Tokens]]:
    """The smallest parts that differ."""
    before, after = unwrap(before), unwrap(after)
    if alike(before, after):
        return
    at = find(before, "<", "[", "(", "{")
    if at is not None and before[: at + 1] == after[: at + 1] and "decltype" not in before[:at]:
        (was, was_end), (now, now_end) = inside(before, at), inside(after, at)
        old, new = split(was), split(now)
        if len(old) == len(new) and before[was_end:] == after[now_end:]:
            yield from (one for sides in zip(old, new, strict=True) for one in _differences(*sides))
            return
    yield before, after


def _has_the_same_shape(before: Tokens, after: Tokens) -> bool:
    """Some words stand in the places of others, and that is all."""
    was, now = ([re.sub(r"[$\w]+", "", token) for token in plain(side, {})] for side in (before, after))
    return was == now and before != after


def _has_other_terms(before: Tokens, after: Tokens) -> bool:
    """Operands were added to a sum or a product, or taken from it."""
    changes = [one for one in SequenceMatcher(None, before, after, False).get_opcodes() if one[0] != "equal"]
    runs = [before[a:b] + after[c:d] for tag, a, b, c, d in changes if tag != "replace"]
    return len(runs) == len(changes) > 0 and all({one[0], one[-1]} & set("+-*/") for one in runs)


def _is_a_branch(part: Tokens, whole: Tokens) -> bool:
    """`whole` chooses between `part` and something else."""
    at = find(whole, "<")
    if at and whole[at - 1] == "conditional" and whole[inside(whole, at)[1] :] == ("::", "type"):
        return any(alike(part, one) for one in split(inside(whole, at)[0])[1:])
    choices = split(whole, "?")
    return len(choices) == 2 and any(alike(part, one) for one in split(choices[1], ":"))


def _is_one_template(before: Tokens, after: Tokens) -> bool:
    at = find(before, "<")
    if at is None or before[: at + 1] != after[: at + 1]:
        return False
    return all(inside(one, at)[1] == len(one) for one in (before, after))


def _may_agree(before: Tokens, after: Tokens) -> bool:
    """`Tile<A>` and `Tile<A, B>` cannot: `_differences` has looked inside where the counts are equal."""
    is_a_choice = _is_a_branch(before, after) or _is_a_branch(after, before)
    if is_a_choice or _has_the_same_shape(before, after) or _is_one_template(before, after):
        return False
    old, new = set(_computed(before)), set(_computed(after))
    was, now = old - new, new - old
    # Plain members of the parameters are inputs, which programs set as they like. One name on two routes may be one.
    is_worked_out = any("(" in one or "<" in one for one in was | now)
    same_names = {one[-1] for one in was or [before]} == {one[-1] for one in now or [after]} and is_name(before[-1])
    is_rerouted = same_names and (bool(was and now) or was == {before} or now == {after})
    return bool(was and now and is_worked_out) or is_rerouted or _is_spelt_out(before, after)


def _is_spelt_out(before: Tokens, after: Tokens) -> bool:
    """A computed result that has become a plain template of the same parameters, or the reverse."""
    direct, other = (after, before) if any(_computed(before)) else (before, after)
    same_inputs = _parameters(direct) == _parameters(other)
    return same_inputs and not any(_computed(direct)) and "<" in direct and list(_computed(other)) == [other]


def _parameters(tokens: Tokens) -> set[str]:
    return {token for token in tokens if token[0] == "$"}


def _computed(tokens: Tokens) -> Iterator[Tokens]:
    """The outermost calls, `decltype`s and members of dependent types."""
    starts = sorted([start for start, _ in names_in(tokens)] + [at for at, one in enumerate(tokens) if one[0] == "$"])
    position = 0
    for start in starts:
        end, is_computed = start + 1, False
        while start >= position and end < len(tokens):
            if tokens[end] in ("<", "("):
                is_computed = is_computed or (tokens[end] == "(" and tokens[start] not in _CASTS)
                end = inside(tokens, end)[1]
            elif tokens[end] == "::" or tokens[end - 1] == "::":
                is_computed = is_computed or tokens[end - 1] == ">" or tokens[end - 1][0] == "$"
                end += 1
            else:
                break
        if is_computed and (_parameters(tokens[start:end]) or "(" in tokens[start:end]):
            yield tokens[start:end]
            position = end
