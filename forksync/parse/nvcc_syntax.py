"""Syntax that nvcc and NVRTC accept and clang does not, rewritten in place: every offset and line number stays."""

import functools
import re
from collections.abc import Iterable, Mapping

from forksync.cxx.directives import Header
from forksync.cxx.tokens import blank_comments_and_literals

_CONSTRAINT = r'"[=+&]*[a-z]"\s*\('
_SPACE_BETWEEN_OPERANDS = re.compile(rf"\)\n*( )\s*(?={_CONSTRAINT})")
_PRAGMA = re.compile(r"#pragma (.*)$")


def rewritten(headers: Mapping[str, Header], paths: Iterable[str]) -> dict[str, str]:
    """Gives the rewritten text of each header in `paths` that has syntax which clang refuses."""
    return {
        path: code for path in paths if path in headers and (code := _for_clang(headers[path])) != headers[path].code
    }


@functools.lru_cache(maxsize=4096)
def _for_clang(header: Header) -> str:
    code = header.code
    for directive in header.directives:
        if directive.name == "define" and "#pragma" in directive.rest:
            # The preludes define `__prag(...)`, which is as long as `#pragma ...`.
            definition = _PRAGMA.sub(r"__prag(\1)", code[directive.start : directive.end])
            code = code[: directive.start] + definition + code[directive.end :]
    # An `asm` statement may leave out the comma between two operands.
    gaps = [match.start(1) for match in _SPACE_BETWEEN_OPERANDS.finditer(code)] if "asm" in code else []
    outside_literals = blank_comments_and_literals(code) if gaps else ""
    for gap in gaps:
        if outside_literals[:gap].rstrip().endswith(")"):
            code = f"{code[:gap]},{code[gap + 1 :]}"
    return code
