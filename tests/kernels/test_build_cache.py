"""A change rebuilds the kernels that it reaches, and no others."""

import shutil

import pytest
from workbench import write_tree

from forksync import cache, run_kernels

pytestmark = pytest.mark.usefixtures("dpcpp")

USES_LIB = "#include <lib.h>\nint main() { return kAnswer != 42; }\n"
USES_OTHER = "#include <other.h>\nint main() { return kOther != 1; }\n"


def outcome(fork):
    """Each kernel's status, and the kernels that were compiled."""
    steps = []
    report = run_kernels(fork, progress=steps.append, jobs=2)
    compiled = {step.split()[1] for step in steps if step.startswith("Compiling")} - {"the"}
    assert compiled == {result.kernel for result in report.results if not result.cached}
    return {result.kernel: result.status for result in report.results}, compiled


def test_only_what_includes_a_changed_header_is_rebuilt(project, tmp_path):
    fork = project({"include/other.h": "constexpr int kOther = 1;\n"}, first=USES_LIB, second=USES_OTHER)
    good = {"first": "passed", "second": "passed"}
    assert outcome(fork) == (good, {"first", "second"})
    assert outcome(fork) == (good, set())
    assert outcome(shutil.copytree(fork, tmp_path / "else where é")) == (good, set())

    write_tree(fork, {"include/unused.h": "#error never included\n", "include/other.h": "constexpr int kOther = 2;\n"})
    assert outcome(fork) == ({"first": "passed", "second": "failed"}, {"second"})
    write_tree(fork, {"include/other.h": "constexpr int kOther = 1;\n"})
    assert outcome(fork) == (good, set())


def test_a_header_that_only_the_device_pass_reads_counts(project):
    source = "#ifdef __SYCL_DEVICE_ONLY__\n#include <device.h>\n#endif\nint main() {}\n"
    fork = project({"include/device.h": "\n"}, device=source)
    assert outcome(fork)[0] == {"device": "passed"}
    write_tree(fork, {"include/device.h": "#error broken\n"})
    assert outcome(fork)[0] == {"device": "build-failed"}


def test_a_new_file_that_would_be_found_counts(project):
    fork = project(
        shadowed='#include "lib.h"\nint main() { return kAnswer != 42; }\n',
        optional="#if __has_include(<extra.h>)\n#error found\n#endif\nint main() {}\n",
        missing="#include <later.h>\nint main() {}\n",
    )
    before = {"shadowed": "passed", "optional": "passed", "missing": "build-failed"}
    assert outcome(fork)[0] == before
    assert outcome(fork) == (before, set())
    write_tree(fork, {"kernels/lib.h": "constexpr int kAnswer = 0;\n", "include/extra.h": "", "include/later.h": ""})
    assert outcome(fork)[0] == {"shadowed": "failed", "optional": "build-failed", "missing": "passed"}


def test_flags_and_headers_outside_the_tree_count(project, tmp_path):
    source = "#include <sdk.h>\nint main() { return kSdk + OFFSET; }\n"
    fork = project(outside=(source, f'flags = ["-DOFFSET=0", "-I{tmp_path}/sdk"]'))
    assert outcome(fork)[0] == {"outside": "build-failed"}
    write_tree(tmp_path / "sdk", {"sdk.h": "constexpr int kSdk = 0;\n"})
    assert outcome(fork)[0] == {"outside": "passed"}
    write_tree(tmp_path / "sdk", {"sdk.h": "constexpr int kSdk = 1;\n"})
    assert outcome(fork)[0] == {"outside": "failed"}
    project(outside=(source, f'flags = ["-DOFFSET=-1", "-I{tmp_path}/sdk"]'))
    assert outcome(fork)[0] == {"outside": "passed"}


def test_a_forced_include_counts(project):
    fork = project(forced=("int main() { return kAnswer != 42; }\n", 'flags = ["-include", "lib.h"]'))
    assert outcome(fork)[0] == {"forced": "passed"}
    write_tree(fork, {"include/lib.h": "constexpr int kAnswer = 0;\n"})
    assert outcome(fork)[0] == {"forced": "failed"}


def test_a_damaged_program_is_built_again(project):
    fork = project(damaged=USES_LIB)
    outcome(fork)
    newest = max(filter(lambda path: path.is_file(), cache.area("kernels").iterdir()), key=lambda p: p.stat().st_mtime)
    newest.write_bytes(newest.read_bytes()[:1000])
    assert outcome(fork) == ({"damaged": "passed"}, {"damaged"})
