"""Seeded properties of the tokeniser and of the diff."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import write_tree

from forksync.config import load_config
from forksync.cxx.directives import Header
from forksync.cxx.tokens import tokenize
from forksync.gate.context import Context
from forksync.trees import open_source

QUICK = settings(derandomize=True, max_examples=200, deadline=None, database=None)
TOKENS = st.sampled_from(
    [
        "name",
        "_x1",
        "0x1F",
        "1'000",
        "1.5e-3f",
        '"a // b"',
        '"\\"/*"',
        "'\"'",
        "'\\''",
        'R"x(/* ")x"',
        "::",
        "->",
        "<<",
        "&&",
        "{",
        ";",
        "/",
        "*",
    ]
)
GAPS = st.sampled_from([" ", "\n", "\t", " /* it's \" */ ", " // 'a\n", " /* a\nb */ ", " \\\n"])


@QUICK
@given(st.lists(st.tuples(TOKENS, GAPS)))
def test_layout_and_comments_do_not_change_tokens_or_lines(pieces):
    text = "".join(token + gap for token, gap in pieces)
    code = Header(text).code
    assert tokenize(code) == tuple(token for token, _ in pieces)
    assert code.count("\n") == text.count("\n")


@QUICK
@given(st.text("#if endl()\\/*\"'R\n0é"))
def test_any_text_has_directives_that_lie_within_it(text):
    header = Header(text)
    assert all(header.code[line.start : line.end].lstrip().startswith("#") for line in header.directives)
    assert header.code.count("\n") == text.count("\n")


def library(seed, values):
    """The same API for every seed, in another order and with other names and spellings."""
    chance = random.Random(seed)
    parts = []
    for number, value in enumerate(values):
        t, n, a = (f"{letter}{chance.randrange(99)}" for letter in "TNa")
        constant = chance.choice([str(value), hex(value), f"{value - 1} + 1"])
        members = [
            chance.choice([f"using type = {t} const *;", f"typedef const {t} *type;"]),
            f"static constexpr int k = {chance.choice([f'{n} * ({constant})', f'({constant}) * {n}'])};",
            chance.choice(
                [
                    f"{t} *f({t} *{a}) const {{ return {a}; }}",
                    f"auto f({t} *const {a}) const -> {t} * {{ return {a}; }}",
                ]
            ),
        ]
        chance.shuffle(members)
        head = f"template <{chance.choice(['class', 'typename'])} {t}, int {n} = 2>"
        parts.append(f"{head} struct S{number} {{{chance.choice([' ', chr(10), ' /* */ ']).join(members)}}};")
    chance.shuffle(parts)
    return "\n".join(parts)


def test_the_diff_finds_just_what_was_changed_however_it_is_spelt(tmp_path):
    old = list(range(1, 61))
    changed = set(random.Random(0).sample(range(60), 20))
    new = [value + (number in changed) for number, value in enumerate(old)]
    sources = [
        open_source(write_tree(tmp_path / str(seed), {"lib.h": library(seed, values)}))
        for seed, values in enumerate((old, new))
    ]
    comparer, trees = Context().comparer(load_config(sources[0])), [source.tree(["."]) for source in sources]
    for pair in (trees, trees[::-1]):
        errors = [finding.symbol for finding in comparer.divergence(*pair).findings if finding.severity == "error"]
        assert sorted(errors) == sorted(f"S{number}::k" for number in changed)


def test_a_break_is_not_blamed_on_a_respelt_constant_beside_it(tmp_path):
    old = "template <class T, int N> struct S { static constexpr int k = N * 3; T f(T a) const { return a; } };"
    new = old.replace("N * 3", "3 * N").replace("(T a)", "(const T a)")
    sources = [open_source(write_tree(tmp_path / str(at), {"lib.h": text})) for at, text in enumerate((old, new))]
    findings = (
        Context().comparer(load_config(sources[0])).divergence(*(source.tree(["."]) for source in sources)).findings
    )
    assert [finding.rule for finding in findings if finding.severity == "error"] == ["behaviour_changed"]
