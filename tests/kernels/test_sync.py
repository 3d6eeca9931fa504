"""A sync compiles the kernels and the fork's clients, which see what no parse of the headers does."""

import pytest
from workbench import Repo

import forksync

API = """\
#pragma once
namespace lib {
template <class T> T twice(T value) { return value + value; }
}
"""
CONFIG = """\
verify.fork = { sources = ["examples/*.cpp"] }
kernels.builtin = false
"""
KERNEL = 'kernels.kernel = [{ name = "pair", source = "checks/pair.cpp" }]\n'
BACKEND = """\
profiles = ["cxx", "xe"]
profile.xe = { against = "cxx", defines = ["XE"] }
wrappers = { lane_id = "builtin_lane" }
"""
BUILTIN = "#pragma once\nint builtin_lane();\n"
LANE = '#pragma once\n#include "base.h"\n// end\n'
PROGRAM = """\
#include "api.h"
struct Pair { Pair operator+(Pair) const { return {}; } };
int main() { lib::twice(Pair{}); }
"""


@pytest.mark.parametrize(("path", "name"), [("examples/pair.cpp", "examples/pair.cpp"), ("checks/pair.cpp", "pair")])
def test_an_error_that_shows_only_in_a_program_fails_the_sync(dpcpp, tmp_path, path, name):
    upstream = Repo.create(tmp_path / "upstream", {"include/api.h": API})
    fork = upstream.clone(tmp_path / "fork")
    fork.commit({"forksync.toml": CONFIG + KERNEL * (name == "pair"), path: PROGRAM})
    commit = upstream.edit("include/api.h", "value + value", "value * 2").commit()

    failed = forksync.sync("main", fork, upstream)

    assert [(finding.path, finding.line, finding.commit) for finding in failed.check.failing] == [
        ("include/api.h", 3, commit)
    ]
    Repo(tmp_path / "fork-sync-main").edit(path, "operator+(Pair)", "operator*(int)")
    passed = forksync.sync(fork=fork, resume=True)
    assert (passed.status, passed.compiled) == ("merged", (name,))


def test_a_failing_program_brings_no_warning_about_builtins_that_have_their_wrappers(dpcpp, tmp_path):
    files = {"include/api.h": API, "include/base.h": BUILTIN, "include/lane.h": LANE}
    upstream = Repo.create(tmp_path / "upstream", files)
    fork = upstream.clone(tmp_path / "fork")
    wrapper = "inline int lane_id() { return builtin_lane(); }\n"
    fork.commit({"forksync.toml": CONFIG + BACKEND, "examples/pair.cpp": PROGRAM, "include/base.h": BUILTIN + wrapper})
    upstream.edit("include/lane.h", "// end", "inline int next_lane() { return builtin_lane() + 1; }")
    upstream.edit("include/api.h", "value + value", "value * 2").commit()
    failed = forksync.sync("main", fork, upstream)
    assert "lane_id() + 1" in (tmp_path / "fork-sync-main/include/lane.h").read_text()
    assert [finding.path for finding in failed.semantic] == ["include/api.h"]
