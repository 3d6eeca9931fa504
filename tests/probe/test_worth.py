"""Only warnings that deserve a maintainer's time."""

import pytest
from workbench import write_tree

import forksync
from forksync.parse.runner import Runner

BACKEND = 'profiles = ["cxx", "port"]\n[profile.port]\nagainst = "cxx"\ndefines = ["PORT"]\n'


def pair(folder, old, new, config=""):
    return [
        write_tree(folder / side, {"include/lib.h": f"#pragma once\n{text}\n", "forksync.toml": config})
        for side, text in (("old", old), ("new", new))
    ]


def levels(trees):
    return {finding.symbol: str(finding.severity) for finding in forksync.diff(*trees).findings}


def test_a_gap_in_api_that_is_made_of_the_sdk_is_a_note(tmp_path):
    shared = "#include <cstdint>\n#include <ctime>\nstruct Own {};\n"
    gone = 'int day(tm const &);\nint bits(std::uint32_t, Own);\ninline void pause() { asm("nop"); }\n'
    found = levels(pair(tmp_path, shared + gone, f"{shared}#ifndef PORT\n{gone}#endif", BACKEND))
    assert found == {"day": "note", "pause": "note", "bits": "warning"}


def test_one_edit_of_several_members_is_one_warning(tmp_path):
    old = "struct Args {int *use_count;\nint a() { return 1; }\nint b() { return 2; }\nint c(int n) { return n; }};"
    new = old.replace("return 1", "++*use_count; return 1").replace("return 2", "++*use_count; return 2")
    trees = pair(tmp_path, old, new.replace("return n", "return -n"))
    assert levels(trees) == {"Args::a": "warning", "Args::b": "note", "Args::c": "warning"}
    assert forksync.diff(*trees).findings[0].affected == ("Args::b",)


def test_a_waiver_of_the_first_does_not_cover_its_repeats(tmp_path):
    old = "extern int use_count;\ninline int a() { return 1; }\ninline int b() { return 2; }"
    waiver = '[[waiver]]\nsymbol = "a"\nreason = "agreed"\n'
    findings = forksync.diff(*pair(tmp_path, old, old.replace("return", "++use_count; return"), waiver)).findings
    assert [(f.symbol, f.severity) for f in findings if f.status != "waived"] == [("b", "warning")]


def test_a_result_that_became_a_literal_is_named(tmp_path):
    old = "inline bool fits(int n) {\n return n < 8;\n}"
    new = "inline bool fits(int n) {\n#ifdef __CUDA_ARCH__\n return n < 8;\n#endif\n return true;\n}"
    findings = forksync.diff(*pair(tmp_path, old, new)).findings
    assert "in host code it always returns `true` now" in [finding.message for finding in findings]


def test_a_destructor_that_throws_is_an_error(tmp_path):
    old = "struct Text { ~Text(); };\nstruct Line { Text text; };"
    trees = pair(tmp_path, old, old.replace("text;", "text; ~Line() noexcept(false) { throw 1; }"))
    assert levels(trees)["Line::~Line"] == "error"


def test_a_header_that_compiles_only_after_a_later_one_is_compared(tmp_path):
    text = "#pragma once\ntemplate <class T> struct Mma {{ Frag<T> sum; static constexpr int k = {}; }};\n"
    frag = "#pragma once\ntemplate <class T> struct Frag { T v; };\n"
    trees = [write_tree(tmp_path / str(k), {"include/a.h": text.format(k), "include/z.h": frag}) for k in (8, 16)]
    assert levels(trees) == {"Mma::k": "error"}


def test_a_host_function_that_calls_what_only_a_device_defines(tmp_path):
    new = "#ifdef PORT\nint builtin();\n#endif\n"
    new += "inline int lane() {\n#ifdef PORT\nreturn builtin();\n#endif\nreturn 0;\n}"
    findings = forksync.diff(*pair(tmp_path, "inline int lane() {\nreturn 0;\n}", new, BACKEND)).findings
    assert [f.rule for f in findings if f.severity == "warning"] == ["backend_api_missing"]


def test_a_probe_that_the_machine_spoils_is_an_error_and_is_not_cached(tmp_path, monkeypatch, cold_cache):
    old = "template <int N> constexpr auto mask = ~(1ull << N);"
    trees = pair(tmp_path, old, old.replace("1ull", "1u"))
    with monkeypatch.context() as patch, pytest.raises(forksync.ForksyncError, match="cannot read its own parse"):
        patch.setattr(Runner, "probe", lambda *_: None)
        levels(trees)
    assert levels(trees) == {"mask": "error"}
