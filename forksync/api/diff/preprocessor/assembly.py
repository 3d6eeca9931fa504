"""Inline assembly is for one kind of hardware, and libclang does not read it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from forksync.api.diff.builds import BuildCause, build_fault
from forksync.api.model.change import Change
from forksync.cxx.view import TreeView

_ASSEMBLY = re.compile(r'\b(?:asm|__asm__)\b[\w\s]*\(\s*((?:"(?:[^"\\\n]|\\.)+"\s*)+)')


def unguarded_assembly(base: TreeView, upstream: TreeView, backend: TreeView, paths: Iterable[str]) -> Iterator[Change]:
    """Reports new `asm` statements that the fork compiles under both upstream's profile and a backend's."""
    for path in sorted(paths):
        if path not in upstream.views or path not in backend.views or "asm" not in backend.views[path].text:
            continue
        view = backend.views[path]
        known = "".join(base.headers[path].code.split()) if path in base.headers else ""
        for statement in _ASSEMBLY.finditer(view.text):
            text = "".join(statement[1].split())
            if text not in known and upstream.views[path].takes(line := view.header.line_of(statement.start())):
                cause = BuildCause(path, line, "its inline assembly has no guard", f"{path} {text}")
                yield replace(build_fault("header_broken", backend, backend, cause), affected=(), include_chain=())
