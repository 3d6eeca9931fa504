"""The shell steps of the GPU workflow, with the CPU device in a GPU's place."""

import json
import shutil

from runner import Runner, load
from workbench import PROJECT

JOBS = load(PROJECT / "ci/workflows/forksync-gpu.yml")["jobs"]


def test_a_kernel_that_does_not_build_reaches_the_merged_report(dpcpp, project, tmp_path):
    fork = project(good="int main() { return 0; }\n", broken="int main() { return undeclared; }\n")
    runner = Runner(fork, tmp_path / "runner", env={"TARGET": "sycl-cpu"})
    runner.skip_install()
    built = runner.step(JOBS["build"]["steps"], "Build")
    assert built.status == 0, built.stderr
    shutil.rmtree(fork)
    statuses = []
    for shard in JOBS["run"]["strategy"]["matrix"]["shard"]:
        runner.env["SHARD"] = shard
        statuses.append(runner.step(JOBS["run"]["steps"], "Run").status)
    assert sorted(statuses) == [0, 1]
    assert runner.step(JOBS["report"]["steps"], "Merge the shards").status == 1
    results = json.loads((runner.temp / "report/kernels.json").read_text())["results"]
    assert {result["kernel"]: result["status"] for result in results} == {"good": "passed", "broken": "build-failed"}
    assert "undeclared" in runner.summary
