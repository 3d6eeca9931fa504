"""Hands a change's trees to the ratchet."""

from collections.abc import Callable, Iterator

from forksync.compare import Comparer, Divergence
from forksync.compare.comparer import UpstreamTexts
from forksync.compare.divergence import ForkState
from forksync.gate.documented import build_files
from forksync.gate.inputs import Inputs
from forksync.policy.finding import Finding
from forksync.trees import Tree
from forksync.trees.upstream import texts_since

Places = Callable[[Tree, Divergence], list[Finding]]
"""Gives the ratchet's findings for a version of the fork, from its comparison with base."""


def places_since(then: Inputs | None, now: Inputs, comparer: Comparer) -> Places:
    """Return the ratchet for a change. It finds nothing without a merge base, or if the config has no backend."""

    def texts(path: str) -> Iterator[str | None]:
        if now.upstream_tree.blobs.get(path) != now.base_tree.blobs.get(path):
            yield now.upstream_tree.text(path) if path in now.upstream_tree.blobs else None
        yield from texts_since(now.upstream, now.base.source.commit, path)

    def places(fork: Tree, after: Divergence) -> list[Finding]:
        if then is None or not now.config.has_backend:
            return []
        if (fork.digest, fork.submodules) == (then.fork_tree.digest, then.fork_tree.submodules):
            return []
        before = comparer.three_way(then.base_tree, then.fork_tree, now.upstream_tree)
        upstream = UpstreamTexts((now.upstream_tree.digest, now.upstream.commit, now.base.source.commit), texts)
        states = ForkState(then.base_tree, then.fork_tree, before), ForkState(now.base_tree, fork, after)
        return comparer.ratchet(*states, upstream, build_files(now.fork))

    return places
