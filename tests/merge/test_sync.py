"""`forksync sync` on real repositories."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from workbench import FORKSYNC, LIBRARY, Repo, run_cli, write_tree

import forksync
from forksync import ForksyncError

HEADER = "include/lib.h"


def checkout_state(repo):
    return repo.git("status", "--porcelain=v2", "--branch"), repo.git("diff"), repo.git("stash", "list")


def release(upstream, name, files=None):
    commit = upstream.commit(files, f"Release {name}")
    upstream.git("tag", name)
    return commit


@pytest.fixture
def clashing(upstream, fork):
    """Both sides have changed one constant, and upstream has added a function beside it."""
    upstream.edit(HEADER, "kTile = 16;", "kTile = 32;\nint added();")
    release(upstream, "v1.1.0")
    fork.edit(HEADER, "kTile = 16", "kTile = 8").commit()
    result = forksync.sync("v1.1.0", fork, upstream)
    assert (result.status, result.remaining) == ("conflicts", (HEADER,))
    return Repo(Path(result.record.worktree))


@pytest.mark.parametrize("bare", [False, True])
def test_a_squashed_fork_gets_a_real_merge_from_the_true_base(upstream, fork, tmp_path, bare):
    release(upstream, "v1.1.0", {HEADER: LIBRARY.replace("16", "24")})
    target = release(upstream, "v1.2.0", {HEADER: LIBRARY.replace("16", "32")})
    head = fork.commit({HEADER: LIBRARY.replace("16", "24"), "own.txt": "ours\n"}, "Squash v1.1.0")
    if bare:
        fork, upstream = (repo.clone(tmp_path / f"{repo.path.name}.git", "--bare") for repo in (fork, upstream))

    run = run_cli("sync", "--to", "v1.2.0", "--fork", fork, "--upstream", upstream, "--format", "json")

    assert (run.status, run.json["status"], run.json["conflicts"]) == (0, "merged", [])
    assert fork.git("rev-parse", "sync/v1.2.0^@").split() == [head, target]
    assert fork.git("merge-base", "sync/v1.2.0", target) == target
    worktree = Repo(Path(run.json["worktree"]))
    assert (worktree.path / HEADER).read_text() == LIBRARY.replace("16", "32")
    assert worktree.git("status", "--porcelain") == ""
    assert fork.git("rev-parse", "main") == head
    fork.git("fsck", "--connectivity-only")


def test_a_fork_that_shares_no_commit_with_upstream_is_merged(upstream, tmp_path):
    copy = Repo.create(tmp_path / "copy", {HEADER: LIBRARY, "own.txt": "ours\n"})
    release(upstream, "v1.1.0", {HEADER: LIBRARY + "int added();\n"})
    assert forksync.sync("v1.1.0", copy, upstream).status == "merged"
    assert copy.git("show", f"sync/v1.1.0:{HEADER}").endswith("int added();")


def test_the_users_checkout_and_hooks_are_left_alone(upstream, fork, tmp_path):
    release(upstream, "v1.1.0", {"include/new.h": "int added();\n"})
    for hook in ("post-checkout", "pre-commit", "post-merge", "reference-transaction"):
        write_tree(fork.path / ".git/hooks", {hook: f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    write_tree(fork.path, {"staged.txt": "a", "untracked.txt": "b"})
    fork.git("add", "staged.txt")
    fork.edit(HEADER, "16", "17")
    for hook in (fork.path / ".git/hooks").iterdir():
        hook.chmod(0o755)
    before = checkout_state(fork)
    result = forksync.sync("v1.1.0", fork, upstream)
    assert (result.status, checkout_state(fork)) == ("merged", before)
    assert result.record.notes == ("Uncommitted edits to the fork's headers are left out.",)
    assert not (tmp_path / "ran").exists()


def test_a_conflict_is_left_as_git_would_leave_it(clashing, fork):
    assert clashing.git("status", "--porcelain") == f"UU {HEADER}"
    assert "kTile = 16" in clashing.git("show", f":1:{HEADER}")
    assert (
        "<<<<<<< fork\nconstexpr int kTile = 8;\n=======\nconstexpr int kTile = 32;\nint added();\n>>>>>>> v1.1.0\n"
        in (clashing.path / HEADER).read_text()
    )
    clashing.git("add", HEADER)
    run = run_cli("sync", "--continue", cwd=fork)
    assert run.status == 1
    assert f"  {HEADER}: 1 hunk: both sides changed the same or neighbouring lines\n" in run.stdout


@pytest.mark.parametrize("way", ["edit", "add", "commit"])
def test_continue_finishes_however_far_the_person_got(clashing, upstream, fork, way):
    write_tree(clashing.path, {HEADER: (upstream.path / HEADER).read_text()})
    if way != "edit":
        clashing.git("add", HEADER)
    if way == "commit":
        clashing.git("commit", "--no-edit")
    assert run_cli("sync", "--continue", cwd=clashing).status == 0
    assert clashing.git("rev-parse", "HEAD^@").split() == [repo.git("rev-parse", "main") for repo in (fork, upstream)]
    assert clashing.git("log", "-1", "--format=%s") == "Merge upstream v1.1.0"
    assert clashing.git("status", "--porcelain") == ""
    with pytest.raises(ForksyncError, match="No sync is under way"):
        forksync.sync(fork=fork, abort=True)


def test_a_lost_upstream_hunk_fails_the_check_until_it_is_mended(clashing, upstream, fork):
    clashing.git("checkout", "--ours", HEADER)
    result = forksync.sync(fork=fork, resume=True)
    assert result.status == "check-failed"
    assert "lib::added" in {finding.symbol for finding in result.check.failing}
    write_tree(clashing.path, {HEADER: (upstream.path / HEADER).read_text()})
    assert forksync.sync(fork=fork, resume=True).status == "merged"
    assert clashing.git("rev-parse", "HEAD~1^2") == upstream.git("rev-parse", "main")


def test_abort_removes_the_branch_and_keeps_the_edits_within_reach(clashing, upstream, fork):
    write_tree(clashing.path, {HEADER: "// half done\n"})
    run = run_cli("sync", "--abort", "--format", "json", cwd=clashing)
    assert (run.status, clashing.path.exists()) == (0, False)
    assert fork.git("branch", "--format=%(refname:short)") == "main"
    assert len(fork.git("worktree", "list").splitlines()) == 1
    assert fork.git("show", f"{run.json['commit']}:{HEADER}") == "// half done"
    assert forksync.sync("v1.1.0", fork, upstream).status == "conflicts"


def test_starting_the_same_sync_again_keeps_the_edits(clashing, upstream, fork):
    clashing.edit(HEADER, "kTile = 8", "kTile = 9")
    assert forksync.sync("v1.1.0", fork, upstream).remaining == (HEADER,)
    assert "kTile = 9" in (clashing.path / HEADER).read_text()


def test_a_deleted_file_needs_an_explicit_choice(upstream, fork):
    release(upstream, "v1.1.0", {"notes.txt": "old\n", "include/b.h": "int b();\n"})
    fork.git("pull", "--quiet", "upstream", "main")
    fork.commit({"notes.txt": "ours\n"})
    release(upstream, "v1.2.0", {"notes.txt": None, "include/c.h": "int c();\n"})
    first = forksync.sync("v1.2.0", fork, upstream)
    assert [(c.cause, c.resolver) for c in first.record.conflicts] == [("deleted-by-upstream", None)]
    assert forksync.sync(fork=fork, resume=True).remaining == ("notes.txt",)
    Repo(Path(first.record.worktree)).git("rm", "notes.txt")
    assert forksync.sync(fork=fork, resume=True).status == "merged"


@pytest.mark.parametrize("word", ["index-pack", "checkout-index", "--index-info", "update-ref", "--quit"])
def test_a_kill_at_any_step_is_made_good_by_running_again(upstream, fork, tmp_path, word):
    target = release(upstream, "v1.1.0", {"include/new.h": "int added();\n"})
    head, before = fork.commit({"own.txt": "ours\n"}), checkout_state(fork)
    # A git that kills the whole run when it is asked for this step in the fork or its worktree.
    real = subprocess.run(["sh", "-c", "command -v git"], capture_output=True, text=True).stdout.strip()
    script = f'#!/bin/sh\ncase "$PWD $* " in {fork.path}*" {word} "*) kill -KILL 0;; esac\nexec {real} "$@"\n'
    (write_tree(tmp_path / "bin", {"git": script}) / "git").chmod(0o755)
    command = [*FORKSYNC, "sync", "--to", "v1.1.0", "--fork", str(fork), "--upstream", str(upstream)]
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    killed = subprocess.run(command, env=environment, capture_output=True, start_new_session=True)
    assert (killed.returncode, checkout_state(fork)) == (-signal.SIGKILL, before)

    assert forksync.sync("v1.1.0", fork, upstream).status == "merged"
    assert fork.git("rev-parse", "sync/v1.1.0^@").split() == [head, target]


def test_a_blob_that_the_clones_lack_stays_in_the_merge(upstream, tmp_path):
    upstream.commit({"picture.png": b"\0large"})
    fork = upstream.clone(tmp_path / "lacking", "--no-local")
    blob = upstream.git("rev-parse", "HEAD:picture.png")
    release(upstream, "v1.1.0", {"picture.png": None, "moved/other.png": b"\0other", "include/new.h": "int b();\n"})
    other = upstream.git("rev-parse", "HEAD:moved/other.png")
    for name in (blob, other):
        with contextlib.suppress(FileNotFoundError):
            (upstream.path / ".git/objects" / name[:2] / name[2:]).unlink()
    assert forksync.sync("v1.1.0", fork, f"{upstream}#main").status == "new-folder"
    assert forksync.sync(fork=fork, resume=True, accept_folder=["moved"]).status == "merged"
    assert other in fork.git("ls-tree", "-r", "sync/v1.1.0")


def test_a_revision_that_is_merged_already_makes_no_branch(upstream, fork):
    assert forksync.sync("v1.0.0", fork, upstream).status == "up-to-date"
    assert fork.git("branch", "--format=%(refname:short)") == "main"


def test_in_one_repository_a_branch_name_means_upstreams_branch(upstream, fork):
    target = upstream.commit({"include/new.h": "int added();\n"})
    fork.commit({"own.txt": "ours\n"})
    fork.git("fetch", "--quiet", "upstream")
    assert forksync.sync("main", fork).record.target_commit == target


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "Name what to merge"),
        (("--to", "v9"), "has no ref 'v9'"),
        (("--to=--upload-pack=x",), "is not a git ref"),
        (("--to", "v1.1.0"), "older than the fork's base v1.2.0"),
        (("--to", "v1.3.0", "--branch", "main"), "The branch main already exists"),
        (("--to", "v1.3.0", "--branch", "a..b"), "not a valid branch name"),
        (("--to", "v1.3.0", "--worktree", "include"), "already exists"),
        (("--continue",), "No sync is under way"),
        (("--continue", "--abort"), "exclude each other"),
    ],
)
def test_bad_input_changes_nothing(upstream, fork, options, cause):
    for minor in (1, 2, 3):
        release(upstream, f"v1.{minor}.0", {HEADER: LIBRARY.replace("16", str(minor))})
    fork.commit({HEADER: LIBRARY.replace("16", "2")})
    before = fork.git("for-each-ref"), fork.git("worktree", "list"), checkout_state(fork)
    run = run_cli("sync", "--upstream", upstream, *options, cwd=fork)
    assert run.status == 2
    assert cause in run.stderr
    assert (fork.git("for-each-ref"), fork.git("worktree", "list"), checkout_state(fork)) == before


@pytest.mark.parametrize("nested", ["fork", "fork at a ref", "upstream"])
def test_a_library_in_a_subfolder_is_refused(upstream, fork, tmp_path, nested):
    outer = Repo.create(tmp_path / "outer", {f"lib/{HEADER}": LIBRARY})
    inner = f"{outer}/lib" + "#main" * (nested != "fork")
    sides = {"fork": fork, "upstream": inner} if nested == "upstream" else {"fork": inner, "upstream": upstream}
    for command in (forksync.sync, forksync.report):
        with pytest.raises(ForksyncError, match="is the folder lib/ of"):
            command(to="main" if command is forksync.sync else (), **sides)


def test_upstreams_branch_may_be_named_as_the_forks_clone_knows_it(upstream, fork):
    commit = upstream.commit({"NEWS": "More\n"})
    assert forksync.sync("upstream/main", fork, upstream).record.target_commit == commit
