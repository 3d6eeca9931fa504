"""Looks for the findings that go into a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from forksync.errors import ForksyncError
from forksync.gate.check import client_gate, kernel_gate
from forksync.gate.context import Context
from forksync.gate.documented import with_documented_guards
from forksync.gate.inputs import Inputs, today
from forksync.gate.tracing import Tracer
from forksync.policy import baseline as baselines
from forksync.policy.result import ClientGate
from forksync.policy.waivers import apply_waivers


@dataclass(frozen=True, kw_only=True)
class Recording:
    """How to look for the findings that go into a baseline."""

    prune: bool = False
    verify: bool = False
    kernel_targets: Sequence[str] | None = None
    """The targets to run kernels on. None runs no kernels, and an empty list means the config's targets."""
    profiles: Sequence[str] = ()


def record(
    context: Context, inputs: Inputs, earlier: baselines.Baseline | None, recording: Recording
) -> baselines.Baseline:
    profiles = recording.profiles
    comparer = context.comparer(inputs.config, profiles)
    comparison = comparer.three_way(inputs.base_tree, inputs.fork_tree, inputs.upstream_tree)
    gate = kernel_gate(context, inputs, recording.kernel_targets)
    kernels, failures = gate.outcomes, gate.findings
    located = with_documented_guards(
        Tracer(inputs, context.jobs).located(comparison.findings), inputs.fork, inputs.fork_tree
    )
    clients = client_gate(context, inputs, None, located) if recording.verify else ClientGate(located)
    if clients.incomplete:
        raise ForksyncError(f"The clients could not be verified. {clients.incomplete}")
    findings = [*clients.findings, *failures]
    if earlier and recording.verify:
        earlier = baselines.without_fixed_clients(earlier, findings)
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
