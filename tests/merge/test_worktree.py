"""What `--continue` commits, and what `--abort` keeps."""

import os
import shutil
from pathlib import Path

import pytest
from workbench import LIBRARY, Repo, write_tree

import forksync
from forksync import ForksyncError

HEADER = "include/lib.h"


@pytest.fixture
def start(upstream, fork):
    """Starts a sync that stops at docs/notes."""

    def run(ours=None, theirs=None, name="docs/notes"):
        fork.commit({name: "ours\n", **(ours or {})})
        upstream.commit({name: "theirs\n", **(theirs or {})})
        upstream.git("tag", "v2.0.0")
        result = forksync.sync("v2.0.0", fork, upstream)
        assert result.status == "conflicts"
        return Repo(Path(result.record.worktree))

    return run


def resolve(fork, worktree):
    write_tree(worktree.path, {"docs/notes": "both\n"})
    return forksync.sync(fork=fork, resume=True)


@pytest.mark.parametrize("attributes", ["* text eol=lf\n", "* text eol=crlf\n", "*.png filter=upper\n"])
def test_a_file_that_nobody_edited_keeps_its_bytes(start, upstream, fork, attributes):
    fork.git("config", "filter.upper.clean", "tr a-z A-Z")
    worktree = start({".gitattributes": attributes}, {"a.png": b"png\r\n\x1a\n\0\r\n"})
    os.utime(worktree.path / "a.png", (1, 1))
    assert resolve(fork, worktree).status == "merged"
    assert worktree.git("rev-parse", "HEAD:a.png") == upstream.git("rev-parse", "HEAD:a.png")


def test_continue_commits_what_the_check_reads_and_names_the_rest(start, fork):
    worktree = start({".gitignore": "*.toml\n"}, {HEADER: LIBRARY + "int added();\n"})
    write_tree(worktree.path, {HEADER: LIBRARY, "include/new.h": "int fresh();\n", "scratch.log": ""})
    assert resolve(fork, worktree).status == "check-failed"
    write_tree(worktree.path, {"forksync.toml": '[[waiver]]\nsymbol = "added"\nreason = "meant"\n'})
    result = forksync.sync(fork=worktree, resume=True)
    assert result.status == "merged"
    assert {"forksync.toml", "include/new.h"} <= set(worktree.git("ls-tree", "-r", "--name-only", "HEAD").split())
    assert worktree.git("status", "--porcelain") == "?? scratch.log"
    assert result.record.notes[-1].endswith(": scratch.log")


def test_an_edit_that_git_was_told_to_overlook_is_committed(start, fork):
    worktree = start()
    worktree.git("update-index", "--assume-unchanged", HEADER)
    worktree.edit(HEADER, "#pragma once", "#pragma once\n// noted")
    assert resolve(fork, worktree).status == "merged"
    assert "// noted" in worktree.git("show", f"HEAD:{HEADER}")


def test_a_conflict_in_a_file_whose_name_is_not_utf8_is_seen_through(start, fork):
    name = os.fsdecode(b"caf\xe9")
    worktree = start(name=name)
    worktree.git("add", "--all")
    assert forksync.sync(fork=fork, resume=True).status == "conflicts"
    write_tree(worktree.path, {name: "both\n"})
    assert forksync.sync(fork=fork, resume=True).status == "merged"


def test_a_files_own_marker_line_is_no_conflict(start, fork):
    worktree = start({"docs/notes": "<<<<<<< example\nours\n"})
    write_tree(worktree.path, {"docs/notes": "<<<<<<< example\nboth\n"})
    assert forksync.sync(fork=fork, resume=True).status == "merged"


def test_the_merge_is_signed_if_git_is_set_to_sign(start, fork, tmp_path):
    worktree = start()
    signer = "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\necho signature\n"
    (write_tree(tmp_path, {"sign": signer}) / "sign").chmod(0o755)
    fork.git("config", "commit.gpgsign", "true")
    fork.git("config", "gpg.program", "false")
    with pytest.raises(ForksyncError, match="failed to sign"):
        resolve(fork, worktree)
    fork.git("config", "gpg.program", tmp_path / "sign")
    assert resolve(fork, worktree).status == "merged"
    assert "gpgsig signature" in worktree.git("cat-file", "commit", "HEAD")


@pytest.mark.parametrize("ending", ["resume", "abort"])
@pytest.mark.parametrize("move", ["by git", "by hand", "the clone", "both"])
def test_a_sync_ends_after_a_move(start, fork, tmp_path, move, ending):
    folder, clone = write_tree(start().path, {"docs/notes": "both\n"}), fork.path
    home = write_tree(tmp_path / "elsewhere", {})
    if move == "by git":
        fork.git("worktree", "move", folder, home)
    if move in ("the clone", "both"):
        clone = clone.rename(home / clone.name)
    if move != "the clone":
        folder = home / folder.name if move == "by git" else folder.rename(home / folder.name)
    result = forksync.sync(fork=folder if move == "by hand" else clone, **{ending: True})
    assert Repo(clone).git("show", f"{result.commit}:docs/notes") == "both"
    assert (result.passed, folder.exists()) == (True, ending == "resume")


@pytest.mark.parametrize("ending", ["resume", "abort"])
@pytest.mark.parametrize("made_sparse", ["the clone", "the worktree"])
def test_a_sync_ends_in_a_sparse_checkout(start, fork, made_sparse, ending):
    fork.commit({"docs/notes": "first\n", "other/kept": "kept\n"})
    if made_sparse == "the clone":
        fork.git("sparse-checkout", "set", "include", "docs")
    worktree = start()
    if made_sparse == "the worktree":
        worktree.git("sparse-checkout", "set", "include")
    write_tree(worktree.path, {"docs/notes": "both\n"})
    result = forksync.sync(fork=fork, **{ending: True})
    assert result.passed
    assert [fork.git("show", f"{result.commit}:{path}") for path in ("docs/notes", "other/kept")] == ["both", "kept"]


def test_abort_keeps_every_commit_and_every_version_through_a_cleanup(start, fork):
    worktree = start()
    on_branch = worktree.commit({"docs/notes": "resolved\n"})
    worktree.git("switch", "--detach", "main")
    left_behind = worktree.commit({"tried": "x\n"})
    worktree.git("switch", "--detach", "main")
    write_tree(worktree.path, {"staged": "first\n"})
    worktree.git("add", "staged")
    write_tree(worktree.path, {"staged": "second\n", "new": "new\n"})
    rescue = forksync.sync(fork=fork, abort=True).commit
    fork.git("gc", "--quiet", "--prune=now")
    assert {on_branch, left_behind} <= set(fork.git("rev-list", rescue).split())
    assert [fork.git("show", f"{rescue}:{path}") for path in ("staged", "new")] == ["second", "new"]
    assert "+first" in fork.git("log", "--patch", rescue)
    assert not worktree.path.exists()


def test_abort_of_an_untouched_sync_leaves_no_trace(start, fork):
    worktree = start()
    assert forksync.sync(fork=fork, abort=True).record.notes == ()
    assert (worktree.path.exists(), fork.git("for-each-ref", "refs/forksync", "refs/heads/sync")) == (False, "")


def test_abort_leaves_ignored_files_and_other_repositories(start, fork):
    worktree = start({".gitignore": "*.local\n"})
    write_tree(worktree.path, {"docs/mine.local": "mine\n"})
    inner = Repo.create(worktree.path / "inner", {"file": "x\n"})
    assert "stays" in forksync.sync(fork=fork, abort=True).record.notes[-1]
    assert sorted(path.name for path in worktree.path.glob("*/*")) == [".git", "file", "mine.local"]
    inner.git("fsck")


@pytest.mark.parametrize("branch", ["other", "sync/v2.0.0"])
def test_abort_leaves_a_worktree_that_the_sync_did_not_make(start, fork, branch):
    worktree = start()
    fork.git("worktree", "remove", "--force", worktree)
    fork.git("branch", "other")
    fork.git("worktree", "add", worktree, branch)
    if branch == "other":
        forksync.sync(fork=fork, abort=True)
    else:
        with pytest.raises(ForksyncError, match="did not make"):
            forksync.sync(fork=fork, abort=True)
    assert (worktree.git("status", "--porcelain"), worktree.git("branch", "--show-current")) == ("", branch)


def test_abort_in_a_copy_of_the_clone_leaves_the_originals_worktree(start, fork, tmp_path):
    worktree = start()
    forksync.sync(fork=shutil.copytree(fork.path, tmp_path / "copy"), abort=True)
    assert resolve(fork, worktree).status == "merged"


def test_abort_does_not_follow_a_link_that_took_a_folders_place(start, fork, tmp_path):
    worktree = start()
    outside = (worktree.path / "include").rename(tmp_path / "outside")
    (worktree.path / "include").symlink_to(outside)
    rescue = forksync.sync(fork=fork, abort=True).commit
    assert ((outside / "lib.h").read_text(), worktree.path.exists()) == (LIBRARY, False)
    assert fork.git("ls-tree", rescue, "include").startswith("120000")


def test_a_checkout_that_a_filter_stops_is_made_again(upstream, fork):
    upstream.commit({".gitattributes": "*.bin filter=store\n", "z.bin": "pointer\n"})
    for name, value in (("required", "true"), ("smudge", "false"), ("clean", "cat")):
        fork.git("config", f"filter.store.{name}", value)
    with pytest.raises(ForksyncError, match="filter"):
        forksync.sync("main", fork, upstream)
    fork.git("config", "filter.store.smudge", "tr a-z A-Z")
    assert forksync.sync("main", fork, upstream).status == "merged"
    assert fork.git("show", "sync/main:z.bin") == "pointer"


@pytest.mark.parametrize("ending", ["resume", "abort"])
def test_conflicts_that_are_not_of_text_wait_for_a_choice(upstream, fork, ending):
    def change(repo, mark, files):
        write_tree(repo.path, {"data": b"\0" + mark.encode(), "moved": None, f"moved{mark}": "moved\n" * 9, **files})
        (repo.path / "link").symlink_to(mark)
        (repo.path / "module").mkdir()
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{mark * 40},module")
        repo.commit()

    upstream.commit({"data": b"\0", "moved": "moved\n" * 9, "kind": "file\n"})
    fork.git("pull", "--quiet", "upstream", "main")
    change(fork, "1", {"place": "file\n", "kind": "edited\n"})
    (upstream.path / "kind").unlink()
    (upstream.path / "kind").symlink_to("data")
    change(upstream, "2", {"place/inner": "inner\n"})
    first = forksync.sync("main", fork, upstream)
    assert {"data", "link", "module", "moved1", "moved2", "kind"} <= set(first.remaining)
    assert forksync.sync(fork=fork, resume=True).remaining == first.remaining
    worktree = Repo(Path(first.record.worktree))
    if ending == "resume":
        worktree.git("update-index", "--cacheinfo", f"160000,{'2' * 40},module")
        worktree.git("add", "--all")
    answers = {"accept_folder": ["place"]} if ending == "resume" else {}
    result = forksync.sync(fork=fork, **{ending: True}, **answers)
    assert (result.passed, worktree.path.exists()) == (True, ending == "resume")
    assert fork.git("show", f"{result.commit}:place/inner") == "inner"
