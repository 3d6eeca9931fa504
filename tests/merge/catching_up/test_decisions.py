"""What a person decides once: licences, the fork's side of a file, and resolutions."""

import pytest
from workbench import run_cli, write_tree

import forksync
from forksync.merge.trial.licences import is_covered, licences_of

API = "include/api.h"
CLOSED = "# SPDX-License-Identifier: LicenseRef-Closed\n"


@pytest.fixture
def stopped(sides):
    sides.configure('accepted_folders = ["compiler"]\n')
    sides.change("= 4", "= 8", tag="v1.1.0", files={"compiler/a.py": CLOSED, "compiler/sub/b.py": "b = 1\n"})
    return forksync.sync("v1.1.0", **sides.both)


def test_a_new_licence_stops_the_sync_until_it_is_accepted(sides, stopped):
    assert (stopped.status, stopped.commit) == ("new-licence", None)
    run = run_cli("sync", "--continue", "--format", "json", cwd=sides.fork)
    assert (run.status, run.json["incoming"]["folders"]) == (1, [{"path": "compiler", "files": 2, "bytes": 51}])
    assert run.json["incoming"]["licences"] == [{"id": "LicenseRef-Closed", "paths": ["compiler/a.py"]}]
    with pytest.raises(forksync.ForksyncError, match="The new ones are: LicenseRef-Closed"):
        forksync.sync(fork=sides.fork, resume=True, accept_licence=["MIT"])
    assert forksync.sync(fork=sides.fork, resume=True, accept_licence=["LicenseRef-Closed"]).status == "merged"
    assert "compiler/a.py" in sides.fork.git("ls-tree", "-r", "sync/v1.1.0")


def test_a_dropped_licence_stays_out_of_later_merges(sides, stopped):
    assert forksync.sync(fork=sides.fork, resume=True, drop_licence=["LicenseRef-Closed"]).status == "merged"
    sides.fork.git("merge", "--quiet", "sync/v1.1.0")
    sides.change("= 8", "= 9", tag="v1.2.0", files={"compiler/a.py": CLOSED + "a = 1\n", "compiler/c.py": CLOSED})
    assert forksync.sync("v1.2.0", **sides.both).status == "merged"
    assert sides.fork.git("ls-tree", "-r", "--name-only", "sync/v1.2.0", "compiler") == "compiler/sub/b.py"


def test_new_terms_in_one_licence_file_are_one_decision(sides):
    terms = "Redistribution and use in source and binary forms are permitted.\n"
    sides.upstream.commit({"LICENSE.txt": terms})
    sides.fork.git("pull", "--quiet", "--no-rebase", "upstream", "main")
    added = "\nThe folder dsl is under an End User License Agreement.\n"
    sides.change("= 4", "= 8", tag="v1.1.0", files={"LICENSE.txt": terms + added})
    assert [licence.paths for licence in forksync.sync("v1.1.0", **sides.both).licences] == [("LICENSE.txt",)]


@pytest.mark.parametrize(("key", "files"), [("accepted_licences", ["EULA.txt"]), ("dropped_licences", [])])
def test_the_name_that_the_first_release_gave_to_a_licence_still_matches(sides, key, files):
    config = (sides.fork.path / "forksync.toml").read_text()
    sides.fork.commit({"forksync.toml": f'{config}{key} = ["LicenseRef-text-c6c6fb42"]\n'})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"EULA.txt": "Copyright Acme Inc.\nUse it on Acme machines.\n"})
    assert forksync.sync("v1.1.0", **sides.both).status == "merged"
    assert sides.fork.git("ls-tree", "--name-only", "sync/v1.1.0", "EULA.txt").split() == files


@pytest.mark.parametrize(
    ("path", "text", "licences"),
    [
        ("a.h", "/* SPDX-License-Identifier: MIT OR GPL-2.0 */\r\n", ["MIT OR GPL-2.0"]),
        ("a.md", "<!-- SPDX-License-Identifier: CC-BY-4.0 -->\n", ["CC-BY-4.0"]),
        ("a.py", 'TAG = "SPDX-License-Identifier: MIT"\n', []),
        ("a.h", "// Copyright 2020 X. SPDX-License-Identifier: AGPL-3.0-only\n", ["AGPL-3.0-only"]),
        (
            "a.h",
            "// SPDX-License-Identifier: MIT\nint a;\n/* terms of the GNU\n * General Public License */",
            ["MIT", "GPL"],
        ),
        (
            "a.h",
            "// SPDX-License-Identifier: BSD-2-Clause\n// Redistribution and use in source and binary forms",
            ["BSD-2-Clause"],
        ),
        ("x/license.GPLv3", "GNU GENERAL PUBLIC LICENSE\nVersion 3\n", ["GPL"]),
        ("a.h", "// Copyright 2020 X.\n\n// A lock. It may not be copied.\n", []),
        ("copying.md", "How tiles are copied.\n", []),
        ("license.py", "def check(): pass\n", []),
        ("a.c", "// Licensed under the Apache\n// License, Version 2.0\n", ["Apache-2.0"]),
    ],
)
def test_the_licence_that_a_file_states(path, text, licences):
    assert licences_of(path, text) == licences


def test_an_expression_is_new_only_if_it_needs_a_new_licence():
    expressions = ("mit OR GPL", "MIT AND GPL", "(GPL OR MIT) AND MIT", "MIT WITH Exception")
    assert [is_covered(expression, ["MIT"]) for expression in expressions] == [True, False, True, False]


def test_keep_fork_keeps_the_file_and_lists_what_upstream_did_to_it(sides):
    sides.configure('keep_fork = ["README.md"]\n')
    sides.fork.commit({"README.md": "Port 1\n"})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"README.md": "Library 2\n"})
    result = forksync.sync("v1.1.0", **sides.both)
    assert (result.status, sides.fork.git("show", "sync/v1.1.0:README.md")) == ("merged", "Port 1")
    assert [(o.path, o.reason, o.change) for o in result.omissions] == [
        ("README.md", "keep-fork", "-Library 1\n+Library 2")
    ]


def test_a_resolution_is_offered_again_and_not_taken_unseen(sides):
    sides.fork.commit({"README.md": "Port 1\n"})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"README.md": "Library 2\n"})
    write_tree(sides.worktree(forksync.sync("v1.1.0", **sides.both)).path, {"README.md": "Port 2\n"})
    forksync.sync(fork=sides.fork, abort=True)
    again = forksync.sync("v1.1.0", **sides.both)
    assert (again.status, again.offered) == ("conflicts", ("README.md",))
    assert forksync.sync(fork=sides.fork, resume=True).status == "merged"
    assert sides.fork.git("show", "sync/v1.1.0:README.md") == "Port 2"


def test_step_stops_at_the_first_release_that_needs_a_person(sides):
    sides.fork.commit({"README.md": "Port 1\n"})
    first = sides.change("= 4", "= 5", tag="v1.1.0")
    sides.change("= 5", "= 6", tag="v1.2.0", files={"README.md": "Library 2\n"})
    last = sides.change("= 6", "= 7", tag="v1.3.0")
    result = forksync.sync("v1.3.0", **sides.both, step=True)
    assert (result.record.target, result.remaining) == ("v1.2.0", ("README.md",))
    assert sides.fork.git("rev-parse", "sync/v1.1.0^2") == first
    write_tree(sides.worktree(result).path, {"README.md": "Port 2\n"})
    assert forksync.sync(fork=sides.fork, resume=True).status == "merged"
    assert sides.fork.git("rev-parse", "sync/v1.3.0^2") == last
    assert "= 7" in sides.fork.git("show", f"sync/v1.3.0:{API}")


@pytest.mark.parametrize(
    "files",
    [
        {"LICENSE": "Ours\nOn our hardware only.\n"},
        {"NOTICE": "Tools\n\nThese may not be redistributed.\n"},
        {"include/Copying.lib": "Theirs\n"},
        {"b.cpp": "/* Copyright 2026 Up. Any disclosure is strictly\n * prohibited. */\nint b();\n"},
    ],
)
def test_terms_without_a_name_stop_the_sync_too(sides, files):
    sides.change("= 4", "= 8", tag="v1.1.0", files=files)
    (licence,) = forksync.sync("v1.1.0", **sides.both).licences
    assert licence.paths == tuple(files)
    assert forksync.sync(fork=sides.fork, resume=True, drop_licence=[licence.id]).status == "merged"
    assert sides.fork.git("diff", "main", "sync/v1.1.0", "--", *files) == ""


def test_a_file_that_moves_to_a_dropped_licence_stays_where_it_was(sides):
    text = "".join(f"x{number} = 1\n" for number in range(30))
    sides.upstream.commit({"gen.py": text})
    sides.fork.git("pull", "--quiet", "--no-rebase", "upstream", "main")
    sides.change("= 4", "= 8", tag="v1.1.0", files={"gen.py": None, "generate.py": CLOSED + text})
    assert forksync.sync("v1.1.0", **sides.both).status == "new-licence"
    assert forksync.sync(fork=sides.fork, resume=True, drop_licence=["LicenseRef-Closed"]).status == "merged"
    assert sides.fork.git("diff", "--name-only", "main", "sync/v1.1.0").split() == ["forksync.toml", API]


@pytest.mark.parametrize("way", ["option", "branch", "clone"])
def test_a_new_top_level_folder_is_a_decision_and_an_edit_of_the_config_takes_effect(sides, way):
    sides.change("= 4", "= 8", tag="v1.1.0", files={f"operators/{number}.py": f"a = {number}\n" for number in range(9)})
    run = run_cli("sync", "--to", "v1.1.0", "--upstream", sides.upstream, cwd=sides.fork)
    assert run.status == 1 and "--drop-folder operators" in run.stdout
    if way != "option":
        folder = sides.fork.path.with_name("fork-sync-v1.1.0") if way == "branch" else sides.fork.path
        write_tree(folder, {"forksync.toml": (folder / "forksync.toml").read_text() + 'dropped = ["operators/"]\n'})
    result = forksync.sync(fork=sides.fork, resume=True, drop_folder=["operators/"] if way == "option" else [])
    assert result.status == "merged" and {omission.reason for omission in result.omissions} == {"dropped"}
    assert sides.fork.git("ls-tree", "sync/v1.1.0", "operators") == ""


def test_keep_fork_is_offered_once_the_forks_side_was_kept_and_saves_what_it_overwrites(sides):
    sides.fork.commit({"README.md": "Port 1\n"})
    for number in (1, 2, 3):
        sides.change(f"= {number + 3}", f"= {number + 4}", tag=f"v1.{number}.0", files={"README.md": f"v{number}\n"})
    worktree = sides.worktree(forksync.sync("v1.3.0", **sides.both, step=True))
    write_tree(worktree.path, {"README.md": "Port 1\n"})
    assert "--keep-fork README.md" in run_cli("sync", "--continue", cwd=worktree).stdout
    write_tree(worktree.path, {"README.md": "Half done\n"})
    assert forksync.sync(fork=worktree, resume=True, keep_fork=["README.md"]).status == "merged"
    assert sides.fork.git("show", "sync/v1.3.0:README.md") == "Port 1"
    assert [file.read_text() for file in sides.fork.path.glob(".git/forksync/*.saved/README.md")] == ["Half done\n"]


@pytest.mark.parametrize("files", [{"README.md": "a\nb\nboth\n"}, {"README.md": "a\nb\n", "NOTES": "both\n"}])
def test_a_resolution_that_was_only_part_of_the_work_is_not_replayed(sides, files):
    sides.upstream.commit({"README.md": "old\na\nb\n"})
    sides.fork.git("pull", "--quiet", "--no-rebase", "upstream", "main")
    sides.fork.commit({"README.md": "ours\na\nb\n"})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"README.md": "theirs\na\nb\n"})
    write_tree(sides.worktree(forksync.sync("v1.1.0", **sides.both)).path, files)
    forksync.sync(fork=sides.fork, abort=True)
    assert forksync.sync("v1.1.0", **sides.both).record.offered == ()


def test_accepting_a_loss_covers_only_the_hunks_that_were_shown(sides):
    sides.fork.commit({"README.md": "Port 1\n"})
    sides.change("return 1;", "return 2;")
    sides.change("= 4", "= 8", tag="v1.1.0", files={"README.md": "Library 2\n"})
    worktree = sides.worktree(forksync.sync("v1.1.0", **sides.both))
    write_tree(worktree.edit(API, "= 8", "= 4").path, {"README.md": "Port 2\n"})
    assert len(forksync.sync(fork=sides.fork, resume=True).lost) == 1
    worktree.edit(API, "return 2;", "return 1;")
    (lost,) = forksync.sync(fork=sides.fork, resume=True, accept_loss=[API]).lost
    assert lost.symbols == ("lib::Limits::most",)


def test_a_small_edit_of_a_long_conflict_is_shown_by_itself(sides):
    rows = "".join(f"row {number}\n" for number in range(200))
    sides.upstream.commit({"README.md": rows})
    sides.fork.git("pull", "--quiet", "--no-rebase", "upstream", "main")
    sides.fork.commit({"README.md": "Port\n"})
    sides.change("= 4", "= 8", tag="v1.1.0", files={"README.md": rows.replace("row 150", "line 150")})
    said = run_cli("sync", "--to", "v1.1.0", "--upstream", sides.upstream, cwd=sides.fork).stdout
    assert "+line 150" in said and "row 100" not in said
