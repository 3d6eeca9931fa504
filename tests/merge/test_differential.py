"""`sync` on random histories, against a model of what each side changed. FORKSYNC_TEST_SEEDS=N tries more of them."""

import os
from pathlib import Path

import pytest
from histories import History, render
from workbench import Repo, write_tree

import forksync
from forksync.merge.sync.omission import Reason, Side


def files_in(worktree):
    paths = worktree.git("ls-files", "include", "src").split()
    return {path: (worktree.path / path).read_bytes().decode() for path in paths if "f" in Path(path).name}


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORKSYNC_TEST_SEEDS", "12"))))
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
