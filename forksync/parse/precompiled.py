"""Headers of an SDK, parsed once and kept: they never change, and may take longer than the tree's own."""

import re
from collections.abc import Sequence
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
    """Those of `headers` that the roots include before they use them. To put another first would hide a fault."""
    found, entered = [], dict.fromkeys(roots[:1], 0)
    for path, directive in tree.in_order(roots) if headers else ():
        entered[path] = directive.start
        name = directive.rest[1:-1]
        if directive.name in INCLUDES and name in headers:
            namespace = re.compile(rf"\b{re.escape(name.partition('/')[0])}\s*::")
            open_ = {one for one in entered if path in tree.closure(one)} if "/" in name else ()
            read = (tree.views[one].text[: at if one in open_ else None] for one, at in entered.items())
            found.append("" if "/" in name and any(map(namespace.search, read)) else name)
            headers = [one for one in headers if one != name]
            if not headers:
                break
    return tuple(filter(None, found))


def steps_to(tree: TreeView, header: str) -> int:
    """How many of the tree's directives come before its first include of an SDK's header."""
    return next(index for index, (_, one) in enumerate(tree.order) if one.name in INCLUDES and one.rest[1:-1] == header)


def precompile(
    workers: Workers, compiler: Compiler, headers: Sequence[str], skip_bodies: bool, key: str, folder: Path
) -> Path | None:
    """A file in `folder`, from the cache if it is there. None if libclang cannot make it."""
    target, empty = folder / "kept" / "sdk.pch", folder / "tree"
    for one in (target.parent, empty):
        one.mkdir(parents=True)
    if cache.load_file(key, target):
        return target
    main = "".join(f"#include <{name}>\n" for name in (*compiler.prelude, *headers))
    arguments = (*compiler.arguments(empty, (), folder / "overlay.json"), *_PORTABLE)
    with workers.slot():
        found = workers.run(Job(arguments, main, str(empty), {}, None, skip_bodies, str(target)))
    if found is None or not target.exists() or any("file not found" in one.message for one in found.errors):
        return None
    cache.store_file(key, target)
    return target
