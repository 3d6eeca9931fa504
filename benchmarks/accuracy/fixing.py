"""Runs `fix` on the tree of breaks, and has a real preprocessor judge the patch."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import forksync
from forksync.policy.finding import Severity

from .score import Outcome

TARGET = 0.95


def fix_breaks(base: Path, mutant: Path, outcomes: Sequence[Outcome], profile: str, jobs: int | None) -> Counter[str]:
    """A break is `fixed` if upstream's users get base's tokens, and the backend the mutant's or a reported change."""
    options = {"profiles": [profile], "jobs": jobs}
    serious = [
        found for found in forksync.check(mutant, base, **options).findings if found.severity is not Severity.NOTE
    ]
    result = forksync.fix([found.id for found in serious], mutant, base, **options)
    fixed = shutil.copytree(mutant, mutant.with_name(f"{mutant.name}-fixed"), dirs_exist_ok=True)
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn"],
        input=result.patch.encode(errors="surrogateescape"),
        cwd=fixed,
        check=True,
    )
    differing, edited = forksync.check(fixed, base, **options).drop_in.differing, {c.path for c in result.changes}
    tally: Counter[str] = Counter()
    for outcome in outcomes:
        path = outcome.mutation.node.path
        is_reported = any(note.startswith(path) for note in result.for_backend) or not (mutant / path).exists()
        backend = [_tokens(tree / path, "-DCUTLASS_ENABLE_SYCL") for tree in (fixed, mutant)]
        is_right = path not in differing and _tokens(fixed / path) == _tokens(base / path)
        verdict = "fixed" if is_right and (is_reported or backend[0] == backend[1]) else "WRONG"
        verdict = verdict if path in edited else "left"
        tally[verdict] += 1
        if verdict != "fixed":
            reasons = [item.reason for item in result.left if item.id in {found.id for found in outcome.findings}]
            print(f"{verdict}: {outcome.mutation.kind.name} {outcome.mutation.node.symbol} in {path} {reasons[:1]}")
    print(f"fix: {dict(tally)}; strategies: {dict(Counter(fix.strategy for fix in result.fixes))}")
    return tally


def _tokens(file: Path, *defines: str) -> list[bytes]:
    """Includes are kept as text, so the macros of other headers count as undefined."""
    text = re.sub(rb"(?m)^\s*#\s*(include|error)", rb"\1", file.read_bytes() if file.exists() else b"")
    command = ["cpp", "-xc++", "-P", "-w", "-D__CUDACC__", *defines]
    return re.findall(rb"\w+|\S", subprocess.run(command, input=text, capture_output=True, check=False).stdout)
