"""Compares trees that are open already, and gives each finding its status."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forksync.compare import Comparer
from forksync.config import CONFIG_NAME
from forksync.errors import ForksyncError
from forksync.gate import recent
from forksync.gate.context import Context
from forksync.gate.documented import with_documented_guards
from forksync.gate.fixing import proved_patch, with_fixable
from forksync.gate.inputs import Inputs, Src, describe, today
from forksync.gate.other_files import OtherFiles, other_files
from forksync.gate.policy_files import PolicyFiles
from forksync.gate.proofs import with_witnesses
from forksync.gate.ratchet import places_since
from forksync.gate.tracing import Tracer
from forksync.policy.classify import digest
from forksync.policy.finding import Finding
from forksync.policy.result import CheckResult, ClientGate, KernelGate, Level, ProjectCoverage, strictest
from forksync.policy.severity import apply_overrides
from forksync.policy.since import MergeBase
from forksync.policy.statuses import Run, judge
from forksync.policy.threeway import as_taken_early
from forksync.trees import Tree


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    kernel_targets: Sequence[str] | None = None
    """The targets to run kernels on. None runs no kernels, and an empty list means the default targets."""
    verify: bool = False
    config: Src | None = None
    profiles: Sequence[str] = ()
    baseline: Src | None = None
    use_baseline: bool = True
    fail_on: Level | None = None
    prove: bool = False
    fixable: bool = True
    """Whether to mark the findings that `fix` can put right."""
    patch: bool = False


def check_inputs(context: Context, now: Inputs, then: Inputs | None, options: CheckOptions) -> CheckResult:
    """Run the check. `then` is the fork where the change began, with its own base, if a change is being judged."""
    files = PolicyFiles.find(now.fork, now.config, options.config, options.baseline)
    policy = files.read(with_baseline=options.use_baseline)
    comparer = context.comparer(now.config, options.profiles)
    if then is None:
        before = after = comparer.three_way(now.base_tree, now.fork_tree, now.upstream_tree)
    else:
        before, after = comparer.change(then.base_tree, then.fork_tree, now.base_tree, now.fork_tree, now.upstream_tree)
    kernels = kernel_gate(context, now, options.kernel_targets, then)
    outcomes, kernel_findings = kernels.outcomes, kernels.findings
    tracer = Tracer(now, context.jobs)
    others = other_files(now, then, after.findings) if then else OtherFiles()
    own = with_documented_guards(tracer.located(after.findings), now.fork, now.fork_tree)
    projects: tuple[ProjectCoverage, ...] = ()
    if then and now.config.downstream:
        from forksync.gate.downstream import in_the_configs_projects

        own, projects = in_the_configs_projects(comparer, own, then.fork_tree, now.fork_tree)
    clients = client_gate(context, now, then, own) if options.verify else ClientGate(own)
    places = places_since(then, now, comparer)
    findings = [*clients.findings, *_taken_early(now, comparer), *others.findings, *kernel_findings]
    findings += places(now.fork_tree, after)
    trees, change, fail_on = now.describe(), None, now.config.fail_on
    if then is not None:
        failed_before = kernel_gate(context, then, options.kernel_targets).findings if kernel_findings else []
        earlier = [*before.findings, *clients.existing, *failed_before, *_taken_early(then, comparer)]
        merge_base = MergeBase(
            findings=tuple(earlier),
            coverage=before.coverage,
            edited=_differing(then.fork_tree, now.fork_tree),
            deleted=frozenset(then.fork_tree.blobs.keys() - now.fork_tree.blobs.keys()),
            brought_in=_differing(then.base_tree, now.base_tree),
        )
        change = merge_base, files.read_at(then.fork, with_baseline=options.use_baseline)
        fail_on = strictest(fail_on, change[1].config.fail_on)
        trees["since"] = describe(then.fork_tree)

    run = Run(findings=findings, coverage=after.coverage, base=now.base_tree.digest, kernels=outcomes, today=today())
    judged = tracer.with_commits(judge(run, policy, change))
    if options.fixable:
        judged = with_fixable(judged, now, comparer, then is not None)
    if options.prove:
        judged = with_witnesses(
            judged, comparer, (now.base.source, now.fork), (now.base_tree, now.fork_tree), options.config
        )
    result = CheckResult(
        trees=trees,
        coverage=after.coverage,
        findings=judged,
        parity=after.parity,
        mended=change[0].fixed(findings, after.coverage) if change else (),
        fail_on=options.fail_on or fail_on,
        kernels=outcomes,
        clients=clients.outcomes,
        machine_code=(*clients.machine_code, *kernels.machine_code),
        downstream=projects,
        not_checked=others.not_checked,
        drop_in=after.drop_in,
        drop_in_before=before.drop_in if then else None,
    )
    if clients.incomplete and result.passed:
        raise ForksyncError(f"The clients could not be verified. {clients.incomplete}")
    if options.patch and not result.passed:
        result = replace(result, patch=proved_patch(judged, now, then, comparer))
    recent.remember(result)
    return result


def client_gate(context: Context, now: Inputs, then: Inputs | None, findings: Sequence[Finding]) -> ClientGate:
    """Compile the clients for `--verify`, and return `findings` with the evidence and new findings that gives."""
    from forksync.gate.clients import verified

    return verified(context, now, then, findings)


def kernel_gate(
    context: Context, inputs: Inputs, targets: Sequence[str] | None, then: Inputs | None = None
) -> KernelGate:
    if targets is None:
        return KernelGate()
    from forksync.kernels.gate import check_kernels

    report, findings = check_kernels(
        inputs.fork,
        inputs.base.source,
        inputs.config,
        targets=targets,
        earlier=then.fork if then else None,
        jobs=context.jobs,
        progress=context.progress,
    )
    # CI services refuse a finding without a place, and a shipped kernel has none in the fork.
    placed = apply_overrides(inputs.config, (replace(f, path=f.path or CONFIG_NAME) for f in findings))
    return KernelGate(placed, report.outcomes, report.machine_code)


def _taken_early(inputs: Inputs, comparer: Comparer) -> list[Finding]:
    changes = comparer.lag(inputs.base_without_picks, inputs.base_tree) if inputs.base.picks else ()
    return [replace(as_taken_early(change), id=digest("early", change.id)) for change in changes]


def _differing(first: Tree, second: Tree) -> frozenset[str]:
    return frozenset(path for path, _ in first.blobs.items() ^ second.blobs.items())
