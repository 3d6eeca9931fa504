"""A profile's precompiled SDK headers save time, and must change no finding."""

import os

import pytest
from workbench import write_tree

BASE = {"lib.h": "namespace lib { inline int lanes() { return 32; } }"}
PORT = "#ifdef XE\n#include <xe/xe.hpp>\nnamespace lib { inline int width() { return xe::width(); } }\n#endif\n"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / "cache"))
    sdk = write_tree(tmp_path / "include", {"xe/xe.hpp": "#pragma once\nnamespace xe { int width(); }"})
    return f"""
profiles = ["cxx", "xe"]
sdk.xe.include = ["{sdk}"]
profile.xe = {{ against = "cxx", defines = ["XE"], sdk = "xe", precompile = ["xe/xe.hpp"] }}
"""


def rules(trees, config, port):
    return [one.rule for one in trees.serious(BASE, {"lib.h": port + BASE["lib.h"]}, config)]


def test_the_sdk_is_parsed_once(trees, config, jobs):
    assert rules(trees, config, PORT) == []
    assert rules(trees, config, PORT.replace("xe::width", "xe::height")) == ["backend_header_broken"]
    assert sum(bool(job.save_as) for job in jobs) == 1
    assert sum("-include-pch" in job.arguments for job in jobs) == 2


@pytest.mark.parametrize("late", ["", "#ifdef XE\n#include <xe/xe.hpp>\n#endif\n"], ids=["missing", "late"])
def test_an_include_that_is_not_there_in_time_is_still_a_fault(trees, config, late):
    assert rules(trees, config, PORT.replace("#include <xe/xe.hpp>\n", "") + late) == ["backend_header_broken"]


def test_a_damaged_file_is_made_again(trees, config, jobs, tmp_path):
    rules(trees, config, PORT)
    (kept,) = (tmp_path / "cache" / "entries").glob("*.file")
    kept.write_bytes(kept.read_bytes().replace(b"width", b"wodth"))
    assert rules(trees, config, PORT.replace("int width", "int other")) == []
    assert sum(bool(job.save_as) for job in jobs) == 2


def test_it_still_fits_an_sdk_whose_files_have_another_date(trees, config, tmp_path):
    rules(trees, config, PORT)
    os.utime(tmp_path / "include" / "xe" / "xe.hpp", (1, 1))
    assert rules(trees, config, PORT.replace("int width", "int other")) == []


UPSTREAM = "constexpr int early = 1;\n#include <xe/xe.hpp>\nconstexpr int late = 1;\nstatic_assert(early + late > 0);"
USE = "sizeof(xe::width())"


@pytest.fixture
def as_upstream(config):
    return config.replace('"cxx", "xe"', '"xe"').replace('against = "cxx", ', "") + 'headers.alone = "none"'


@pytest.mark.parametrize(
    ("name", "before", "after", "is_precompiled", "is_broken"),
    [
        ("late", "2", USE, True, False),
        ("late", "2", "xe::gone", True, True),
        ("early", "2", USE, False, True),
        ("early", USE, "2", False, False),
    ],
)
def test_under_upstreams_profile_it_serves_an_edit_behind_its_include(
    trees, as_upstream, jobs, name, before, after, is_precompiled, is_broken
):
    def fork(value):
        return trees.make(UPSTREAM.replace(f"{name} = 1", f"{name} = {value}"), as_upstream)

    base, old, new = trees.make(UPSTREAM), fork(before), fork(after)
    trees.comparer.divergence(base, old)
    jobs.clear()
    found = trees.comparer.change(base, old, base, new, base)[1].findings
    assert {"-include-pch" in job.arguments for job in jobs} == {is_precompiled}
    assert any(one.rule == "header_broken" for one in found) == is_broken


def test_a_fault_before_the_include_is_not_mended_by_an_edit_behind_it(trees, as_upstream):
    broken = UPSTREAM.replace("early = 1", f"early = {USE}")
    base, old, new = (
        trees.make(one, as_upstream) for one in (UPSTREAM, broken, broken.replace("late = 1", "late = 2"))
    )
    found = trees.comparer.change(base, old, base, new, base)[1].findings
    assert [one.line for one in found if one.rule == "header_broken"] == [2]
