"""Semantic conflicts: each kind is found with its upstream commit, and its near miss is not."""

import pytest
from workbench import Repo, write_tree

import forksync

# Two plain profiles stand for CUDA and SYCL, so that no SDK is needed.
CONFIG = """\
profiles = ["native", "port"]
wrappers = { "Lane()" = "threadIdx.x", barrier = "__barrier" }
profile.native = { defines = ["NATIVE"] }
profile.port = { defines = ["PORT"], against = "native" }
merge.trend_months = 0
"""
BUILTINS = """\
#pragma once
#if defined(NATIVE)
extern struct { int x; } threadIdx;
void __barrier(...);
int make_pair(int);
#endif
"""
WRAPPERS = """\
#if defined(NATIVE)
inline int Lane() { return threadIdx.x; }
inline void barrier() { __barrier(); }
#else
inline int Lane() { return 0; }
inline void barrier() {}
#endif
"""
API = """\
#pragma once
#include "builtins.h"
namespace lib {
inline int area(int width) { return width; }
template <class T> struct Limits {};
constexpr int kTile = 4;
struct GroupParams { int log_swizzle; };
struct PlainParams { int log_swizzle; };
struct Scheduler { static bool can_run(int args) { return args; } };
template <class T> struct Mma;
struct Sm100 {};
template <> struct Mma<Sm100> { struct Arguments { int stride; }; };
template <class S> bool launch(int args) { return S::can_run(args); }
}
"""
TWINS = """\
#pragma once
namespace lib {{
{}inline int clusters(int size) {{
  int cores = 8;
  return cores / size;
}}
{}
inline int sum(int a) {{
  int first = 1;
{}  int value = 0;
  value += a + first;
  value *= 2;
{}  return value;
}}
}}
"""
OWN = """\
#pragma once
#include "api.h"
namespace lib {
inline int square() { return area(2); }
template <> struct Limits<char> {};
template <class T> struct Group {
  using Params = GroupParams;
  int swizzle(T* self) { return self->held.log_swizzle; }
  Params held;
};
template <class T> int plain(T* self, PlainParams params) { return params.log_swizzle; }
template <class S> struct Xe { static bool can_run(int args) { return S::can_run(args); } };
template <class T> struct Mma<T*> {
  struct Arguments { int stride; };
  static int stride_of(Arguments const& args) { return args.stride; }
};
}
"""


@pytest.fixture
def semantic(tmp_path):
    """Applies edits to upstream, and returns the merge with its findings as (rule, path, symbol)."""
    files = {"include/builtins.h": BUILTINS, "include/api.h": API, "include/twins.h": TWINS.format("", "", "", "")}
    upstream = Repo.create(tmp_path / "upstream", files)
    fork = upstream.clone(tmp_path / "fork")
    twin = "#if defined(PORT)\ninline int clusters(int size) { return 0; }\n#else\n"
    fork.commit(
        {
            "forksync.toml": CONFIG,
            "include/builtins.h": BUILTINS + WRAPPERS,
            "include/twins.h": TWINS.format(
                twin, "#endif\n", "#if defined(PORT)\n  int value = 7;\n#else\n", "#endif\n"
            ),
            "include/xe.h": OWN,
            "examples/demo.cpp": "int main() { return lib::area(3); }\n",
        }
    )

    def run(path, *edits, ours=None):
        if ours:
            fork.edit(f"include/{path}", *ours).commit()
        for old, new in edits:
            upstream.edit(f"include/{path}", old, new)
        culprit = upstream.commit()
        upstream.commit({"include/later.h": "#pragma once\nint later();\n"})
        (merge,) = forksync.report(fork, upstream).merges
        assert {finding.commit for finding in merge.semantic} <= {culprit}
        return merge, {
            (f.rule.removeprefix("merge_"), f.path.removeprefix("include/"), f.symbol) for f in merge.semantic
        }

    return run


def added(code):
    return "namespace lib {\n", f"namespace lib {{\n{code}\n"


def test_raw_code_that_the_backend_compiles(semantic):
    merge, found = semantic(
        "api.h", added("inline int pack() { return make_pair(1); }\ninline int lane() { return threadIdx.x; }")
    )
    assert found == {("backend_broken", "api.h", "make_pair"), ("builtin_wrapped", "api.h", "threadIdx.x")}
    assert [(f.severity, f.line, f.profiles) for f in merge.to_mend] == [("error", 4, ("port",))]


def test_a_builtin_in_a_template_that_its_wrapper_cannot_take(semantic):
    _, found = semantic("api.h", added("template <class T> void wait(T mask) { __barrier(mask); }"))
    assert found == {("backend_broken", "api.h", "__barrier")}


def test_raw_code_that_the_backend_never_sees_and_compatible_changes_are_no_conflict(semantic):
    guarded = "#if defined(NATIVE)\ninline int pack() { return make_pair(threadIdx.x); }\n#endif"
    edits = (
        added(guarded),
        ("area(int width)", "area(int width, int height = 1)"),
        ("can_run(int args)", "can_run(int args, int = 0)"),
    )
    assert semantic("api.h", *edits)[1] == set()


def test_changed_api_that_the_fork_calls_or_specialises(semantic):
    edits = (
        ("area(int width)", "area(int width, int height)"),
        ("<class T> struct Limits", "<class T, int N> struct Limits"),
    )
    merge, found = semantic("api.h", *edits)
    assert found == {
        ("use_broken", "xe.h", "lib::area"),
        ("use_broken", "xe.h", "lib::Limits"),
        ("use_suspect", "examples/demo.cpp", "lib::area"),
    }
    call = merge.semantic[0]
    assert (call.line, "int height" in call.before, "int height" in call.after) == (4, False, True)


def test_uses_in_templates_that_nothing_instantiates(semantic):
    edits = (
        ("GroupParams { int log_swizzle;", "GroupParams { int max_swizzle;"),
        ("can_run(int args)", "can_run(int args, int device)"),
        ("S::can_run(args)", "S::can_run(args, 0)"),
    )
    merge, found = semantic("api.h", *edits)
    assert found == {
        ("use_suspect", "xe.h", "lib::GroupParams::log_swizzle"),
        ("use_suspect", "xe.h", "lib::Scheduler::can_run"),
    }
    assert [(finding.line, finding.affected) for finding in merge.semantic] == [(8, ()), (12, ())]


def test_a_namesake_in_another_specialisation_is_not_the_forks_concern(semantic):
    assert semantic("api.h", ("Arguments { int stride; }", "Arguments { int pitch; }"))[1] == set()


def test_a_new_header_that_needs_another_first_does_not_break_that_one(semantic, tmp_path):
    write_tree(
        tmp_path / "upstream",
        {"include/a_part.h": "#pragma once\nnamespace lib { template <> struct Limits<int> {}; }\n"},
    )
    assert semantic("api.h")[1] == set()


def test_a_definition_that_both_sides_added(semantic):
    _, found = semantic("api.h", ("struct GroupParams", "template <> struct Limits<char> {};\nstruct GroupParams"))
    assert {(rule, path) for rule, path, _ in found} == {("definition_duplicated", "xe.h")}


def test_upstream_code_that_needs_what_the_fork_renamed(semantic):
    edit = "can_run(args); }\n", "can_run(args); }\ninline int tiles() { return kTile; }\n"
    _, found = semantic("api.h", edit, ours=("kTile", "kXeTile"))
    assert found == {("build_broken", "api.h", "kTile")}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("cores = 8", "cores = 16"), {"lib::clusters"}),
        (("a + first", "a - first"), {"lib::sum"}),
        (("cores = 8;", "cores  =  8;  // at least"), set()),
        (("inline int sum(int a)", "inline long sum(int a)"), set()),
    ],
)
def test_a_twin_that_misses_upstreams_change(semantic, edit, expected):
    _, found = semantic("twins.h", edit)
    assert found == {("twin_stale", "twins.h", symbol) for symbol in expected}


def test_a_header_with_a_conflict_left_is_still_searched_and_that_is_said(semantic):
    edits = ("return args; }", "return args > 1; }"), added("inline int pack() { return make_pair(1); }")
    merge, found = semantic("api.h", *edits, ours=("return args; }", "return args > 0; }"))
    assert [conflict.path for conflict in merge.left] == ["include/api.h"]
    assert merge.parsed_as == {"include/api.h": "with upstream's side of each conflict"}
    assert found == {("backend_broken", "api.h", "make_pair")}
