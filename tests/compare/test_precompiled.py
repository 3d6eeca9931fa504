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
    assert sum("-include-pch" in job.arguments for job in jobs if not job.skip_bodies) == 2


@pytest.mark.parametrize("late", ["", "#ifdef XE\n#include <xe/xe.hpp>\n#endif\n"], ids=["missing", "late"])
def test_an_include_that_is_not_there_in_time_is_still_a_fault(trees, config, late):
    assert rules(trees, config, PORT.replace("#include <xe/xe.hpp>\n", "") + late) == ["backend_header_broken"]


def test_a_damaged_file_is_made_again(trees, config, jobs, tmp_path):
    rules(trees, config, PORT)
    (kept,) = (tmp_path / "cache" / "entries").glob("*.file")
    kept.write_bytes(kept.read_bytes().replace(b"width", b"wodth"))
    assert rules(trees, config, PORT.replace("int width", "int other")) == []
    assert sum(bool(job.save_as) for job in jobs) == 2


def test_it_still_fits_an_sdk_whose_files_have_another_date(trees, config, jobs, tmp_path):
    rules(trees, config, PORT)
    os.utime(tmp_path / "include" / "xe" / "xe.hpp", (1, 1))
    assert rules(trees, config, PORT.replace("int width", "int other")) == []
    assert sum(bool(job.save_as) for job in jobs) == 1


def test_under_upstreams_profile_a_use_before_the_include_is_a_fault(trees, config):
    upstream = "constexpr int early = 1;\n#include <xe/xe.hpp>"
    config = config.replace('"cxx", "xe"', '"xe"').replace('against = "cxx", ', "") + 'headers.alone = "none"'
    found = trees.serious(upstream, upstream.replace("1", "sizeof(xe::width())"), config)
    assert [one.line for one in found if one.rule == "header_broken"] == [2]
