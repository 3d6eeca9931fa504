"""The shipped kernels, against the released fork, on the CPU device."""

import uuid

import pytest
from msgspec.structs import replace
from workbench import Repo, run_cli

import forksync
from forksync import run_kernels
from forksync.config import load_config
from forksync.kernels.instantiate import check_instantiations
from forksync.trees import Tree, open_source

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("dpcpp")]
FORK = "pypi:sycl-tla==0.9.1"


def edited(path, old, new):
    source = open_source(FORK)
    config = load_config(source)
    tree = source.tree(config.headers.roots)
    files = dict(tree.loader(tree.blobs))
    assert old.encode() in files[path]
    # The comment keeps a warm cache from answering in the compiler's place.
    files[path] = files[path].replace(old.encode(), new.encode()) + f"// {uuid.uuid4()}\n".encode()
    return Tree.of("the edited fork", files), config


def test_they_pass_and_a_second_run_compiles_nothing():
    first, second = (
        run_cli("kernels", "run", "--fork", FORK, "--target", "sycl-cpu", "--format", "json") for _ in "12"
    )
    assert first.status == 0, first.stdout
    passed = [result for result in first.json["results"] if result["status"] == "passed"]
    assert len(passed) == 9 and all(result["median_ms"] > 0 and result["device"] for result in passed)
    assert {r["kernel"] for r in first.json["results"] if r["expected_failure"]} == {"warp_ballot", "guarded_access"}
    assert "Compiling" not in second.stderr
    assert [r["output_hash"] for r in second.json["results"]] == [r["output_hash"] for r in first.json["results"]]


def test_a_planted_fault_fails_the_kernel_that_it_reaches(tmp_path):
    tree, _ = edited("include/cute/swizzle.hpp", "return offset ^ shiftr(", "return offset | shiftr(")
    tree.write_to(tmp_path / "fork")
    report = run_kernels(tmp_path / "fork", kernels=["swizzled_transpose", "reduction"])
    assert [(result.kernel, result.status) for result in report.results] == [
        ("swizzled_transpose", "failed"),
        ("reduction", "passed"),
    ]
    assert "values are wrong" in report.results[0].reason


def test_a_renamed_member_shows_once_the_grouped_gemm_is_instantiated():
    tree, config = edited("include/cutlass/gemm/kernel/tile_scheduler_params.h", "log_swizzle_size_", "renamed_")
    found = check_instantiations(tree, replace(config, kernels={"skip": ["xe_gemm"]}))
    assert found.skipped is None
    ours = [error for error in found.errors if error.path == "include/cutlass/gemm/kernel/xe_tile_scheduler_group.hpp"]
    assert ours and found.failing == ("xe_grouped_gemm",)
    assert all("log_swizzle_size_" in tree.text(error.path).splitlines()[error.line - 1] for error in ours)


def test_a_report_finds_what_only_an_instantiated_kernel_shows(tmp_path):
    def headers(source):
        tree = open_source(source).tree(("include", "tools/util/include"))
        return {path: tree.text(path) for path in tree.blobs}

    theirs = headers("pypi:nvidia-cutlass==4.2.0.0")
    upstream = Repo.create(tmp_path / "upstream", theirs)
    fork = upstream.clone(tmp_path / "fork")
    fork.commit(headers(FORK) | {"forksync.toml": 'kernels.skip = ["xe_gemm"]\nheaders.alone = "none"\n'})
    old = "log_swizzle_size_"
    upstream.commit({path: text.replace(old, "renamed_") for path, text in theirs.items() if old in text})
    (merge,) = forksync.report(fork.path, upstream.path, profiles=["sycl-intel"]).merges
    assert merge.instantiated == ("xe_grouped_gemm",)
    found = [one for one in merge.semantic if "dpc++" in one.profiles]
    assert [(one.rule, one.path.rpartition("/")[2]) for one in found] == [
        ("merge_use_broken", "xe_tile_scheduler_group.hpp")
    ]
    assert old in found[0].message and found[0].commit
