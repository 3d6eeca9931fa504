"""What a backend lacks of upstream's API, and what breaks the API that only it has."""

import pytest
from workbench import write_tree

import forksync

SHAPE = """template <class, int> struct Array {};
enum Count { kThree = 3 };
template <int N> struct Shape {
  static constexpr int Rank = N;
  enum Axis { kLast = N };
  %s extent;
#if !defined(XE) || %d
  int first() { return sizeof(extent); }
#endif
};"""


@pytest.mark.parametrize("type_", ["Array<int, Rank>", "Array<int, kLast>", "Array<int, N + kThree>"])
def test_a_constant_of_the_tree_is_no_type_of_the_sdk(trees, backend, type_):
    found = trees.diff(SHAPE % (type_, 1), SHAPE % (type_, 0), backend).findings
    assert [(one.rule, one.symbol) for one in found] == [("backend_api_missing", "Shape::first")]


def test_a_type_of_the_sdk_explains_a_gap(trees, backend):
    old, new = ("#include <ctime>\n" + SHAPE % ("Array<tm, Rank>", is_kept) for is_kept in (1, 0))
    [found] = trees.diff(old, new, backend).findings
    assert found.rule == "backend_not_ported" and "`tm`" in found.message


OWN = """#pragma once
#ifdef XE
#define XE_STAGES 2
#define XE_ELEMENT float
template <int> struct Staged {};
template <bool Grouped> struct Builder { static constexpr int Stages = Grouped ? 2 : 3; };
constexpr int kLanes = 16;
using Policy = Staged<kLanes>;
enum class Cache { l1 = 1 };
#endif
"""


@pytest.mark.parametrize(
    ("edit", "broken"),
    [
        (("2 : 3", "2 : 5"), []),
        (("= 16", "= 32"), []),
        (("STAGES 2", "STAGES 4"), []),
        (("int kLanes", "long kLanes"), ["kLanes"]),
        (("int Stages", "int Depth"), ["Builder::Stages"]),
        (("l1 = 1", "l1 = 2"), ["Cache::l1"]),
        (("float", "double"), ["XE_ELEMENT"]),
    ],
)
def test_the_fork_may_tune_its_own_constants(tmp_path, backend, edit, broken):
    old, new = (
        write_tree(tmp_path / name, {"include/own.h": text, "forksync.toml": backend})
        for name, text in (("old", OWN), ("new", OWN.replace(*edit)))
    )
    serious = [one for one in forksync.diff(old, new).findings if one.severity != "note"]
    assert [(one.rule, one.symbol) for one in serious] == [("fork_api_broken", symbol) for symbol in broken]
