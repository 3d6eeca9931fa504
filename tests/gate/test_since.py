"""`check --since` on small real repositories."""

import pytest
from workbench import LIBRARY, Repo, run_cli, write_tree

import forksync
from forksync.render import json

PATH = "include/lib.h"
AREA = "inline int area(int width, int height) { return width * height; }\n"
BACKEND = """\
profiles = ["cxx", "xe"]
[profile.xe]
against = "cxx"
defines = ["XE"]
"""


def judged(result):
    return {(f.symbol, f.severity.value, f.status.value) for f in result.findings if f.severity != "note"}


@pytest.fixture
def change(fork):
    """A branch of a fork whose main already has one error."""
    fork.edit(PATH, "kTile = 16", "kTile = 32").commit({"forksync.toml": BACKEND})
    fork.git("switch", "--create", "change")
    return fork


def check(fork, **options):
    return forksync.check(fork, since="main", **options)


def test_what_was_there_does_not_fail_even_when_it_moves(change):
    assert not forksync.check(change).passed
    change.edit(PATH, "constexpr int kTile = 32;", "// A comment.\n\nconstexpr  int\n    kTile=32;").commit()
    result = check(change)
    assert (result.passed, judged(result), result.mended) == (True, {("lib::kTile", "error", "existing")}, ())


def test_a_new_fault_fails_and_names_its_commit(change):
    commit = change.edit(PATH, "int twice(int value)", "int twice(int value, int more)").commit()
    change.commit({"README": "later"})
    (failing,) = check(change).failing
    assert (failing.symbol, failing.path, failing.line, failing.commit) == ("lib::twice", PATH, 5, commit)


def test_a_removal_names_the_commit_that_made_it(change):
    commit = change.edit(PATH, AREA, "").commit()
    change.edit(PATH, "2 * value", "2  *  value").edit(PATH, "kTile = 32;", "kTile = 32; // Wider.").commit()
    assert [(f.symbol, f.commit) for f in check(change).failing] == [("lib::area", commit)]


def test_a_build_fault_is_placed_at_the_include_that_brought_it_in(change):
    start = change.commit({"include/own.h": '#pragma once\n#include "xe_sdk.h"\n'})
    change.edit(PATH, "#pragma once\n", '#pragma once\n#include "own.h"\n')
    assert [(f.path, f.line, f.commit) for f in forksync.check(change, since=start).failing] == [(PATH, 2, None)]
    commit = change.commit()
    assert [(f.path, f.line, f.commit) for f in forksync.check(change, since=start).failing] == [(PATH, 2, commit)]


def test_an_uncommitted_fault_fails(change):
    (failing,) = check(change.edit(PATH, AREA, "")).failing
    assert (failing.symbol, failing.commit) == ("lib::area", None)


def test_a_further_change_to_an_existing_fault_is_new(change):
    assert judged(check(change.edit(PATH, "kTile = 32", "kTile = 64"))) == {("lib::kTile", "error", "new")}


def test_a_second_edit_to_a_changed_body_is_new_and_a_partial_repair_is_not(tmp_path):
    body = "inline int f(int a) {\n  a += 1;\n  a *= 7;\n  a *= 8;\n  a *= 9;\n  a -= 2;\n  return a;\n}\n"
    fork = Repo.create(tmp_path / "up", {PATH: body}).clone(tmp_path / "fork", "--origin", "upstream")
    one = fork.edit(PATH, "+= 1", "+= 3").commit()
    two = fork.edit(PATH, "-= 2", "-= 4").commit()
    assert judged(forksync.check(fork, since=one)) == {("f", "warning", "new")}
    assert judged(forksync.check(fork.edit(PATH, "+= 3", "+= 1"), since=two)) == {("f", "warning", "existing")}


def test_what_a_change_mends_is_listed(change):
    result = check(change.edit(PATH, "kTile = 32", "kTile = 16"))
    assert (judged(result), [f.symbol for f in result.mended]) == (set(), ["lib::kTile"])


def test_a_header_that_stops_compiling_mends_nothing(change):
    result = check(change.edit(PATH, "namespace lib {", '#include "nowhere.h"\nnamespace lib {'))
    assert (result.passed, result.mended) == (False, ())


def test_faults_that_a_broken_header_hid_are_not_blamed_on_its_repair(change, upstream):
    upstream.commit({"include/a.h": "#pragma once\nnamespace lib {\nstruct A {};\n}\n"})
    change.git("switch", "main")
    change.git("pull", "--no-rebase", "--no-edit", "upstream", "main")
    change.edit("include/a.h", "{};\n}\n", "{};\n").commit()
    result = check(change.edit("include/a.h", "{};\n", "{};\n}\n"))
    assert result.passed
    assert [f.path for f in result.mended] == ["include/a.h"]


def test_later_commits_on_the_target_are_no_part_of_the_change(change):
    change.git("switch", "main")
    change.edit(PATH, "kTile = 32", "kTile = 16").commit()
    change.git("switch", "change")
    assert check(change).passed


def test_a_merge_of_upstream_is_not_blamed_for_upstream_s_changes(change, upstream):
    head = upstream.edit(PATH, "int twice(int value)", "long twice(int value, int more)").commit()
    change.git("pull", "--no-rebase", "--no-edit", "upstream", "main")
    result = check(change)
    assert (judged(result), result.trees["base"].commit) == ({("lib::kTile", "error", "existing")}, head)


def test_a_merge_that_loses_upstream_s_change_fails(change, upstream):
    upstream.commit({PATH: LIBRARY + "int added();\n"})
    change.git("pull", "--no-rebase", "--no-edit", "--strategy=ours", "upstream", "main")
    assert [f.symbol for f in check(change).failing] == ["added"]


def test_each_side_uses_the_base_that_its_own_config_pins(change, upstream):
    change.git("switch", "main")
    change.commit({"forksync.toml": 'base = "v1.0.0"\n'})
    change.git("switch", "--force-create", "change")
    upstream.edit(PATH, "int twice(int value)", "int twice(int value, int more)").commit()
    upstream.git("tag", "v2.0.0")
    change.git("pull", "--no-rebase", "--no-edit", "--tags", "upstream", "main")
    result = check(change.edit("forksync.toml", "v1.0.0", "v2.0.0"))
    assert (result.passed, result.mended) == (True, ())


def test_a_guarded_addition_passes(change):
    result = check(change.edit(PATH, AREA, f"{AREA}#ifdef XE\nint lanes();\n#endif\n"), fail_on="warning")
    assert result.passed
    assert [f.severity for f in result.findings if f.symbol == "lib::lanes"] == ["note"]


@pytest.mark.parametrize("text", [f"#ifndef XE\n{AREA}#endif\n", f"{AREA}#ifdef XE\nunknown_type x;\n#endif\n"])
def test_hiding_api_from_a_backend_or_breaking_it_fails_unless_configured(change, text):
    (failing,) = check(change.edit(PATH, AREA, text)).failing
    assert failing.profiles == ("xe",)
    assert failing.id not in {f.id for f in forksync.check(change).failing}
    write_tree(change.path, {"forksync.toml": f'{BACKEND}[[severity]]\nprofile = "xe"\nlevel = "warning"\n'})
    assert not check(change).passed
    configured = change.git("stash", "push", PATH) and change.commit()
    change.git("stash", "pop")
    assert forksync.check(change, since=configured).passed


def test_one_more_error_where_a_backend_never_compiled_is_a_warning(change, upstream):
    unported = '#ifdef XE\n#include "cuda_only.h"\n#endif\ninline int pack(int a) {\n  return a;\n}\n'
    upstream.commit({"include/half.h": unported})
    change.git("pull", "--no-rebase", "--no-edit", "upstream", "main")
    change.edit("include/half.h", "  return", "#ifdef XE\n  a = undeclared(a);\n#endif\n  return")
    result = forksync.check(change, since="HEAD")
    assert [(f.path, f.status) for f in result.findings if f.severity == "warning"] == [("include/half.h", "new")]
    assert result.passed


def test_a_backend_s_gap_that_shows_once_its_header_is_repaired_fails_nothing(change):
    change.edit(PATH, AREA, f"#ifndef XE\n{AREA}").commit()
    result = forksync.check(change.edit(PATH, AREA, f"{AREA}#endif\n"), since="HEAD")
    assert [f.severity for f in result.findings if f.symbol == "lib::area"] == ["warning"]
    assert "header_broken" in [f.rule for f in result.mended]


def test_a_break_of_the_fork_s_own_api_is_a_warning(change):
    start = change.edit(PATH, AREA, f"{AREA}#ifdef XE\nint lanes(int a);\n#endif\n").commit()
    result = forksync.check(change.edit(PATH, "lanes(int a)", "lanes(int a, int b)"), since=start)
    assert result.passed
    assert ("lib::lanes", "warning", "new") in judged(result)


@pytest.mark.parametrize(("level", "status"), [("error", 0), ("warning", 1), ("never", 0)])
def test_fail_on_sets_the_level(change, level, status):
    change.edit(PATH, AREA, f"{AREA}inline int fresh() {{ return 1; }}\n")
    assert run_cli("check", "--since", "main", "--fail-on", level, cwd=change).status == status


def test_a_warm_run_gives_the_bytes_of_a_cold_one_anywhere(change, tmp_path, monkeypatch):
    forksync.check(change)
    change.edit(PATH, AREA, "").commit({"include/own.h": "int own();\n"})
    warm = json.render(check(change, jobs=2))
    elsewhere = tmp_path / "else where é"
    change.path.rename(elsewhere)
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / "cold"))
    assert json.render(check(elsewhere, jobs=1)) == warm


def test_a_shallow_clone_gets_a_command_that_mends_it(change, upstream, tmp_path):
    change.commit()
    shallow = change.clone(tmp_path / "shallow", "--depth=1", "--no-single-branch")
    arguments = ("check", "--since", "origin/main", "--upstream", upstream)
    refused = run_cli(*arguments, cwd=shallow)
    assert refused.status == 2
    shallow.git(*refused.stderr.split("`")[1].split()[1:])
    assert run_cli(*arguments, cwd=shallow).status == 0


def test_since_needs_history(upstream, tmp_path):
    with pytest.raises(forksync.ForksyncError, match="needs git history"):
        forksync.check(write_tree(tmp_path / "copy", {PATH: LIBRARY}), upstream, since="main")
