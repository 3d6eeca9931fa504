"""The scope finder, the directive scanner and the include walker."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forksync.cxx.declarators import Declares
from forksync.cxx.directives import Header
from forksync.cxx.includes import IncludeGraph
from forksync.cxx.outline import Outline

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
DECLARATIONS = {
    "struct LIB_ALIGNAS(16) Row { };": "class Row",
    "struct alignas(8) [[nodiscard]] Row final : Base<int> { } row;": "class Row",
    "template <class T> struct Row<T *, 4> { };": "class Row<T*,4>",
    "struct Row : Flag<Same<A, B>{}> { };": "class Row",
    "DEFINE_ROW(a, b)\ntemplate <int N> class Row { };": "class Row",
    "enum class Mode : int { kA = 1, kB };": "enum Mode",
    "template <int N, Only<N < 3> * = nullptr> void f() { }": "function f",
    "template <int N = int{3}> Int<N{}> f(Row row = {}) const { if (a < b) { } }": "function f",
    "__global__ __launch_bounds__(256) void f() { }": "function f",
    "LIB_HOST_DEVICE LIB_BOUNDS(1) auto f() -> decltype(a) { return '}'; }": "function f",
    "Row::Row(int a) : a{a}, b(2), c<int>{3} { }": "function Row::Row",
    "template <class T> Row<T>::~Row() { }": "function Row::~Row",
    "bool operator<(Row a, Row b) { }": "function operator<",
    "int operator()(int a) const;": "function operator()",
    "explicit operator bool() const { }": "function operator bool",
    "struct Row *f() { }": "function f",
    "int table[] = {1, 2};": "other table",
    "auto call = [](int a) { return a; };": "other call",
    "Row row{1, 2};": "other row",
    "void (*callback)(int);": "other callback",
    "using Row = decltype(f());": "other Row",
    'static_assert(f(), "};");': "other ",
    "#if A\nvoid f(int) {\n#else\nvoid f(int) {\n#endif\n}": "function f",
    "#ifdef A\nLIB_DEVICE\n#else\ninline\n#endif\nvoid f() { }": "function f",
}


def outline(text):
    return Outline(Header(text))


@pytest.mark.parametrize("text", DECLARATIONS)
def test_what_is_declared(text):
    result = outline(text)
    assert {f"{node.kind.value} {node.name}" for node in result.nodes} == {DECLARATIONS[text]}
    assert result.is_complete
    assert result.nodes[-1].end == len(text)


@seeded
@given(st.lists(st.sampled_from(list(DECLARATIONS)), max_size=6), st.sampled_from(["namespace", "struct"]))
def test_neighbours_and_scopes_change_no_declaration(texts, keyword):
    inner = "".join(f"{text} // }}\n" for text in texts)
    result = outline(f"{keyword} outer {{\n{inner}}};\nint after;")
    alone = [f"outer::{node.name}".removesuffix("::") for text in texts for node in outline(text).nodes]
    assert [node.symbol for node in result.nodes] == ["outer", *alone, "after"]
    assert all(result.at(node.end - 1).symbol == node.symbol for node in result.nodes)


@seeded
@given(st.lists(st.sampled_from([*"{}()<>;:=,", "a", "struct", "template", "operator", "\n#if A\n", "\n#else\n"])))
def test_any_text_has_an_outline(tokens):
    text = " ".join(tokens)
    assert all(0 <= node.start < node.end <= len(text) for node in outline(text).nodes)


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        ("", Declares.NAMESPACE),
        ('extern "C" { void f();', Declares.NAMESPACE),
        ("struct LIB_ALIGNAS(16) Row { public:", Declares.CLASS),
        ("void f() { g();", None),
        ("enum E { kA,", None),
        ("template <class T>", None),
        ("struct Row { }", None),
    ],
)
def test_where_a_declaration_may_start(text, scope):
    assert outline(text).scope_at_end is scope


@pytest.mark.parametrize("text", ["void f() {", "}", "#if A\n", "#endif\n", "namespace a {"])
def test_unbalanced_text(text):
    assert not outline(text).is_balanced


def test_depth_needs_no_recursion():
    assert len(outline("namespace a {" * 5000 + "}" * 5000).nodes) == 5000
    headers = {f"{number}.h": Header(f'#include "{number + 1}.h"\n') for number in range(5000)}
    graph = IncludeGraph.of_all_branches(headers, ())
    assert len(graph.closure("0.h")) == len(list(graph.in_order(["0.h"]))) == 5000


@seeded
@given(st.lists(st.lists(st.integers(0, 5), max_size=3), min_size=6, max_size=6))
def test_includers_and_closures_agree(edges):
    headers = {
        f"include/{number}.h": Header("".join(f"#if A\n#  include <{target}.h> // c\n#endif\n" for target in targets))
        for number, targets in enumerate(edges)
    }
    graph = IncludeGraph.of_all_branches(headers, ["include"])
    for path in headers:
        assert set(graph.includers(path)) == {other for other in headers if path in graph.closure(other)}
        assert {path for path, _ in graph.in_order([path])} <= graph.closure(path)


def test_directives_are_not_found_in_comments_or_literals():
    text = '/*\n#if A */\nauto s = R"(\n#if B\n)";\n\f # define C \\\n 1 /* x\n */ + 2\n%:undef C\n'
    found = [(one.name, one.rest.split(), one.line) for one in Header(text).directives]
    assert found == [("define", ["C", "1", "+", "2"], 6), ("undef", ["C"], 9)]
