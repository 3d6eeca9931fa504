"""Each strategy writes the text that a maintainer would have."""

import pytest

AREA = "inline int area(int w, int h) {\n  return w * h;\n}"
THREAD = "struct { int x, y; } constexpr thread{};"
HOME = f"{THREAD}\ninline int ThreadX() {{ return thread.x; }}\ninline int ThreadY() {{ return thread.y; }}"


def test_a_changed_declaration_is_kept_for_the_backend(pair):
    ours = AREA.replace("int h", "int h, int d")
    assert pair.fixed(AREA, ours) == f"#if defined(XE)\n{ours}\n#else\n{AREA}\n#endif"
    assert (pair.strategies, pair.for_backend) == ({"both-versions"}, "")


def test_only_the_changed_statement_is_written_twice(pair):
    old = "inline int f(int v) {\n  int a = v;\n  a += 1;\n  return a;\n}"
    fixed = pair.fixed(old, old.replace("+= 1", "+= 2"), everything=True)
    assert fixed == old.replace("  a += 1;", "#if defined(XE)\n  a += 2;\n#else\n  a += 1;\n#endif")


def test_a_long_function_is_not_copied_for_its_head(pair):
    old = "inline int f(\n  int v\n) {\n" + "".join(f"  v += {n};\n" for n in range(60)) + "  return v;\n}"
    fixed = pair.fixed(old, old.replace("int v", "int v, int w"))
    assert fixed == old.replace("  int v", "#if defined(XE)\n  int v, int w\n#else\n  int v\n#endif")


def test_an_addition_goes_behind_the_guard_with_its_comment(pair):
    added = "// Volume.\n\n/// Of a box.\ninline int volume() { return 1; }"
    fixed = pair.fixed(f"// Area.\n{AREA}", f"{added}\n\n// Area.\n{AREA}", everything=True)
    assert fixed == f"#if defined(XE)\n{added}\n#endif\n\n// Area.\n{AREA}"


def test_a_removed_declaration_comes_back_for_upstream(pair):
    fixed = pair.fixed(f"{AREA}\n\nint gone();\nint kept();", f"{AREA}\n\nint kept();")
    assert fixed == f"{AREA}\n\n#if !defined(XE)\nint gone();\n#endif\nint kept();"
    fixed = pair.fixed("int a();\n\n// B.\nint b();\n\nint c();\n\n// D.\nint d();", "int a();\n\n// D.\nint d();")
    assert fixed == "int a();\n\n#if !defined(XE)\n// B.\nint b();\n\nint c();\n#endif\n\n// D.\nint d();"


def test_a_removed_header_comes_back(pair):
    pair.fixed({"lib.h": AREA, "other.h": "int other();"}, AREA)
    assert pair.text("other.h") == "int other();"


def test_the_files_own_guard_style_is_kept_and_a_neighbour_is_joined(pair):
    own = "#ifdef XE\nint own();\n#endif"
    fixed = pair.fixed("int a();", f"int a();\n{own}\nint more();", everything=True)
    assert fixed == "int a();\n#ifdef XE\nint own();\nint more();\n#endif"


def test_guards_inside_a_guarded_version_are_settled(pair):
    new = "inline int area(int w, int h, int d) {\n#ifdef XE\n  return d;\n#else\n  return w * h;\n#endif\n}"
    ours = "inline int area(int w, int h, int d) {\n  return d;\n}"
    assert pair.fixed(AREA, new) == f"#ifdef XE\n{ours}\n#else\n{AREA}\n#endif"


def test_a_branch_for_upstream_alone_gets_bases_text_and_no_guard(pair):
    new = "#if defined(XE)\nint f(long);\n#else\nint f(int, int);\n#endif"
    assert pair.fixed("int f(int);", new) == new.replace("int, int", "int")


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("#if !defined(XE)\nint more();\n#endif\nint a();", "int a();"),
        (
            "#if defined(XE)\nint own();\n#else\nint more();\n#endif\nint a();",
            "#if defined(XE)\nint own();\n#endif\nint a();",
        ),
        (
            "#if !defined(XE)\nint more();\n#else\nint own();\n#endif\nint a();",
            "#if defined(XE)\nint own();\n#endif\nint a();",
        ),
    ],
)
def test_no_branch_is_left_empty(pair, new, expected):
    assert pair.fixed("int a();", new, everything=True) == expected


def test_an_include_of_the_backends_own_header_is_guarded(pair):
    own = "#include <xe/runtime.h>\nint queue();"
    fixed = pair.fixed(AREA, {"lib.h": f'#include "own.h"\n{AREA}', "own.h": own})
    assert fixed == f'#if defined(XE)\n#include "own.h"\n#endif\n{AREA}'
    assert pair.text("own.h") == own


def test_an_include_goes_back_to_its_place(pair):
    others = {"config.h": '#define NAME "named.h"', "named.h": "int named();"}
    old, new = '#include "config.h"\n#include NAME', '#include NAME\n#include "config.h"'
    assert pair.fixed(others | {"lib.h": old}, others | {"lib.h": new}) == old
    assert pair.strategies == {"include-order"}


def test_the_wrong_wrapper_becomes_the_right_one(pair):
    old = {"lib.h": '#include "thread.h"\ninline int f() { return thread.y; }', "thread.h": THREAD}
    new = {"lib.h": '#include "thread.h"\ninline int f() { return ThreadX(); }', "thread.h": HOME}
    assert pair.fixed(old, new) == new["lib.h"].replace("ThreadX", "ThreadY")
    assert "ThreadY(); }` in the place of `inline int f() { return ThreadX" in pair.for_backend


def test_bases_version_gets_the_files_indentation_and_wrappers(pair):
    body = "inline int f() {\n  int a = thread.x;\n  a += thread.x + 1;\n  return a;\n}"
    ours = body.replace("  ", "\t").replace("thread.x", "ThreadX()")
    old, new = {"lib.h": f'#include "t.h"\n{body}', "t.h": THREAD}, {"lib.h": f'#include "t.h"\n{ours}', "t.h": HOME}
    pair.write(old, new | {"lib.h": new["lib.h"].replace("+ 1", "+ 2")})
    (finding,) = (found for found in pair.check().findings if found.symbol == "f")
    pair.fix(finding.id, write=True)
    assert "#else\n\ta += ThreadX() + 1;\n#endif" in pair.text()


def test_a_lost_brace_comes_back(pair):
    old = "namespace lib {\ninline int f(int v) {\n  if (v) {\n    return 1;\n  }\n  return 0;\n}\n}"
    assert pair.fixed(old, old.replace("  }\n", "")) == old
    assert pair.strategies == {"brace"}


def test_a_lost_endif_comes_back(pair):
    new = "#if !defined(XE)\nint a();\nint b();"
    old = "#if !defined(ARCH)\nint a();\n#endif\nint b();"
    assert pair.fixed(old, old.replace("#endif\n", "")) == old
    assert pair.fixed("int a();\nint b();", new).count("#endif") == 1


def test_a_lost_endif_does_not_give_the_backend_upstreams_sdk(pair):
    others, old = {"config.h": "int config();"}, '#include <cstddef>\n#include <climits>\n#include "config.h"\nint a();'
    new = f"#if defined(XE)\nint own();\n#else\n{old}"
    assert pair.fixed(others | {"lib.h": old}, others | {"lib.h": new}) == new.replace("<climits>", "<climits>\n#endif")


def test_a_warning_that_becomes_an_error_is_fixed_in_the_same_run(pair):
    old = "template <class T> struct Atom { int with() const; };\ntemplate <class T> struct Tiled : Atom<T> {\n};"
    new = '#include "own.h"\n' + old.replace("{\n};", "{\n  long with(int) const;\n};")
    fixed = pair.fixed(old, {"lib.h": new, "own.h": "#if !defined(XE)\n#include <xe/runtime.h>\n#endif"})
    assert "#if defined(XE)\n  long with(int) const;\n#endif" in fixed


def test_conditions_that_are_always_true_are_put_right(pair):
    old = "#if ARCH <= 900\n#define AND\n#endif\n#if ARCH <= 890\n#define XOR\n#endif"
    new = old.replace("900", "900 || XE_ARCH <= 900").replace("890", "890 || XE_ARCH <= 890")
    fixed = pair.fixed(old, new, everything=True)
    assert "#if ARCH <= 900 || (defined(XE_ARCH) && XE_ARCH <= 900)\n" in fixed
    assert "#if ARCH <= 890 || (defined(XE_ARCH) && XE_ARCH <= 890)\n" in fixed
    assert pair.strategies == {"always-true"}


def test_a_new_condition_is_made_the_backends_alone(pair):
    new = "#if defined(ARCH)\nint a();\n#endif"
    assert pair.fixed("int a();", new) == "#if !defined(XE) || defined(ARCH)\nint a();\n#endif"


def test_a_misspelt_guard_is_corrected(pair):
    new = "#if defined(XE_Device_ONLY)\nint own();\n#endif\nint a();"
    assert pair.fixed("int a();", new, everything=True) == new.replace("Device", "DEVICE")


def test_a_lost_inline_comes_back_for_everybody(pair):
    assert pair.fixed(AREA, AREA.removeprefix("inline ")) == AREA


def test_callers_are_fixed_with_a_changed_template(pair):
    f, g = (
        "template <class T> int f(T a) { return 1; }",
        '#include "lib.h"\ntemplate <class T> int g(T t) {\n  return f(t);\n}',
    )
    pair.fixed(
        {"lib.h": f, "user.h": g}, {"lib.h": f.replace("T a", "T a, T b"), "user.h": g.replace("f(t)", "f(t, t)")}
    )
    assert "#if defined(XE)\n  return f(t, t);\n#else\n  return f(t);\n#endif" in pair.text("user.h")


def test_what_the_backend_cannot_compile_either_is_restored_for_both(pair):
    old = "struct Tile {};\nTile make();"
    assert pair.fixed(old, "Tile make();") == old
    assert "did not compile" in pair.for_backend


def test_new_code_that_nobody_can_compile_is_left_for_a_person(pair):
    result = pair.write(AREA, f"{AREA}\ninline int f() {{ return typo; }}").fix()
    assert result.patch == ""
    assert [found.fixable for found in pair.check().failing] == [False]
    assert ["does not compile it either" in item.reason for item in result.left] == [True]


def test_a_fault_that_another_one_hides_is_fixed_in_the_same_run(pair):
    new = {"lib.h": '#include "own.h"\n' + AREA.replace("int h", "long h, int d"), "own.h": "#include <xe/runtime.h>"}
    assert AREA in pair.fixed(AREA, new)


def test_with_all_every_header_is_identical(pair):
    old = {"lib.h": AREA, "b.h": "struct B {\n  int x;\n};\n#define N 1"}
    new = {"lib.h": AREA.replace("w * h", "h * w"), "b.h": "struct B {\n  int x;;\n  int f();\n};\n#define N (1)"}
    pair.fixed(old, new, everything=True)
    assert pair.check().drop_in.differing == ()
