"""Uses of the fork's own API in projects that build on it."""

import pytest
from workbench import run_cli, write_tree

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
