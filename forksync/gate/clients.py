"""Hands a command's trees to the clients, for `verify` and for `check --verify`."""

from collections.abc import Sequence

from forksync import cache
from forksync.clients.gate import client_findings, with_evidence
from forksync.clients.programs.suite import Session
from forksync.clients.request import NamedVersion, VerifyRequest
from forksync.clients.verification import verify_clients
from forksync.gate.context import Context
from forksync.gate.inputs import Inputs
from forksync.policy.finding import Finding
from forksync.policy.result import ClientGate, ClientOutcome
from forksync.policy.severity import apply_overrides
from forksync.run.shards import Shard


def request_for(
    now: Inputs, then: Inputs | None, *, globs: Sequence[str] = (), everything: bool = False, shard: Shard | None = None
) -> VerifyRequest:
    return VerifyRequest(
        base=NamedVersion(now.base.source, now.base_tree),
        fork=NamedVersion(now.fork, now.fork_tree),
        earlier=NamedVersion(then.fork, then.fork_tree) if then else None,
        earlier_base=then.base_tree if then else None,
        globs=globs,
        everything=everything,
        shard=shard,
    )


def verified(context: Context, now: Inputs, then: Inputs | None, findings: Sequence[Finding]) -> ClientGate:
    with cache.scratch() as scratch:
        report = verify_clients(Session(context.tools(now.config), scratch), request_for(now, then)).built
    new, existing = (apply_overrides(now.config, found) for found in client_findings(report, findings))
    return ClientGate(
        [*(with_evidence(finding, report) for finding in findings), *new, *existing],
        existing,
        tuple(ClientOutcome(result.client, result.status, result.reason) for result in report.results),
        next((f"{result.client}: {result.reason}" for result in report.results if result.incomplete), ""),
        tuple(result.code for result in report.results if result.code.is_known),
    )
