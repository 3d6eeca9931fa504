"""The base of a merge, and the audit of its result."""

from pathlib import Path

import pytest
from workbench import LIBRARY, Repo, run_cli, write_tree

import forksync
from forksync import ForksyncError

HEADER = "include/lib.h"
FEATURE = {f"include/f{number}.h": f"int feature{number}();\n" for number in range(48)}


def text(**changed):
    """Twelve lines, far enough apart to merge. `l3="x"` replaces one."""
    return "".join(f"{changed.get(f'l{number}', f'line {number}')}\n" for number in range(12))


@pytest.fixture
def upstream(tmp_path):
    repo = Repo.create(tmp_path / "upstream", {HEADER: LIBRARY, "notes": text(), "old": "old\n", "data": b"\0a"})
    repo.git("tag", "v1.0.0")
    return repo


def sync(fork, upstream, **options):
    upstream.commit({"NEWS": "v2\n"})
    upstream.git("tag", "v2.0.0")
    return forksync.sync("v2.0.0", fork, upstream, **options)


def merged(fork, path):
    return fork.git("show", f"sync/v2.0.0:{path}") + "\n"


def reasons(result):
    return {(item.side, item.path, item.reason) for item in result.omissions}


def numbered(name):
    return "".join(f"{name} {number}\n" for number in range(12))


BEFORE = {name: numbered(name) for name in ("line", "swap", "gone", "moved", "case", "folder", "mode", "link")}
AFTER = {
    "line": numbered("line").replace("3", "fixed"),
    "swap": numbered("swap").replace("3\nswap 4", "4\nswap 3"),
    HEADER: LIBRARY.replace("16", "64"),
    'src/-a\n"é" *.cpp': "new\n",
    "gone": None,
    "moved": None,
    "docs/moved": numbered("moved").replace("3", "fixed"),
    "case": None,
    "CASE": numbered("case"),
    "folder": None,
    "folder/inner": "inner\n",
    "data": b"\0b",
    "link": None,
}


@pytest.fixture
def change_every_way(upstream, fork):
    """Commits one change of each kind in a repository."""
    upstream.commit(BEFORE)
    fork.git("pull", "--quiet", "upstream", "main")

    def commit(repo):
        write_tree(repo.path, AFTER)
        (repo.path / "mode").chmod(0o755)
        (repo.path / "link").symlink_to("notes")
        (repo.path / "module").mkdir()
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
        repo.commit()

    return commit


def test_changes_of_every_kind_before_a_cherry_picked_commit_are_brought_in(upstream, fork, change_every_way):
    change_every_way(upstream)
    picked = upstream.commit(FEATURE)
    fork.commit(FEATURE)
    folders = [folder.path for folder in sync(fork, upstream).folders]
    result = forksync.sync(fork=fork, resume=True, accept_folder=folders)
    assert (result.status, result.record.base_commit, result.omissions) == ("merged", picked, ())
    assert fork.git("ls-tree", "-r", "sync/v2.0.0") == upstream.git("ls-tree", "-r", "v2.0.0")
    assert {adjustment.resolver for adjustment in result.record.adjustments} == {"caught-up"}


@pytest.fixture
def in_conflict(upstream, fork):
    """Starts a sync that stops at the file `both`, and resolves that."""

    def start():
        fork.commit({"both": "ours\n"})
        upstream.commit({"both": "theirs\n"})
        return Repo(write_tree(Path(sync(fork, upstream).record.worktree), {"both": "ours\n"}))

    return start


@pytest.mark.parametrize("side", ["fork", "upstream"])
def test_changes_of_every_kind_that_are_undone_by_hand_fail_the_sync(
    upstream, fork, change_every_way, in_conflict, side
):
    change_every_way(fork if side == "fork" else upstream)
    worktree = in_conflict()
    worktree.git("read-tree", "--reset", "-u", "MERGE_HEAD" if side == "fork" else "HEAD")
    worktree.git("checkout", "MERGE_HEAD", "--", "NEWS")
    result = forksync.sync(fork=fork, resume=True)
    assert (result.status, {loss.side for loss in result.lost}) == ("check-failed", {side})
    assert {loss.path for loss in result.lost} == {*AFTER, "mode", "module"} - {"CASE"}
    left = forksync.sync(fork=fork, resume=True, accept_loss=["src/"]).lost
    assert {loss.path.partition("/")[0] for loss in set(result.lost) ^ set(left)} == {"src"}


def test_taking_one_side_of_a_whole_file_loses_its_other_hunks_until_that_is_accepted(upstream, fork):
    fork.commit({"notes": text(l1="ours")})
    upstream.commit({"notes": text(l1="theirs", l9="fixed")})
    worktree = Repo(Path(sync(fork, upstream).record.worktree))
    worktree.git("checkout", "--ours", "notes")
    run = run_cli("sync", "--continue", cwd=worktree)
    assert run.status == 1
    assert "notes:10: a change of upstream\n    -line 9\n    +fixed\n" in run.stdout
    with pytest.raises(ForksyncError, match="No change of old is lost"):
        forksync.sync(fork=fork, resume=True, accept_loss=["old"])
    run = run_cli("sync", "--continue", "--accept-loss", "notes", "--format", "json", cwd=worktree)
    assert (run.status, [item["reason"] for item in run.json["omissions"]]) == (0, ["resolved-by-hand", "accepted"])


def test_the_end_of_a_long_conflict_is_a_persons_choice_too(upstream, fork):
    def long(*changed):
        return "".join(f"step {number}{' anew' * (number in changed)}\n" for number in range(100))

    upstream.commit({"long": long()})
    fork.git("pull", "--quiet", "upstream", "main")
    fork.commit({"long": "ours\n"})
    upstream.commit({"long": long(0, 99)})
    Repo(Path(sync(fork, upstream).record.worktree)).git("checkout", "--theirs", "long")
    result = forksync.sync(fork=fork, resume=True)
    assert (result.status, reasons(result)) == ("merged", {("fork", "long", "resolved-by-hand")})


def test_a_line_that_a_person_adapts_is_listed_and_no_loss(upstream, fork, in_conflict):
    upstream.commit({"notes": text(l3="uses CUDA")})
    in_conflict().edit("notes", "CUDA", "SYCL")
    result = forksync.sync(fork=fork, resume=True)
    assert (result.status, ("upstream", "notes", "rewritten") in reasons(result)) == ("merged", True)


@pytest.mark.parametrize("headers", [{}, {HEADER: LIBRARY + "int fix();\n"}])
def test_the_headers_alone_do_not_move_the_base_for_sync_or_report(upstream, fork, headers):
    upstream.commit(headers | {"notes": text(l3="fixed"), "new": "new\n"})
    fork.commit(headers | {"own": "own\n"})
    assert sync(fork, upstream).record.base == "v1.0.0"
    assert (merged(fork, "notes"), merged(fork, "new")) == (text(l3="fixed"), "new\n")
    assert forksync.report(fork, upstream, instantiate=False).check.trees["base"].tag == "v1.0.0"


def test_files_that_both_sides_changed_are_no_sign_of_a_merge(upstream, fork):
    upstream.commit({"old": None, "notes": text(l3="theirs"), "data": b"\0b"})
    fork.commit({"old": None, "notes": text(l3="ours"), "data": b"\0c"})
    result = forksync.sync("main", fork, upstream)
    assert (result.record.base, result.remaining) == ("v1.0.0", ("data", "notes"))


def test_what_a_squash_left_out_stays_out_if_the_settings_say_so(upstream, fork):
    upstream.commit(FEATURE | {"demo/cuda/a.cu": "a\n"})
    fork.commit(FEATURE | {"forksync.toml": '[merge]\ndropped_if_gone = ["demo/cuda"]\n'})
    result = sync(fork, upstream)
    assert (result.status, reasons(result)) == ("merged", {("upstream", "demo/cuda/a.cu", "dropped")})


def test_a_base_that_is_pinned_too_late_loses_nothing(upstream, fork):
    late = upstream.commit({"notes": text(l3="fixed")})
    assert sync(fork, upstream, base=late).status == "merged"
    assert merged(fork, "notes") == text(l3="fixed")


def test_a_base_that_is_pinned_too_early_does_not_undo_the_forks_revert(upstream, fork):
    upstream.commit({"notes": text(l3="bad")})
    fork.git("pull", "--quiet", "upstream", "main")
    fork.commit({"notes": text()})
    assert sync(fork, upstream, base="v1.0.0").status == "merged"
    assert merged(fork, "notes") == text()


def test_a_skipped_commit_conflicts_with_the_forks_own_line(upstream, fork):
    upstream.commit({"notes": text(l3="fixed")})
    upstream.commit(FEATURE)
    fork.commit(FEATURE | {"notes": text(l3="ours")})
    assert sync(fork, upstream).remaining == ("notes",)


def test_what_the_fork_undid_after_a_squash_stays_undone(upstream, fork):
    release = FEATURE | {"notes": text(l3="bad", l9="good"), "unwanted": "x\n"}
    upstream.commit(release)
    fork.commit(release, "Squash")
    fork.commit({"notes": text(l9="good"), "unwanted": None})
    result = sync(fork, upstream)
    assert (result.status, merged(fork, "notes")) == ("merged", text(l9="good"))
    assert reasons(result) == {("upstream", "notes", "changed-by-fork"), ("upstream", "unwanted", "dropped")}


@pytest.mark.parametrize("way", ["squash", "merge"])
def test_a_patch_releases_fix_stays_and_its_version_gives_way(upstream, fork, way):
    upstream.git("switch", "--create", "release/1")
    patch = FEATURE | {"notes": text(l1="patch 1", l9="fixed")}
    upstream.commit(patch)
    upstream.git("tag", "v1.0.1")
    upstream.git("switch", "main")
    upstream.commit({"notes": text(l0="major 2")})
    if way == "merge":
        fork.git("pull", "--quiet", "--no-ff", "--no-rebase", "upstream", "release/1")
    fork.commit(patch, "Squash")
    result = sync(fork, upstream)
    assert (result.status, merged(fork, "notes")) == ("merged", text(l0="major 2", l9="fixed"))
    assert merged(fork, "include/f0.h") == FEATURE["include/f0.h"]
    assert reasons(result) == {("fork", "notes", "superseded")}


def test_two_merge_bases_both_count(upstream, fork):
    upstream.git("switch", "--create", "topic")
    upstream.commit({"notes": text(l1="topic")})
    upstream.git("switch", "main")
    upstream.commit({"notes": text(l9="main")})
    for branch in ("main", "topic"):
        fork.git("pull", "--quiet", "--no-rebase", "--no-edit", "upstream", branch)
    fork.commit({"notes": text()})
    upstream.git("merge", "--no-edit", "topic")
    result = sync(fork, upstream)
    assert (result.status, result.omissions, merged(fork, "notes")) == ("merged", (), text())


def test_a_copy_without_shared_history_loses_nothing_after_a_cherry_pick(upstream, tmp_path):
    copy = Repo.create(tmp_path / "copy", {HEADER: LIBRARY, "notes": text()})
    upstream.commit({"notes": text(l3="fixed")})
    upstream.commit(FEATURE)
    copy.commit(FEATURE)
    assert (sync(copy, upstream).status, merged(copy, "notes")) == ("merged", text(l3="fixed"))
    assert "old" not in copy.git("ls-tree", "sync/v2.0.0")


def test_partial_clones_give_no_false_loss(upstream, fork, tmp_path):
    upstream.commit({"notes": text(l3="first", l9="kept")})
    upstream.commit(FEATURE | {"notes": text(l3="second", l9="kept")})
    fork.commit(FEATURE | {"notes": text(l3="second", l9="kept", l11="ours")})
    upstream.commit({"notes": text(l3="third", l9="kept")})
    for repo in (fork, upstream):
        repo.git("config", "uploadpack.allowFilter", "true")
    fork, upstream = (
        repo.clone(tmp_path / f"thin-{repo.path.name}", "--filter=blob:none") for repo in (fork, upstream)
    )
    assert (sync(fork, upstream).status, merged(fork, "notes")) == ("merged", text(l3="third", l9="kept", l11="ours"))
