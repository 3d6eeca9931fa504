"""`forksync witness`: compiles one client program against two trees. Also the `--prove` of other commands."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from forksync import cache
from forksync.commands import recent
from forksync.commands.inputs import Src
from forksync.config import Config, load_config
from forksync.config.load import config_file
from forksync.errors import ForksyncError
from forksync.files import read_text
from forksync.policy.finding import Finding, Witness
from forksync.progress import Progress, silent
from forksync.trees import Source, Tree, open_source
from forksync.trees.sources import is_remote

if TYPE_CHECKING:
    from forksync.probe import Replay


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
    from forksync.probe import Prover

    older, newer = open_source(old), open_source(new)
    settings = load_config(newer, Path(config) if config else None)
    chosen = settings.select_profiles([profile] if profile else ())
    prover = Prover(settings, older.tree(settings.headers.roots), newer.tree(settings.headers.roots), jobs, progress)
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
    found = finding.witness
    return prover.replay(found.program, settings.select_profiles([profile or found.profile])[0], found.error)


def with_witnesses(
    findings: Sequence[Finding],
    sources: tuple[Source, Source],
    trees: tuple[Tree, Tree],
    settings: Config,
    config: Src | None,
    jobs: int | None,
    progress: Progress,
) -> tuple[Finding, ...]:
    """Proves the errors between base and fork. A repeat command names local paths, so no report has it."""
    from forksync.probe import Prover

    proved = Prover(settings, *trees, jobs, progress).prove(findings)
    file = config_file(sources[1], Path(config) if config else None)[1]
    arguments = [*map(_address, sources), *(("--config", str(file)) if file else ())]
    for finding in proved:
        if finding.witness:
            words = ["forksync", "witness", finding.id, *arguments, "--profile", finding.witness.profile]
            cache.store(_key(finding.id, finding.witness), shlex.join(words))
    return proved


def repeat_command(finding: Finding) -> str | None:
    """The command that compiles a finding's witness again, from any folder."""
    return cache.load(_key(finding.id, finding.witness), str) if finding.witness else None


def _key(finding_id: str, found: Witness) -> str:
    return cache.digest("repeat", finding_id, found)


def _address(source: Source) -> str:
    if source.directory:
        return str(source.directory)
    if source.repository:
        return f"{source.repository.path}#{source.commit}"
    return source.label if is_remote(source.label) else str(Path(source.label).expanduser().resolve())
