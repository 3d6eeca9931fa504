"""What a person decides once: licences, the fork's side of a file, and resolutions."""

import pytest
from workbench import run_cli, write_tree

import forksync
from forksync.merge.trial.licences import is_covered, licences_of

API = "include/api.h"
CLOSED = "# SPDX-License-Identifier: LicenseRef-Closed\n"


@pytest.fixture
def stopped(sides):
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


@pytest.mark.parametrize(
    ("path", "text", "licences"),
    [
        ("a.h", "/* SPDX-License-Identifier: MIT OR GPL-2.0 */\r\n", ["MIT OR GPL-2.0"]),
        ("a.md", "<!-- SPDX-License-Identifier: CC-BY-4.0 -->\n", ["CC-BY-4.0"]),
        ("a.py", 'TAG = "SPDX-License-Identifier: MIT"\n', []),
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
