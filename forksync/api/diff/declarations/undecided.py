"""Finds the parts in which two definitions differ, and names the rule for them. Probes give the verdict."""

import re
from collections.abc import Iterator

from forksync.api.model.pair import Pair
from forksync.api.model.printed import names_in, plain, without_idle_brackets
from forksync.cxx.brackets import find, inside, split, unwrap
from forksync.cxx.diff import diff, part
from forksync.cxx.tokens import Tokens, is_name

_CASTS = ("static_cast", "sizeof", "alignof", "int", "long", "bool", "unsigned")


def is_undecided(pair: Pair, before: Tokens, after: Tokens) -> bool:
    """Tells whether two definitions differ only in parts that each computes its own way, so that they may agree."""
    was, now = pair.resolved(before, after)
    parts = list(differences(was, now)) if _parameters(was + now) else []
    if not parts or has_the_same_shape(before, after) or has_other_terms(before, after):
        return False
    return all(_may_agree(*part) for part in parts)


def differences(before: Tokens, after: Tokens) -> Iterator[tuple[Tokens, Tokens]]:
    """Yields the smallest corresponding parts in which two types or expressions differ."""
    before, after = unwrap(before), unwrap(after)
    if _alike(before, after):
        return
    at = find(before, "<", "[", "(", "{")
    if at is not None and before[: at + 1] == after[: at + 1] and "decltype" not in before[:at]:
        (was, was_end), (now, now_end) = inside(before, at), inside(after, at)
        old, new = split(was), split(now)
        if len(old) == len(new) and before[was_end:] == after[now_end:]:
            yield from (part for sides in zip(old, new, strict=True) for part in differences(*sides))
            return
    yield before, after


def _alike(before: Tokens, after: Tokens) -> bool:
    return before == after or without_idle_brackets(before) == without_idle_brackets(after)


def has_the_same_shape(before: Tokens, after: Tokens) -> bool:
    """Tells whether the two differ only in that some words stand in place of others."""
    was, now = ([re.sub(r"[$\w]+", "", token) for token in plain(side, {})] for side in (before, after))
    return was == now and before != after


def has_other_terms(before: Tokens, after: Tokens) -> bool:
    """Tells whether the only edits add operands to a sum or a product, or remove them from it."""
    edits = [(part(before, old), part(after, new)) for old, new in diff(before, after)]
    runs = [removed or added for removed, added in edits if not (removed and added)]
    return len(runs) == len(edits) > 0 and all({run[0], run[-1]} & set("+-*/") for run in runs)


def _is_a_branch(part: Tokens, whole: Tokens) -> bool:
    """Tells whether `whole` is a `conditional` or a `?:` that has `part` as one of its branches."""
    at = find(whole, "<")
    if at and whole[at - 1] == "conditional" and whole[inside(whole, at)[1] :] == ("::", "type"):
        return any(_alike(part, branch) for branch in split(inside(whole, at)[0])[1:])
    choices = split(whole, "?")
    return len(choices) == 2 and any(_alike(part, branch) for branch in split(choices[1], ":"))


def _is_one_template(before: Tokens, after: Tokens) -> bool:
    at = find(before, "<")
    if at is None or before[: at + 1] != after[: at + 1]:
        return False
    return all(inside(side, at)[1] == len(side) for side in (before, after))


def _may_agree(before: Tokens, after: Tokens) -> bool:
    """Tells whether two parts from `differences` may still be equal. `Tile<A>` and `Tile<A, B>` cannot."""
    is_a_choice = _is_a_branch(before, after) or _is_a_branch(after, before)
    if is_a_choice or has_the_same_shape(before, after) or _is_one_template(before, after):
        return False
    old, new = set(computed_parts(before)), set(computed_parts(after))
    was, now = old - new, new - old
    # Plain members of the parameters are inputs, which programs set as they like. One name on two routes may be one.
    is_worked_out = any("(" in part or "<" in part for part in was | now)
    same_names = {part[-1] for part in was or [before]} == {part[-1] for part in now or [after]} and is_name(before[-1])
    is_rerouted = same_names and (bool(was and now) or was == {before} or now == {after})
    return bool(was and now and is_worked_out) or is_rerouted or _is_spelt_out(before, after)


def _is_spelt_out(before: Tokens, after: Tokens) -> bool:
    """Tells whether one side is a computed result and the other a plain template of the same parameters."""
    direct, other = (after, before) if any(computed_parts(before)) else (before, after)
    same_inputs = _parameters(direct) == _parameters(other)
    return same_inputs and not any(computed_parts(direct)) and "<" in direct and list(computed_parts(other)) == [other]


def _parameters(tokens: Tokens) -> set[str]:
    return {token for token in tokens if token[0] == "$"}


def computed_parts(tokens: Tokens) -> Iterator[Tokens]:
    """Yields the outermost calls, `decltype`s and members of dependent types."""
    starts = sorted([start for start, _ in names_in(tokens)] + [at for at, word in enumerate(tokens) if word[0] == "$"])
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
