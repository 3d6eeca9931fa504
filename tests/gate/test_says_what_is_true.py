"""A check claims only what the compiler showed, and says what it could not do."""

import pytest
from workbench import run_cli, write_tree

import forksync
from forksync.parse.workers import Workers

PATH = "include/lib.h"
BACKEND = 'profiles = ["cxx", "xe"]\nprofile.xe = { against = "cxx", defines = ["XE"] }\n'
DEVICE = """
profiles = ["cxx", "gpu"]
profile.gpu.flags = ["-xc++", "--cuda-device-only", "--cuda-gpu-arch=sm_90"]
profile.gpu.device = true
wrappers = { "meet" = "__meet" }
"""
SDK = "void __meet(unsigned mask = 7);\n"


def serious(folder, old, new, config=""):
    trees = (
        write_tree(folder / name, {PATH: f"#pragma once\n{text}\n", "forksync.toml": config})
        for name, text in (("old", old), ("new", new))
    )
    return [(found.rule, found.severity) for found in forksync.diff(*trees).findings if found.severity != "note"]


@pytest.mark.parametrize(
    ("default", "member", "expected"),
    [(7, "", []), (3, "", ["wrapper_mismatch"]), (7, "void meet() {}", ["wrapper_mismatch"])],
    ids=["sound", "another default", "hidden by a member"],
)
def test_a_wrapper_counts_only_where_it_is_its_builtin(tmp_path, default, member, expected):
    user = f"struct Tile {{\n{member}\nvoid wait() {{ __meet(); }} }};"
    wrapper = f"inline void meet(unsigned mask = {default}) {{ __meet(mask); }}\n"
    found = serious(tmp_path, SDK + user, SDK + wrapper + user.replace("__meet", "meet"), DEVICE)
    assert [rule for rule, _ in found if rule.startswith("wrapper")] == expected


def test_a_limit_is_sampled_at_its_value(tmp_path):
    text = 'namespace lib { template <int N> struct Stage { static_assert(N <= %d * 1024, "too large"); }; }'
    assert serious(tmp_path, text % 227, text % 163) == [("static_assert_added", "error")]


def test_a_macro_that_breaks_a_standard_header_is_an_error(tmp_path):
    assert ("standard_name_taken", "error") in serious(tmp_path, "int f();", "int f();\n#define size 4")


def test_a_probe_that_cannot_run_is_no_pass_and_is_not_cached(tmp_path, monkeypatch, cold_cache):
    text, run = "namespace lib { template <int N> constexpr int k = N * %d; }", Workers.run
    with monkeypatch.context() as patch:
        patch.setattr(Workers, "run", lambda self, job, *weight: None if job.save_as else run(self, job, *weight))
        with pytest.raises(forksync.ForksyncError, match="probes cannot run"):
            serious(tmp_path, text % 2, text % 3)
    assert serious(tmp_path, text % 2, text % 3) == [("constant_changed", "error")]


def test_the_comment_on_a_large_change_opens_with_what_to_do(fork):
    start = fork.commit({"forksync.toml": BACKEND})
    fork.edit(PATH, "#pragma once\n", "#pragma once\n" + "".join(f"#define NEW_{n} 1\n" for n in range(12)))
    page = run_cli("check", "--since", start, "--format", "markdown", "--no-patch", cwd=fork).stdout
    assert any("what to do" in line for line in page.splitlines()[:12])


def test_a_change_of_which_nothing_was_checked_gets_no_tick(fork):
    start = fork.commit({"forksync.toml": BACKEND})
    fork.commit({"src/kernel.cpp": "int main() {}\n"})
    page = run_cli("check", "--since", start, "--format", "markdown", cwd=fork).stdout
    assert "⚪" in page and "✅" not in page
