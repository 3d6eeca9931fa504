"""`verify` tells any two programs apart that behave differently, finds the cause, and can be kept green."""

import json
import random
import signal
import subprocess

import pytest
from workbench import FORKSYNC, run_cli, write_tree

import forksync

PATH = "include/lib.h"
CONFIG = 'profiles = ["cxx", "xe"]\nprofile.xe = { against = "cxx", defines = ["XE"] }\n'
LIBRARY = """\
#pragma once
#include <cassert>
#include <cstdio>
namespace lib {
constexpr int kAlign = 16;
inline int counter = 3;
inline int const first[] = {1, 2, 3};
inline int const second[] = {4, 5, 6};
struct Pair {
  char tag = 1;
  int value = 2;
};
inline char const* name() { return ".Lone"; }
inline int padded(int n) {
  assert(n > 0);
  return n + kAlign;
}
inline int mixed(int n) { return first[n] * 2 + second[n]; }
inline int kind(long) { return 1; }
inline int where() { return __LINE__; }
}
"""
CLIENT = """\
#include <lib.h>
int main(int n, char**) {
  using namespace lib;
  printf("%d %d %d %s %d %d %d\\n", padded(n), mixed(n), counter++, name(), kind(n), int(sizeof(Pair)), Pair{}.value);
}
"""
EDITS = [
    ("= 16", "= 17"),
    ("counter = 3", "counter = 4"),
    ("{1, 2, 3}", "{1, 7, 3}"),
    ("first[n] * 2 + second[n]", "second[n] * 2 + first[n]"),
    ("char tag", "long tag"),
    ("value = 2", "value = 5"),
    (".Lone", ".Ltwo"),
    ("n + kAlign", "n + kAlign + 1"),
    ("inline int where", "inline int kind(int) { return 2; }\ninline int where"),
    ("struct Pair", '__attribute__((constructor)) static void start() { puts("fork"); }\nstruct Pair'),
    ("inline char const*", 'inline int const greeting = puts("fork");\ninline char const*'),
    ("namespace lib {\n", "// A comment.\n\nnamespace lib {\ninline int harmless() { return 0; }\n"),
]


def trees(tmp_path, *edits, client=CLIENT):
    text = LIBRARY
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    base = write_tree(tmp_path / "base", {PATH: LIBRARY, "examples/a.cu": client})
    return write_tree(tmp_path / "port", {PATH: text, "forksync.toml": CONFIG}), base


def output_with(tree, base):
    program = tree.parent / "program"
    subprocess.run(
        ["g++", "-std=c++17", f"-I{tree}/include", "-xc++", base / "examples/a.cu", "-o", program], check=True
    )
    return subprocess.run([program], capture_output=True, check=True).stdout


@pytest.mark.parametrize("seed", range(6))
def test_other_output_is_a_difference_and_fix_ends_it(seed, nvcc, tmp_path):
    planted = random.Random(26).sample(EDITS, len(EDITS))[2 * seed : 2 * seed + 2]
    fork, base = trees(tmp_path, *planted)
    assert output_with(fork, base) != output_with(base, base)
    (result,) = forksync.verify(fork, base, all=True).results
    assert result.status == "differs"
    assert len({cause.line for cause in result.causes}) == len([edit for edit in planted if edit != EDITS[-1]])
    assert forksync.fix((), fork, base, write=True).passed
    assert output_with(fork, base) == output_with(base, base)
    assert [result.status for result in forksync.verify(fork, base, all=True).results] == ["identical"]


def test_moved_lines_and_a_renamed_helper_are_no_difference_and_cost_no_second_compilation(nvcc, tmp_path):
    client = CLIENT.replace("counter++", "where()")
    fork, base = trees(tmp_path, EDITS[-1], client=client)
    for tree, name in ((base, "old_name"), (fork, "new_name")):
        text = (tree / PATH).read_text().replace("return 1;", f"return {name}();")
        (tree / PATH).write_text(
            text.replace("inline int kind", f"inline int {name}() {{ return 1; }}\ninline int kind")
        )
    steps = []
    assert [result.status for result in forksync.verify(fork, base, all=True, progress=steps.append).results] == [
        "identical"
    ]
    assert len([step for step in steps if step.startswith("Compiling examples")]) == 2


def test_an_unused_constant_and_swapped_functions_are_no_difference(nvcc, tmp_path):
    mixed = "inline int mixed(int n) { return first[n] * 2 + second[n]; }\n"
    where = "inline int where() { return __LINE__; }\n"
    edits = (
        (where, ""),
        (mixed, "constexpr int kNew = 1;\nstatic const int kOther = 2;\n"),
        ("struct", f"{where}{mixed}struct"),
    )
    fork, base = trees(tmp_path, *edits, client=CLIENT.replace("counter++", "where()"))
    assert [result.status for result in forksync.verify(fork, base, all=True).results] == ["identical"]


@pytest.mark.parametrize(
    "line", ['inline int const hello = puts("%s");', '__attribute__((constructor)) static void go() { puts("%s"); }']
)
def test_code_that_runs_by_itself_is_reached_by_including_it(line, nvcc, tmp_path):
    header = f"#include <cstdio>\nnamespace lib {{\n{line}\n}}\n"
    base = write_tree(tmp_path / "base", {PATH: header % "a", "examples/a.cu": "#include <lib.h>\nint main() {}\n"})
    (result,) = forksync.verify(write_tree(tmp_path / "port", {PATH: header % "b"}), base).results
    assert result.status == "differs" and all(result.differing_host)


def test_a_header_that_hides_one_of_the_systems_is_the_cause_and_is_left_for_a_person(nvcc, tmp_path):
    fork, base = trees(tmp_path)
    write_tree(fork, {"include/cassert": "#define assert(x)\n"})
    (result,) = forksync.verify(fork, base).results
    assert (result.status, [cause.path for cause in result.causes]) == ("differs", ["include/cassert"])
    assert [left.id for left in forksync.fix((), fork, base).left] == ["include/cassert:1"]


def test_two_variables_of_one_size_are_not_each_other(nvcc, tmp_path):
    header = "__constant__ float a[4], b[4];\n__device__ inline float f(float x, int i) { return x * %s[i] + %s[i]; }\n"
    client = "#include <lib.h>\n__global__ void k(float* p) { *p = f(*p, threadIdx.x); }\n"
    base = write_tree(tmp_path / "base", {PATH: header % ("a", "b"), "examples/a.cu": client})
    (result,) = forksync.verify(write_tree(tmp_path / "port", {PATH: header % ("b", "a")}), base, all=True).results
    assert (result.differing_kernels, [cause.symbol for cause in result.causes]) == (("k",), ["f"])


def test_a_wrapper_s_name_that_means_something_else_is_not_mapped_back(nvcc, tmp_path):
    member = "struct A { __device__ void sync() {} };\n"
    header = "#pragma once\n%s" + member + "struct B : A {\n  __device__ void wait() { %s(); }\n};\n"
    client = "#include <lib.h>\n__global__ void k(B* b) { b->wait(); }\n"
    base = write_tree(tmp_path / "base", {PATH: header % ("", "__syncthreads"), "examples/a.cu": client})
    files = {
        PATH: header % ('#include "w.h"\n', "sync"),
        "include/w.h": "#pragma once\nnamespace w { __device__ inline void sync() { __syncthreads(); } }\n",
        "forksync.toml": 'wrappers = { sync = "__syncthreads" }\nprofile.cxx.defines = ["__device__="]\n',
    }
    (result,) = forksync.verify(write_tree(tmp_path / "port", files), base, all=True).results
    assert (result.status, [cause.symbol for cause in result.causes]) == ("differs", ["B::wait"])


def test_a_waiver_accepts_its_own_cause_and_no_other(nvcc, tmp_path):
    waiver = '[[waiver]]\nsymbol = "lib::padded"\nreason = "meant"\n'
    fork, base = trees(tmp_path, EDITS[7])
    write_tree(fork, {"forksync.toml": CONFIG + waiver})
    report = forksync.verify(fork, base, all=True)
    assert report.passed and [(result.status, result.accepted) for result in report.results] == [("differs", True)]
    (fork / PATH).write_text((fork / PATH).read_text().replace(*EDITS[3]))
    assert forksync.verify(fork, base, all=True).exit_status == 1


def test_the_baseline_accepts_an_edit_until_it_is_edited_again(nvcc, tmp_path):
    fork, base = trees(tmp_path, EDITS[7])
    forksync.baseline(fork, base)
    assert forksync.verify(fork, base, all=True).passed
    (fork / PATH).write_text((fork / PATH).read_text().replace("+ 1;", "+ 2;"))
    assert forksync.verify(fork, base, all=True).exit_status == 1


def test_shards_end_in_one_verdict(fork, no_nvcc, tmp_path):
    files = [tmp_path / f"{number}.json" for number in (1, 2)]
    for number, file in enumerate(files, 1):
        run = run_cli("verify", "--all", "--shard", f"{number}/2", "--format", "json", "--output", file, cwd=fork)
        assert "compiles: examples/" in run.stderr
    merged = run_cli("verify", "--merge", *files, "--format", "json")
    assert (merged.status, len(merged.json["results"])) == (0, 5)
    lacking = run_cli("verify", "--merge", files[0])
    assert lacking.status == 2 and "no result of the shard 2/2" in lacking.stdout
    run_cli("verify", "--all", "--format", "json", "--output", files[1], cwd=fork.edit(PATH, "q + 1", "q + 2"))
    assert "other headers of the fork" in run_cli("verify", "--merge", *files).stderr


def test_an_interrupted_run_reports_what_it_has(fork, no_nvcc):
    command = [*FORKSYNC, "verify", "--all", "--jobs", "1", "--format", "json"]
    with subprocess.Popen(command, cwd=fork, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "compiles: examples/" in line)
        process.send_signal(signal.SIGTERM)
        report = json.loads(process.stdout.read())
    assert (process.returncode, report["verdict"]) == (143, "INCOMPLETE")
    assert report["results"][0]["client"] == "examples/device.cu"
