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
