"""Kills, a full disk, a damaged cache and rival runs give no wrong verdict, damaged baseline or stray process."""

import contextlib
import os
import random
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest
from workbench import FORKSYNC, run_cli

PATH = "include/lib.h"
CHECK = ("check", "--format", "json")
# Evaluating this keeps libclang busy for minutes.
SLOW = "constexpr long f(int n) { return n ? f(n - 1) + f(n - 1) : 1; }\nstatic_assert(f(40) > 0);\n"
# Dies at the Nth file that it would put in place, as if the power went.
DIES = """
import os, sys
left = int(sys.argv.pop(1))
def hook(event, arguments):
    global left
    if event == "os.rename" and (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
from forksync.cli import main
main()
"""


@pytest.fixture
def fork(fork):
    fork.edit(PATH, "kTile = 16", "kTile = 32").commit()
    return fork


@pytest.fixture
def right(fork):
    run = run_cli(*CHECK, cwd=fork)
    assert run.status == 1
    return run.stdout


def start(*arguments, cwd, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*FORKSYNC, *arguments], cwd=cwd, text=True, start_new_session=True, **pipes, **options)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def busy_children(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [child for child in psutil.Process(process.pid).children(True) if child.cpu_times().user > 1]
    return []


def test_a_kill_at_each_write_leaves_the_baseline_whole_and_the_cache_right(fork, tmp_path, monkeypatch):
    run_cli("baseline", cwd=fork)
    baseline = fork.path / "forksync-baseline.json"
    old = baseline.read_bytes()
    expected = run_cli(*CHECK, cwd=fork.edit(PATH, "= 32", "= 64")).stdout
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / "cache"))
    # Each run gets one write further than the one before, and dies at the next.
    for kills in range(100):
        done = subprocess.run([sys.executable, "-c", DIES, str(kills % 2), "baseline"], cwd=fork, capture_output=True)
        if done.returncode == 0:
            break
        assert (done.returncode, baseline.read_bytes()) == (-signal.SIGKILL, old)
    assert 3 < kills < 99
    assert run_cli("check", cwd=fork).status == 0
    baseline.write_bytes(old)
    assert run_cli(*CHECK, cwd=fork).stdout == expected


@pytest.mark.parametrize(
    ("number", "whole_group", "status"),
    [
        (signal.SIGINT, True, 130),
        (signal.SIGINT, False, 130),
        (signal.SIGTERM, False, 143),
        (signal.SIGKILL, False, -9),
    ],
)
def test_a_signal_during_a_parse_leaves_no_verdict_and_no_process(fork, number, whole_group, status):
    fork.commit(
        {"include/slow.h": SLOW, "forksync.toml": '[profile.cxx]\nflags = ["-xc++", "-fconstexpr-steps=2000000000"]'}
    )
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    with start(*CHECK, cwd=fork, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        children = []
        try:
            wait_for(lambda: busy_children(process))
            children = psutil.Process(process.pid).children(recursive=True)
            (os.killpg if whole_group else os.kill)(process.pid, number)
            stdout, stderr = process.communicate(timeout=60)
            assert (process.returncode, stdout) == (status, "")
            assert "Traceback" not in stderr
            wait_for(lambda: not any(map(is_alive, children)))
        finally:
            for stray in filter(is_alive, children):
                stray.kill()
            process.kill()


def test_a_thread_that_never_ends_cannot_outlast_a_signal():
    program = """
import os, threading
from concurrent.futures import ThreadPoolExecutor
from forksync.cli import signals
signals._GRACE_SECONDS = 0.2
signals.end_on_signals()
with ThreadPoolExecutor() as pool:
    pool.submit(threading.Event().wait)
    os.kill(os.getpid(), 15)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 143


def test_a_parser_that_is_killed_from_outside_gives_no_pass(fork):
    fork.edit(PATH, "kTile = 32", "kTile = 16").edit(PATH, "#pragma once\n", f"#pragma once\n{SLOW}")
    fork.commit({"forksync.toml": '[profile.cxx]\nflags = ["-xc++", "-fconstexpr-steps=2000000000"]'})
    with start(*CHECK, cwd=fork) as process:
        while process.poll() is None:
            for child in busy_children(process):
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
            time.sleep(0.05)
        assert process.returncode in (1, 2)
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize("room", [0, 150, 1000])
def test_a_full_disk_gives_the_right_result_or_status_2(fork, right, tmp_path, monkeypatch, room):
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / "cache"))
    with start(*CHECK, cwd=fork, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))) as process:
        stdout, stderr = process.communicate()
    assert (process.returncode, stdout) in ((1, right), (2, ""))
    assert "Traceback" not in stderr
    assert run_cli(*CHECK, cwd=fork).stdout == right


def test_a_full_disk_leaves_the_baseline_as_it_was(fork):
    fork.commit({"include/many.h": "".join(f"int f{n}();\n" for n in range(40))})
    run_cli("baseline", cwd=fork)
    fork.commit()
    run_cli("check", cwd=fork.edit(PATH, "= 32", "= 64"))
    room = (fork.path / "forksync-baseline.json").stat().st_size - 10
    with start("baseline", cwd=fork, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))) as run:
        assert "nothing was changed" in run.communicate()[1]
    assert (run.returncode, fork.git("status", "--porcelain")) == (2, f"M {PATH}")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_result_that_cannot_be_written_is_status_2(fork):
    assert subprocess.run(["sh", "-c", '"$@" > /dev/full', "-", *FORKSYNC, *CHECK], cwd=fork).returncode == 2


def test_a_damaged_cache_gives_the_right_result(fork, cold_cache, right):
    chance = random.Random(6)
    for _ in range(2):
        for entry in sorted((cold_cache / "entries").iterdir()):
            data = entry.read_bytes()
            at = chance.randrange(len(data))
            entry.write_bytes(chance.choice([b"", data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]]))
        assert run_cli(*CHECK, cwd=fork).stdout == right


def test_runs_that_share_a_cache_and_prune_it_agree(fork, upstream, tmp_path, monkeypatch):
    arguments = (*CHECK, "--upstream", f"{upstream.path.as_uri()}#main")
    expected = run_cli(*arguments, cwd=fork).stdout
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("FORKSYNC_CACHE_LIMIT_MB", "0")
    runs = [start(*arguments, cwd=fork) for _ in range(3)]
    assert [run.communicate()[0] for run in runs] == [expected] * 3
    assert not list((tmp_path / "cache/entries").iterdir())
