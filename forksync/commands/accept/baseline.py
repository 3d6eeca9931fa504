"""`forksync baseline`: records today's findings, so that `check` fails only on later ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forksync import cache
from forksync.commands.common.documented import with_documented_guards
from forksync.commands.common.inputs import Inputs, Src, open_inputs, today
from forksync.commands.common.judging import CheckOptions, client_gate, kernel_gate
from forksync.commands.common.policy_files import PolicyFiles
from forksync.commands.common.tracing import Tracer
from forksync.compare import Comparer
from forksync.errors import ForksyncError
from forksync.files import in_style_of, write_atomically
from forksync.policy import baseline as baselines
from forksync.policy.since import Known
from forksync.policy.waivers import apply_waivers
from forksync.progress import Progress, silent


@dataclass(frozen=True)
class Recorded:
    path: Path
    entries: tuple[baselines.Entry, ...]
    added: int
    dropped: int


@dataclass(frozen=True, kw_only=True)
class Recording:
    """How to look for the findings that go into a baseline."""

    prune: bool = False
    verify: bool = False
    kernel_targets: Sequence[str] | None = None
    """None for no kernels; empty for the config's targets."""
    profiles: Sequence[str] = ()
    jobs: int | None = None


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
    recording = Recording(
        prune=prune, verify=verify, kernel_targets=targets if kernels else None, profiles=profiles, jobs=jobs
    )
    recorded = record(inputs, earlier, recording, progress)
    write_atomically(files.baseline_file, in_style_of(files.baseline_file, baselines.dumps(recorded)))
    old, new = earlier.findings if earlier else (), recorded.findings
    had, has = Known(old), Known(new)
    added, dropped = sum(not had.covers(row) for row in new), sum(not has.overlaps(row) for row in old)
    return Recorded(files.baseline_file, new, added, dropped)


def record(
    inputs: Inputs, earlier: baselines.Baseline | None, recording: Recording, progress: Progress
) -> baselines.Baseline:
    profiles, kernel_targets, jobs = recording.profiles, recording.kernel_targets, recording.jobs
    comparer = Comparer(inputs.config, profiles=tuple(profiles), jobs=jobs, progress=progress)
    comparison = comparer.three_way(inputs.base_tree, inputs.fork_tree, inputs.upstream_tree)
    kernels, failures = kernel_gate(inputs, CheckOptions(kernel_targets=kernel_targets, jobs=jobs, progress=progress))
    located = with_documented_guards(Tracer(inputs, jobs).located(comparison.findings), inputs.fork, inputs.fork_tree)
    clients = client_gate(inputs, None, located, CheckOptions(verify=recording.verify, jobs=jobs, progress=progress))
    if clients.incomplete:
        raise ForksyncError(f"The clients could not be verified. {clients.incomplete}")
    findings = [*clients.findings, *failures]
    if earlier and recording.verify:
        earlier = baselines.without_fixed_clients(earlier, findings)
    cache.prune()
    if earlier and recording.prune:
        return baselines.prune(earlier, findings, comparison.coverage, kernels)
    # What this run did not look for stays, unless the config no longer has its profile.
    looked_for, subjects = {*inputs.config.profiles, *comparison.coverage}, {finding.subject for finding in findings}
    kept = [
        entry
        for entry in (earlier.findings if earlier else ())
        if not baselines.is_checked(entry, comparison.coverage, kernels)
        if looked_for.issuperset(entry.profiles) and (profiles or entry.targets or entry.subject not in subjects)
    ]
    waived = apply_waivers(findings, inputs.config.waiver, today())
    return baselines.record(waived, inputs.base_tree.digest, earlier, kept, kernels, inputs.config.fail_on)
