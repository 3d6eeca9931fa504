"""The tokeniser and the bracket matcher."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forksync.cxx.brackets import closing, is_balanced, outermost, pairs, split, unwrap
from forksync.cxx.tokens import blank_comments, blank_comments_and_literals, tokenize, tokenize_printed

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
BRACKETS = [(("(",), ")"), (("[",), "]"), (("{",), "}"), (("T", "<"), ">")]
ITEM = st.recursive(
    st.sampled_from([("a",), ("1",), ("a", "+", "b"), ('"(,"',)]),
    lambda inner: st.builds(
        lambda kind, items: (*kind[0], *joined(items), kind[1]), st.sampled_from(BRACKETS), st.lists(inner, max_size=3)
    ),
)
ANY_TOKENS = st.lists(st.sampled_from([*"()[]{}<>,;a1", "operator"]), max_size=30).map(tuple)


def joined(items):
    return tuple(token for item in items for token in (",", *item))[1:]


@seeded
@given(st.lists(ITEM, max_size=4))
def test_a_list_splits_into_its_items(items):
    assert split(joined(items)) == items
    assert is_balanced(joined(items))
    assert tokenize(" ".join(joined(items))) == joined(items)


@seeded
@given(ANY_TOKENS)
def test_pairs_match_and_never_cross_in_any_text(tokens):
    found = list(pairs(tokens))
    assert all(tokens[start] + tokens[end] in ("()", "[]", "{}", "<>") for start, end in found)
    assert not any(a < c < b < d for a, b in found for c, d in found)
    assert not any(start < index <= end for index in outermost(tokens) for start, end in found)
    assert joined(split(tokens)) == tokens


@seeded
@given(st.text("ab \n/*\"'\\R(1", max_size=40))
def test_blanking_keeps_every_offset_and_line(text):
    for blanked in (blank_comments(text), blank_comments_and_literals(text)):
        assert [len(line) for line in blanked.split("\n")] == [len(line) for line in text.split("\n")]


@pytest.mark.parametrize(
    ("text", "items"),
    [("a < b, c", 2), ("f(a < b), g(c > d)", 2), ("T<(a > b), c>, d", 2), ("T<U<a, b>>, c", 2), ("1 < a, b > 2", 2)],
)
def test_comparisons_are_no_brackets(text, items):
    assert len(split(tokenize(text))) == items


def test_macro_arguments_know_no_angles():
    assert len(split(tokenize("T<a, b>"), angles=False)) == 2


def test_printed_operators_are_no_brackets():
    assert len(split(tokenize_printed("a < b, c > d, operator<(e)"))) == 3


def test_depth_needs_no_recursion():
    tokens = ("(",) * 20_000 + ("a",) + (")",) * 20_000
    assert unwrap(tokens) == ("a",)
    assert closing(tokens, 0) == len(tokens) - 1
    assert unwrap(tokenize("(a) + (b)")) == tokenize("(a) + (b)")
