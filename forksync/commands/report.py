"""`forksync report`: what will the next upstream merge cost, and what of it can a machine do?"""

from collections.abc import Sequence
from pathlib import Path

from forksync.clients import results as clients
from forksync.gate.check import CheckOptions
from forksync.gate.context import Context
from forksync.gate.inputs import Src
from forksync.kernels.merge import merge_reports
from forksync.kernels.results import read_report
from forksync.merge.lineage import open_lineage
from forksync.merge.report.result import ReportResult
from forksync.merge.report.survey import survey
from forksync.progress import Progress, silent
from forksync.trees.sources import open_fork


def report(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    to: Sequence[str] = (),
    kernels: Sequence[Src] = (),
    verify: Sequence[Src] = (),
    instantiate: bool = True,
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> ReportResult:
    """Try each merge in a scratch store. `kernels` and `verify` are JSON files that those commands wrote."""
    runs = merge_reports([read_report(Path(file)) for file in kernels]) if kernels else None
    verified = [clients.read_report(Path(file)) for file in verify]
    lineage = open_lineage(open_fork(fork), upstream, base, config, progress)
    with Context(jobs, progress) as context:
        return survey(context, lineage, to, CheckOptions(config=config, profiles=profiles), instantiate, runs, verified)
