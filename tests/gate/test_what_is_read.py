"""The gate reads everything that a change touches, or says that it did not."""

import pytest
from workbench import Repo, run_cli, write_tree

import forksync
from forksync.trees import open_source

ONCE = "#pragma once\n"
TWO = "int f();\nint g();\n"
BACKEND = """profiles = ["cxx", "xe", "xe-gpu"]
profile.xe = { against = "cxx", defines = ["XE"] }
profile.xe-gpu = { against = "cxx", defines = ["XE", "XE_DEVICE"], device = true }
"""


@pytest.fixture
def gate(tmp_path):
    """Upstream's files, then the fork's commits; the last is the change."""

    def run(files, *commits):
        upstream = Repo.create(tmp_path / "upstream", {"include/keep.h": f"{ONCE}int keep();\n"} | files)
        fork = upstream.clone(tmp_path / "fork")
        for commit in commits:
            fork.commit(commit)
        return forksync.check(fork, upstream, since="HEAD~1")

    return run


def new(result):
    return sorted((one.rule, one.path) for one in result.findings if one.status == "new" and one.severity != "note")


@pytest.mark.parametrize(
    "path", ["include/a.icc", "include/a.cu", "include/A.INL", "include/.hidden/a.h", "src/a.cpp", "include/a.txt"]
)
def test_a_file_that_a_header_includes_is_compared(gate, path):
    result = gate({"include/a.h": f'{ONCE}#include "../{path}"\n', path: TWO}, {path: "int g();\n"})
    assert (new(result), result.not_checked) == ([("function_removed", path)], ())


def test_a_file_that_a_macro_names_is_compared(gate):
    files = {"include/a.h": f'{ONCE}#define LIB_LIST "../data/a.tbl"\n#include LIB_LIST\n', "data/a.tbl": TWO}
    assert new(gate(files, {"data/a.tbl": "int g();\n"})) == [("function_removed", "data/a.tbl")]


@pytest.mark.parametrize("path", ["include/LU", "include/x.inl", "include/x.ixx", "include/X.HPP"])
@pytest.mark.parametrize("guard", [ONCE, ""])
def test_a_file_that_only_users_include_is_compared(gate, path, guard):
    assert new(gate({path: guard + TWO}, {path: f"{guard}int g();\n"})) == [("function_removed", path)]


@pytest.mark.parametrize("path", ["include/LU", "include/x.inl", "include/x.def"])
def test_deleting_a_file_that_only_users_include_fails(gate, path):
    assert new(gate({path: TWO}, {path: None})) == [("header_removed", path)]


def test_an_edit_that_cannot_be_compiled_anywhere_is_a_warning(gate):
    result = gate({"include/list.def": "X(a)\nX(b)\n"}, {"include/list.def": "X(a)\n"})
    assert new(result) == [("header_not_compared", "include/list.def")]


def test_a_file_that_is_merely_no_longer_included_was_not_removed(gate):
    files = {"include/a.h": f'{ONCE}#include "../src/a.cpp"\n', "src/a.cpp": TWO}
    assert new(gate(files, {"include/a.h": ONCE + TWO})) == []


def test_build_files_are_no_headers_and_are_counted(gate):
    files = {
        "include/Jamfile": "project : x ;\n",
        "include/BUILD": '# define the library\ncc_library(name = "lib")\n',
        "include/config.h.in": f"{ONCE}#define LIB_A @A@\n",
        "include/main.cpp": "int main() {}\n",
        "include/configure": "#!/bin/sh\n#include <stdio.h>\n",
        "docs/a.md": "text\n",
    }
    result = gate(files, dict.fromkeys(files))
    assert (new(result), result.not_checked) == ([], tuple(sorted(files)))


def test_the_count_is_in_the_report_and_follows_the_working_tree(fork):
    fork.commit({"a.py": "", "b.py": "", "same.py": ""})
    write_tree(fork.path, {"a.py": "edited", "b.py": None, "same.py": "", "untracked.py": ""})
    assert run_cli("check", "--since", "HEAD", "--format", "json", cwd=fork).json["not_checked"] == ["a.py", "b.py"]
    assert "2 changed files outside the headers: a.py, b.py" in run_cli("check", "--since", "HEAD", cwd=fork).stdout


def test_an_untracked_file_beside_the_library_is_never_read(fork):
    write_tree(fork.path, {"token.json": "secret", "include/a.h": '#include "../token.json"\n#include "../.git/HEAD"'})
    assert list(open_source(fork).tree(["include"]).blobs) == ["include/a.h", "include/lib.h"]


MARKERS = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> up\n"


def test_conflict_markers_are_found_in_any_text_file(gate):
    old = {"old.md": MARKERS, "include/a.h": ONCE}
    edits = {
        "setup.sh": MARKERS,
        ".github/a.yml": MARKERS.replace("\n", "\r\n"),
        "include/a.h": f"/*\n{MARKERS}*/\n{ONCE}",
    }
    harmless = {"old.md": MARKERS + "more\n", "title.rst": "Heading\n=======\n", "a.bin": b"\0\n" + MARKERS.encode()}
    assert new(gate(old, edits | harmless)) == [("conflict_marker", path) for path in sorted(edits)]


def test_a_changed_list_macro_shows_in_its_fragment(gate):
    header = f'{ONCE}#define X(name) int name();\n#include "list.def"\n#undef X\n'
    result = gate({"include/a.h": header, "include/list.def": "X(f)\n"}, {"include/a.h": header.replace("int", "long")})
    assert [rule for rule, _ in new(result)] == ["return_type_changed"]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("#pragma pack(push, 1)", "pragma_leaked"),
        ('_Pragma("GCC visibility push(hidden)")', "pragma_leaked"),
        ("#pragma GCC poison malloc", "pragma_leaked"),
        ("#pragma pack(pop)", "pragma_leaked"),
        ("#undef min", "preprocessor_state_leaked"),
        ('#pragma GCC diagnostic ignored "-Wall"', "preprocessor_state_leaked"),
        ('#pragma push_macro("min")\n#undef min', "preprocessor_state_leaked"),
        ('#include "begin.inl"', "pragma_leaked"),
        ('#include "begin.inl"\n#include "end.inl"', None),
        ("#pragma pack(push, 1)\n#pragma pack(pop)\n#pragma pack(2)\n#pragma pack()", None),
        ('#pragma push_macro("min")\n#undef min\n#pragma pop_macro("min")', None),
        ('#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored "-Wall"\n#pragma GCC diagnostic pop', None),
        ("#define LIB_OWN 1\n#undef LIB_OWN\ninline void loop() {\n#pragma unroll\nfor (;;) {} }", None),
    ],
)
def test_state_that_leaks_out_of_a_header(gate, text, rule):
    parts = {"include/begin.inl": "#pragma pack(push, 1)\n", "include/end.inl": "#pragma pack(pop)\n"}
    edits = {path: part for path, part in parts.items() if path.removeprefix("include/") in text}
    result = gate({"include/a.h": ONCE}, {"include/a.h": f"{ONCE}{text}\n"} | edits)
    assert [found for found, _ in new(result)] == ([rule] if rule else [])


def test_a_renamed_header_is_still_compared_for_upstreams_users(gate):
    text = f"{ONCE}{TWO}constexpr int kTile = 16;\n"
    renamed = {"include/a.h": None, "include/b.h": text, "forksync.toml": BACKEND}
    result = gate({"include/a.h": text}, renamed, {"include/b.h": text.replace("16", "32")})
    assert [(one.symbol, one.category) for one in result.failing] == [("kTile", "leaked")]


def test_deleting_something_is_not_listed_as_a_fix(gate):
    files = {"include/a.h": f"{ONCE}struct Tile {{ int rows(); }};\nconstexpr int kTile = 16;\n"}
    diverged = {
        "include/a.h": f"{ONCE}struct Tile {{ long rows(); }};\nconstexpr int kTile = 32;\nnamespace a {{ int b(); }}",
        "include/own.h": f"{ONCE}Unknown broken();\n",
    }
    result = gate(files, diverged, {"include/a.h": f"{ONCE}constexpr int kTile = 16;\n", "include/own.h": None})
    assert [one.symbol for one in result.mended] == ["kTile"]


def test_a_diff_of_two_releases_judges_the_forks_own_api(tmp_path):
    text = (
        f"{ONCE}int shared(int);\n#ifdef XE\nnamespace xe {{ void arrive(int scope);\n"
        "#ifdef XE_DEVICE\nvoid wait(int scope);\n#endif\n}\nint shared(int *, int);\n#else\nint gap();\n#endif\n"
    )
    changed = text.replace("int scope", "char *scope").replace("int *, int", "int *, int, int")
    old, now = (
        write_tree(tmp_path / name, {"include/a.h": code, "forksync.toml": BACKEND})
        for name, code in (("old", text), ("new", changed))
    )
    assert sorted((one.rule, one.symbol) for one in forksync.diff(old, now).failing) == [
        ("fork_api_broken", symbol) for symbol in ("shared", "xe::arrive", "xe::wait")
    ]
    assert not forksync.diff(old, old).findings


@pytest.mark.parametrize("src", ["mono/third/lib", "mono/third/lib#HEAD"])
def test_a_library_in_a_subfolder(upstream, tmp_path, src):
    text = (upstream.path / "include/lib.h").read_text()
    mono = Repo.create(
        tmp_path / "mono", {"third/lib/include/lib.h": text, "include/other.h": "", "third/lib/a.py": ""}
    )
    edits = {"third/lib/include/lib.h": text.replace("16", "32"), "third/lib/a.py": "1", "outside.py": ""}
    commit = mono.commit(edits)
    result = forksync.check(src, upstream, since="HEAD~1")
    assert [(one.path, one.commit) for one in result.failing] == [("include/lib.h", commit)]
    assert result.not_checked == ("a.py",)


@pytest.fixture
def with_submodule(tmp_path):
    """Upstream and a fork whose last commit moves a submodule to where `f` is gone."""
    inner = Repo.create(tmp_path / "inner", {"a.h": ONCE + TWO})
    upstream = Repo.create(tmp_path / "upstream", {"include/lib.h": f'{ONCE}#include "inner/a.h"\n'})
    upstream.git("-c", "protocol.file.allow=always", "submodule", "add", inner.path.as_uri(), "include/inner")
    upstream.commit()
    fork = upstream.clone(tmp_path / "fork")
    fork.git("update-index", "--cacheinfo", f"160000,{inner.commit({'a.h': ONCE + 'int g();'})},include/inner")
    fork.git("commit", "--message", "Move the submodule")
    return fork, upstream


@pytest.mark.parametrize("suffix", ["", "#HEAD"])
def test_a_submodule_is_compared_or_named(with_submodule, suffix):
    fork, upstream = with_submodule
    assert new(forksync.check(f"{fork}{suffix}", upstream, since="HEAD~1")) == [
        ("header_not_compared", "include/inner")
    ]
    fork.git("-c", "protocol.file.allow=always", "submodule", "update", "--init")
    result = forksync.check(f"{fork}{suffix}", upstream, since="HEAD~1")
    assert new(result) == [("function_removed", "include/inner/a.h")]
