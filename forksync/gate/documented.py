"""A guard that the fork's build files or documents name is a build option, and no mistake."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync import cache
from forksync.cxx.tokens import mentions, names_a_macro, not_code
from forksync.policy.finding import Finding, Severity
from forksync.policy.rules import get_rule
from forksync.policy.severity import as_minor
from forksync.trees import Source, Tree
from forksync.trees.tree import Reading

_BUILDS = re.compile(r"(^|/)(CMakeLists\.txt|Makefile|BUILD|meson\.build|setup\.py)$|\.(cmake|mk|bazel|bzl)$")
_DOCUMENTS = (".md", ".rst")
_UNKNOWN, _MISSPELT = "guard_unknown", "guard_misspelt"


def build_files(fork: Source, with_documents: bool = False) -> Tree:
    def is_wanted(path: str) -> bool:
        return bool(_BUILDS.search(path)) or (with_documents and path.endswith(_DOCUMENTS))

    return fork.files(["."], is_wanted, Reading.LENIENT)


def with_documented_guards(findings: Sequence[Finding], fork: Source, headers: Tree) -> list[Finding]:
    lints = [f for f in findings if f.rule in (_UNKNOWN, _MISSPELT) and f.severity is Severity.WARNING]
    if not lints:
        return list(findings)
    names, others = sorted({finding.symbol for finding in lints}), build_files(fork, with_documents=True)
    key = cache.digest("documented", cache.code_digest(__name__), names, others.digest, headers.digest)
    homes = cache.remember(key, dict[str, str], lambda: dict(_mentions(names, others, headers)))

    def as_an_option(finding: Finding) -> Finding:
        home = homes.get(finding.symbol) if finding in lints else None
        # A comment in a header may well have the same misspelling.
        if home is None or (finding.rule == _MISSPELT and home in headers.blobs):
            return finding
        message, mend = f"a new build option, named in {home}", get_rule(_UNKNOWN).mend
        return as_minor(replace(finding, rule=_UNKNOWN, message=message, mend=mend, suggestion=""))

    return list(map(as_an_option, findings))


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
        yield from ((name, path) for name in names if names_a_macro(text, name))
