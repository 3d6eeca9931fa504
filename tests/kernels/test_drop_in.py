"""The comparison with base under nvcc."""

import pytest
from workbench import write_tree

from forksync import run_kernels
from forksync.kernels.bundle import KernelBundle, KernelProgram
from forksync.kernels.gate import kernel_findings
from forksync.kernels.results import AgainstBase, KernelReport, KernelResult, KernelStatus
from forksync.kernels.running import RunOptions, run_bundle
from forksync.run.targets import Target

HEADER = """#include <assert.h>
namespace { __device__ float kept; }
__device__ inline float scale(float x) { assert(x > 0); return x / 3 + kept; }
"""
KERNEL = """#include <lib.h>
namespace { __global__ void kernel(float* x) { kept = x[1]; *x = scale(*x); } }
int main() { kernel<<<1, 1>>>(nullptr); }
"""


@pytest.mark.parametrize(
    ("header", "status", "ptx", "rules"),
    [
        (f"// moved down\n\n#ifdef OTHER_BACKEND\n#error\n#endif\n{HEADER}", "built-only", "identical", []),
        (HEADER.replace("x / 3", "x * (1.f / 3)"), "built-only", "different", ["kernel_ptx_changed"]),
        (HEADER + "inline int host() { return missing; }\n", "build-failed", "not-compared", ["kernel_build_failed"]),
    ],
    ids=["guarded", "changed", "broken"],
)
def test_ptx_is_compared_without_a_gpu(nvcc, project, tmp_path, header, status, ptx, rules):
    base = write_tree(tmp_path / "base", {"include/lib.h": HEADER})
    report = run_kernels(project({"include/lib.h": header}, scaled=KERNEL), base, targets=["cuda"], cuda_arch="sm_90")
    (result,) = report.results
    assert (result.status, result.drop_in.ptx, result.drop_in.base_status) == (status, ptx, "built-only")
    assert [finding.rule for finding in kernel_findings(report)] == rules
    if status == "build-failed":
        assert (result.path, result.line) == ("include/lib.h", 4)


def test_a_fault_that_base_has_too_is_not_held_against_the_fork(nvcc, project, tmp_path):
    base = write_tree(tmp_path / "base", {"include/lib.h": "#error upstream's own\n"})
    fork = project({"include/lib.h": "\n#error upstream's own\n"}, scaled=KERNEL)
    report = run_kernels(fork, base, targets=["cuda"], cuda_arch="sm_90")
    assert [(result.status, result.fault) for result in report.results] == [("build-failed", "base")]
    assert kernel_findings(report) == ()


@pytest.mark.parametrize(
    ("base_hash", "status", "outputs"),
    [("aa", "passed", "identical"), ("bb", "failed", "different"), ("$$", "passed", "not-compared")],
)
def test_outputs_are_compared_where_base_repeats_its_own(tmp_path, base_hash, status, outputs):
    for name, printed in (("probe", "00"), ("fork", "aa"), ("base", base_hash)):
        line = f'forksync-result {{\\"status\\": \\"passed\\", \\"output_hash\\": \\"{printed}\\"}}'
        write_tree(tmp_path, {name: f'#!/bin/sh\necho "{line}"\n'})
        (tmp_path / name).chmod(0o755)
    waiting = KernelStatus.BUILT_ONLY
    built = KernelResult(kernel="k", target=Target.CUDA, status=waiting, drop_in=AgainstBase(base_status=waiting))
    program = KernelProgram(kernel="k", target=Target.CUDA, path="fork", base_path="base", timeout=10)
    bundle = KernelBundle(built=KernelReport(results=(built,)), programs=(program,), probes={Target.CUDA: "probe"})
    (result,) = run_bundle(bundle, tmp_path, RunOptions()).results
    assert (result.status, result.drop_in.outputs, result.drop_in.base_status) == (status, outputs, "passed")
