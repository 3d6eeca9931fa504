"""Large and deep declarations get a verdict: their own within the limits, and a warning past them."""

import random

import pytest
from workbench import write_tree

import forksync
from forksync.api.diff.declarations import values
from forksync.api.model import limits
from forksync.cxx import diff


def constant(expression):
    return f"template <int N> struct S {{ static constexpr int v = {expression}; int f(); }};"


def rows(pattern, count):
    return "".join(pattern.format(n=n, last=n - 1) + "\n" for n in range(1, count + 1))


WIDE = "template <class T> using W0 = T*;" + rows("template <class T> using W{n} = P<" + "W{last}<T>," * 5 + "T>;", 5)
DOUBLING = "using A0 = int;" + rows("using A{n} = P<A{last}, A{last}>;", 60)
CASES = {
    "deep": (constant("(" * 60 + "N" + "+1)" * 60), "(N+", "(N*", {"constant_changed"}),
    "too_deep": (constant("(" * 200 + "N" + "+1)" * 200), "(N+", "(N*", {"declaration_too_complex"}),
    "long": (constant("N" + "+1" * 900), "N+1", "1+N", {"constant_changed"}),
    "too_long": (constant("N" + "+1" * 1100), "N+1", "1+N", {"declaration_too_complex"}),
    "beside_it": (constant("(" * 99 + "N" + ")" * 99), "N)", "N+1)", {"declaration_too_complex", "function_removed"}),
    "table": ("constexpr int v[] = {0" + ", -1" * 3000 + "};", "{0", "{1", {"constant_changed"}),
    "doubling": (DOUBLING, "= int", "= char", {"alias_target_changed"}),
    "wide": (WIDE + "template <class T> using X = W5<T>;", "X = W5", "X = W4", {"alias_target_changed"}),
    "nested": (rows("struct C{n} {{", 40) + "int v;" + "};" * 40, "int v", "unsigned v", {"declaration_too_complex"}),
    "parameters": ("void f(char" + ", int" * 1001 + ");", "char", "long", {"declaration_too_complex"}),
    "macro": ("#define LIB_N " + "(" * 500 + "1" + ")" * 500 + "\n", "(1)", "(2)", {"macro_value_changed"}),
}  # fmt: skip


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (old, *edit, _) in CASES.items():
        new = old.replace(*edit).replace("int f();", "") if name == "beside_it" else old.replace(*edit)
        for side, text in (("old", old), ("new", new)):
            header = f"namespace {name}_ {{\ntemplate <class...> struct P;\n{text}\n}}\n"
            write_tree(folder / side, {f"include/{name}.h": header})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORKSYNC_CACHE_DIR", str(folder / "cache"))
        return forksync.diff(folder / "old", folder / "new").findings


@pytest.mark.parametrize("name", CASES)
def test_verdict(findings, name):
    assert {finding.rule for finding in findings if finding.path == f"include/{name}.h"} == CASES[name][-1]


@pytest.mark.parametrize(
    ("row", "rule"),
    [("int f(T<{n}>*);", "function_removed"), ("template <> struct T<{n}> {{}};", "declaration_too_complex")],
)
def test_overloads_are_indexed_and_the_rest_is_counted(tmp_path, monkeypatch, cold_cache, row, rule):
    monkeypatch.setattr(limits, "MAX_COMPARISONS", 500)
    old = "template <int> struct T;\n" + rows(row, 100)
    trees = [
        write_tree(tmp_path / name, {"include/a.h": text})
        for name, text in (("a", old), ("b", old.replace("T<", "T<-")))
    ]
    rules = {finding.rule for finding in forksync.diff(*trees).findings}
    assert rule in rules and ("declaration_too_complex" in rules) == (rule == "declaration_too_complex")


def test_a_bug_in_the_diff_is_never_a_warning(tmp_path, monkeypatch, cold_cache):
    monkeypatch.setattr(values, "_compare_values", lambda *arguments: [][0])
    trees = [write_tree(tmp_path / value, {"include/a.h": f"const int k = {value};"}) for value in "12"]
    with pytest.raises(IndexError):
        forksync.diff(*trees)


@pytest.mark.parametrize("seed", range(40))
def test_the_hunks_of_long_sequences_turn_one_into_the_other(monkeypatch, seed):
    monkeypatch.setattr(diff, "_MAX_EQUAL_PAIRS", 20)
    chance = random.Random(seed)
    old = [str(chance.randrange(5 + 4 * seed)) for _ in range(100)]
    new = [
        item for was in old for item in chance.choices([[was], [], [was, "x"], [chance.choice(old)]], [9, 1, 1, 1])[0]
    ]
    patched = list(old)
    for was, now in reversed(diff.diff(old, new)):
        assert diff.part(old, was) != diff.part(new, now)
        patched[was.start : was.stop] = diff.part(new, now)
    assert patched == new
