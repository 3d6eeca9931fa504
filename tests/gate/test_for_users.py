"""The release notes and the page of differences, which the fork's users read."""

import pytest
from workbench import run_cli, write_tree

CONFIG = """
profiles = ["cxx", "xe"]
[profile.xe]
against = "cxx"
defines = ["XE"]
"""
UPSTREAM = """#pragma once
namespace lib {
int area(int width, int height);
int scale(int value, int factor = 2);
int perimeter(float side);
[[deprecated("use area")]] int square(int side);
int vanishes(char kind);
int ages();
int on_cuda();
}
"""
FORK = UPSTREAM.replace("int on_cuda();", "#ifndef XE\nint on_cuda();\n#endif") + '#ifdef XE\n#include "xe.h"\n#endif\n'
OWN = "#pragma once\nnamespace xe {\nint barrier(int scope);\nint fence();\n}\n"


def sections(page, mark):
    return {part.partition("\n")[0]: part for part in page.split(f"\n{mark} ")[1:]}


@pytest.fixture
def release(tmp_path):
    files = {"include/lib.h": FORK, "include/xe.h": OWN, "include/old/tile.h": "struct Tile;", "forksync.toml": CONFIG}
    return write_tree(tmp_path / "v1", files)


def test_the_changelog_says_what_breaks_and_what_to_write_instead(release, tmp_path):
    shared = (
        FORK.replace("int height", "int height, int depth")
        .replace("= 2", "= 3")
        .replace("perimeter", "circumference")
        .replace('[[deprecated("use area")]] int square(int side);', "")
        .replace("int vanishes(char kind);", "struct Added {};")
        .replace("int ages", '[[deprecated("use <b>area</b>")]] int ages')
    )
    own = OWN.replace("int scope", "char* scope").replace(
        "int fence();", "[[deprecated]] int fence();\nint prefetch();"
    )
    files = {
        "include/lib.h": shared,
        "include/xe.h": own,
        "include/new/tile.h": "struct Tile;",
        "forksync.toml": CONFIG,
    }
    run = run_cli("diff", release, write_tree(tmp_path / "v2", files), "--format", "changelog")
    assert run.status == 1 and run.stdout.startswith("## Changes from v1 to v2\n") and str(tmp_path) not in run.stdout
    breaking, deprecated, added = (
        sections(run.stdout, "###")[t] for t in ("Breaking changes", "Deprecations", "Additions")
    )
    bullets = {bullet.split("`")[1]: bullet for bullet in breaking.split("\n- ")[1:]}
    for name, advice in {
        "lib::area": "+ int area(int width, int height, int depth)",
        "lib::scale": "pass the old default",
        "lib::perimeter": "write `lib::circumference`",
        "lib::square": "use area",
        "lib::vanishes": "- int vanishes(char kind)",
        "xe::barrier": "+ int barrier(char* scope)",
        "old/tile.h": "include/new/tile.h",
    }.items():
        assert advice in bullets.pop(name), run.stdout
    assert not bullets
    assert '`lib::ages`: it is deprecated now: "use &lt;b&gt;area' in deprecated and "`xe::fence`" in deprecated
    assert added.count("`lib::Added`") == added.count("`xe::prefetch`") == 1 and "xe::fence" not in added


def test_a_release_that_changes_nothing_has_empty_notes(release):
    run = run_cli("diff", release, release, "--format", "changelog")
    assert (run.status, "No breaking change" in run.stdout, "###" in run.stdout) == (0, True, False)


def test_the_page_of_differences_tells_upstreams_users_from_each_backend(release, tmp_path):
    upstream = write_tree(tmp_path / "lib", {"include/lib.h": UPSTREAM.replace("= 2", "= 4")})
    waiver = '[[waiver]]\nsymbol = "lib::on_cuda"\nreason = "Xe has no such unit"\n'
    write_tree(release, {"forksync.toml": CONFIG + waiver})
    page = run_cli("check", "--fork", release, "--upstream", upstream, "--format", "differences").stdout
    assert page.startswith("# How v1 differs from lib\n") and str(tmp_path) not in page
    shared, backend = sections(page, "##").values()
    assert "lib::scale" in shared and "on_cuda" not in shared
    assert "`lib::on_cuda`" in sections(backend, "###")["Missing"] and "Xe has no such unit" in backend
    assert "include/xe.h" in backend and "It does not say that they run" in backend


def test_a_header_that_compiles_only_for_the_backend_is_compared_with_its_old_self(tmp_path):
    shared = "#pragma once\n#ifdef XE\nstruct Lane {};\n#endif\n"
    own = (
        '#pragma once\n#include "lib.h"\nnamespace xe {{\nLane load(Lane lane, {} scope);\nLane stays(Lane lane);\n}}\n'
    )
    trees = (
        write_tree(
            tmp_path / name, {"include/lib.h": shared, "include/xe.h": own.format(scope), "forksync.toml": CONFIG}
        )
        for name, scope in (("v1", "int"), ("v2", "char*"))
    )
    run = run_cli("diff", *trees, "--format", "changelog")
    assert run.status == 1 and list(sections(run.stdout, "###")) == ["Breaking changes"], run.stdout
    assert "`xe::load`" in run.stdout and "stays" not in run.stdout
