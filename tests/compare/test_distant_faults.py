"""An edit that is sound in its own header, and fails in another or beside one. The gate finds each."""

import pytest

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
    "a name that a macro pastes together": (
        "namespace detail { int op_add(); }",
        ("int op_add();", ""),
        "#define CALL(name) detail::op_##name()\nint a = CALL(add);",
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


def assert_the_gate_sees_a_fault(trees, files, edit):
    files = {"other0.h": "int pick(long);"} | files
    fork = files | {"own.h": "struct Own {};"}
    base, before, after = map(trees.make, (files, fork, fork | {"edited.h": fork["edited.h"].replace(*edit)}))
    earlier, later = trees.comparer.change(base, before, base, after, base)
    assert not earlier.coverage["cxx"].not_compared
    assert later.coverage["cxx"].not_compared


@pytest.mark.parametrize(("header", "edit", "user"), USED.values(), ids=USED)
def test_a_fault_in_an_includer_is_found(trees, header, edit, user):
    files = {"edited.h": f"struct Other;\n{header}", "user.h": f'#include "edited.h"\n{user}'}
    assert_the_gate_sees_a_fault(trees, files, edit)


@pytest.mark.parametrize(("header", "edit", "user"), FORGOTTEN.values(), ids=FORGOTTEN)
def test_a_fault_in_a_user_without_the_include_is_found(trees, header, edit, user):
    assert_the_gate_sees_a_fault(trees, {"edited.h": header, "user.h": user}, edit)


@pytest.mark.parametrize(("header", "edit", "rival"), RIVALS.values(), ids=RIVALS)
def test_a_fault_beside_an_earlier_header_is_found(trees, header, edit, rival):
    assert_the_gate_sees_a_fault(trees, {"earlier.h": rival, "edited.h": header}, edit)
