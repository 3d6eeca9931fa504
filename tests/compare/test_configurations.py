"""Every difference that some user of upstream can meet is judged, in whichever configuration it lies."""

import re
import shutil
import subprocess

import pytest
from workbench import run_cli, write_tree

import forksync
from forksync.cache import cache_dir
from forksync.parse.unit import Unit

GPUS = """
profiles = ["cxx", "gpu", "xe"]
profile.gpu.flags = ["-xc++", "--cuda-device-only", "--cuda-gpu-arch=sm_90"]
profile.gpu.device = true
profile.gpu.gpus = ["sm_80", "sm_75"]
profile.xe = { against = "cxx", defines = ["XE"] }
wrappers = { "Lane()" = "thread.x", "vote" = "__vote" }
"""
CUDA = 'preset = "cutlass-sycl"\nheaders.roots = ["include"]\n'
UPSTREAM_ONLY = CUDA + 'profiles = ["cuda-host", "cuda-sm100", "nvrtc", "cxx-host", "pytorch", "pytorch-sm75"]'


def guarded(condition, code):
    return f"#if {condition}\n{code}\n#endif"


def test_an_edit_for_another_gpu_is_compiled_for_it(trees):
    old = guarded("__CUDA_ARCH__ == 750", "#define HAS_MMA") + "\n" + guarded("defined(HAS_MMA)", "int mma(int);")
    (finding,) = trees.serious(old, old.replace("mma(int)", "mma(int, int)"), GPUS)
    assert (finding.rule, finding.severity, finding.profiles) == ("parameter_added", "error", ("gpu",))
    assert finding.message.endswith("(compiled as gpu with sm_75)")


def test_an_edit_behind_an_option_is_compiled_with_it(trees):
    old = guarded("TRACE_LEVEL > 1", "inline int trace() { return 1; }")
    (finding,) = trees.serious(old, old.replace("return 1", "return lost"), GPUS)[:1]
    assert finding.rule == "header_broken"
    assert "TRACE_LEVEL=2" in finding.message


def test_an_edit_for_another_compiler_is_a_finding_with_its_condition(trees):
    old = (
        "namespace lib { struct Tile { int rows() {\n" + guarded("_MSC_VER >= 1920", "return 1;") + "\nreturn 0; } }; }"
    )
    (finding,) = trees.serious(old, old.replace("return 1", "return 2"), GPUS)
    assert (finding.rule, finding.symbol, finding.line) == ("branch_changed", "lib::Tile::rows", 4)
    assert "when `_MSC_VER >= 1920` (for example `_MSC_VER == 1920`)" in finding.message


def test_a_hidden_edit_leaves_the_id_of_a_visible_one_alone(trees):
    old = "inline int f() {\n" + guarded("__CUDA_ARCH__ == 750", "return 1;") + "\nreturn 0; }"
    visible = old.replace("return 0", "return 5")
    (before,) = trees.serious(old, visible, GPUS)
    after = trees.serious(old, visible.replace("return 1", "return 2"), GPUS)
    assert len(after) == 2
    assert before.id in {finding.id for finding in after}


def test_what_only_the_backend_compiles_is_a_drop_in(trees):
    old = {
        "a.h": "struct { int x; } thread;\n" + guarded("defined(A)", "inline int f() { return thread.x; }"),
        "b.h": "int g();",
    }
    new = {
        "a.h": old["a.h"].replace("defined(A)", "defined(A) || defined(XE_READY)"),
        "b.h": guarded("defined(XE)", '#include "xe.h"') + "\nint g();",
        "xe.h": "#define XE_READY",
    }
    result = trees.diff(old, new, GPUS)
    assert (result.drop_in.identical, result.drop_in.differing) == (2, ())
    assert not [finding for finding in result.findings if finding.category == "leaked"]


def test_the_headline_says_what_a_change_did(upstream, fork):
    fork.git("checkout", "-b", "change")
    fork.edit("include/lib.h", "2 * value", "value + value").commit()
    run = run_cli("check", "--since", "main", "--format", "json", cwd=fork)
    assert run.json["drop_in"] == {
        **{"headers": 1, "identical": 0, "differing": ["include/lib.h"]},
        **{"identical_before": 1, "lost": ["include/lib.h"], "regained": []},
    }
    for form in ("terminal", "markdown"):
        text = run_cli("check", "--since", "main", "--format", form, cwd=fork).stdout.replace("\\", "")
        assert re.search("drop-in: 0 of 1 header identical for upstream.*users; this change loses 1", text)


@pytest.mark.parametrize(
    ("files", "severity"),
    [
        ({}, "warning"),
        ({"CMakeLists.txt": "add_compile_options(-DQUUX)"}, "note"),
        ({"docs/options.md": "Define `QUUX` to go faster."}, "note"),
        ({"docs/options.md": "Define `QUUX_2` to go faster."}, "warning"),
    ],
)
def test_a_guard_that_nothing_defines(tmp_path, files, severity):
    old = write_tree(tmp_path / "old", {"include/lib.h": "int f();"})
    new = write_tree(tmp_path / "new", {"include/lib.h": "int f();\n#ifdef QUUX\nint g();\n#endif // QUUX", **files})
    assert [(finding.rule, finding.severity) for finding in forksync.diff(old, new).findings] == [
        ("guard_unknown", severity)
    ]


@pytest.mark.parametrize(
    ("wrapper", "expected"),
    [
        ("inline unsigned Lane() { return (thread.x); }", []),
        ("inline unsigned Lane() { return thread.x & 31; }", ["wrapper_mismatch"]),
        ("inline unsigned Lane() { return (unsigned char) thread.x; }", ["wrapper_not_builtin"]),
        ("inline int Lane() { return thread.x; }", ["wrapper_not_builtin"]),
        ("template <class T> T vote(T x) { return ::__vote(x); }", []),
        ("inline int vote(int x) { return __vote(x); }", ["wrapper_not_builtin"]),
        (
            "inline unsigned Lane() {\n#if __CUDA_ARCH__ == 750\nreturn 0;\n#else\nreturn thread.x;\n#endif\n}",
            ["wrapper_mismatch", "wrapper_not_builtin"],
        ),
        (
            "inline unsigned Lane() {\n#if defined(SWAP)\nreturn 0;\n#else\nreturn thread.x;\n#endif\n}",
            ["wrapper_not_builtin"],
        ),
    ],
)
def test_a_wrapper_must_be_its_builtin(trees, wrapper, expected):
    old = {
        "lib.h": "struct { unsigned x; } thread; int __vote(int); float __vote(float);",
        "use.h": '#include "lib.h"\ninline int f() { return thread.x; }',
    }
    new = {
        "lib.h": f"{old['lib.h']}\n{wrapper}",
        "use.h": old["use.h"].replace("thread.x", "Lane()" if "Lane" in wrapper else "thread.x"),
    }
    result = trees.diff(old, new, GPUS + 'api.guards = ["__CUDA_ARCH__"]')
    assert [finding.rule for finding in result.findings if finding.rule.startswith("wrapper")] == expected
    assert ("include/use.h" in result.drop_in.differing) == (bool(expected) and "Lane" in wrapper)


def test_device_code_counts_as_lag_and_as_taken_early(trees):
    base = "\n".join(
        f"inline int {name}() {{\n{guarded('defined(__CUDA_ARCH__)', f'return {name!r};')}\nreturn 0; }}"
        for name in "fgh"
    )
    upstream = base.replace("'f'", "1").replace("'g'", "2").replace("'h'", "3")
    fork = base.replace("'f'", "1").replace("'h'", "4")
    made = [trees.make(text, GPUS) for text in (base, fork, upstream)]
    found = sorted((finding.symbol, str(finding.category)) for finding in trees.comparer.three_way(*made).findings)
    assert found == [("f", "taken-early"), ("g", "lag"), ("h", "collision"), ("h", "lag")]


@pytest.mark.real
def test_what_builds_in_base_must_build_in_the_fork(trees):
    old = {
        "traits.h": "namespace lib { struct yes {}; }",
        "half.h": "#include <cuda_fp16.h>",
        "plain.h": "inline int plain() { return 0; }",
        "words.h": "int first();",
        "host.h": "#include <vector>",
    }
    new = old | {
        "traits.h": guarded("!defined(__CUDACC_RTC__)", "#include <type_traits>")
        + "\nnamespace lib { struct yes {}; struct done : std::true_type {}; }",
        "half.h": old["half.h"] + "\ninline float widen(__half h) { return float(h); }",
        "plain.h": old["plain.h"] + "\n#include <cuda_runtime.h>\ninline __device__ int lane() { return threadIdx.x; }",
        "words.h": "int first(); int second(int requires);",
        "host.h": old["host.h"] + "\n#include <map>",
    }
    found = {
        finding.path.removeprefix("include/"): finding.profiles for finding in trees.serious(old, new, UPSTREAM_ONLY)
    }
    both = ("pytorch", "pytorch-sm75")
    assert found == {"traits.h": ("nvrtc",), "half.h": both, "plain.h": ("cxx-host",), "words.h": both}


MACROS = (
    *("__CUDA_ARCH__", "__CUDA_ARCH_SPECIFIC__", "__CUDA_ARCH_FAMILY_SPECIFIC__", "__CUDA_ARCH_LIST__", "__CUDACC__"),
    *("__CUDA_ARCH_FEAT_SM100_ALL", "__CUDA_ARCH_FEAT_SM120_ALL", "__NVCC__", "__CUDA__", "__clang__", "__NVPTX__"),
    *("__SPIR__", "__SYCL_DEVICE_ONLY__", "SYCL_LANGUAGE_VERSION", "__INTEL_LLVM_COMPILER", "__cplusplus"),
    *("__CUDACC_RTC__", "__CUDA_NO_HALF_CONVERSIONS__"),
)
NVCC = ["nvcc", "-x", "cu", "-E", "-Xcompiler", "-dM"]


@pytest.mark.real
@pytest.mark.parametrize(
    ("profile", "gpu", "command"),
    [
        ("cuda-sm100", None, [*NVCC, "-std=c++17", "-gencode=arch=compute_100a,code=compute_100a"]),
        ("cuda-sm100", "sm_120a", [*NVCC, "-std=c++17", "-gencode=arch=compute_120a,code=compute_120a"]),
        ("cuda-sm100", "sm_100f", [*NVCC, "-std=c++17", "-gencode=arch=compute_100f,code=compute_100f"]),
        (
            "pytorch-sm75",
            None,
            [*NVCC, "-std=c++20", "-gencode=arch=compute_75,code=compute_75", "-D__CUDA_NO_HALF_CONVERSIONS__"],
        ),
        ("cxx-host", None, ["g++", "-xc++", "-std=c++17", "-dM", "-E"]),
    ],
)
def test_a_profile_defines_what_its_compiler_does(trees, tmp_path, profile, gpu, command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    (tmp_path / "empty").write_text("")
    done = subprocess.run([*command, "empty"], capture_output=True, text=True)
    if "Unsupported gpu architecture" in done.stderr:
        pytest.skip("needs a newer nvcc")
    assert_defines(trees, profile, gpu, done.stdout)


@pytest.mark.real
@pytest.mark.parametrize(
    ("profile", "flags"),
    [
        ("sycl-intel", ["-fsycl-host-only"]),
        ("sycl-intel-device", ["-fsycl-device-only"]),
        (
            "sycl-nvidia",
            ["-fsycl-device-only", "-fsycl-targets=nvptx64-nvidia-cuda", "-nocudalib", "-fno-sycl-libspirv"],
        ),
    ],
)
def test_a_sycl_profile_defines_what_dpcpp_does(trees, tmp_path, profile, flags):
    found = sorted(cache_dir().glob("toolchains/*/bin/icpx"))
    if not (compiler := shutil.which("icpx") or next(iter(found), None)):
        pytest.skip("needs DPC++")
    (tmp_path / "empty.cpp").write_text("")
    done = subprocess.run(
        [compiler, "-fsycl", "-std=c++17", *flags, "-dM", "-E", "empty.cpp"], capture_output=True, text=True
    )
    # For the host, it prints the device's macros first.
    assert_defines(trees, profile, None, done.stdout.rpartition("__CLANG_OFFLOAD_BUNDLE____START__")[2])


def assert_defines(trees, profile, gpu, listing):
    real = dict(re.findall(r"#define (\w+) (.*)", listing))
    assert "__cplusplus" in real
    # The releases of the compilers at hand may differ from the profile's.
    by_value = ("__CUDA_ARCH__", "__CUDA_ARCH_SPECIFIC__", "__CUDA_ARCH_FAMILY_SPECIFIC__", "__cplusplus")
    tests = {
        name: f"{name} != {real[name]}" if name in by_value else f"!defined({name})" for name in MACROS if name in real
    }
    text = "\n".join(guarded(tests.get(name, f"defined({name})"), f"#error {name}") for name in MACROS)
    tree = trees.make(text, CUDA)
    with trees.comparer.engine() as engine:
        name = engine.compilers.variant(profile, gpu) if gpu else profile
        errors = engine.parser.snapshot(Unit(engine.reader.read(tree), name, ("include/lib.h",))).errors
    assert [error.message for error in errors] == []


@pytest.mark.real
@pytest.mark.parametrize(("result", "expected"), [("unsigned", []), ("int", ["wrapper_not_builtin"])])
def test_a_wrapper_of_a_device_function_must_give_its_type(trees, result, expected):
    body = guarded("defined(__CUDA_ARCH__)", "return __ballot_sync(mask, vote);\n#else\nreturn 0;")
    wrapper = f"int f();\n__device__ inline {result} ballot_sync(unsigned mask, int vote) {{\n{body}\n}}"
    found = trees.serious("int f();", wrapper, CUDA + 'profiles = ["cuda-host", "cuda-sm90"]')
    assert [finding.rule for finding in found] == expected
