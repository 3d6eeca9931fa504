"""Headers of an SDK, parsed once and kept: they never change, and may take longer than the tree's own."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from forksync import cache
from forksync.cxx.directives import INCLUDES
from forksync.cxx.view import TreeView
from forksync.parse.clang.job import Job
from forksync.parse.compiler import Compiler
from forksync.parse.workers import Workers

# Without timestamps the file still fits an SDK that was downloaded again, or restored from a CI cache.
_PORTABLE = ("-Xclang", "-fno-pch-timestamp")


def included_in_time(tree: TreeView, roots: Sequence[str], headers: Sequence[str]) -> tuple[str, ...]:
    """Picks the `headers` that the roots include before using them. Precompiling any other would hide a fault."""
    in_time, pending, read_up_to = [], set(headers), dict.fromkeys(roots[:1], 0)
    if headers:
        for path, directive in tree.in_order(roots):
            read_up_to[path] = directive.start
            if directive.name in INCLUDES and (name := directive.rest[1:-1]) in pending:
                pending.remove(name)
                if "/" not in name or not _uses_namespace(tree, name.partition("/")[0], read_up_to, path):
                    in_time.append(name)
                if not pending:
                    break
    return tuple(in_time)


def _uses_namespace(tree: TreeView, namespace: str, read_up_to: Mapping[str, int], current: str) -> bool:
    """Tells whether the text that the preprocessor has read so far uses `namespace::`."""
    use = re.compile(rf"\b{re.escape(namespace)}\s*::")
    return any(
        use.search(tree.views[path].text[: offset if current in tree.closure(path) else None])
        for path, offset in read_up_to.items()
    )


def precompile(
    workers: Workers, compiler: Compiler, headers: Sequence[str], skip_bodies: bool, key: str, folder: Path
) -> Path | None:
    """Precompiles the headers into `folder`, or takes the file from the cache. It gives None if libclang fails."""
    target, empty = folder / "kept" / "sdk.pch", folder / "tree"
    for needed in (target.parent, empty):
        needed.mkdir(parents=True)
    if cache.load_file(key, target):
        return target
    main = "".join(f"#include <{name}>\n" for name in (*compiler.prelude, *headers))
    arguments = (*compiler.arguments(empty, (), folder / "overlay.json"), *_PORTABLE)
    result = workers.run(Job(arguments, main, str(empty), {}, None, skip_bodies, str(target)))
    if result is None or not target.exists() or any(error.is_missing_file for error in result.errors):
        return None
    cache.store_file(key, target)
    return target
