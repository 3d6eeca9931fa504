"""`sync` on random histories, against a model of what each side changed. FORKSYNC_TEST_SEEDS=N tries more of them."""

import os
import re
from pathlib import Path

import pytest
from histories import History, Picking, render
from workbench import Repo, write_tree

import forksync
from forksync.merge.sync.omission import Reason, Side

SEEDS = range(int(os.environ.get("FORKSYNC_TEST_SEEDS", "12")))


def files_in(worktree):
    paths = worktree.git("ls-files", "include", "src").split()
    return {path: (worktree.path / path).read_bytes().decode() for path in paths if "f" in Path(path).name}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_change_is_lost_and_a_planted_loss_is_found(seed, tmp_path):
    history = History(seed, tmp_path)
    result = forksync.sync("v2.0.0", history.fork, history.upstream)
    worktree, expected, contested = Repo(Path(result.record.worktree)), history.expected(), history.contested()
    merged = files_in(worktree)
    assert not result.lost

    def has_conflict(name):
        return any(Path(path).stem.endswith(name) for path in result.remaining)

    settled = {name: file for name, file in expected.items() if name not in contested and not has_conflict(name)}
    unsettled = {
        name for name in (*history.fork_files, *history.upstream_files) if name in contested or has_conflict(name)
    }
    left = {path: text for path, text in merged.items() if Path(path).stem.rpartition("_")[2] not in unsettled}
    assert left == render(settled)
    for name in contested & expected.keys() & history.fork_files.keys():
        ours = [step for step in history.fork_steps if (step.name, step.kind) == (name, "set")]
        values = {step.slot: step.value for step in ours}
        assert all(f"{name}_{slot} = {value};" in "".join(merged.values()) for slot, value in values.items() if value)

    if result.status == "conflicts":
        write_tree(worktree.path, dict.fromkeys(merged))
        # The planted loss is a file as the fork has it, where upstream has a change that the fork lacks.
        lacking = (
            name for name, file in settled.items() if name in history.fork_files and name in history.upstream_files
        )
        victim = next((name for name in lacking if settled[name].values != history.fork_files[name].values), None)
        write_tree(worktree.path, render(expected))
        if victim:
            expected[victim].values = history.fork_files[victim].values
            write_tree(worktree.path, render({victim: expected[victim]}))
        worktree.git("add", "--all")
        result = forksync.sync(fork=history.fork, resume=True)
        found = {Path(loss.path).stem.rpartition("_")[2] for loss in result.lost} - unsettled
        assert found <= {victim}
        assert not victim or any(
            (item.side, Path(item.path).stem.rpartition("_")[2]) == (Side.UPSTREAM, victim)
            and item.reason in (None, Reason.CHANGED_BY_FORK)
            for item in result.omissions
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_reverts_edited_picks_hollow_merges_licences_and_waivers_hide_nothing(seed, tmp_path):
    history = Picking(seed, tmp_path)
    history.fork.commit({"NOTES": "ours\n"})
    history.upstream.commit({"NOTES": "theirs\n"})
    result = forksync.sync("main", history.fork, history.upstream)
    worktree = Repo(Path(result.record.worktree))
    files = files_in(worktree)
    assert history.CLOSED not in "".join(files.values())
    for (name, slot), right in history.right.items():
        values = re.findall(rf"{name}_{slot} = (\d+);", "".join(files.values()))
        if right is None:
            assert len(values) == 2
        elif (name, slot) in history.undone_by_fork:  # behind a hollow merge the revert stands, or it conflicts
            assert set(values) <= {right, "0"}
        else:
            assert values == [right]

    # The waiver of f1_0 must not excuse the loss of upstream's change to a neighbour.
    resolved = {path: re.sub(r"(?s)<{7} fork\n.*?={7}\n(.*?)>{7} main\n", r"\1", text) for path, text in files.items()}
    write_tree(worktree.path, {**resolved, "NOTES": "both\n"})
    for (name, slot), right in history.right.items():
        if name == "f1" and slot and right not in (None, "0") and f"f1_{slot} = {right};" in resolved["include/f1.h"]:
            was_the_forks = f"f1_{slot} = {right};" in history.fork.git("show", "main:include/f1.h")
            if not was_the_forks and (name, slot) not in history.undone_by_fork:
                worktree.edit("include/f1.h", f"f1_{slot} = {right};", f"f1_{slot} = 0;")
                lost = forksync.sync(fork=history.fork, resume=True).lost
                assert [loss.symbols for loss in lost] == [(f"f1_{slot}",)]
                return
    assert not forksync.sync(fork=history.fork, resume=True).lost
