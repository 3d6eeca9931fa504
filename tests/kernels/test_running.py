"""Statuses, faults, bundles, shards and launchers, with real programs on the CPU device."""

import json
import shutil
import subprocess
import time
import zipfile
from xml.etree import ElementTree

import psutil
import pytest
from workbench import FORKSYNC, PROJECT, Repo, run_cli, write_tree

from forksync import ForksyncError, build_kernels, cache, check, doctor, run_kernels
from forksync.config import load_config
from forksync.kernels.gate import check_kernels
from forksync.run.toolchains.find import find_dpcpp
from forksync.trees import open_source

pytestmark = pytest.mark.usefixtures("dpcpp")

# One program, so one compilation, that misbehaves as its first argument says.
ACTOR = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int count, char** words) {
  auto is = [&](char const* act) { return count > 1 && !strcmp(words[1], act); };
  setbuf(stdout, nullptr);
  if (is("crash")) puts("last words"), abort();
  if (is("hang")) {
    if (fork() == 0) setsid(), printf("child %d\n", getpid());
    sleep(600);
  }
  if (is("skip")) return puts("needs more memory"), 77;
  if (is("say")) puts(words[2]);
  if (is("env")) return printf("%s\n", getenv(words[2])), 1;
  return count > 3 ? atoi(words[3]) : 0;
}
"""


@pytest.fixture
def actors(project):
    def make(**entries):
        table = '[[kernels.kernel]]\nname = "{}"\nsource = "kernels/actor.cpp"\n{}\n'
        return project({"kernels/actor.cpp": ACTOR}, "".join(table.format(*entry) for entry in entries.items()))

    return make


def says(text, status=0):
    return f"args = {json.dumps(['say', text, str(status)])}\n"


def by_name(report):
    return {result.kernel: result for result in report.results}


def test_each_way_to_end_has_its_status(actors):
    passed = 'forksync-result {"status": "passed", "max_error": 0.5, "output_hash": "ab", "samples_ms": [1, 9, 2]}'
    known = '[[kernels.kernel.expected_failure]]\nreason = "known"\nmatch = "old fault"'
    report = run_kernels(
        actors(
            fine="",
            timed=says(passed),
            crash='args = ["crash"]',
            hang='args = ["hang"]\ntimeout = 1.5',
            skip='args = ["skip"]',
            dies_after_passing=says(passed, 3),
            garbled=says("forksync-result {"),
            wrong=says('forksync-result {"status": "failed", "reason": "7 is not 8"}'),
            silent_failure=says("Disposition: Failed") + 'expect_output = "Disposition: Passed"',
            expected=says("old fault", 1) + known,
            other_fault=says("new fault", 1) + known,
            mended=known,
        )
    )
    found = by_name(report)
    assert {name for name, result in found.items() if result.status == "passed"} == {"fine", "timed", "mended"}
    assert [name for name, result in found.items() if result.status not in ("passed", "failed")] == ["skip", "expected"]
    assert (found["timed"].median_ms, found["timed"].max_error, found["timed"].output_hash) == (2, 0.5, "ab")
    assert "SIGABRT" in found["crash"].reason and found["crash"].output == "last words"
    assert (found["skip"].status, found["skip"].reason) == ("built-only", "needs more memory")
    assert (found["wrong"].reason, found["wrong"].fault) == ("7 is not 8", "fork")
    assert found["expected"].expected_failure and "no longer fails" in found["mended"].reason
    assert "time limit of 1.5 s" in found["hang"].reason
    child = int(found["hang"].output.split()[1])
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE
    assert report.exit_status == 1 and all(result.device for result in report.results)


def test_the_harness_catches_unwritten_and_overrun_output(project):
    source = """
    #include <forksync/trial.hpp>
    struct Fill {
      int* out; int from, to;
      FORKSYNC_DEVICE void operator()(char*) const { for (int i = from; i < to; ++i) out[i] = 0; }
    };
    int main() {
      return forksync::run([](forksync::Trial& trial) {
        auto out = trial.output<int>(8);
        trial.measure([&] { forksync::launch(Fill{out.data, 1, 9}, {}, {}); });
        trial.expect("zeros", out, std::vector<int>(8));
      });
    }
    """
    (result,) = run_kernels(project(sloppy=source)).results
    assert result.status == "failed"
    assert "1 of 8 values are wrong; [0]" in result.reason and "wrote outside its output" in result.reason


def test_a_gpu_target_never_takes_the_cpu(actors, monkeypatch):
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", "opencl:cpu")
    arguments = ("kernels", "run", "--fork", actors(fine=""), "--target", "sycl-intel-gpu", "--format", "json")
    run = run_cli(*arguments)
    (result,) = run.json["results"]
    assert (run.status, result["status"], result["device"]) == (0, "built-only", None)
    assert "no device" in result["reason"]
    required = run_cli(*arguments, "--require-device")
    assert required.status == 2 and "a device is required" in required.stderr


def test_a_bundle_runs_in_shards_without_tree_cache_or_compiler(actors, tmp_path):
    fork = actors(a="", b="", c=says("<b>bad</b> \x1b[2J", 1))
    assert run_cli("kernels", "build", "--fork", fork, "--bundle", "k.zip").status == 0
    shutil.rmtree(fork)
    bare = {"FORKSYNC_CACHE_DIR": str(tmp_path / "empty"), "FORKSYNC_DPCPP": str(tmp_path / "none")}
    for shard, status in (("1", 1), ("2", 0)):
        options = ("--shard", f"{shard}/2", "--require-device", "--also", f"json={shard}.json")
        assert run_cli("kernels", "run", "--bundle", "k.zip", *options, env=bare).status == status

    merged = run_cli("kernels", "merge", "1.json", "2.json", "--also", "junit=k.xml", "--also", "markdown=k.md")
    assert merged.status == 1 and "FAIL: 2 passed, 1 failed" in merged.stdout and "\x1b" not in merged.stdout
    cases = ElementTree.parse(tmp_path / "k.xml").findall(".//testcase")
    assert [(case.get("name"), case.find("failure") is not None) for case in cases] == [
        ("a", False),
        ("b", False),
        ("c", True),
    ]
    assert "&lt;b&gt;bad" in (tmp_path / "k.md").read_text()
    partial = run_cli("kernels", "merge", "2.json")
    assert partial.status == 2 and "shard 1/2" in partial.stderr
    with pytest.raises(ForksyncError, match="holds sycl-cpu, not cuda"):
        run_kernels(bundle="k.zip", targets=["cuda"])


def test_a_bundle_carries_a_build_failure(project):
    fork = project({"include/lib.h": "\nint broken = undeclared;\n"}, broken="#include <lib.h>\nint main() {}\n")
    assert build_kernels(fork, bundle="k.zip").exit_status == 1
    (result,) = run_kernels(bundle="k.zip").results
    assert (result.status, result.path, result.line) == ("build-failed", "include/lib.h", 2)
    assert "undeclared" in result.reason


def test_a_gpu_bundle_holds_the_runtime(actors):
    build_kernels(actors(fine=""), targets=["sycl-intel-gpu"], bundle="k.zip")
    names = {name.rpartition("/")[2].partition(".so")[0] for name in zipfile.ZipFile("k.zip").namelist()}
    assert {"libsycl", "libur_loader", "libur_adapter_level_zero"} <= names and "libc" not in names


def test_time_in_the_launchers_queue_is_not_the_kernels(actors, tmp_path):
    write_tree(tmp_path, {"queue.sh": 'sleep 1.5; cd /; exec env -i PATH="$PATH" "$@"'})
    fork = actors(env='args = ["env", "FORKSYNC_TARGET"]\ntimeout = 1')
    (result,) = run_kernels(fork, launcher="sh queue.sh").results
    assert (result.output, result.fault) == ("sycl-cpu", "fork")


@pytest.mark.parametrize(
    ("launcher", "cause"),
    [
        ("no-such-launcher", "could not be started"),
        ("sh -c 'echo error: invalid partition; exit 1'", "invalid partition"),
        ("true", "before it began"),
        ("sh -c 'sleep 60'", "time limit"),
    ],
)
def test_a_launchers_fault_is_not_the_forks(actors, launcher, cause):
    report = run_kernels(actors(fine=""), launcher=launcher, queue_timeout=1)
    (result,) = report.results
    assert (report.exit_status, result.status, result.fault) == (2, "built-only", "runner")
    assert cause in result.reason


def test_a_device_that_stops_working_is_the_runners_fault(actors, tmp_path):
    write_tree(tmp_path, {"once.sh": '[ -e used ] && { echo forksync-started; kill -SEGV $$; }; touch used; exec "$@"'})
    report = run_kernels(actors(a="", b=""), launcher="sh once.sh")
    assert report.exit_status == 2 and [result.fault for result in report.results] == ["runner", "runner"]
    assert "stopped working at a" in report.problems[0]


def test_a_slower_kernel_is_flagged(actors):
    def timed(milliseconds):
        return actors(k=says(f'forksync-result {{"status": "passed", "samples_ms": [{milliseconds}]}}'))

    assert run_kernels(timed(1), timings="t.json", save_timings=True).results[0].run_medians_ms == (1,) * 5
    assert run_kernels(timed(1.02), timings="t.json").results[0].slowdown is None
    assert run_kernels(timed(2), timings="t.json").results[0].slowdown == 2


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_a_ctest_selection_runs_from_a_bundle(project, tmp_path):
    lists = """
    cmake_minimum_required(VERSION 3.20)
    project(lib CXX)
    include(CTest)
    add_library(answer SHARED answer.cpp)
    add_executable(unit unit.cpp)
    target_link_libraries(unit answer)
    add_executable(unwanted absent_header.cpp)
    add_test(NAME unit_good COMMAND unit)
    add_test(NAME unit_crashes_and_has_the_longest_name COMMAND sh -c "kill -ABRT $$")
    add_test(NAME lazy COMMAND unit 1 2)
    set_tests_properties(lazy PROPERTIES SKIP_RETURN_CODE 2)
    """
    files = {
        "CMakeLists.txt": lists,
        "answer.cpp": "int answer() { return 1; }\n",
        "unit.cpp": "int answer();\nint main(int count, char**) { return count - answer(); }\n",
        "absent_header.cpp": "#include <absent.h>\n",
    }
    entry = '[[kernels.kernel]]\nname = "{0}"\ncmake = {{ build = ["unit"], tests = "{0}" }}\n'
    fork = project(files, "".join(map(entry.format, ("good", "unit", "lazy", "nothing"))))
    Repo.create(fork, {})
    assert not build_kernels(f"{fork}#HEAD").results[0].cached
    assert all(result.cached for result in build_kernels(f"{fork}#HEAD", bundle="k.zip").results)
    for built in cache.area("kernels").iterdir():
        if built.is_dir():
            shutil.rmtree(built)
    found = by_name(run_kernels(bundle="k.zip"))
    assert {name: result.status for name, result in found.items()} == {
        "good": "passed",
        "unit": "failed",
        "lazy": "built-only",
        "nothing": "failed",
    }
    assert found["unit"].reason == "1 of 2 tests failed: unit_crashes_and_has_the_longest_name"


def test_one_broken_header_is_one_finding_whose_id_survives_a_line_shift(project):
    def findings(header):
        source = "#include <lib.h>\nint main() {}\n"
        fork = open_source(project({"include/lib.h": header}, one=source, two=source))
        return check_kernels(fork, None, load_config(fork))[1]

    (first,), (shifted,) = findings("int a = undeclared;\n"), findings("\n\nint a = undeclared;\n")
    assert (first.rule, first.path, first.affected) == ("kernel_build_failed", "include/lib.h", ("one", "two"))
    assert (first.line, shifted.line, shifted.id) == (1, 3, first.id)


def test_check_since_blames_a_change_only_for_the_kernels_that_it_breaks(project, tmp_path):
    unlinked, bad = "int absent();\nint main() { return absent(); }\n", "int main() { return 1; }\n"
    fork = Repo.create(project(unlinked=unlinked, old=bad), {})
    upstream = shutil.copytree(fork.path / "include", tmp_path / "upstream/include").parent
    project(unlinked=unlinked, old=bad, added=bad)
    run = run_cli("check", "--fork", fork, "--upstream", upstream, "--since", "HEAD", "--kernels", "--format", "json")
    found = {f["symbol"]: f["status"] for f in run.json["findings"] if f["rule"].startswith("kernel_")}
    assert (run.status, found) == (1, {"unlinked": "existing", "old": "existing", "added": "new"})


def test_the_installed_compiler_needs_no_linker_from_the_machine(project, monkeypatch, tmp_path):
    if not find_dpcpp().compiler.parent.parent.joinpath("conda-meta").is_dir():
        pytest.skip("this DPC++ is not conda-forge's")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run_kernels(project(bare="int main() { return 0 * 1; }\n")).summary == "1 passed"


def test_an_interrupt_leaves_no_process_behind(actors):
    command = [*FORKSYNC, "kernels", "run", "--fork", actors(hang='args = ["hang"]')]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "Running hang" in line)
        while len(family := process.children(recursive=True)) < 2:
            time.sleep(0.05)
        process.terminate()
    alive = psutil.wait_procs(family, timeout=5)[1]
    assert [member for member in alive if member.status() != psutil.STATUS_ZOMBIE] == []


def test_doctor_sees_the_cpu_device_and_runs_a_kernel_on_it():
    for probe in (False, True):
        found = {check.name: check for check in doctor(targets=["sycl-cpu"], probe=probe)}
        assert found["sycl-cpu compiler"].state == found["sycl-cpu device"].state == "ok"
        assert ("ran a kernel" in found["sycl-cpu device"].detail) == probe


def test_the_first_release_s_baseline_still_accepts_its_kernel_finding(tmp_path):
    fork = shutil.copytree(PROJECT / "tests/released", tmp_path / "released") / "fork"
    findings = check(fork, kernels=True).findings
    assert [(finding.id, finding.status) for finding in findings if finding.rule == "kernel_build_failed"] == [
        ("8a4cb83c2ba1", "baselined")
    ]


@pytest.mark.skipif(bool(shutil.which("ocloc")), reason="needs a machine without ocloc")
def test_a_missing_ocloc_is_not_the_fork_s_fault(project):
    fork = project(ahead=("int main() {}\n", 'flags = ["-fsycl-targets=intel_gpu_pvc"]'))
    report = build_kernels(fork, targets=["sycl-intel-gpu"])
    assert [(result.status, result.fault) for result in report.results] == [("skipped", "runner")]
    assert report.exit_status == 2 and "ocloc is not on PATH" in report.problems[0]


def test_a_bundled_opencl_loader_looks_for_the_runner_s_drivers(project, monkeypatch, tmp_path):
    """The loader's own log says where it looked."""
    build_kernels(project(empty="int main() {}\n"), targets=["sycl-intel-gpu"], bundle="k.zip")
    monkeypatch.setenv("OCL_ICD_DEBUG", "15")
    monkeypatch.delenv("OCL_ICD_VENDORS", raising=False)
    launcher = ["sh", "-c", f'"$@" 2>> {tmp_path}/log', "sh"]
    run_kernels(bundle="k.zip", launcher=launcher)
    assert "'/etc/OpenCL/vendors/" in (tmp_path / "log").read_text()
