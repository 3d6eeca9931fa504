"""Configuration, stored files and reports: what needs no compiler."""

import json
import zipfile
from pathlib import Path

import pytest
from workbench import run_cli, write_tree

from forksync import ForksyncError, build_kernels, list_kernels, merge_kernel_results, run_kernels
from forksync.config import load_config
from forksync.kernels.instantiate import check_instantiations
from forksync.kernels.results import KernelReport, KernelResult, KernelStatus, TreeStamp, to_json
from forksync.render.kernels.page import markdown
from forksync.run.compile import diagnostics
from forksync.run.compile.compiler import failure_of
from forksync.run.process import Outcome
from forksync.run.shards import Shard
from forksync.run.targets import Target
from forksync.shipped import shipped
from forksync.trees import open_source


@pytest.fixture
def cutlass(tmp_path, monkeypatch):
    """A tree that gets the CUTLASS preset, on a machine with no DPC++."""
    monkeypatch.setenv("FORKSYNC_DPCPP", str(tmp_path / "nowhere"))
    return write_tree(tmp_path / "cutlass", {"include/cutlass/cutlass.h": "\n"})


def result(kernel="k", status="passed", device="GPU", **more):
    return KernelResult(kernel=kernel, target=Target.CUDA, status=KernelStatus(status), device=device, **more)


def stored(name, *results, **more):
    Path(name).write_text(json.dumps(to_json(KernelReport(results=results, **more))))
    return name


def test_the_manifest_lists_every_shipped_source():
    listed = run_cli("kernels", "list", "--format", "json").json["kernels"]
    folder = shipped("kernels_sycl")
    assert {kernel["source"] for kernel in listed} == {str(f.relative_to(folder)) for f in folder.glob("*/*.cpp")}
    assert "xe_gemm" not in run_cli("kernels", "list", "--target", "cuda").stdout


def test_own_kernels_join_the_shipped_ones_and_some_can_be_skipped(cutlass):
    config = '[kernels]\nskip = ["convert_*"]\n[[kernels.kernel]]\nname = "mine"\nsource = "a.cpp"\n'
    names = [kernel.name for kernel in list_kernels(write_tree(cutlass, {"forksync.toml": config}))]
    assert names[-1] == "mine" and "tiled_gemm" in names and "convert_fp8" not in names


def test_without_a_compiler_nothing_passes(cutlass):
    run = run_cli("kernels", "run", "--fork", cutlass)
    assert run.status == 0 and "NOT RUN: 11 skipped" in run.stdout and "forksync kernels install" in run.stdout
    assert run_kernels(cutlass, require_device=True).exit_status == 2
    assert build_kernels(cutlass, bundle="k.zip").exit_status == 2 and not Path("k.zip").exists()
    source = open_source(cutlass)
    assert "DPC++" in check_instantiations(source.tree(["include"]), load_config(source)).skipped
    checks = run_cli("doctor", "--target", "sycl-cpu", "--format", "json").json["checks"]
    assert {check["name"]: check["state"] for check in checks}["sycl-cpu compiler"] == "absent"


def test_shards_share_out_every_kernel_once(cutlass):
    def plan(shard):
        report = run_kernels(cutlass, targets=["sycl-intel-gpu", "sycl-cpu"], shard=shard)
        return [(result.target, result.kernel) for result in report.results]

    assert sorted(item for index in "12345" for item in plan(f"{index}/5")) == sorted(plan(None))
    assert plan("99/99") == []


def test_install_names_size_and_licence_and_waits_for_consent(cold_cache):
    run = run_cli("kernels", "install")
    assert run.status == 2 and all(word in run.stderr for word in ("750 MB", "Intel's End User License", "--yes"))
    assert not any(cold_cache.iterdir())


@pytest.mark.parametrize(
    ("config", "options", "cause"),
    [
        ("", {"targets": ["sycl-gpu"]}, "no target 'sycl-gpu'"),
        ("", {"kernels": ["tiled_gem"]}, "Did you mean 'tiled_gemm'"),
        ("", {"shard": "0/2"}, "not a shard"),
        ("", {"cuda_arch": "90"}, "not a CUDA architecture"),
        ("", {"launcher": "srun 'x"}, "quotes"),
        ("", {"timeout": 0}, "above 0"),
        ("", {"save_timings": True}, "needs a file"),
        ("", {"timings": "absent.json"}, "--save-timings"),
        ("", {"bundle": "k.zip"}, "already built"),
        ("timeot = 3", {}, "Did you mean 'timeout'"),
        ('skip = ["*"]', {}, "No kernel is meant for sycl-cpu"),
        ('targets = ["gpu"]', {}, "'gpu'"),
        ('kernel = [{name = "a"}]', {}, "either `source` or `cmake`"),
        ('kernel = [{name = "../a", source = "a.cpp"}]', {}, "name"),
        ('kernel = [{name = "a", source = "x/../../a.cpp"}]', {}, "not inside the tree"),
        ('kernel = [{name = "a", source = "a.cpp"}]', {}, "names the source a.cpp"),
        ('kernel = [{name = "a", source = "a.cpp", expect_output = "("}]', {}, "not a regular expression"),
        ('kernel = [{name = "a", cmake = {tets = "x"}}]', {}, "unknown key 'tets'"),
        ('kernel = [{name = "reduction", source = "a.cpp"}]', {}, "two kernels are named"),
    ],
)
def test_bad_input_names_its_cause(cutlass, config, options, cause):
    with pytest.raises(ForksyncError, match=cause):
        run_kernels(write_tree(cutlass, {"forksync.toml": f"[kernels]\n{config}\n"}), **options)


INDEX = {"version": 1, "built": {"results": []}, "programs": [], "probes": {}}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"kernels.zip": ""}, "has no bundle.json"),
        ({"bundle.json": "{"}, "not valid JSON"),
        ({"bundle.json": json.dumps(INDEX | {"version": 2})}, "format version 2"),
        ({"bundle.json": json.dumps(INDEX), "../outside": ""}, "leads out"),
        ({"bundle.json": json.dumps(INDEX | {"probes": {"cuda": "../probe"}})}, "leads out"),
        ({"bundle.json": json.dumps(INDEX | {"probes": {"cuda": "probe"}})}, "lacks probe"),
        (None, "only part of one"),
    ],
)
def test_a_bad_bundle_is_refused(members, cause):
    with zipfile.ZipFile("k.zip", "w") as archive:
        for name, text in (members or {"bundle.json": json.dumps(INDEX)}).items():
            archive.writestr(name, text)
    if members is None:
        Path("k.zip").write_bytes(Path("k.zip").read_bytes()[:-30])
    with pytest.raises(ForksyncError, match=cause):
        run_kernels(bundle="k.zip")


def test_merging_keeps_each_device_and_never_hides_a_failure():
    merged = merge_kernel_results(
        [
            stored("build.json", result("a", "built-only", None), result("b", "built-only", None)),
            stored("one.json", result("a", "failed")),
            stored("retry.json", result("a"), result("a", device="Other GPU")),
        ]
    )
    assert [(r.kernel, r.device, r.status) for r in merged.results] == [
        ("a", "GPU", "failed"),
        ("a", "Other GPU", "passed"),
        ("b", None, "built-only"),
    ]


def test_a_shard_of_another_target_does_not_stand_in_for_a_missing_one():
    shards = [Shard(1, 2, (Target.CUDA,)), Shard(1, 2, (Target.SYCL_CPU,)), Shard(2, 2, (Target.SYCL_CPU,))]
    merged = merge_kernel_results([stored(f"{at}.json", shards=(shard,)) for at, shard in enumerate(shards)])
    assert merged.exit_status == 2 and [problem[:5] for problem in merged.problems] == ["cuda:"]


def test_results_of_other_headers_or_other_commands_do_not_merge():
    with pytest.raises(ForksyncError, match="different headers"):
        merge_kernel_results([stored(f"{name}.json", fork=TreeStamp("fork", name)) for name in "ab"])
    Path("check.json").write_text('{"schema": 1, "findings": []}')
    with pytest.raises(ForksyncError, match="kernels run --format json"):
        merge_kernel_results(["check.json"])


@pytest.mark.parametrize(
    ("old", "new", "device", "slowdown"),
    [
        ((1.0, 1.01, 0.99), (1.5, 1.5, 1.51), "GPU", 1.5),
        ((1.0, 1.01, 0.99), (1.5, 1.5, 1.51), "Other GPU", None),
        ((1.0, 1.01, 0.99), (1.05, 1.05, 1.05), "GPU", None),
        ((1.0, 1.01, 0.99), (1.0, 3.0, 3.0), "GPU", None),
        ((0.7, 1.0, 1.4), (1.5, 1.5, 1.51), "GPU", None),
    ],
    ids=["slower", "another device", "slight", "disturbed", "noisy"],
)
def test_only_a_rise_beyond_the_noise_is_a_slowdown(old, new, device, slowdown):
    merge_kernel_results([stored("old.json", result(run_medians_ms=old))], timings="t.json", save_timings=True)
    now = stored("new.json", result(device=device, run_medians_ms=new))
    assert merge_kernel_results([now], timings="t.json").results[0].slowdown == slowdown
    merge_kernel_results([now], timings="t.json", save_timings=True)
    assert merge_kernel_results([now], timings="t.json").results[0].slowdown is None


def test_markdown_is_cut_with_a_count():
    many = tuple(result(f"k{number}", "failed", reason=f"fault {number}", output="x" * 150) for number in range(900))
    text = markdown(KernelReport(results=many))
    assert len(text.encode()) < 65_536 and "900 failed" in text and "more rows left out" in text


def test_an_error_in_a_system_header_is_placed_in_the_tree():
    output = (
        "/usr/include/c++/array:9:1: error: no match\n"
        "../kernels_sycl/a.cpp:2:1: note: in instantiation of f\n"
        "include/./a b.h:7:3: note: in instantiation of g\n"
        'include/b.h(12): error: identifier "x" is undefined\n'
    )
    assert [(error.path, error.line) for error in diagnostics.errors(output)] == [
        ("include/a b.h", 7),
        ("include/b.h", 12),
    ]


@pytest.mark.parametrize(
    ("status", "output", "runner_fault"),
    [
        (-9, "", True),
        (1, "a.cpp:1:1: fatal error: error writing to /tmp/x.s: No space left on device", True),
        (1, "icpx: error: unable to execute command: Killed", True),
        (1, 'a.h:1:1: error: expected ";"\n    1 |   throw "out of memory"', False),
    ],
)
def test_a_compiler_that_runs_out_of_room_is_the_runners_fault(status, output, runner_fault):
    assert failure_of(Outcome(status, output), output, "icpx").runner_fault == runner_fault
