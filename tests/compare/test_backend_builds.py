"""The backend's code in branches that no profile takes, and what its device gets of upstream's host code."""

import pytest
from workbench import write_tree

import forksync

CONFIG = """\
profiles = ["cxx", "gpu", "old-gpu", "be-host", "be"]
api.backend_macros = ["BE_*", "__BE_*"]
api.backend_namespaces = ["sdk"]
api.remarks = ["prefetch"]
profile.gpu = { device = true, defines = ["GPU=90"] }
profile.old-gpu = { device = true, defines = ["GPU=70"] }
profile.be-host = { against = "cxx", defines = ["BE", "BE_TARGET", "__BE_VERSION=25"] }
profile.be = { against = "cxx", device = true, defines = ["BE", "BE_TARGET", "BE_DEVICE", "__BE_VERSION=25"] }
"""


def own(code):
    return f"#pragma once\n#ifdef BE\nnamespace sdk {{}}\n{code}\n#endif\n"


def new_findings(fork, **options):
    findings = forksync.check(fork, since="HEAD", **options).findings
    return [(f.rule, f.severity.value) for f in findings if f.status == "new" and f.severity != "note"]


@pytest.fixture
def fork(fork):
    fork.commit({"forksync.toml": CONFIG})
    return fork


@pytest.mark.parametrize(
    "test",
    [
        "BE_TARGET == 20",
        "defined(BE_BUILTINS) && defined(BE_DEVICE)",
        "defined(__BE_NEW_GPU__)",
        "__BE_VERSION >= 26",
        "DEBUG > 1",
    ],
)
def test_a_line_that_only_an_option_reaches_is_compiled(fork, test):
    code = f"#ifndef DEBUG\n#define DEBUG 0\n#endif\n#if {test}\ninline int rows() {{ return 32; }}\n#endif"
    fork.commit({"include/be.h": own(code)})
    assert new_findings(fork.edit("include/be.h", "32", "16")) == []
    (finding,) = forksync.check(fork.edit("include/be.h", "16", "kRows"), since="HEAD").failing
    assert (finding.rule, finding.line) == ("backend_header_broken", 8) and "(with -D" in finding.message


def test_a_header_that_only_an_option_includes_is_compared(fork):
    fork.commit(
        {
            "include/be.h": own('#ifdef BE_BUILTINS\n#include "builtin.h"\n#endif'),
            "include/builtin.h": "#pragma once\nint b = 1;\n",
        }
    )
    result = forksync.check(fork)
    assert "header_not_compared" not in [finding.rule for finding in result.findings]
    assert "include/builtin.h" not in result.coverage["be"].not_compared
    assert new_findings(fork.edit("include/builtin.h", "1", "kOne")) == [("backend_header_broken", "error")]


@pytest.mark.parametrize(
    "code", ["#ifdef _WIN32\nint a;\n#endif", "#if __BE_VERSION >= 26\nint a = sdk::newer() + __newer();\n#endif"]
)
def test_what_needs_another_toolchain_is_not_judged(fork, code):
    write_tree(fork.path, {"include/be.h": own(code)})
    assert new_findings(fork) == [("backend_branch_not_judged", "warning")]


def test_another_build_compiles_the_headers_that_a_change_edits(fork):
    later = 'profile.be20 = { against = "cxx", flags = ["-xc++", "-std=c++20"], defines = ["BE"] }\n'
    fork.commit(
        {
            "forksync.toml": f'backend_builds = ["be20"]\n{CONFIG}{later}',
            "include/be.h": own("inline void f() { int n; }"),
        }
    )
    (finding,) = forksync.check(fork.edit("include/be.h", "int n;", "int requires;"), since="HEAD").failing
    assert (finding.rule, finding.profiles) == ("backend_header_broken", ("be20",))
    (finding,) = forksync.check(fork.edit("include/be.h", "int requires;", "Unknown n;"), since="HEAD").failing
    assert "be20" not in finding.profiles


def either(device, host, test="defined(GPU)"):
    return f"inline int work(int* p) {{\n#if {test}\n  {device}\n#else\n  {host}\n#endif\n}}\n"


def host_branches(upstream, fork, code, kernel="inline int kernel() { return work(nullptr); }"):
    upstream.commit(
        {"include/work.h": f"#pragma once\nint atomicAdd(int*, int), fast(int), fesetround(int);\nint other();\n{code}"}
    )
    fork.git("pull", "--no-rebase", "--no-edit", "upstream", "main")
    fork.commit({"include/be.h": own(f'#include "work.h"\n{kernel}')})
    result = forksync.check(fork)
    return result, [f.severity.value for f in result.findings if f.rule == "backend_takes_host_branch"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (either("return fast(*p);", "return 0;"), ["error"]),
        (
            "#ifdef GPU\ninline int work(int* p) { return fast(*p); }\n"
            "#else\ninline int work(int* p) { return 0; }\n#endif\n",
            ["error"],
        ),
        (either("return atomicAdd(p, 1);", "return (*p)++;"), ["warning"]),
        (either("return fast(*p);", "fesetround(0); return *p;"), ["warning"]),
        (either("return fast(*p);", "return other();"), ["warning"]),
        (either("return fast(*p);", "return *p / 3;"), []),
        (either("return fast(*p);", "return 0;", "GPU >= 80"), []),
        (either("return fast(*p);", "return 0;", "defined(GPU) || defined(BE_DEVICE)"), []),
    ],
    ids=[
        "stub",
        "whole function",
        "not atomic",
        "host only",
        "ignores a parameter",
        "portable",
        "old GPUs too",
        "ported",
    ],
)
def test_a_device_that_gets_the_host_s_branch(upstream, fork, code, expected):
    result, severities = host_branches(upstream, fork, code)
    assert severities == expected
    assert sum(area.stubbed for area in result.parity["be"]) == len(expected)


def test_a_stub_counts_once_a_kernel_reaches_it(upstream, fork):
    stub = either("return fast(*p);", "return 0;")
    assert host_branches(upstream, fork, stub, "inline int kernel() { return other(); }")[1] == ["note"]
    assert new_findings(fork.edit("include/be.h", "other()", "work(nullptr)")) == [
        ("backend_takes_host_branch", "error")
    ]


OPTION = "#ifdef BE_BUILTINS\n{}\n#endif"
ROWS = "inline int rows() { return kRows; }"


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("constexpr int kRows = 1;\n" + OPTION.format(ROWS), "int kRows", "int kHeight"),
        ("#define kRows 32\n" + OPTION.format(ROWS), "32", "kHeight"),
        ("enum { kRows, kLast };\n" + OPTION.format(ROWS), "kRows,", "kHeight,"),
        (f"#if BE_TARGET >= 35\nint kRows;\n#endif\n#if BE_TARGET == 35\n{ROWS}\n#endif", ">= 35", ">= 40"),
        ("inline void f() {\nint n = 0;\n" + OPTION.format("++n;") + "\n}", "int n", "int m"),
        (OPTION.format("#ifdef BE_DEVICE\nint kRows;\n#endif\nint rows = 32;"), "32", "kRows"),
        (
            "#if BE_TARGET == 20\nint kRows;\n#endif\n#if BE_TARGET == 20 || BE_TARGET == 35\nint n = 7;\n#endif",
            "7",
            "kRows",
        ),
        ("namespace sdk { int root(); }\n" + OPTION.format("int n = sdk::root();"), "::root", "::rot"),
        (OPTION.format('#include "lib.h"'), "lib.h", "lip.h"),
    ],
    ids=["name", "macro", "enumerator", "condition", "local", "host pass", "second value", "SDK's name", "include"],
)
def test_an_edit_that_breaks_a_branch_behind_an_option_fails(fork, code, old, new):
    fork.commit({"include/be.h": own(code)})
    assert ("backend_header_broken", "error") in new_findings(fork.edit("include/be.h", old, new))


def test_an_option_s_value_is_not_guessed(fork):
    write_tree(fork.path, {"include/be.h": own("#ifdef BE_TILE\nusing Tile = BE_TILE;\n#endif")})
    assert new_findings(fork) == [("backend_branch_not_judged", "warning")]


STUB = "{{\n#ifdef GPU\nreturn fast(1);\n#else\nreturn {};\n#endif\n}}\n"


@pytest.mark.parametrize(
    ("code", "kernel"),
    [
        ("inline int lane()" + STUB.format("static_cast<int>(0)"), "int n = lane();"),
        ("struct P {};\ninline int operator+(P, P)" + STUB.format("int(0)"), "int n = P{} + P{};"),
        ("inline int lane()" + STUB.format("0"), "int m = other();\n" + OPTION.format("int n = lane();")),
    ],
    ids=["cast", "operator", "behind an option"],
)
def test_a_stub_is_reached_in_other_ways(upstream, fork, code, kernel):
    assert host_branches(upstream, fork, code, kernel)[1] == ["error"]


def test_host_branches_that_lack_different_things_are_not_folded(upstream, fork):
    code = either("return atomicAdd(p, 1);", "return ++*p;") + either("return fast(*p);", "return other();").replace(
        "work", "more"
    )
    assert host_branches(upstream, fork, code, "int n = work(nullptr) + more(nullptr);")[1] == ["warning", "warning"]


def test_a_host_branch_is_found_where_the_fork_edits_only_what_the_device_skips(upstream, fork):
    host_branches(upstream, fork, either("return fast(*p);", "return 0;"))
    fork.edit("include/work.h", "#pragma once\n", "// Ported in part.\n\n\n#pragma once\n")
    fork.edit("include/work.h", "fast(*p)", "fast(*p + 0)")
    (finding,) = [one for one in forksync.check(fork).findings if one.rule == "backend_takes_host_branch"]
    assert (finding.severity, finding.line, finding.before) == ("error", 8, "{ return fast(*p + 0); }")


def test_a_device_may_do_without_a_hint(upstream, fork):
    hint = either("return fast(*p);", "return 0;").replace("work", "prefetch")
    assert host_branches(upstream, fork, hint, "int n = prefetch(nullptr);")[1] == []
