"""A small SYCL library, built down to Xe machine code. No test asserts a count: ocloc's version moves."""

import json
import os
import re
import shutil

import pytest
from workbench import run_cli, write_tree

import forksync

pytestmark = pytest.mark.usefixtures("ocloc")
PATH = "include/xe.h"
HEADER = r"""#pragma once
namespace lib {
template <int N> float fold(float const* data, int rounds) {
  constexpr int kLive = N;
  float sums[kLive];
#pragma unroll
  for (int i = 0; i < kLive; ++i) sums[i] = data[i];
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < kLive; ++i) sums[i] = sums[i] * data[round] + sums[(i + 1) % kLive];
  }
  float total = 0;
#pragma unroll
  for (int i = 0; i < kLive; ++i) total += sums[i];
  return total;
}
#define LIB_TWICE(TYPE) \
inline int twice(int x) { \
  asm("{\n" \
      ".decl TMP v_type=G type=" #TYPE " num_elts=16 alias=<%0,0>\n" \
      "add (M1_NM, 16) TMP(0,0)<1> TMP(0,0)<1;1,0> %0(0,0)<1;1,0>\n" \
      "}\n" : "+rw"(x)); \
  return x; \
}
#ifdef __SYCL_DEVICE_ONLY__
LIB_TWICE(D)
#else
inline int twice(int x) { return 2 * x; }
#endif
}
"""
PROGRAM = """\
#include <sycl/sycl.hpp>
#include <xe.h>
#ifndef WIDTH
#define WIDTH 4
#endif
template <int N> struct Fold;
int main(int n, char**) {
  sycl::queue queue;
  float* p = sycl::malloc_device<float>(4096, queue);
  queue.parallel_for<Fold<WIDTH>>(sycl::nd_range<1>(16, 16), [=](sycl::nd_item<1> i) [[sycl::reqd_sub_group_size(16)]] {
    p[i.get_local_id(0)] = lib::fold<WIDTH>(p + i.get_local_id(0), n);
  });
  queue.parallel_for<class Twice>(sycl::nd_range<1>(16, 16), [=](sycl::nd_item<1> i) [[sycl::reqd_sub_group_size(16)]] {
    p[i.get_local_id(0)] = lib::twice(p[i.get_local_id(0)]);
  });
}
"""
CONFIG = """\
verify.fork = { sources = ["examples/*.cpp"], flags = ["-O2"] }
kernels.kernel = [{ name = "fold", source = "examples/fold.cpp", targets = ["sycl-intel-gpu"] }]
"""
SPILL, MISSPELT = ("kLive = N;", "kLive = N * 64;"), ("TMP(0,0)<1;1,0>", "TPM(0,0)<1;1,0>")
XE = ["sycl-intel-gpu"]


@pytest.fixture
def fork(fork):
    fork.commit({PATH: HEADER, "examples/fold.cpp": PROGRAM, "forksync.toml": CONFIG})
    return fork


def statuses(result):
    return {row.kernel: row.status for row in result.machine_code}


def test_a_refactoring_has_the_same_machine_code_and_a_repeat_compiles_nothing(fork):
    write_tree(fork.path, {PATH: "\n\n" + HEADER.replace("total", "result")})
    done = run_cli("verify", "--since", "HEAD", "--format", "json", cwd=fork)
    (result,) = done.json["results"]
    assert (done.status, result["status"], result["reason"]) == (0, "identical", "same machine code in 2 kernels")
    assert all(row["before"] == row["after"] and row["after"]["instructions"] for row in result["machine_code"])
    assert result["build"]["after"]["peak_bytes"] > 0
    steps = []
    assert forksync.verify(fork, since="HEAD", progress=steps.append).results[0].cached
    assert not [step for step in steps if step.startswith(("Compiling", "Running"))]


def test_other_code_passes_and_leaves_the_module_s_other_kernels_the_same(fork):
    report = forksync.verify(fork.edit(PATH, "float total = 0;", "float total = 1;"), since="HEAD")
    assert (report.passed, report.results[0].status) == (True, "changed")
    assert statuses(report.results[0]) == {"Fold": "changed", "Twice": "identical"}


def test_a_new_spill_fails_the_gate_until_it_is_waived_and_an_old_one_is_no_finding(fork):
    fork.edit(PATH, *SPILL)
    done = run_cli("check", "--since", "HEAD", "--verify", "--format", "markdown", cwd=fork)
    assert done.status == 1 and "| Fold | fold.cpp | bmg-g21 | 0 → " in done.stdout
    (finding,) = forksync.check(fork, since="HEAD", verify=True).failing
    assert (finding.rule, finding.symbol) == ("kernel_spills", "Fold")
    command = re.search(rf"forksync (waive {finding.id} .*) --reason", done.stdout)[1]
    assert run_cli(*command.split(), "--reason", "It was measured.", cwd=fork).status == 0
    assert forksync.check(fork, since="HEAD", verify=True).passed
    fork.commit()
    (result,) = forksync.verify(fork.edit(PATH, "total", "result"), since="HEAD").results
    assert result.status == "identical" and any(row.after.spill_bytes for row in result.machine_code)


def test_a_program_without_kernels_is_no_fault(fork):
    fork.commit({"examples/host.cpp": "int main() { return 0; }\n"})
    report = forksync.verify(fork.edit("examples/host.cpp", "0", "1"), since="HEAD")
    assert [(result.status, result.machine_code) for result in report.results] == [("compiles", ())]
    assert report.passed


def test_a_change_cannot_turn_off_the_devices_that_judge_it(fork):
    write_tree(fork.edit(PATH, *SPILL).path, {"forksync.toml": CONFIG + "machine_code.devices = []\n"})
    assert "kernel_spills" in [finding.rule for finding in forksync.check(fork, since="HEAD", verify=True).failing]


def test_what_ocloc_refuses_is_broken_at_the_header_s_line(fork):
    line = next(number for number, text in enumerate(HEADER.split("\n"), 1) if MISSPELT[0] in text)
    (result,) = forksync.verify(fork.edit(PATH, *MISSPELT), since="HEAD").results
    assert (result.status, result.causes[0].path, result.causes[0].line) == ("broken", PATH, line)
    assert "TPM" in result.reason
    (kernel,) = forksync.build_kernels(fork, targets=XE).results
    assert (kernel.status, kernel.fault, kernel.path, kernel.line) == ("build-failed", "fork", PATH, line)
    fork.commit()
    assert forksync.verify(fork.edit(PATH, "total", "result"), since="HEAD").passed


def test_kernels_have_the_same_rows_and_the_weekly_page_shows_them(fork, upstream, tmp_path):
    options = ("--target", *XE, "--since", "HEAD", "--also", f"json={tmp_path}/k.json", "--bundle", tmp_path / "k.zip")
    done = run_cli("kernels", "build", "--no-runtime", *options, cwd=fork.edit(PATH, *SPILL))
    (result,) = json.loads((tmp_path / "k.json").read_text())["results"]
    assert (done.status, result["status"]) == (1, "regressed")
    assert forksync.run_kernels(bundle=tmp_path / "k.zip").results[0].status == "regressed"
    checked = forksync.check(fork, since="HEAD", kernels=True, targets=XE)
    assert [finding.rule for finding in checked.failing] == ["kernel_spills"]
    fork.commit()
    page = run_cli("report", "--kernels", tmp_path / "k.json", "--format", "html", cwd=fork).stdout
    assert "more spills in 1 of 2 kernels" in page and "<td>Fold</td>" in page


def test_each_way_of_building_a_source_is_a_client_with_its_target_s_options(fork):
    build = """\
cmake_minimum_required(VERSION 3.20)
project(lib CXX)
include_directories(include)
foreach(name narrow narrow_again wide)
  add_executable(${name} examples/fold.cpp)
endforeach()
target_compile_definitions(wide PRIVATE WIDTH=8)
target_link_options(wide PRIVATE -Xs "-options -ze-opt-large-register-file")
"""
    fork.commit({"CMakeLists.txt": build})
    narrow, wide = forksync.verify(fork, all=True, clients=["examples/fold.cpp"]).results
    assert (narrow.client, wide.client, wide.source) == ("narrow", "wide", "examples/fold.cpp")
    assert narrow.machine_code[0].after.registers < wide.machine_code[0].after.registers
    assert [result.client for result in forksync.verify(fork, clients=["narrow_again"]).results] == ["narrow"]
    results = forksync.verify(fork.edit("CMakeLists.txt", "WIDTH=8", "WIDTH=512"), since="HEAD").results
    assert [(result.client, result.status) for result in results] == [("wide", "regressed")]


def test_a_sync_says_what_became_of_the_machine_code(upstream, tmp_path):
    upstream.commit({PATH: HEADER})
    fork = upstream.clone(tmp_path / "port")
    fork.commit({"examples/fold.cpp": PROGRAM, "forksync.toml": CONFIG + "merge.clients = 0\n"})
    harmless = upstream.edit(PATH, "total", "result").commit()
    done = run_cli("pick", harmless, "--upstream", upstream.path, cwd=fork)
    assert done.status == 0 and "on Xe, same machine code in 2 kernels" in " ".join(done.stdout.split())
    upstream.edit(PATH, *SPILL).commit()
    failed = forksync.sync("main", fork, upstream)
    assert [(finding.rule, finding.symbol) for finding in failed.check.failing] == [("kernel_spills", "Fold")]


def test_without_ocloc_the_result_says_that_no_machine_code_was_made(fork, monkeypatch):
    folders = [folder for folder in os.environ["PATH"].split(":") if not shutil.which("ocloc", path=folder)]
    monkeypatch.setenv("PATH", ":".join(folders))
    monkeypatch.delenv("FORKSYNC_OCLOC")
    if not shutil.which("git"):
        pytest.skip("ocloc lies beside git, so it cannot be taken off PATH")
    done = run_cli("verify", "--since", "HEAD", cwd=fork.edit(PATH, *SPILL))
    assert done.stdout.startswith("COMPILES") and "No machine code was made: no ocloc was found" in done.stdout
    assert "intel-ocloc" in run_cli("doctor", "--target", *XE).stdout


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("exit 3", "--version` fails"),
        ('[ "$1" = --version ] && exec {real} "$@"; kill -SEGV $$', "crashed with SIGSEGV"),
        ('[ "$1" = --version ] && exec {real} "$@"; exit 0', "wrote no binary"),
        ('[ "$1" = --version ] && exec {real} "$@"; echo junk > binary.bin', "not the binary of one device"),
        (
            '[ "$1" = --version ] && exec {real} "$@"; echo "error: no\nBuild failed with error code: -11"; exit 245',
            "empty kernel",
        ),
        ('grep -qs Fold module.spv && kill -ABRT $$; exec {real} "$@"', "crashed with SIGABRT"),
    ],
)
def test_a_faulty_ocloc_is_no_pass_and_not_the_fork_s_fault(fork, ocloc, monkeypatch, tmp_path, script, said):
    fake = write_tree(tmp_path / "tools", {"ocloc": f"#!/bin/sh\n{script.format(real=ocloc)}\n"}) / "ocloc"
    fake.chmod(0o755)
    monkeypatch.setenv("FORKSYNC_OCLOC", str(fake))
    report = forksync.verify(fork, all=True)
    assert (report.exit_status, report.results[0].status) == (2, "not-run") and said in report.results[0].reason
    kernels = forksync.build_kernels(fork, targets=XE)
    assert (kernels.exit_status, kernels.results[0].fault) == (2, "runner")


def test_an_unknown_device_is_named(fork):
    write_tree(fork.path, {"forksync.toml": CONFIG + 'machine_code.devices = ["bmg-g99"]\n'})
    report = forksync.verify(fork, all=True)
    assert report.exit_status == 2 and "bmg-g99" in report.results[0].reason


@pytest.mark.real
def test_a_real_xe_gemm_is_built_for_each_device():
    (result,) = forksync.build_kernels("pypi:sycl-tla==0.9.1", targets=XE, kernels=["xe_gemm"]).results
    gemms = [row for row in result.machine_code if row.family == "GemmUniversal"]
    assert result.status == "built-only" and {row.device for row in gemms} == {"bmg-g21", "pvc"}
    assert all(row.after.instructions > 0 and row.after.registers > 0 for row in gemms)


def test_what_only_gcc_refuses_as_the_host_compiler_is_broken(fork):
    fork.commit({"forksync.toml": CONFIG.replace("flags =", "gcc_host = true, flags =")})
    assert forksync.verify(fork.edit(PATH, "total", "result"), since="HEAD").results[0].status == "identical"
    (result,) = forksync.verify(
        fork.edit(PATH, "float result = 0;", "float result = 0; _BitInt(8) b;"), since="HEAD"
    ).results
    assert (result.status, result.causes[0].path) == ("broken", PATH) and result.reason.startswith("with g++")
