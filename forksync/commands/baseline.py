"""`forksync baseline`: records today's findings, so that `check` fails only on later ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forksync.errors import ForksyncError
from forksync.files import in_style_of, write_atomically
from forksync.gate.context import Context
from forksync.gate.inputs import Src, open_inputs
from forksync.gate.policy_files import PolicyFiles
from forksync.gate.recording import Recording, record
from forksync.policy import baseline as baselines
from forksync.policy.since import Known
from forksync.progress import Progress, silent


@dataclass(frozen=True)
class Recorded:
    path: Path
    entries: tuple[baselines.Entry, ...]
    added: int
    dropped: int


def baseline(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    prune: bool = False,
    verify: bool = False,
    kernels: bool = False,
    targets: Sequence[str] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    output: Src | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Recorded:
    """Write the baseline. With `prune`, only drop what has been fixed."""
    inputs = open_inputs(fork, upstream, base, config, progress)
    files = PolicyFiles.find(inputs.fork, inputs.config, config, output)
    earlier = files.read().baseline
    if prune and earlier is None:
        raise ForksyncError(f"There is no baseline {files.baseline_file} to prune. Run `forksync baseline` first.")
    recording = Recording(prune=prune, verify=verify, kernel_targets=targets if kernels else None, profiles=profiles)
    with Context(jobs, progress) as context:
        recorded = record(context, inputs, earlier, recording)
    write_atomically(files.baseline_file, in_style_of(files.baseline_file, baselines.dumps(recorded)))
    old, new = earlier.findings if earlier else (), recorded.findings
    had, has = Known(old), Known(new)
    added, dropped = sum(not had.covers(row) for row in new), sum(not has.overlaps(row) for row in old)
    return Recorded(files.baseline_file, new, added, dropped)
