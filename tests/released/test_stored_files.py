"""Files that users keep, as the first release wrote them for the trees beside them. Never write these again.

fork/forksync.toml     `init`, tables added by hand, then `waive` three times
fork/forksync-baseline.json     `baseline --kernels`, with a comment added by hand
timings.json, results.json     `kernels run --timings --save-timings --also json=`
bundle.json     the index of `kernels build --bundle`, without the programs
"""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import forksync
from forksync.kernels.results import to_json

HERE = Path(__file__).parent


@pytest.fixture
def released(tmp_path) -> Path:
    return shutil.copytree(HERE, tmp_path / "released")


def stored(name: str):
    return json.loads((HERE / name).read_text())


def holds(new, old) -> bool:
    """Whether every stored value is still there. Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_baseline_and_the_waivers_still_accept_their_findings(released):
    result = forksync.check(released / "fork")
    assert [finding.message for finding in result.failing] == []
    assert [finding.message for finding in result.findings if finding.category == "policy"] == []
    assert {finding.symbol: finding.waiver for finding in result.findings if finding.status == "waived"} == {
        "lib::legacy::copy": "This backend will never have them",
        "lib::legacy::fill": "This backend will never have them",
        "lib::twice": "The backend needs the extra argument",
        "lib/copy.h": "The runtime is always installed",
        "lib/math.h": "The helper is being ported",
    }
    entries = [entry for entry in stored("fork/forksync-baseline.json")["findings"] if "targets" not in entry]
    baselined = {finding.id: finding.severity for finding in result.findings if finding.status == "baselined"}
    assert baselined == {entry["id"]: entry["severity"] for entry in entries}


def test_pruning_the_baseline_loses_nothing(released):
    forksync.baseline(released / "fork", prune=True)
    pruned = json.loads((released / "fork/forksync-baseline.json").read_text())
    assert holds(pruned, stored("fork/forksync-baseline.json"))


def test_the_config_s_kernels_are_read(released):
    listed = {
        kernel.name: set(kernel.expected_failures.values()) for kernel in forksync.list_kernels(released / "fork")
    }
    assert listed == {"timed": set(), "broken": set(), "known": {"It is not ported"}}


def test_kernel_results_open_whole():
    report, old = forksync.merge_kernel_results([HERE / "results.json"]), stored("results.json")
    old["results"].sort(key=lambda result: result["kernel"])
    assert holds(to_json(report), old)


def test_timings_are_compared_and_kept(released):
    slower = stored("results.json")
    slower["results"][0]["run_medians_ms"] = [5.0] * 5
    Path("slower.json").write_text(json.dumps(slower))
    timings = released / "timings.json"
    assert forksync.merge_kernel_results(["slower.json"], timings=timings).results[-1].slowdown == 4

    slower["results"][0]["device"] = "Another device"
    Path("other.json").write_text(json.dumps(slower))
    forksync.merge_kernel_results(["other.json"], timings=timings, save_timings=True)
    assert holds(json.loads(timings.read_text()), stored("timings.json"))


def test_a_bundle_runs_with_scripts_in_place_of_its_programs():
    scripts = {
        "probe": """echo 'forksync-device Stand-in'; echo 'forksync-result {"status": "passed"}'""",
        "fork/timed": "exit 0",
        "fork/known": '[ "$1" = --size=4 ] && exit 3',
    }
    with zipfile.ZipFile("kernels.zip", "w") as archive:
        archive.write(HERE / "bundle.json", "bundle.json")
        for name, script in scripts.items():
            member = zipfile.ZipInfo(f"sycl-cpu/{name}")
            member.external_attr = 0o755 << 16
            archive.writestr(member, f"#!/bin/sh\n{script}\n")
    report = forksync.run_kernels(bundle="kernels.zip")
    assert [(result.kernel, result.status, result.reason) for result in report.results] == [
        ("timed", "passed", ""),
        ("broken", "build-failed", "kernels/broken.cpp:1: use of undeclared identifier 'undeclared'"),
        ("known", "skipped", "expected failure: It is not ported"),
    ]
    assert report.fork.digest == stored("bundle.json")["built"]["fork"]["digest"]
