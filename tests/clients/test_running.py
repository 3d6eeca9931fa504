"""How two builds' runs are compared. Shell scripts stand for the programs."""

import pytest
from workbench import write_tree

from forksync.clients.programs.running import ClientBundle, ClientProgram, ClientRunner
from forksync.clients.results import ClientResult, ClientStatus, VerifyReport
from forksync.progress import silent
from forksync.run.launcher import Launcher


@pytest.mark.parametrize(
    ("base", "fork", "gpu", "status", "exit_status"),
    [
        ("echo ok; echo time 1.5", "echo ok; echo time 20", 90, "identical", 0),
        ("echo seed $$", "echo seed $$", 90, "identical", 0),
        ("echo seed $$; echo sum 1", "echo seed $$; echo sum 2", 90, "differs", 1),
        ("echo time 1 Passed", "echo time 1 Failed", 90, "differs", 1),
        ("true", "kill -SEGV $$", 90, "differs", 1),
        ("true", "sleep 60", 90, "differs", 1),
        ("sleep 60", "true", 90, "not-run", 2),
        ("false", "false", 90, "broken-in-base", 0),
        ("true", "true", None, "not-run", 2),
    ],
)
def test_runs(tmp_path, base, fork, gpu, status, exit_status):
    write_tree(tmp_path, {"0/base/program": f"#!/bin/sh\n{base}\n", "0/fork/program": f"#!/bin/sh\n{fork}\n"})
    for program in tmp_path.glob("0/*/program"):
        program.chmod(0o755)
    built = VerifyReport(
        results=(ClientResult(client="a.cu", variant="sm_80", status=ClientStatus.IDENTICAL, kernels=1),)
    )
    limit = 1 if "sleep" in base + fork else 60
    bundle = ClientBundle(
        built=built, programs=(ClientProgram("a.cu", "0", "sm_80", ()),), timeout=limit, timing_lines="time"
    )
    report = ClientRunner(bundle, tmp_path, Launcher(), gpu, silent).run_all(1, silent)
    assert (report.results[0].status, report.exit_status) == (status, exit_status)
