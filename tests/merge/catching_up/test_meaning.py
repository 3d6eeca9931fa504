"""Merges whose text is clean, and whose meaning has changed."""

import subprocess

import pytest
from workbench import run_cli, write_tree

import forksync

API, LAST = "include/api.h", "constexpr int kTile"


def share(sides, files):
    sides.upstream.commit(files)
    sides.fork.git("pull", "--quiet", "--no-rebase", "upstream", "main")


def failing(sides):
    return [(found.rule, found.message) for found in forksync.sync("v1.1.0", **sides.both).check.failing]


@pytest.mark.parametrize(
    ("own", "collides"), [("0xC", True), ("kB | 1 << 3 | 4", False), ("3 << 2", True), ("20", False), ("kB + 11", True)]
)
def test_enumerators_that_come_to_share_a_value(sides, own, collides):
    text = "enum class Id {\n  kA = 0,\n  kB,\n  kSame = kB,\n  // Other\n  kC = 10,\n  kD,\n};\n"
    share(sides, {"include/id.h": text})
    guarded = f"#if defined(PORT)\n  kOwn = {own},\n#endif\n  // Other"
    sides.fork.commit({"include/id.h": text.replace("  // Other", guarded)})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"include/id.h": text.replace("kD,\n", "kD,\n  kE,\n")})
    message = "`kE` and `kOwn` are both 12 now, and were so on neither side"
    assert failing(sides) == ([("merge_enumerators_collide", message)] if collides else [])


def test_members_that_go_with_a_deleted_duplicate_are_named(sides):
    own = "template <> struct Limits<char> { static constexpr bool is_signed = true; static int most(); };\n"
    sides.fork.edit("include/xe.h", "inline int square", own + "inline int square").commit()
    sides.change(LAST, f"template <> struct Limits<char> {{ static int most(); }};\n{LAST}", tag="v1.1.0")
    sides.worktree(forksync.sync("v1.1.0", **sides.both)).edit("include/xe.h", own, "")
    result = forksync.sync(fork=sides.fork, resume=True, accept_loss=["include/xe.h"])
    ((rule, message),) = ((found.rule, found.message) for found in result.check.failing)
    assert rule == "merge_members_lost" and message.endswith("lacks `is_signed`")


@pytest.mark.parametrize(
    ("text", "ours", "theirs", "said"),
    [
        ("T = {\n%s    1: 1,\n    2: 2,\n%s}\n", "    3: 'a',\n", "    3: 'b',\n", "the key `3`"),
        ("class K(Enum):\n%s    a = 1\n    b = 2\n%s", "    c = 3\n", "    d = 3\n", "the value 3 in `K`"),
        ("%sa = 1\nb = 2\n%s", "def f(): return 1\n", "def f(): return 2\n", "the definition of `f`"),
    ],
)
def test_what_both_sides_add_to_python_must_not_stand_twice(sides, text, ours, theirs, said):
    share(sides, {"kinds.py": text % ("", "")})
    sides.fork.commit({"kinds.py": text % (ours, "")})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"kinds.py": text % ("", theirs)})
    assert failing(sides) == [("merge_file_broken", f"{said} stands twice")]


def test_the_merged_packages_are_imported(sides):
    share(sides, {"py/kit/__init__.py": "", "py/kit/a.py": "OLD = 1\n", "py/kit/gpu.py": "import no_such_package\n"})
    sides.configure('[verify]\npython = ["py/kit"]\n')
    sides.fork.commit({"py/kit/xe.py": "\nfrom kit.a import OLD\n"})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"py/kit/a.py": "NEW = 1\n"})
    result = forksync.sync("v1.1.0", **sides.both)
    assert [(found.path, found.line) for found in result.check.failing] == [("py/kit/xe.py", 2)]
    assert "no_such_package" in result.not_checked[0]


def test_a_repair_leaves_the_backend_a_specialisation_that_its_code_picks(sides):
    special = "template <> struct Limits<bool> {\n  static int most() { return 2; }\n"
    sides.change(LAST, f"{special}  static int paired() {{ return make_pair(1); }}\n}};\n{LAST}", tag="v1.1.0")
    result = forksync.sync("v1.1.0", **sides.both)
    assert result.status == "merged"
    assert f"{special}#if !defined(PORT)" in (sides.worktree(result).path / API).read_text()


def test_a_wrapper_does_not_go_in_where_an_inherited_member_has_its_name(sides):
    share(sides, {"include/base.h": "#pragma once\nstruct Group { int Lane() { return 7; } };\n"})
    sides.fork.edit("include/base.h", "struct", '#include "wrappers.h"\nstruct').commit()
    block = '#include "base.h"\n#include "builtins.h"\nstruct Block : Group {\n  int id() { return threadIdx.x; }\n};\n'
    sides.change("= 4", "= 8", tag="v1.1.0", files={"include/block.h": block})
    result = forksync.sync("v1.1.0", **sides.both)
    assert "Lane" not in (sides.worktree(result).path / "include/block.h").read_text()


def test_plain_check_passes_on_a_merge_that_has_passed(sides):
    sides.fork.edit(API, "most() { return 1; }", "most(int) { return 1; }")
    pinned = 'base = "v1.0.0"\n' + (sides.fork.path / "forksync.toml").read_text()
    sides.fork.commit({"forksync.toml": pinned})
    sides.change("= 4", "= 8", tag="v1.1.0")
    assert not forksync.check(**sides.both).passed
    result = forksync.sync("v1.1.0", **sides.both)
    assert result.status == "merged" and any("has new entries" in note for note in result.record.notes)
    checked = forksync.check(sides.worktree(result), sides.upstream)
    assert checked.passed and "kTile" not in {found.symbol.rpartition("::")[2] for found in checked.findings}


def test_the_patch_for_a_stale_copy_is_one_command(sides):
    steps = "".join(f"  total += width * {number};\n" for number in range(12))
    original = f"inline int sum(int width) {{\n  int total = 0;\n{steps}  return total;\n}}\n"
    share(sides, {"include/sm90.h": original})
    sides.fork.commit({"include/xe_sum.h": original.replace("sum", "xe_sum")})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"include/sm90.h": original.replace("* 5;", "* 55;")})
    said = run_cli("sync", "--to", "v1.1.0", "--upstream", sides.upstream, cwd=sides.fork).stdout
    subprocess.run(next(line for line in said.splitlines() if " apply " in line), shell=True, check=True)
    assert "* 55;" in (sides.fork.path.with_name("fork-sync-v1.1.0") / "include/xe_sum.h").read_text()


def test_a_pick_outside_the_headers_that_was_reverted_can_be_picked_again(sides):
    fix = sides.upstream.commit({"README.md": "Library 2\n"})
    first = forksync.pick([fix], **sides.both)
    sides.fork.git("merge", "--quiet", first.record.branch)
    assert forksync.pick([fix], **sides.both, branch="again").status == "up-to-date"
    write_tree(sides.fork.path, {"README.md": "Library 1\n"})
    sides.fork.commit()
    assert forksync.pick([fix], **sides.both, branch="again").status == "merged"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  static int most", "  Limits() { make_pair(1); }\n  static int most"),
        (LAST, f"inline int operator+(Limits<int>, Limits<int>) {{ return make_pair(1); }}\n{LAST}"),
        ("  static int most", "  static int square() { return make_pair(1); }\n  static int most"),
    ],
)
def test_a_repair_hides_nothing_that_the_backends_old_code_could_pick(sides, old, new):
    sides.change(old, new, tag="v1.1.0")
    assert [rule for rule, _ in failing(sides)] == ["merge_backend_broken"]


def test_a_merge_that_took_only_the_version_is_not_believed(sides):
    sides.change("= 4", "= 8", tag="v1.0.5", files={"README.md": "Library 2\n", "VERSION": "1.0.5\n"})
    sides.fork.git("pull", "--quiet", "--no-rebase", "--strategy=ours", "--no-commit", "upstream", "main")
    sides.fork.commit({"VERSION": "1.0.5\n"})
    target = sides.change("return 1;", "return 2;", tag="v1.1.0")
    assert forksync.sync("v1.1.0", **sides.both).passed
    assert sides.fork.git("diff", "sync/v1.1.0", target, "--", API, "README.md") == ""
