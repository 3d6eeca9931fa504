"""A text merger on real git, for the resolvers' tests."""

import pytest

from forksync.cxx.calls import Arity
from forksync.cxx.wrappers import Wrappers
from forksync.cxx.wrapping import Wrapping
from forksync.merge.hunks import Sides, with_markers
from forksync.merge.resolvers.text import TextMerger
from forksync.merge.settings import RESOLVERS
from forksync.merge.trial.store import Store
from forksync.trees.repository import Repository

TABLE = {
    "ThreadIdxX()": "threadIdx.x",
    "GridDimX()": "gridDim.x",
    "GridDimY()": "gridDim.y",
    "syncwarp": "__syncwarp",
    "syncthreads": "__syncthreads",
    "shfl_sync": "__shfl_sync",
    "ffs": "__ffs",
}
ARITIES = {
    "ThreadIdxX": Arity(0, 0),
    "GridDimX": Arity(0, 0),
    "GridDimY": Arity(0, 0),
    "syncwarp": Arity(0, 0),
    "syncthreads": Arity(0, 0),
    "shfl_sync": Arity(3, 4),
}


@pytest.fixture(scope="session")
def wrapping() -> Wrapping:
    """The fork has every wrapper of the table but `ffs`."""
    return Wrapping(Wrappers(TABLE), ARITIES)


@pytest.fixture(scope="session")
def merge_text(wrapping, tmp_path_factory):
    """Returns the merged text, or None if a hunk is left, and the resolvers that acted."""
    store = Store(Repository(tmp_path_factory.mktemp("merge-file")), fetches=False)

    def merge(base, fork, upstream, path="include/lib.h", enabled=RESOLVERS):
        result = TextMerger(store.merge_lines, wrapping, enabled).merge(path, Sides(base, fork, upstream))
        return None if result.left else with_markers(result.pieces, "v2"), {step.resolver for step in result.steps}

    return merge
