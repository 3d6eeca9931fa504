"""Uses of the fork's own API in projects that build on it."""

import json

import pytest
from workbench import Repo, run_cli, write_tree

import forksync

OWN = """\
#pragma once
namespace lib {
enum Scope { kGroup = 2 };
inline void arrive(Scope scope) {}
inline void arrive(int scope, int memory = 0) {}
inline int lanes(int width = 16) { return width; }
template <class T> void load(T value) {}
struct Tile { Tile(int rows) {} int rows; };
template <class T, int N> struct Loop { struct Arguments { T scale; }; T operator()(int step); };
}
#define XE_WIDTH(n) (n * 16)
"""
USER = """\
#include <torch/missing.h>
#include "xe.h"
using namespace lib;
at::Tensor unknown(at::Tensor);
"""


@pytest.fixture
def uses(fork, tmp_path):
    """Edits the fork's own header. Gives the uses in these files as {(path, line): doubtful}, and the verdict."""

    def check(old, new, files, settings=""):
        project = write_tree(tmp_path / "project", files)
        config = f'[[downstream]]\nname = "user"\nsource = "{project}"\n{settings}'
        fork.commit({"include/xe.h": OWN, "forksync.toml": config})
        write_tree(fork.path, {"include/xe.h": None if old is None else OWN.replace(old, new)})
        result = forksync.check(fork, since="HEAD")
        broken = [finding for finding in result.findings if finding.rule == "fork_api_broken"]
        assert broken
        return {(use.path, use.line): use.doubtful for found in broken for use in found.downstream}, result.passed

    return check


def lines(*code):
    """Numbered from 5."""
    return USER + "\n".join(code) + "\n"


INT_TO_ENUM = ("arrive(int scope, int memory = 0)", "arrive(Scope scope, Scope memory)")


def test_only_the_uses_that_no_longer_fit_are_listed(uses):
    source = lines(
        "template <class T> void a() { constexpr int scope = 2; arrive(scope); }",
        "void b() { arrive(kGroup); }  // arrive(2)",
        "template <class T> void c(T scope) { arrive(scope); }",
        'namespace mine { void arrive(char const*); void d() { arrive("arrive(2)"); } }',
        "#ifdef SOME_OPTION",
        "void e() { arrive(2); }",
        "#endif",
    )
    found, passed = uses(*INT_TO_ENUM, {"src/a.cpp": "\ufeff" + source.replace("\n", "\r\n")})
    assert (found, passed) == ({("src/a.cpp", 5): False, ("src/a.cpp", 7): True, ("src/a.cpp", 10): True}, False)


def test_a_break_that_nobody_meets_stays_a_warning(uses):
    copy = {"vendor/fork/include/xe.h": OWN + "void f() { lib::arrive(2); }", "vendor/fork/include/lib.h": ""}
    assert uses(*INT_TO_ENUM, {"a.cpp": lines("void b() { arrive(kGroup); }"), **copy}) == ({}, True)


def test_a_template_is_settled_by_the_source_that_instantiates_it(uses):
    files = {
        "inc/k/loop.h": "template <class T> void loop(T scope) { arrive(scope); }\n",
        "inc/k/fine.h": "template <class T> void fine(T scope) { arrive(scope); }\n",
        "src/a.cpp": lines("#include <k/loop.h>", "#include <k/fine.h>", "void f() { loop(2); fine(kGroup); }"),
    }
    assert uses(*INT_TO_ENUM, files) == ({("inc/k/loop.h", 1): False}, False)


def test_a_call_in_a_template_breaks_if_nothing_takes_so_many_arguments(uses):
    source = lines("template <class T> void f(T t) { lib::load(t); }")
    assert uses("load(T value)", "load(T value, int hint)", {"a.hpp": source}) == ({("a.hpp", 5): False}, False)


def test_a_default_that_changes_is_doubtful_where_it_is_used(uses):
    source = lines("int a = lanes();", "int b = lanes(8);")
    assert uses("width = 16", "width = 32", {"a.cpp": source}) == ({("a.cpp", 5): True}, True)


def test_a_member_is_told_from_another_class_s(uses):
    files = {
        "a.cpp": lines(
            "struct Mine { int rows; };", "int f(Mine m) { return m.rows; }", "int g(Tile t) { return t.rows; }"
        ),
        "b.hpp": "template <class T> int h(T t) { return t.rows; }\n",
    }
    assert uses("int rows; }", "int height; }", files) == ({("a.cpp", 7): False}, False)


def test_a_constructor_is_found_behind_an_alias(uses):
    source = lines("using Block = Tile;", "Block block(4);")
    assert uses("Tile(int rows)", "Tile(int rows, int columns)", {"a.cpp": source}) == ({("a.cpp", 6): False}, False)


@pytest.mark.parametrize(
    ("old", "new", "use"),
    [
        ("kGroup", "kWorkGroup", "int a = lib::kGroup;"),
        ("XE_WIDTH", "XE_LANES", "int a = XE_WIDTH(2);"),
        ("int N>", "int N, bool Paged>", "Loop<float,\n 2> loop;"),
        ("T scale", "T factor", "float f(Loop<float, 2>::Arguments a) { return a.scale; }"),
        ("(int step)", "(int step, int last)", "float f() { return Loop<float, 2>{}(1); }"),
        ("inline int lanes(int width = 16) { return width; }", "", "int a = lanes(\n  4);"),
    ],
    ids=["enumerator", "macro", "template parameter", "nested field", "operator", "removed"],
)
def test_each_kind_of_declaration(uses, old, new, use):
    assert uses(old, new, {"a.cpp": lines(use)}) == ({("a.cpp", 5): False}, False)


def test_a_header_that_is_gone(uses):
    found, passed = uses(None, None, {"a.cpp": lines()})
    assert (found, passed) == ({("a.cpp", 2): False}, False)


def test_the_config_has_the_last_word_on_severity(uses):
    settings = '[[severity]]\nrule = "fork_api_broken"\nlevel = "warning"\n'
    assert uses(*INT_TO_ENUM, {"a.cpp": "void f() { lib::arrive(2); }"}, settings) == ({("a.cpp", 1): False}, True)


@pytest.mark.parametrize(("source", "cause"), [("nowhere", "is not a directory"), ("docs", "no C++ files")])
def test_a_project_that_cannot_be_read_is_no_pass(fork, source, cause):
    fork.commit({"docs/a.md": "", "forksync.toml": f'[[downstream]]\nname = "user"\nsource = "./{source}"\n'})
    done = run_cli("check", "--since", "HEAD", cwd=fork)
    message = " ".join(done.stderr.split())
    assert done.status == 2 and "'user' cannot be read" in message and cause in message


@pytest.mark.parametrize(
    ("old", "new", "use"),
    [
        (
            "struct B { virtual int run(int); };",
            "struct B { virtual int run(long); };",
            "struct D : B { int run(int) override; };",
        ),
        (
            "struct B { virtual int run(); };",
            "struct B { virtual int run(); virtual int stop() = 0; };",
            "struct D : B {} d;",
        ),
        ("struct R { int x; }; R f();", "struct R { int x; }; R* f();", "int m(decltype(f()) r) { return r.x; }"),
        ("struct S {}; S operator+(S, S);", "struct S {};", "S m(S a) { return a + a; }"),
        ("int f(int);\n#define CALL(x) f(x)\n", "int f(int, int);\n#define CALL(x) f(x)\n", "int m = CALL(1);"),
        (
            "struct R { int* begin(); int* end(); };",
            "struct R { int* first(); int* end(); };",
            "void m(R r) { for (int v : r); }",
        ),
        ("template <class T> void f(T) {}", "template <class T> void f(T t) { t.size(); }", "void m() { f(1); }"),
        ("int f(long);", "int f(long); int f(short);", "int m = f(1);"),
        ("", "struct Mine {};", "namespace lib { struct Mine {}; }"),
    ],
    ids=["override", "pure virtual", "return type", "operator", "macro", "range-for", "body", "ambiguity", "clash"],
)
def test_any_error_that_a_change_adds_is_a_break(tmp_path, old, new, use):
    trees = [
        write_tree(tmp_path / name, {"include/xe.h": f"#pragma once\nnamespace lib {{\n{text}\n}}\n"})
        for name, text in (("old", old), ("new", new))
    ]
    result = forksync.diff(*trees, downstream=[write_tree(tmp_path / "project", {"a.cpp": lines(use)})])
    (finding,) = result.failing
    assert [(use.name, use.path, use.line) for use in finding.downstream] == [("project", "a.cpp", 5)]
    assert finding.path == "include/xe.h" and finding.downstream[0].error


@pytest.fixture
def pins(fork):
    """Three commits of the fork. The second breaks `arrive(int)`, and the third breaks what no test's project uses."""
    first = fork.commit({"include/xe.h": OWN})
    culprit = fork.edit("include/xe.h", *INT_TO_ENUM).commit()
    fork.edit("include/xe.h", "XE_WIDTH", "XE_LANES").commit()
    return f"{fork.path}#{first}", fork.path, culprit


def test_a_new_pin_is_judged_by_what_breaks_the_project(pins, tmp_path):
    files = {"a.cpp": lines("void f() { arrive(2); }"), "b.cpp.in": lines("int n = @N@;"), "c.cpp": "int c;\n"}
    done = run_cli("diff", *pins[:2], "--downstream", write_tree(tmp_path / "ours", files), "--format", "json")
    (finding,) = done.json["findings"]
    assert (done.status, finding["commit"], finding["downstream"][0]["line"]) == (1, pins[2], 5)
    assert "arrive(Scope scope, Scope memory)" in finding["mend"]
    (coverage,) = done.json["downstream"]
    assert "torch/missing.h" in coverage["not_judged"]["a.cpp"] and "fills in" in coverage["not_judged"]["b.cpp.in"]
    write_tree(tmp_path / "ours", {"a.cpp": lines("void f() { arrive(kGroup); }")})
    done = run_cli("diff", *pins[:2], "--downstream", tmp_path / "ours")
    assert done.status == 0 and "could not be judged in full" in done.stdout


def test_the_project_s_compile_commands_give_macros_folders_and_generated_sources(pins, tmp_path):
    outside = write_tree(tmp_path / "torch", {"torch/scope.h": "constexpr int kScope = 2;\n"})
    source = '#include <torch/scope.h>\n#include "xe.h"\n#ifdef WANTED\nvoid f() { lib::arrive(kScope); }\n#endif\n'
    build = tmp_path / "ours/build"
    command = f"icpx -DWANTED -I_deps/fork/include -isystem {outside} -c made.cpp"
    database = json.dumps([{"directory": str(build), "file": "made.cpp", "command": command}])
    Repo.create(tmp_path / "ours", {".gitignore": "build\n", "made.cpp.in": source})
    copy = {"_deps/fork/include/xe.h": OWN, "_deps/fork/include/lib.h": ""}
    write_tree(build, {"made.cpp": source, "compile_commands.json": database, **copy})
    result = forksync.diff(*pins[:2], downstream=[tmp_path / "ours"])
    assert [(use.path, use.line) for use in result.failing[0].downstream] == [("build/made.cpp", 4)]
    assert result.downstream[0].not_judged == {}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.cpp": "int a;\n"}, "includes no header"),
        ({"a.cpp": "", "compile_commands.json": "{"}, "no compilation database"),
    ],
)
def test_a_project_that_cannot_be_judged_says_why(pins, tmp_path, files, cause):
    done = run_cli("diff", *pins[:2], "--downstream", write_tree(tmp_path / "ours", files))
    assert done.status == 2 and cause in " ".join(done.stderr.split())


def test_a_project_that_fits_both_pins_does_not_break(tmp_path):
    old = write_tree(tmp_path / "old", {"include/a.h": "#define LIB_V 1\nint f(int);\nstruct S { int g(int); };\n"})
    new = write_tree(tmp_path / "new", {"include/a.h": "#define LIB_V 2\nint f(int, int);\nstruct S { int g(); };\n"})
    source = """#include "a.h"
    #if LIB_V >= 2
    int x = f(1, 2);
    #else
    int x = f(1);
    #endif
    template <class T> auto call(T t, int) -> decltype(t.g(1)) { return t.g(1); }
    template <class T> int call(T t, long) { return t.g(); }
    int y = call(S{}, 0);
    """
    assert forksync.diff(old, new, downstream=[write_tree(tmp_path / "ours", {"a.cpp": source})]).passed


def test_every_source_of_the_build_is_judged(uses):
    call = lines("void f() { arrive(2); }")
    entries = [{"directory": "/src", "file": name, "command": f"g++ -xc++ -c {name}"} for name in ("a.C", "b.kern")]
    found, _ = uses(*INT_TO_ENUM, {"a.C": call, "b.kern": call, "compile_commands.json": json.dumps(entries)})
    assert found == {("a.C", 5): False, ("b.kern", 5): False}


def test_options_in_a_response_file_are_said_to_be_unread(pins, tmp_path):
    database = json.dumps([{"directory": "/src", "file": "a.cpp", "command": "g++ @flags.rsp -c a.cpp"}])
    ours = write_tree(tmp_path / "ours", {"a.cpp": '#include "xe.h"\n', "compile_commands.json": database})
    assert "response file" in forksync.diff(*pins[:2], downstream=[ours]).downstream[0].not_judged["a.cpp"]
