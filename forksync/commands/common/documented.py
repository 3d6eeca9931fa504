"""A guard that the fork's build files or documents name is a build option, and no mistake."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync import cache
from forksync.cxx.tokens import mentions, not_code
from forksync.policy.finding import Finding, Severity
from forksync.trees import Source, Tree
from forksync.trees.tree import Reading

_BUILDS_AND_DOCUMENTS = re.compile(
    r"(^|/)(CMakeLists\.txt|Makefile|BUILD|meson\.build|setup\.py)$|\.(cmake|mk|bazel|bzl|md|rst)$"
)


def with_documented_guards(findings: Sequence[Finding], fork: Source, headers: Tree) -> list[Finding]:
    unknown = [
        finding for finding in findings if finding.rule == "guard_unknown" and finding.severity is Severity.WARNING
    ]
    if not unknown:
        return list(findings)
    names = sorted({finding.symbol for finding in unknown})
    others = fork.files(["."], lambda path: bool(_BUILDS_AND_DOCUMENTS.search(path)), Reading.LENIENT)
    key = cache.digest("documented", cache.code_digest(__name__), names, others.digest, headers.digest)
    homes = cache.remember(key, dict[str, str], lambda: dict(_mentions(names, others, headers)))
    return [
        replace(finding, severity=Severity.NOTE, message=f"a new build option, named in {homes[finding.symbol]}")
        if finding in unknown and finding.symbol in homes
        else finding
        for finding in findings
    ]


def _mentions(names: Sequence[str], others: Tree, headers: Tree) -> Iterator[tuple[str, str]]:
    for path, text in headers.read(headers.blobs).items():
        if any(name in text for name in names):
            # The comment after an `#else` or an `#endif` only repeats the guard.
            own_line = (
                found
                for found in not_code(text)
                if not text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip()
            )
            comments = " ".join(found[0] for found in own_line if found[0][0] == "/")
            yield from ((name, path) for name in names if mentions(comments, name))
    for path, text in others.read(others.blobs).items():
        yield from ((name, path) for name in names if mentions(text, name) or mentions(text, f"-D{name}"))
