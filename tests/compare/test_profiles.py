"""What each profile sees decides whether a change has leaked or is the backend's own."""

import pytest

WRAPPERS = """struct Index { int x, y; };
extern Index thread;
"""
DEFINED = "namespace lib { inline int ThreadX() { return thread.x; } inline int ThreadY() { return thread.%s; } }\n"


def rows(findings):
    return [(one.rule, one.symbol, one.profiles) for one in findings]


def test_a_guarded_addition_is_the_backends_own(trees, backend):
    found = trees.diff("int f();", "int f();\n#ifdef XE\nint g();\n#endif", backend).findings
    assert rows(found) == [("backend_api_added", "g", ("xe", "xe-gpu"))]
    assert found[0].category == "backend-specific"


def test_a_change_that_all_profiles_see_is_one_finding(trees, backend):
    found = trees.diff("int f();\nint g();", "int f();", backend).findings
    assert rows(found) == [("function_removed", "g", ("cxx", "gpu", "xe", "xe-gpu"))]
    assert (found[0].category, found[0].line) == ("leaked", 3)


def test_a_change_that_only_a_device_pass_sees_has_leaked(trees, backend):
    text = "#if ARCH >= %d\nint tma();\n#endif"
    assert rows(trees.serious(text % 900, text % 1000, backend)) == [("function_removed", "tma", ("gpu",))]


def test_a_gap_points_at_its_guard_and_lowers_parity(trees, backend):
    found = trees.diff("int f();\nint g();", "int f();\n#ifndef XE_DEVICE\nint g();\n#endif", backend)
    assert rows(found.findings) == [("backend_api_missing", "g", ("xe-gpu",))]
    assert "#ifndef XE_DEVICE" in found.findings[0].message
    assert [found.parity[name][0].percent for name in ("xe", "xe-gpu")] == [100, 50]


def test_equivalent_types_are_no_difference(trees, backend):
    old = "struct StreamState;\nusing Stream = StreamState *;\nvoid run(Stream stream);"
    types = "struct StreamState;\nusing Stream = StreamState *;\nnamespace xe { struct queue; struct event; }\n"
    new = types + "#ifdef XE\nvoid run(xe::%s *stream);\n#else\nvoid run(Stream stream);\n#endif"
    assert not trees.serious(old, new % "queue", backend)
    assert rows(trees.serious(old, new % "event", backend)) == [("backend_api_differs", "run", ("xe", "xe-gpu"))]


def test_the_backends_own_headers_need_not_compile_for_upstream(trees, backend):
    old = {"lib.h": "#ifdef XE\nstruct Xe {};\n#endif"}
    found = trees.diff(old, old | {"xe.h": '#include "lib.h"\nXe make();'}, backend)
    assert [one.severity for one in found.findings] == ["note", "note"]
    assert (found.coverage["cxx"].headers, found.coverage["xe"].parsed) == (1, 2)


def test_a_device_only_fault_of_the_backend_is_found(trees, backend):
    new = "inline int f() {\n#ifdef XE_DEVICE\n  return missing();\n#endif\n  return 1;\n}"
    found = trees.serious("inline int f() { return 1; }", new, backend)
    assert rows(found) == [("backend_header_broken", "f", ("xe-gpu",))]


def test_wrappers_are_mapped_back(trees, backend):
    old = WRAPPERS + "namespace lib { inline int lane() { return thread.x %% 32; } }".replace("%%", "%")
    assert not trees.serious(
        old, WRAPPERS + DEFINED % "y" + "namespace lib { inline int lane() { return ThreadX() % 32; } }", backend
    )


def test_a_wrapper_that_is_defined_wrongly_is_an_error(trees, backend):
    found = trees.serious(WRAPPERS, WRAPPERS + DEFINED % "x", backend)
    assert [(one.rule, one.symbol) for one in found] == [("wrapper_mismatch", "lib::ThreadY")]


def test_an_always_true_term_and_the_macro_that_it_turns_on_are_one_finding(trees, backend):
    text = "#if defined(ARCH)\n#if ARCH <= 890%s\n#define LIB_B1\n#endif\n#endif\n"
    text += "inline int f() {\n#ifdef LIB_B1\nreturn 1;\n#endif\nreturn 0; }"
    found = trees.serious(text % "", text % " || XE_ARCH <= 890", backend)
    assert rows(found) == [("macro_enabled", "LIB_B1", ("gpu",))]


@pytest.mark.parametrize(
    "guard",
    [
        "defined(LIB_USE_SM90)",
        "defined(LIB_USE_B)",
        "defined(ARCH) || defined(XE)",
        "!defined(XE_ARCH) || XE_ARCH < 20",
        "0",
    ],
)
def test_ordinary_guards_are_not_linted(trees, backend, guard):
    old = "#if defined(LIB_USE_SM80) || defined(LIB_USE_A)\n#endif\n"
    found = [finding.rule for finding in trees.serious(old, f"{old}#if {guard}\nint f();\n#endif", backend)]
    assert [rule for rule in found if rule.startswith("guard_")] == ["guard_unknown"] * ("LIB_" in guard)


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ('rule = "function_*"\nlevel = "warning"', ["warning"]),
        ('path = "include/other*"\nlevel = "off"', ["error"]),
        ('path = "include"\nlevel = "off"', []),
        ('profile = "gpu"\nlevel = "note"', ["error"]),
        ('level = "note"\n[[severity]]\nprofile = "gpu"\nlevel = "warning"', ["warning"]),
    ],
)
def test_severities_can_be_overridden(trees, backend, tables, expected):
    found = trees.diff("int f();\nint g();", "int f();", f"{backend}\n[[severity]]\n{tables}").findings
    assert [one.severity for one in found] == expected


def test_three_trees_give_divergence_lag_early_and_collision(trees):
    text = "constexpr int ours = %d, theirs = %d, early = %d, both = %d;"
    base, fork, upstream = (trees.make(text % values) for values in ((0, 0, 0, 0), (1, 0, 1, 1), (0, 1, 1, 2)))
    found = trees.comparer.three_way(base, fork, upstream).findings
    assert sorted((one.symbol, one.category, one.origin, one.severity) for one in found) == [
        ("both", "collision", "both", "error"),
        ("both", "lag", "upstream", "note"),
        ("early", "taken-early", "both", "note"),
        ("ours", "leaked", "fork", "error"),
        ("theirs", "lag", "upstream", "note"),
    ]


def test_ids_survive_layout_and_renames_but_not_a_further_change(trees):
    old = "template <class T> int f(T a) { return a + 1; }\nconstexpr int k = 1;"
    first = "template <class T> int f(T a) { return a + 2; }\nconstexpr int k = 2;"
    moved = "// a comment\n\nconstexpr int k = 0x2;\ntemplate <typename U>\nint f(U b) {\n  return b + 2;\n}"
    ids = [{one.id for one in trees.diff(old, new).findings} for new in (first, moved, first.replace("2", "3"))]
    assert len(ids[0]) == 2 and ids[0] == ids[1] and not ids[0] & ids[2]


def test_new_assembly_needs_a_guard(trees, backend):
    function = 'inline void fence() {\n%s\nasm volatile("mfence");\n%s\n}'
    assert not trees.serious("", function % ("#ifndef XE", "#endif"), backend)
    assert rows(trees.serious("", function % ("", ""), backend)) == [("backend_header_broken", "lib.h", ("xe",))]


def test_ids_are_those_that_baselines_hold(trees):
    old = "constexpr int k = 1;\nint gone(int);\ninline int f(int a) { return a; }\n#define LIB_N 1\nint g(int a);"
    new = "constexpr int k = 2;\ninline int f(int a) { return -a; }\n#define LIB_N 2\nint g(long a);\nUnknown h();"
    assert {one.rule: one.id for one in trees.serious(old, new)} == {
        "header_broken": "16aa72c21ac8",
        "constant_changed": "fb401a167661",
        "function_removed": "51bc162281a4",
        "macro_value_changed": "c76ec66e98bd",
        "parameter_type_changed": "55df1f388d2c",
        "body_changed": "7bc58047be18",
    }


def test_a_backends_errors_that_repeat_a_leak_are_no_further_finding(trees, backend):
    old = {"a.h": "int find(int a);", "b.h": '#include "a.h"\ninline int use() { return find(1); }'}
    found = trees.diff(old, old | {"a.h": "int find(int a, int b);"}, backend).findings
    assert [one.rule for one in found] == ["parameter_added"]
