"""An edit that is sound in its own header, and fails in another or beside one. A cold run finds each."""

import pytest

FILLER = {f"other{number}.h": f"struct Other{number} {{}};" for number in range(6)}
# The header, the edit, and the code of a header that includes it.
USED = {
    "an enumerator without its enum's name": ("enum Colour { kRed };", ("kRed", "kBlue"), "int a = kRed;"),
    "the first of two variables": ("extern int rows, columns;", ("rows", "lines"), "int a = rows;"),
    "a pointer to a function": ("typedef Other (*Hook)(int);", ("Hook", "Trap"), "Hook a;"),
    "a deprecated function": ('[[deprecated("old")]] int get(int);', ("(int)", "(int, int)"), "int a = get(1);"),
    "a function with launch bounds": (
        "#define __launch_bounds__(n)\ntemplate <class T> __launch_bounds__(32) int run(T a) { return a; }",
        ("return a", "return a.size"),
        "int a = run(1);",
    ),
    "a function with a call in its result type": (
        "template <int> struct Int {};\ntemplate <class T> Int<T::rank()> of(T a) { return {}; }",
        ("return {}", "return a.size"),
        "struct One { static constexpr int rank() { return 1; } };\nauto a = of(One{});",
    ),
    "an access label before an unused member": (
        "class Tile { public: void unused(); int rows; };",
        ("public", "private"),
        "int a = Tile{}.rows;",
    ),
    "a constructor's body behind braced initialisers": (
        "template <class T> struct Box { T kept; Box(T a) : kept{a} { ++kept; } };",
        ("++kept", "kept.grow()"),
        "Box<int> a(1);",
    ),
    "a result that a macro makes constant": (
        "#define LIB_CONSTEXPR_17 constexpr\nLIB_CONSTEXPR_17 int width() { return 4; }",
        ("return 4", "return 5"),
        "static_assert(width() == 4);",
    ),
    "a specialisation that only the SDK asks for": (
        "#include <utility>\nstruct Pair { template <int> int get() const; };\n"
        "template <> struct std::tuple_size<Pair> { static constexpr int value = 2; };\n"
        "namespace std { template <size_t I> struct tuple_element<I, Pair> { using type = int; }; }",
        ("using type", "using kind"),
        "inline int a() { auto [x, y] = Pair{}; return x + y; }",
    ),
    "a macro that only the SDK reads": (
        "#define NDEBUG\n#include <assert.h>",
        ("#define NDEBUG", ""),
        "inline void a() { assert(undeclared); }",
    ),
    "a declaration moved past a macro": (
        "constexpr int kRows = 1;\nconstexpr int kTile = kRows;\n#define kRows 2\nint later;",
        ("constexpr int kTile = kRows;\n#define kRows 2", "#define kRows 2\nconstexpr int kTile = kRows;"),
        "static_assert(kTile == 1);",
    ),
}
# The same, with a header that comes after it and does not include it.
FORGOTTEN = {
    "an aligned class": ("struct alignas(8) Half { int bits; };", ("bits", "raw"), "int a = Half{}.bits;"),
    "a class behind a macro": (
        "#define API\nstruct Root {};\nAPI struct Half : Root { int bits; };",
        ("bits", "raw"),
        "int a = Half{}.bits;",
    ),
    "a deprecated function": USED["a deprecated function"],
}
# The same, with a header that comes before it and that it does not include.
RIVALS = {
    "a macro with a new variable's name": (
        "inline int f() { return 0; }",
        ("return 0", "int lanes = 0; return lanes"),
        "#define lanes 32",
    ),
    "a second overload": (
        '#include "other0.h"\ninline int f() { return 0; }',
        ("return 0", "return pick(0)"),
        "int pick(char);",
    ),
    "a name that hides the one meant": (
        '#include "other0.h"\nnamespace lib { inline int f() { return 0; } }',
        ("return 0", "return pick(0)"),
        "namespace lib { enum { pick }; }",
    ),
    "another argument for a name that was used before": (
        '#include "other0.h"\ninline int f() { return pick(0L); }',
        ("0L", "0"),
        "int pick(char);",
    ),
    "a namespace that hides the one meant": (
        "namespace detail { int zero(); }\nnamespace lib { inline int f() {\nreturn 0; } }",
        ("return 0", "return detail::zero()"),
        "namespace lib::detail { int one(); }",
    ),
    "a using-directive": (
        "struct Tile {};\nnamespace cute { struct Tile {}; }\ninline int f() {\nreturn 0; }",
        ("return 0", "return sizeof(Tile)"),
        "namespace cute {}\nusing namespace cute;",
    ),
}


def check_against_a_cold_run(trees, files, edit, tmp_path, monkeypatch):
    files = FILLER | {"other0.h": "int pick(long);"} | files
    fork = files | {"other1.h": "struct Other1 {}; struct Own {};"}
    base, before, after = map(trees.make, (files, fork, fork | {"edited.h": fork["edited.h"].replace(*edit)}))
    earlier, fast = trees.comparer.change(base, before, base, after, base)
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / "cold"))
    cold = trees.comparer.divergence(base, after)
    assert cold.coverage != earlier.coverage
    assert [one for one in fast.findings if one.rule != "fork_api_broken"] == list(cold.findings)
    assert fast.coverage == cold.coverage


@pytest.mark.parametrize(("header", "edit", "user"), USED.values(), ids=USED)
def test_a_fault_in_an_includer_is_found(trees, cold_cache, header, edit, user, tmp_path, monkeypatch):
    files = {"edited.h": f"struct Other;\n{header}", "user.h": f'#include "edited.h"\n{user}'}
    check_against_a_cold_run(trees, files, edit, tmp_path, monkeypatch)


@pytest.mark.parametrize(("header", "edit", "user"), FORGOTTEN.values(), ids=FORGOTTEN)
def test_a_fault_in_a_user_without_the_include_is_found(trees, cold_cache, header, edit, user, tmp_path, monkeypatch):
    check_against_a_cold_run(trees, {"edited.h": header, "user.h": user}, edit, tmp_path, monkeypatch)


@pytest.mark.parametrize(("header", "edit", "rival"), RIVALS.values(), ids=RIVALS)
def test_a_fault_beside_an_earlier_header_is_found(trees, cold_cache, header, edit, rival, tmp_path, monkeypatch):
    check_against_a_cold_run(trees, {"earlier.h": rival, "edited.h": header}, edit, tmp_path, monkeypatch)
