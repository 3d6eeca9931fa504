"""`forksync witness`: compiles one client program against two trees."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from forksync.config import load_config
from forksync.errors import ForksyncError
from forksync.files import read_text
from forksync.gate import recent
from forksync.gate.context import Context
from forksync.gate.inputs import Src
from forksync.progress import Progress, silent
from forksync.trees import open_source

if TYPE_CHECKING:
    from forksync.compare.prover import Replay


def compile_witness(
    subject: Src,
    old: Src,
    new: Src,
    *,
    config: Src | None = None,
    profile: str | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Replay:
    """Compile a finding's witness, or the program in a file, against `old` and against `new`."""
    from forksync.compare.prover import Prover

    older, newer = open_source(old), open_source(new)
    settings = load_config(newer, Path(config) if config else None)
    chosen = settings.select_profiles([profile] if profile else ())
    prover = Prover(
        Context(jobs, progress).comparer(settings), older.headers(settings.headers), newer.headers(settings.headers)
    )
    if Path(subject).is_file() or not re.fullmatch(r"[0-9a-f]{6,}", str(subject)):
        return prover.replay(read_text(Path(subject)), chosen[0])
    finding = recent.recall(str(subject))
    if finding is None or finding.witness is None:
        from forksync.commands.diff import diff

        run = diff(old, new, config=config, profiles=chosen, prove=True, jobs=jobs, progress=progress)
        finding = recent.pick(run.findings, str(subject))
    if finding is None or finding.witness is None:
        cause = "has no witness" if finding else "is not among those of these two trees"
        raise ForksyncError(f"The finding {subject} {cause}. Name a file with a program of your own instead.")
    witness = finding.witness
    return prover.replay(witness.program, settings.select_profiles([profile or witness.profile])[0], witness.error)
