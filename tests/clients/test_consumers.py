"""What CMake and Python users get."""

import shutil

import pytest
from workbench import run_cli, write_tree

import forksync

CMAKE = """\
cmake_minimum_required(VERSION 3.21)
project(lib LANGUAGES CXX)
option(LIB_CHECKS "" ON)
add_library(lib INTERFACE)
add_library(lib_tools INTERFACE)
add_library(lib::tools ALIAS lib_tools)
target_compile_definitions(lib INTERFACE LIB_FAST)
"""
PYTHON = {
    "pyproject.toml": '[project]\nname = "lib"\ndependencies = ["numpy", "cuda-python"]\n',
    "python/lib/__init__.py": "import numpy\nfrom lib.ops import gemm\n",
    "python/lib/ops.py": "def gemm(a, b, alpha=1): ...\ndef conv(a) -> int: ...\n",
}


def faults(tmp_path, base, fork, config):
    header = {"include/lib.h": "#pragma once\n"}
    old, new = write_tree(tmp_path / "old", base | header), write_tree(tmp_path / "new", base | fork | header)
    report = forksync.verify(write_tree(new, {"forksync.toml": config}), old, all=True)
    return {(cause.path, cause.symbol, cause.breaks) for result in report.results for cause in result.causes}, report


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_cmake_targets_defaults_and_downloads(tmp_path, nvcc):
    edited = (
        CMAKE.replace("lib_tools", "other")
        .replace("lib::tools", "lib::other")
        .replace('"" ON', '"" OFF')
        .replace("FAST", "SLOW")
    )
    edited += "include(FetchContent)\nFetchContent_Declare(extra URL https://x.invalid/a.zip)\nFetchContent_MakeAvailable(extra)\n"
    config = "verify.consumer.inside = {}\nverify.fetched.extra = []\n"
    found, _ = faults(tmp_path, {"CMakeLists.txt": CMAKE}, {"CMakeLists.txt": edited}, config)
    assert {(symbol, breaks) for _, symbol, breaks in found} == {
        ("lib_tools", True),
        ("extra", True),
        ("lib", False),
        ("LIB_CHECKS", False),
    }


@pytest.mark.parametrize(
    "line",
    [
        "target_compile_options(more INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fsycl>)",
        "target_compile_definitions(more INTERFACE $<$<COMPILE_LANGUAGE:C>:SYCL>)",
        "target_link_options(more INTERFACE -fsycl)",
        "target_compile_definitions(more INTERFACE $<$<CONFIG:Debug>:SYCL>)",
    ],
)
def test_cmake_options_of_every_language_and_of_the_link(tmp_path, nvcc, line):
    old = CMAKE + "add_library(more INTERFACE)\n"
    trees = {"CMakeLists.txt": old}, {"CMakeLists.txt": f"{old}{line}\n"}
    assert faults(tmp_path, *trees, "verify.consumer.inside = {}\n")[0] == {("CMakeLists.txt", "more", False)}


def test_cmake_without_a_compiler_is_no_pass(tmp_path, no_nvcc):
    _, report = faults(tmp_path, {"CMakeLists.txt": CMAKE}, {}, "verify.consumer.inside = {}\n")
    assert ([result.status for result in report.results], report.exit_status) == (["not-run"], 2)


def test_python_api_and_dependencies(tmp_path, no_nvcc):
    edited = {
        "pyproject.toml": PYTHON["pyproject.toml"].replace(', "cuda-python"', ""),
        "python/lib/ops.py": "import torch\nif torch: import dpctl\ndef gemm(a, b, alpha=2): ...\n",
    }
    assert faults(tmp_path, PYTHON, edited, 'verify.python = ["python/lib"]\n')[0] == {
        ("pyproject.toml", "cuda-python", False),
        ("python/lib/ops.py", "torch", True),
        ("python/lib/ops.py", "lib.ops.conv", True),
        ("python/lib/ops.py", "lib.ops.gemm", False),
    }


def test_python_that_is_nested_too_deeply_to_parse_is_a_break(tmp_path, no_nvcc):
    edited = {"python/lib/ops.py": f"x = {'+'.join('1' * 100_000)}\n"}
    assert faults(tmp_path, PYTHON, edited, 'verify.python = ["python/lib"]\n')[0] == {("python/lib/ops.py", "", True)}


def test_python_that_only_grows_is_identical(tmp_path, no_nvcc):
    edited = {
        "python/lib/ops.py": "\ufeff"
        + PYTHON["python/lib/ops.py"].replace(" -> int", "").replace("\n", "\r\n")
        + "def more(): ...\r\n"
    }
    found, report = faults(tmp_path, PYTHON, edited, 'verify.python = ["python/lib"]\n')
    assert not found and {result.status for result in report.results} == {"identical"}


def test_a_build_file_that_was_committed_with_crlf_is_no_change(upstream, fork):
    fork.commit({"CMakeLists.txt": "project(lib)\r\n"})
    assert run_cli("verify", "--since", "HEAD", "--compilers", cwd=fork).stdout == ""
    write_tree(fork.path, {"CMakeLists.txt": "project(other)\r\n"})
    assert run_cli("verify", "--since", "HEAD", "--compilers", cwd=fork).stdout == "cuda\n"


def test_a_change_cannot_turn_off_the_clients_that_judge_it(upstream, fork):
    upstream.commit(PYTHON)
    fork.git("pull", "--quiet", "--no-rebase", "upstream", "main")
    fork.commit({"forksync.toml": 'verify.python = ["python/lib"]\nverify.upstream.sources = ["examples/*.cu"]\n'})
    write_tree(fork.path, {"forksync.toml": "verify.python = []\n"})
    assert forksync.verify(fork, since="HEAD").passed
    write_tree(fork.path, {"python/lib/ops.py": "def gemm(a, b, alpha=1): ...\n"})
    report = forksync.verify(fork, since="HEAD")
    assert report.exit_status == 1 and "merge base's settings" in report.notes[-1]
    write_tree(fork.path, {"include/lib.h": "#pragma once\n"})
    assert run_cli("verify", "--since=HEAD", "--compilers", cwd=fork).stdout.split() == ["cuda"]


def test_hidden_build_files_count_in_a_checkout_as_in_its_commit(fork):
    fork.commit({"forksync.toml": 'verify.upstream.sources = ["examples/*.cu"]\n', ".ci/flags.cmake": "set(A 1)\n"})
    write_tree(fork.path, {"docs/requirements.in": "sphinx\n", ".venv/other.cmake": "set(B 1)\n"})
    assert run_cli("verify", "--since=HEAD", "--compilers", cwd=fork).stdout.split() == []
    write_tree(fork.path, {".ci/flags.cmake": "set(A 2)\n"})
    assert run_cli("verify", "--since=HEAD", "--compilers", cwd=fork).stdout.split() == ["cuda"]
