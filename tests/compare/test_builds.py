"""Headers that do not compile: one finding for each cause, and the rest still compared."""

import pytest

from forksync import ForksyncError

CLASS = "namespace lib {\nstruct A {\n  int f() {\n    return 1;\n  }\n  static constexpr int k = %d;\n};\n}"
USER = '#include "a.h"\nnamespace lib { struct B { A a; }; constexpr int n = %d; }'


def summary(findings):
    return sorted((one.rule, one.symbol) for one in findings)


def test_a_missing_brace_is_one_fault_and_hides_nothing(trees):
    broken = (CLASS % 2).replace("    return 1;\n  }\n", "    return 1;\n")
    found = trees.diff({"a.h": CLASS % 1, "b.h": USER % 1}, {"a.h": broken, "b.h": USER % 2})
    assert summary(found.findings) == [
        ("constant_changed", "lib::A::k"),
        ("constant_changed", "lib::n"),
        ("header_broken", "a.h"),
    ]
    assert (found.findings[0].line, found.findings[0].affected) == (5, ("include/a.h", "include/b.h"))


@pytest.mark.parametrize(
    ("damage", "rule"),
    [("#if defined(X)\n%s", "header_broken"), ("%s\n#endif", "header_broken"), ("%s\n}}", "header_broken")],
)
def test_what_a_damaged_header_declared_is_never_removed(trees, damage, rule):
    found = trees.diff({"a.h": CLASS % 1, "b.h": USER % 1}, {"a.h": damage % (CLASS % 1), "b.h": USER % 2})
    assert summary(found.findings) == [("constant_changed", "lib::n"), (rule, "a.h")]


def test_a_header_beyond_repair_is_not_compared(trees):
    coverage = trees.diff({"a.h": CLASS % 1}, {"a.h": "#if 1\n" + CLASS % 2}).coverage["cxx"]
    assert (coverage.parsed, coverage.reasons) == (0, {"include/a.h": "this #if has no #endif"})


def test_a_missing_include_is_one_fault_with_its_chain(trees, backend):
    old = {"top.h": "namespace lib { constexpr int n = 1; }", "user.h": '#include "top.h"'}
    new = old | {
        "top.h": '#include "mid.h"\nnamespace lib { constexpr int n = 2; }',
        "mid.h": '#include "vec.h"\nnamespace lib { inline Vector zero() { return Vector{}; } using Row = Vector; }',
        "vec.h": "#ifndef XE\n#include <xe/runtime.hpp>\n#else\nnamespace xe { struct vec {}; }\n#endif\n"
        "namespace lib { using Vector = xe::vec; }",
    }
    fault, change = trees.serious(old, new, backend)
    assert (fault.rule, fault.symbol, fault.path, fault.line) == ("header_broken", "top.h", "include/vec.h", 3)
    assert fault.include_chain == ("include/top.h", "include/mid.h", "include/vec.h")
    assert (fault.affected, fault.profiles) == (("include/top.h", "include/user.h"), ("cxx", "gpu"))
    assert change.symbol == "lib::n"


def test_a_second_fault_in_a_broken_header_is_its_own_finding(trees):
    old = "inline int f() { return 1; }\ninline int g() { return 2; }"
    found = trees.serious(old, old.replace("1", "one").replace("2", "two"))
    assert [one.line for one in found if one.rule == "header_broken"] == [2, 3]


def test_a_header_that_base_breaks_is_no_finding(trees):
    found = trees.diff({"a.h": "Unknown f();", "b.h": "int g();"}, {"a.h": "\nUnknown f();", "b.h": "int g();"})
    assert not found.findings
    assert (found.coverage["cxx"].not_compared, found.coverage["cxx"].broken_in_base) == (("include/a.h",), 1)


def test_headers_that_clash_are_compared_apart(trees):
    old = {"a.h": "struct S { int a; };", "b.h": "struct S { int b; int c; };"}
    found = trees.diff(old, old | {"b.h": "struct S { int b; };"})
    assert summary(found.findings) == [("field_removed", "S::c")]
    assert not found.coverage["cxx"].not_compared


@pytest.mark.parametrize(
    "edit",
    [
        '#include LIB_STD(cstddef)\n#include "a.h"\nint z();',
        '#include "a.h"\nint z();\nOther other();',
        '#include "a.h"\nint z();\nstd::vector<int> all();',
    ],
)
def test_in_a_large_tree_the_suspects_are_parsed_alone(trees, edit):
    old = {
        "a.h": "#define LIB_STD(name) <name>",
        "b.h": "#include <vector>\nstruct Other {};",
        "z.h": '#include "a.h"\nint z();',
    }
    old |= {f"m{number}.h": '#include "b.h"\n#include "a.h"\n#include "z.h"' for number in range(15)}
    assert summary(trees.serious(old, old | {"z.h": edit})) == [("header_not_standalone", "z.h")]


def test_a_move_to_an_included_header_is_nothing(trees):
    old = {"a.h": '#include "b.h"\n#define LIB_N 1\nconstexpr int n = 32;', "b.h": ""}
    assert not trees.diff(old, {"a.h": '#include "b.h"', "b.h": "#define LIB_N 1\nconstexpr int n = 32;"}).findings


def test_a_crash_of_libclang_is_a_finding(trees):
    old = {"a.h": "int a();", "b.h": "int b();", "c.h": "constexpr int n = 1;"}
    found = trees.diff(
        old, old | {"b.h": "int b();\n#pragma clang __debug parser_crash", "c.h": "constexpr int n = 2;"}
    )
    assert summary(found.findings) == [("constant_changed", "n"), ("header_broken", "b.h")]
    assert found.coverage["cxx"].reasons == {"include/b.h": "does not compile: libclang crashed on this header"}


def test_a_parse_without_end_is_stopped(trees, monkeypatch):
    monkeypatch.setenv("FORKSYNC_PARSE_LIMIT_S", "2")
    bomb = "#define A0 +1\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "#if A40\n#endif"
    with pytest.raises(ForksyncError, match="FORKSYNC_PARSE_LIMIT_S"):
        trees.diff(bomb, "int a();")


def test_without_sdk_headers_the_job_cannot_be_done(trees):
    with pytest.raises(ForksyncError, match=r"sdk\.gpu"):
        trees.diff("int a();", "int b();", '[sdk.gpu]\n[profile.cxx]\nsdk = "gpu"')


def test_an_installed_sdk_is_used(trees, tmp_path, monkeypatch):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "gpu.h").write_text("using Stream = int;\n")
    monkeypatch.setenv("FORKSYNC_SDK_GPU", str(tmp_path / "kit"))
    text = "#include <gpu.h>\nvoid run(%s);"
    found = trees.diff(text % "Stream", text % "int", '[sdk.gpu]\n[profile.cxx]\nsdk = "gpu"')
    assert (found.findings, found.coverage["cxx"].parsed) == ((), 1)


def test_a_header_that_forwards_keeps_its_overloads_reachable(trees):
    flat, cube = "struct P2 {}; int size(P2);", '#include "flat.h"\nstruct P3 {}; int size(P3); int other(%s);'
    new = {"flat.h": '#include "moved.h"', "moved.h": flat, "cube.h": cube % "const int"}
    assert not trees.serious({"flat.h": flat, "cube.h": cube % "int"}, new)


def test_many_declarations_that_make_one_move_are_one_finding(trees):
    text = "struct A {}; struct B {}; struct C {}; struct D {};"
    (found,) = trees.serious({"a.h": text, "b.h": ""}, {"a.h": "", "b.h": text})
    assert (found.rule, found.symbol, found.affected) == ("declaration_unreachable", "a.h", tuple("ABCD"))


def test_a_macro_may_hold_the_other_brace(trees):
    old = {
        "config.h": "#define LIB_BEGIN namespace lib {\n#define LIB_END }",
        "a.h": '#include "config.h"\nLIB_BEGIN\nint f();\nLIB_END',
    }
    assert not trees.diff(old, old | {"a.h": old["a.h"].replace("LIB_END", "}")}).findings


def test_a_lost_annotation_macro_is_one_finding_and_hides_nothing(trees):
    user = '#include "config.h"\ntemplate <class T>\nLIB_HOST\ntypename T::type\nget(T t, int n = %d) { return t; }'
    found = trees.serious({"config.h": "#define LIB_HOST inline", "a.h": user % 1}, {"config.h": "", "a.h": user % 2})
    assert summary(found) == [("default_argument_changed", "get"), ("macro_removed", "LIB_HOST")]


def test_a_damaged_header_does_not_make_its_users_look_unported(trees, backend):
    complex_ = "#ifdef XE\n@\n#else\nstruct Complex { int re; };\n#endif"
    base = {"complex.h": complex_.replace("@", ""), "user.h": '#include "complex.h"\nint real(Complex);'}
    fork = base | {"complex.h": "#if 1\n" + complex_.replace("@", "struct Complex { int re; };")}
    found = trees.diff(base, fork, backend)
    assert [one.rule for one in found.findings if one.path == "include/user.h"] == []
    assert found.coverage["xe"].stood_in == ("include/complex.h",)


def test_a_lost_include_that_brought_only_a_specialisation(trees):
    base = {
        "op.h": "template <class T> struct Op;",
        "fast.h": '#include "op.h"\ntemplate <> struct Op<int> {};',
        "all.h": '#include "op.h"\n#include "fast.h"',
    }
    (finding,) = trees.serious(base, base | {"all.h": '#include "op.h"'})
    assert "lose a specialisation of `Op`" in finding.message


@pytest.mark.parametrize(
    ("pragma", "flags", "is_fault"),
    [
        ("", [], False),
        ("", ["-Werror=unused-variable"], True),
        ('#pragma GCC diagnostic error "-Wunused-variable"\n', [], True),
    ],
)
def test_a_warning_is_a_fault_where_it_is_made_an_error(trees, pragma, flags, is_fault):
    old = pragma + "inline void f() { }"
    config = f'profiles = ["cxx"]\nprofile.cxx.flags = {["-xc++", *flags]}'
    found = trees.serious(old, old.replace("{ }", "{ int unused; }"), config)
    assert any(one.rule == "header_broken" for one in found) == is_fault


def test_narrowing_is_a_fault(trees):
    old = "inline int f(long wide) { return int(wide); }"
    assert [one.rule for one in trees.serious(old, old.replace("int(wide)", "int{wide}"))] == ["header_broken"]


def test_a_tree_that_is_read_from_the_cache_has_the_same_faults(trees, cold_cache, monkeypatch):
    old = {f"h{number}.h": f"constexpr int n{number} = 1;" for number in range(60)}
    new = {name: text + " // ported" for name, text in old.items()} | {"h1.h": "#if 1\n" + old["h1.h"]}
    pair = trees.make(old), trees.make(new)
    first = trees.comparer.divergence(*pair)
    trees.make(new, 'api.internal_namespaces = ["other"]')
    monkeypatch.setattr(type(pair[0]), "read", lambda _, paths: dict.fromkeys(paths) and pytest.fail("read again"))
    assert summary(first.findings) == [("header_broken", "h1.h")]
    assert trees.comparer.divergence(*pair).findings == first.findings


@pytest.mark.parametrize(("kept", "rules"), [(2001, []), (2000, ["declaration_too_complex"])])
def test_an_overload_set_past_the_limit_is_a_warning_and_hides_nothing_else(trees, kept, rules):
    def header(count, tile):
        overloads = "".join(f"void f(char (&)[{size + 1}]);\n" for size in range(count))
        return f"{overloads}constexpr int kTile = {tile};"

    found = trees.serious(header(2001, 16), header(kept, 32))
    assert [one.rule for one in found] == ["constant_changed", *rules]
