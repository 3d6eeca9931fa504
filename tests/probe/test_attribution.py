"""A witness counts only if it fails for its finding's own reason, and it holds when it is compiled by itself."""

from dataclasses import replace

import pytest
from workbench import write_tree

import forksync
from forksync.compare.prover import Prover
from forksync.config import load_config
from forksync.gate.context import Context
from forksync.trees import open_source


def trees(folder, old, new, config=""):
    def write(name, headers, extra):
        return write_tree(folder / name, {f"include/{k}": f"#pragma once\n{v}\n" for k, v in headers.items()} | extra)

    return write("old", old, {}), write("new", old | new, {"forksync.toml": config})


def errors(pair):
    found = forksync.diff(*pair, prove=True).findings
    return {(one.rule, one.symbol): one for one in found if one.severity == "error"}


def prover(pair):
    config = load_config(open_source(pair[1]))
    return Prover(Context().comparer(config), *(open_source(one).tree(config.headers.roots) for one in pair))


def repeats(pair, finding):
    witness = finding.witness
    return prover(pair).replay(witness.program, witness.profile, witness.error).shows_break


def test_a_broken_include_proves_nothing_else(tmp_path):
    old = {"core.h": "struct Core {};", "lib.h": '#include "core.h"\nint gone();\nint at(int row, int column);'}
    new = {"core.h": "#include <absent.h>\nstruct Core {};", "lib.h": '#include "core.h"\nint at(int column, int row);'}
    pair = trees(tmp_path, old, new)
    found = errors(pair)
    assert "absent.h" in found["header_broken", "core.h"].witness.error
    assert "'gone'" in found["function_removed", "gone"].witness.error
    assert found["parameters_reordered", "at"].proof == "unproved"
    assert all(repeats(pair, one) for one in found.values() if one.witness)


def test_each_build_fault_has_its_own_error(tmp_path):
    old = {
        "a.h": "int a();",
        "b.h": '#include "a.h"\nint b();',
        "c.h": '#include "b.h"\ninline void c() {\n}\nint d();',
    }
    new = {
        "a.h": "int a();\ninline int x() { return first; }",
        "b.h": '#include "a.h"\nint b();\ninline int y() { return second; }',
        "c.h": '#include "b.h"\ninline void c() {\nint d();',
    }
    pair = trees(tmp_path, old, new)
    found = errors(pair)
    assert "'first'" in found["header_broken", "a.h"].witness.error
    assert "'second'" in found["header_broken", "b.h"].witness.error
    assert "expected '}'" in found["header_broken", "c.h"].witness.error
    assert all(repeats(pair, one) for one in found.values())


def test_a_member_is_not_proved_by_its_class(tmp_path):
    old = {"lib.h": "template <class T> struct Tile { using Element = T; int rows; };"}
    new = {"lib.h": "template <class T, class Layout> struct Tile { int rows; };"}
    found = errors(trees(tmp_path, old, new))
    assert "too few template arguments" in found["template_parameter_added", "Tile"].witness.error
    assert found["alias_removed", "Tile::Element"].proof == "unproved"


def test_a_member_is_reached_through_an_alias_where_its_class_takes_other_arguments(tmp_path):
    pick = "struct Row {}; template <class T> struct Pick { using Chosen = Tile<T@>; };"
    old = {"lib.h": "template <class T> struct Tile { using Element = T; int rows; };" + pick.replace("@", "")}
    new = {"lib.h": "template <class T, class Layout> struct Tile { int rows; };" + pick.replace("@", ", Row")}
    pair = trees(tmp_path, old, new)
    found = errors(pair)
    assert "'Element'" in found["alias_removed", "Tile::Element"].witness.error
    assert all(repeats(pair, one) for one in found.values())


def test_an_alias_that_leads_to_another_specialisation_proves_nothing(tmp_path):
    shared = "template <int N> struct Fast {}; template <class T> struct Op { using A = int; };"
    shared += "template <class T> struct Pick { using Chosen = Op<T>; };"
    own = "template <int N> struct Op<Fast<N>> { static_assert(N * N == 5929); @ };"
    old = {"lib.h": shared + own.replace("@", "using A = int;")}
    found = errors(trees(tmp_path, old, {"lib.h": shared.replace("using A = int;", "") + own.replace("@", "")}))
    assert {symbol: one.proof for (_, symbol), one in found.items()} == {
        "Op::A": "proved",
        "Op<Fast<N>>::A": "unproved",
    }


def test_a_private_member_counts_only_if_it_has_changed_itself(tmp_path):
    text = """template <int N> struct Of {}; template <int N> class S {
    static constexpr int a = N == 77 ? 1 : 0; static constexpr int b = 2 * N;
    public: using Both = Of<a + b>; };"""
    pair = trees(tmp_path, {"lib.h": text}, {"lib.h": text.replace("N == 77", "77 == N").replace("2 * N", "3 * N")})
    found = [finding for finding in forksync.diff(*pair).findings if finding.severity == "error"]
    assert [("::b`" in finding.message, finding.proof) for finding in found] == [(True, "proved")]


def test_whole_types_from_the_config(tmp_path):
    head = "namespace lib { template <int M, int N> struct Warp { static_assert(M == 96 && N == 7);"
    sides = {"lib.h": f"{head} int gone(); }}; }}"}, {"lib.h": f"{head} }}; }}"}
    (finding,) = errors(trees(tmp_path, *sides, 'witness_types = ["lib::Warp<96, 7>"]')).values()
    assert "Warp<96, 7>" in finding.witness.program


def test_a_false_alarm_has_no_witness(tmp_path, monkeypatch):
    """The header that the finding calls removed is there, and broken in another way."""
    pair = trees(tmp_path, {"lib.h": "int f();"}, {"lib.h": "#include <absent.h>\nint f();"})
    (real,) = errors(pair).values()
    false = replace(real, id="0" * 12, rule="header_removed", proof=None, witness=None)
    assert [one.proof for one in prover(pair).prove([false])] == ["unproved"]


def test_arguments_that_base_refuses_are_not_used(tmp_path):
    """clang reports a faulty instantiation only once, however many programs of a batch share it."""
    head = "template <class T> struct Tile { static_assert(sizeof(T) == 8);"
    pair = trees(tmp_path, {"lib.h": f"{head} using A = T; using B = T; T c(); }};"}, {"lib.h": f"{head} }};"})
    found = errors(pair)
    assert len(found) == 3
    assert all(one.witness and repeats(pair, one) for one in found.values())


def test_a_header_that_needs_another_first(tmp_path):
    old = {"all.h": 'using Index = int;\n#include "part.h"', "part.h": "Index gone();\nIndex kept();"}
    pair = trees(tmp_path, old, {"part.h": "Index kept();"})
    (finding,) = errors(pair).values()
    assert finding.witness.program.startswith("#include <all.h>")
    assert repeats(pair, finding)


def test_a_header_that_leans_on_anothers_using_directive(tmp_path):
    opens = "namespace core { using Index = int; } namespace lib { using namespace core; }"
    old = {"a.h": opens, "b.h": "namespace lib { Index gone(); Index kept(); }"}
    pair = trees(tmp_path, old, {"b.h": "namespace lib { Index kept(); }"})
    (finding,) = errors(pair).values()
    assert repeats(pair, finding)


def test_a_backend_is_judged_against_base_under_upstreams_profile(tmp_path):
    config = """
    profiles = ["cxx", "port"]
    [profile.port]
    against = "cxx"
    defines = ["PORT"]
    [[severity]]
    rule = "backend_api_missing"
    level = "error"
    """
    pair = trees(
        tmp_path, {"lib.h": "int f();\nint g();"}, {"lib.h": "#ifndef PORT\nint f();\n#endif\nint g();"}, config
    )
    finding = errors(pair)["backend_api_missing", "f"]
    assert finding.witness.profile == "port"
    assert repeats(pair, finding)


def test_samples_from_the_config(tmp_path):
    head = "template <int Lanes> struct Warp { static_assert(Lanes * Lanes == 7921);"
    sides = {"lib.h": f"{head} int gone(); }};"}, {"lib.h": f"{head} }};"}
    assert [one.proof for one in errors(trees(tmp_path, *sides)).values()] == ["unproved"]
    (finding,) = errors(trees(tmp_path, *sides, 'witness_arguments = { "Lane*" = ["89"] }')).values()
    assert "Warp<89>" in finding.witness.program


def test_many_headers_are_confirmed_through_the_one_that_brings_them(tmp_path):
    old = {f"part{n}.h": f"int gone{n}();" for n in range(20)}
    pair = trees(tmp_path, old | {"all.h": "\n".join(f'#include "{name}"' for name in old)}, dict.fromkeys(old, ""))
    found = list(errors(pair).values())
    assert [one.witness.program.splitlines()[0] for one in found] == ["#include <all.h>"] * 20
    assert repeats(pair, found[0])


CASES = {
    "a dependent type": (
        "template <class A, class B> struct S { using type = typename A::type; };",
        "template <class A, class B> struct S { using type = typename B::type; };",
    ),
    "a dependent constant": (
        "template <class T> struct S { static constexpr int k = 128 / T::Shape::kBits; };",
        "template <class T> struct S { static constexpr int k = 64 / T::Shape::kBits; };",
    ),
    "arguments from a use": (
        "struct Row {}; template <class L> struct Map; template <> struct Map<Row> {};"
        "template <class X> struct S : Map<X> { int gone; }; struct User { using Mine = S<Row>; };",
        "struct Row {}; template <class L> struct Map; template <> struct Map<Row> {};"
        "template <class X> struct S : Map<X> {}; struct User { using Mine = S<Row>; };",
    ),
    "a template as an argument": (
        "template <template <class> class C> struct S {};",
        "template <template <class, class> class C> struct S {};",
    ),
    "fields in other roles": (
        "template <class A, class B> struct P { A first; B second; };",
        "template <class B, class A> struct P { A first; B second; };",
    ),
    "fields of one type": (
        "template <class T> struct S { struct Arguments { T *a; T *b; }; };",
        "template <class T> struct S { struct Arguments { T *b; T *a; }; };",
    ),
    "an overload from a base": (
        "struct B { int f(int); }; struct D : B { using B::f; int f(int, int); };",
        "struct B { int f(int); }; struct D : B { int f(int, int); };",
    ),
    "an enumerator in a template": (
        "template <class T> struct S { enum class E { A, B }; };",
        "template <class T> struct S { enum class E { A, X, B }; };",
    ),
    "a conversion": (
        "template <class T> struct S { operator T() const; };",
        "template <class T> struct S { explicit operator T() const; };",
    ),
    "an argument in another's place": (
        "template <class L> struct Ref { int at[L::kRank]; }; struct Row { enum { kRank = 2 }; }; using Layout = Row;"
        "template <class Layout, class Op = int> void run(Ref<Layout>, Ref<Layout>);",
        "template <class L> struct Ref { int at[L::kRank]; }; struct Row { enum { kRank = 2 }; }; using Layout = Row;"
        "template <class Layout, class Out = Layout, class Op = int> void run(Ref<Layout>, Ref<Out>);",
    ),
    "a member named like its type": (
        "template <int> struct Shape {}; template <int N> class S { using Shape = Shape<N>; public: int f(Shape); };",
        "template <int> struct Shape {}; template <int N> class S { using Shape = Shape<N>; public: int f(int); };",
    ),
    "a parameter of a private type": (
        "template <class T> class S { struct Own {}; public: static int f(Own &, int); };",
        "template <class T> class S { struct Own {}; public: static int f(Own &); };",
    ),
    "two assertions": (
        "template <int N> struct S {};",
        "template <int N> struct S { static_assert(N != 4);\nstatic_assert(N != 8); };",
    ),
    "a constraint": (
        "template <class T> auto f(T t) -> decltype(t.a(), void());",
        "template <class T> auto f(T t) -> decltype(t.a(), t.b(), void());",
    ),
}


@pytest.mark.parametrize("title", CASES)
def test_templates(title, tmp_path):
    pair = trees(tmp_path, *({"lib.h": f"namespace lib {{ {text} }}"} for text in CASES[title]))
    found = errors(pair)
    assert found
    assert all(one.witness and repeats(pair, one) for one in found.values())


def test_a_witness_does_not_start_with_a_header_that_needs_another(tmp_path):
    opens = "namespace lib { using namespace core; }"
    old = {
        "builder.h": f'#include "declared.h"\n{opens}\n#include "part.h"',
        "declared.h": "namespace core { using Index = int; } namespace lib { template <class> struct Mma; }",
        "part.h": "namespace lib { int stages(Index); }",
        "special.h": f"{opens}\nnamespace lib {{ template <> struct Mma<int> {{}}; }}",
    }
    pair = trees(tmp_path, old, {"part.h": "namespace lib { int stages(Index, Index); }"})
    assert repeats(pair, errors(pair)["parameter_added", "lib::stages"])
