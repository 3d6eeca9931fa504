"""The released fork against the upstream release that it is based on."""

import time

import pytest
from workbench import Repo

import forksync
from forksync.config import load_config
from forksync.trees import open_source

pytestmark = pytest.mark.real
UPSTREAM, FORK = "pypi:nvidia-cutlass==4.2.0.0", "pypi:sycl-tla==0.9.1"
GEMM_COMPLEX = "cutlass::reference::%s::GemmComplex"
ERRORS = [
    ("header_broken", "cute/tensor.hpp", "sycl_vec.hpp"),
    ("header_broken", "cute/tensor.hpp", "reorder.hpp"),
    ("header_broken", "cute/util/type_traits.hpp", "type_traits.hpp"),
    ("member_shadowed", "cute::TiledCopy::with", "copy_atom.hpp"),
    ("body_changed", "cutlass::CommandLine::~CommandLine", "command_line.h"),
    ("header_broken", "cutlass/detail/collective/mixed_input_utils.hpp", "mixed_input_utils.hpp"),
    ("header_not_standalone", "cutlass/arch/mma_sm80.h", "mma_sm80.h"),
    ("header_not_standalone", "cutlass/epilogue/threadblock/epilogue.h", "epilogue.h"),
    ("header_not_standalone", "cutlass/layout/permute.h", "permute.h"),
    ("header_not_standalone", "cutlass/layout/tensor.h", "tensor.h"),
    ("macro_enabled", "CUTE_ARCH_MMA_B1_AND_SM80_ENABLED", "mma_sm80.hpp"),
    ("macro_enabled", "CUTE_ARCH_MMA_B1_XOR_SM80_ENABLED", "mma_sm80.hpp"),
    ("standard_name_taken", "ffs", "gpu_generics.h"),
    ("parameter_added", "cutlass::dequantize", "mixed_dtype_utils.hpp"),
    ("parameter_added", "cutlass::dequantize_kernel", "mixed_dtype_utils.hpp"),
    *(
        ("template_parameter_added", GEMM_COMPLEX % where, "gemm_complex.h")
        for where in ("host", "device", "device::kernel")
    ),
    (
        "wrapper_mismatch",
        "cutlass::gemm::kernel::detail::PersistentTileSchedulerSm100::swizzle_and_rasterize",
        "sm100_tile_scheduler.hpp",
    ),
]


def test_the_real_pair():
    result = forksync.check(FORK, UPSTREAM)
    findings = result.findings
    errors = [(one.rule, one.symbol, one.path.rpartition("/")[2]) for one in findings if one.severity == "error"]
    assert sorted(errors) == sorted(ERRORS)
    warnings = {(one.rule, one.symbol) for one in findings if one.severity == "warning"}
    assert warnings >= {
        ("body_changed", "cutlass::dequantize_kernel"),
        ("global_name_added", "cutlass/gpu_generics.h"),
        ("guard_misspelt", "__SYCL_CUDA_ARCH"),
        ("backend_stub", "ffs"),
    }
    leaked = [one for one in findings if one.category == "leaked"]
    assert not [one for one in leaked if one.symbol == "cutlass::NumThreadsPerWarp" or "sm90_pipeline" in one.path]
    assert {one.severity for one in leaked if one.symbol == "cute::basis_get"} == {"note"}
    coverage = result.coverage["cuda-host"]
    assert coverage.parsed >= 0.99 * (coverage.headers - coverage.broken_in_base)

    same = forksync.diff(UPSTREAM, UPSTREAM, profiles=["cuda-host", "cuda-sm90"])
    assert not same.findings and same.coverage["cuda-host"].declarations > 90_000


def test_a_change_that_only_the_backend_compiles_is_parsed_only_for_it(tmp_path, jobs):
    source = open_source(FORK)
    source.headers(load_config(source).headers).write_to(tmp_path / "fork")
    fork = Repo.create(tmp_path / "fork", {})
    forksync.check(fork, UPSTREAM)
    # No earlier run can have left this text in the cache.
    fork.edit("include/cutlass/gemm/collective/xe_mma.hpp", "(void) workspace;", f"(void){time.time_ns()};")
    jobs.clear()
    result = forksync.check(fork, UPSTREAM, since="HEAD")
    assert result.passed
    assert all("-DCUTLASS_ENABLE_SYCL" in job.arguments for job in jobs)
    # One parse is for the backend's profile, and one for its other build, which a first run must also prepare.
    parses = [job for job in jobs if not job.skip_bodies]
    assert sorted("-DSYCL_INTEL_TARGET=20" in job.arguments for job in parses) == [False, True]

    fork.git("checkout", ".")
    guarded = f"#if defined(CUTLASS_ENABLE_SYCL)\nconstexpr long kRun = {time.time_ns()};\n#endif\n"
    fork.edit(
        "include/cutlass/gemm/kernel/sm70_gemm.hpp",
        "namespace cutlass::gemm::kernel {\n",
        f"namespace cutlass::gemm::kernel {{\n{guarded}",
    )
    jobs.clear()
    assert forksync.check(fork, UPSTREAM, since="HEAD").passed
    assert {"-DCUTLASS_ENABLE_SYCL" in job.arguments for job in jobs if not job.skip_bodies} == {True}
