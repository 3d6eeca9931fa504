"""The `--prove` of `check` and `diff`."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from forksync import cache
from forksync.compare import Comparer
from forksync.config.load import config_file
from forksync.gate.inputs import Src
from forksync.policy.finding import Finding, Witness
from forksync.trees import Source, Tree
from forksync.trees.sources import is_remote


def with_witnesses(
    findings: Sequence[Finding],
    comparer: Comparer,
    sources: tuple[Source, Source],
    trees: tuple[Tree, Tree],
    config: Src | None,
) -> tuple[Finding, ...]:
    """Attach witnesses to the errors. The commands that repeat them name local paths, so they go only in the cache."""
    from forksync.compare.prover import Prover

    proved = Prover(comparer, *trees).prove(findings)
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


def _key(finding_id: str, witness: Witness) -> str:
    return cache.digest("repeat", finding_id, witness)


def _address(source: Source) -> str:
    if source.directory:
        return str(source.directory)
    if source.repository:
        return f"{source.repository.path / source.repository.prefix}#{source.commit}"
    return source.label if is_remote(source.label) else str(Path(source.label).expanduser().resolve())
