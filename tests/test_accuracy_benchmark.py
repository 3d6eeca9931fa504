"""The benchmark's labels, held against a compiler, and its scoring, held against made-up findings."""

import importlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from workbench import write_tree

from forksync.policy.finding import Finding, Severity

HEADER = """#pragma once
namespace lib {
enum class Mode { kFast, kExact };
struct Arguments { int rows = 1; float scale = 2; };
template <typename Element_, int Stages = 2>
struct Tile {
  using Element = Element_;
  using Pair = Element[2];
  static int const kWidth = 16;
  Tile(int stride) : stride_(stride) {}
  int offset(int row, int step = 4) const { int start = row * stride_; return start + step; }
  static constexpr int area() { return Stages; }
private:
  int stride_;
};
namespace detail { struct Hidden { static int const kWidth = 1; }; }
#if 0
struct Skipped { static int const kWidth = 1; };
#endif
}
"""
CLIENT = """#pragma once
#include "lib.h"
using Tile = lib::Tile<char>;
struct Derived : Tile { using Tile::Tile; };
static_assert(Tile::kWidth == 16 && Tile::area() == 2 && sizeof(Tile::Pair) == 2);
static_assert(lib::Arguments{}.rows == 1 && lib::Arguments{3, 0.5f}.rows == 3 && int(lib::Mode::kFast) == 0);
inline int use() { Tile const tile = 8; Tile copy = tile; return tile.offset(1) + copy.offset(1, 2); }
"""
BREAKS = """class_renamed alias_removed constant_removed constant_changed enumerators_swapped template_default_changed
template_default_removed template_parameter_added method_removed default_argument_removed method_lost_const static_lost
constexpr_lost explicit_added function_deleted access_narrowed copying_deleted assertion_added aggregate_fields_swapped
aggregate_field_inserted"""


@pytest.fixture
def benchmark(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    main = importlib.import_module("benchmarks.accuracy.__main__")
    source = write_tree(tmp_path / "source", {"include/lib.h": HEADER})
    return SimpleNamespace(**vars(main), library=main.open_library(str(source), "cxx", tmp_path / "base"))


def one_of_each(benchmark, harmless):
    drawn = (benchmark.draw(benchmark.library, [kind], 1, seed=1) for kind in benchmark.kinds(harmless))
    return {one.kind.name: one for found in drawn for one in benchmark.compiling(benchmark.library, found)}


def client_errors(benchmark, mutation):
    files = mutation.files() if mutation else {"include/lib.h": HEADER}
    files["include/lib.h"] += CLIENT.replace('#include "lib.h"', "")
    return benchmark.library.new_errors(files)


def test_breaks_stop_a_client_and_rewrites_do_not(benchmark):
    breaks, rewrites = one_of_each(benchmark, False), one_of_each(benchmark, True)
    assert not client_errors(benchmark, None)
    assert [name for name in BREAKS.split() if not client_errors(benchmark, breaks[name])] == []
    assert len(rewrites) >= 18
    assert [name for name, one in rewrites.items() if client_errors(benchmark, one)] == []
    for one in (*breaks.values(), *rewrites.values()):
        assert one.files() != {"include/lib.h": HEADER}
        assert "Hidden" not in one.node.symbol and "Skipped" not in one.node.symbol


def test_a_mutation_that_breaks_the_library_itself_is_dropped(benchmark):
    good = one_of_each(benchmark, False)["constant_changed"]
    bad = replace(good, edits=((good.node.end, good.node.end, " + undeclared"),))
    assert benchmark.compiling(benchmark.library, [bad]) == []


@pytest.mark.parametrize(
    ("kind", "severity", "symbol", "verdict"),
    [
        ("constant_changed", "error", "lib::Tile<Element_, Stages>::kWidth", "found"),
        ("constant_changed", "warning", "lib::Tile::kWidth", "too mild"),
        ("constant_changed", "error", "lib::Tile", "wrong symbol"),
        ("constant_changed", "note", "lib::Tile::kWidth", "missed"),
        ("parameter_renamed", "error", "lib::Mode", "error"),
        ("parameter_renamed", "warning", "lib::Mode", "warning"),
        ("parameter_renamed", "note", "lib::Mode", "quiet"),
    ],
)
def test_scoring(benchmark, kind, severity, symbol, verdict):
    wanted = [one for one in (*benchmark.kinds(False), *benchmark.kinds(True)) if one.name == kind]
    here = Finding(id="", rule="", severity=Severity(severity), symbol=symbol, path="include/lib.h", line=1, message="")
    other = replace(here, path="include/other.h", severity=Severity.ERROR)
    (outcome,), elsewhere = benchmark.score(benchmark.draw(benchmark.library, wanted, 1, seed=1), [here, other])
    assert (outcome.verdict, elsewhere) == (verdict, [other])
