"""Copies of upstream's code, and the changes that they lack."""

import pytest
from workbench import Repo

import forksync
from forksync.config import load_config
from forksync.cxx.wrappers import Wrappers
from forksync.merge.lacking.code import Codes
from forksync.merge.lacking.twins import find_twins
from forksync.merge.trial.base import Ancestry
from forksync.merge.trial.merger import Merger
from forksync.merge.trial.store import open_store
from forksync.trees import open_source
from forksync.trees.repository import Repository

ORIGINAL, COPY = "include/sm90.h", "include/xe.h"
COUNT = """\
  static int count(int groups, int tile) {
    int total = 0;
    for (int group = 0; group < groups; group++) {
      int rows = ceil_div(size_of(group), tile);
      int blocks = round_up(rows, 2);
      total += blocks;
    }
    return total;
  }
"""
HEADER = f"""\
#pragma once
struct Sm90 {{
  int stages = 2;
  int swizzle = 1;
{COUNT}
  static int fetch(int pipeline) {{
    int state = acquire(pipeline);
    commit(state);
    return state;
  }}
}};
"""
OWN = HEADER.replace("Sm90", "Xe").replace(
    "int state = acquire(pipeline);\n    commit(state);\n    return state", "return 0"
)
GUARD = ("      int blocks", "      if (rows <= 0) rows = 1;\n      int blocks")


class Copied:
    def __init__(self, folder):
        self.upstream = Repo.create(folder / "upstream", {ORIGINAL: HEADER})
        self.fork = self.upstream.clone(folder / "fork")

    def change(self, old, new):
        return self.upstream.edit(ORIGINAL, old, new).commit()

    def merge(self):
        self.fork.git("pull", "--quiet", "--no-rebase", "--no-edit")

    def twins(self):
        ancestry = Ancestry(*self.fork.git("rev-parse", "main", "origin/main").split(), None)
        with open_store(Repository(self.fork.path), Repository(self.upstream.path)) as store:
            merger = Merger(store, load_config(open_source(self.fork), None), ancestry)
            return find_twins(merger, Codes(store, Wrappers({})), self.upstream.git("rev-parse", "main"))

    def missed(self):
        return [(twin.path, item.commit, item.line) for twin in self.twins() for item in twin.missed]


@pytest.fixture
def copied(tmp_path):
    return Copied(tmp_path)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_missed_change_comes_with_a_patch_that_settles_it(copied, tmp_path, end):
    copied.fork.commit({COPY: OWN.replace("\n", end)})
    commit = copied.change(*GUARD)
    (twin,) = copied.twins()
    (missed,) = twin.missed
    assert (twin.path, twin.upstream_path, missed.commit, missed.line) == (COPY, ORIGINAL, commit, 9)
    (tmp_path / "patch").write_bytes(missed.patch.encode())
    copied.fork.git("apply", tmp_path / "patch")
    assert (copied.fork.path / COPY).read_bytes().decode() == OWN.replace(*GUARD).replace("\n", end)
    copied.fork.commit()
    assert copied.missed() == []


def test_changes_to_what_the_copy_does_not_share_are_no_finding(copied):
    copied.fork.commit({COPY: OWN})
    copied.change("commit(state);", "commit(state, 1);\n    release(state);")
    copied.change("int total = 0;", "int total =\n      0; // so far")
    copied.change("  static int fetch", "  static int added() {\n    return 1;\n  }\n  static int fetch")
    copied.change("rows, 2", "rows, 4")
    copied.change("rows, 4", "rows, 2")
    assert [(twin.path, twin.missed) for twin in copied.twins()] == [(COPY, ())]


def test_a_change_is_still_missed_once_it_is_merged_unless_it_is_older_than_the_copy(copied):
    copied.change("stages = 2", "stages = 3")
    copied.merge()
    copied.fork.commit({COPY: OWN})
    commit = copied.change("total += blocks", "total += 2 * blocks")
    copied.merge()
    assert copied.missed() == [(COPY, commit, 10)]


@pytest.mark.parametrize("path", [COPY, ORIGINAL])
def test_a_single_function_is_a_copy_too(copied, path):
    others = "".join(f"inline int own{number}() {{ return {number}; }}\n" for number in range(30))
    text = (HEADER if path == ORIGINAL else "") + others + COUNT.replace("count", "xe_count")
    copied.fork.commit({path: text})
    commit = copied.change(*GUARD)
    assert copied.missed() == [(path, commit, text.count("\n") - 4)]
    assert copied.twins()[0].functions == ("xe_count",)


def test_a_copy_is_followed_through_renames_and_rewrites(copied):
    copied.fork.commit({"include/first.h": OWN})
    copied.fork.commit({"include/first.h": None, COPY: OWN})
    others = "".join(f"inline int own{number}() {{ return {number}; }}\n" for number in range(30))
    copied.fork.commit({COPY: OWN.replace(COUNT, "") + others})
    copied.upstream.commit({ORIGINAL: None, "include/hopper.h": HEADER})
    commit = copied.upstream.edit("include/hopper.h", "swizzle = 1", "swizzle = 2").commit()
    assert copied.missed() == [(COPY, commit, 4)]


def test_there_is_no_patch_where_the_copy_has_its_own_lines(copied):
    copied.fork.commit({COPY: OWN.replace("round_up(rows, 2)", "rows")})
    commit = copied.change(*GUARD)
    assert [(item.commit, item.patch) for twin in copied.twins() for item in twin.missed] == [(commit, None)]


def test_a_function_that_was_copied_later_than_its_header_has_its_own_start(copied):
    copied.fork.commit({COPY: "#pragma once\n"})
    copied.change(*GUARD)
    copied.merge()
    copied.fork.commit({COPY: OWN})
    assert copied.missed() == []


@pytest.mark.parametrize(("own_fetch", "has_a_patch"), [("int pipeline", True), ("long queue", False)])
def test_no_patch_passes_an_argument_that_the_copys_function_will_not_take(copied, own_fetch, has_a_patch):
    copied.change("      total += blocks;", "      total += fetch(blocks);")
    copied.merge()
    text = (copied.fork.path / ORIGINAL).read_text()
    copied.fork.commit({COPY: text.replace("Sm90", "Xe").replace("fetch(int pipeline", f"fetch({own_fetch}")})
    copied.upstream.edit(ORIGINAL, "fetch(blocks)", "fetch(blocks, tile)")
    copied.change("fetch(int pipeline)", "fetch(int pipeline, int tile)")
    (call,) = (missed for twin in copied.twins() for missed in twin.missed if missed.symbol == "Xe::count")
    assert bool(call.patch) == has_a_patch


def test_the_patch_that_a_sync_offers_brings_the_forks_other_calls_along(copied):
    copied.change("      total += blocks;", "      total += Self::fetch(blocks);")
    copied.merge()
    calls = "int a = 1 + Self::fetch( blocks );\nint b = Self::fetch(7);\nint c = Other::fetch(blocks);\n"
    copy = (copied.fork.path / ORIGINAL).read_text().replace("Sm90", "Xe")
    copied.fork.commit({COPY: copy, "apps/use.cpp": calls, "README": "The fork's\n"})
    copied.upstream.edit(ORIGINAL, "fetch(blocks)", "fetch(blocks, tile)")
    copied.upstream.edit(ORIGINAL, "fetch(int pipeline)", "fetch(int pipeline, int tile)").commit({"README": "New\n"})
    stopped = forksync.sync("main", copied.fork, copied.upstream)
    (patch,), worktree = stopped.patches, Repo(copied.fork.path.with_name("fork-sync-main"))
    worktree.git("apply", patch.file)
    assert (worktree.path / COPY).read_text() == (worktree.path / ORIGINAL).read_text().replace("Sm90", "Xe")
    assert (worktree.path / "apps/use.cpp").read_text() == calls.replace("( blocks )", "(blocks, tile)")
