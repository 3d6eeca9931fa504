"""Clients as part of `check`: each cause of a failure becomes a finding, and other findings gain evidence."""

from collections.abc import Sequence
from dataclasses import replace

from forksync.clients.coverage.edits import plain_name
from forksync.clients.results import Cause, ChangedCode, ClientKind, ClientResult, VerifyReport, by_cause
from forksync.clients.results import ClientStatus as Status
from forksync.policy.classify import digest
from forksync.policy.finding import Category, Finding, Origin, Severity
from forksync.policy.rules import get_rule
from forksync.policy.spills import machine_findings


def client_findings(report: VerifyReport, known: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Return the clients' new findings and those from before the change. `known` are the check's own findings."""
    new, existing = list[Finding](), list[Finding]()
    for cause, results in causes_of(report.results):
        if not is_accounted_for(cause, results[0], known):
            (existing if all(result.existing for result in results) else new).append(finding_for(cause, results))
    return [*new, *code_findings(report.results, report)], existing


def causes_of(results: Sequence[ClientResult]) -> list[tuple[Cause, list[ClientResult]]]:
    """Group the results by cause. A new difference that no edit of a header explains is laid at its client."""
    unexplained = (one for one in results if one.status is Status.DIFFERS and not (one.causes or one.existing))
    return [*by_cause(results), *((Cause(path=one.client, line=1, breaks=False), [one]) for one in unexplained)]


def is_accounted_for(cause: Cause, result: ClientResult, known: Sequence[Finding]) -> bool:
    """Whether the check has a finding of its own for an edit that only gives a program other code."""
    is_other_code = result.kind is ClientKind.UPSTREAM and not cause.breaks
    return is_other_code and any(is_about(finding, cause) for finding in known)


def code_findings(results: Sequence[ClientResult], report: VerifyReport) -> list[Finding]:
    return list(machine_findings([result.code for result in results], lambda name: _place_for(name, report)))


def _place_for(client: str, report: VerifyReport) -> tuple[str, int]:
    """Choose the edit that the client reaches if only one header has any, and else the client's source."""
    reached = [code for code in report.reached if client in code.clients]
    if len({code.path for code in reached}) == 1:
        return reached[0].path, reached[0].line
    return next(result.source or client for result in report.results if result.client == client), 1


def finding_for(cause: Cause, results: Sequence[ClientResult]) -> Finding:
    rule, first = get_rule("client_broken" if cause.breaks else "client_differs"), results[0]
    names = tuple(dict.fromkeys(result.client for result in results))
    if first.kind is ClientKind.CMAKE:
        message = f"for a CMake project ({', '.join(result.variant for result in results)}) {cause.message}"
    elif first.kind is ClientKind.PYTHON:
        message = cause.message
    elif cause.breaks:
        message = f"{_programs(len(names))} cannot be built: {cause.message}"
    else:
        message = f"{first.client} has {first.reason}"
    subject = digest(rule.id, cause.path, cause.symbol)
    return Finding(
        id=digest(subject, cause.key),
        rule=rule.id,
        severity=rule.severity,
        category=Category.BACKEND if all(result.kind is ClientKind.FORK for result in results) else Category.LEAKED,
        symbol=cause.symbol or cause.path,
        path=cause.path,
        line=cause.line,
        message=message,
        mend=rule.mend,
        affected=names if first.kind in (ClientKind.UPSTREAM, ClientKind.FORK) else (),
        subject=subject,
        marks=(digest(rule.id, cause.key),),
        blame=((cause.path, cause.line, cause.line),),
    )


def with_evidence(finding: Finding, report: VerifyReport) -> Finding:
    reached = [code for code in report.reached if is_about(finding, code)]
    unreached = [code for code in report.unreached if is_about(finding, code)]
    clients = {client for code in reached for client in code.clients}
    results = [result for result in report.results if result.client in clients and result.kind is ClientKind.UPSTREAM]
    parts = [_evidence(results, finding)] if results else []
    if unreached:
        parts.append(f"{'a part is ' if parts else ''}not reached: {unreached[0].reason}")
    return replace(finding, evidence="; ".join(parts)) if parts else finding


def _evidence(results: Sequence[ClientResult], finding: Finding) -> str:
    broken = [result for result in results if result.status is Status.BROKEN]
    if caused := [result for result in broken if any(is_about(finding, cause) for cause in result.causes)]:
        return f"it breaks {_programs(len(caused))}, such as {caused[0].client}"
    same = [result for result in results if result.status is Status.IDENTICAL]
    differing = [result for result in results if result.status is Status.DIFFERS]
    share = f"in {len(differing)} of the {_programs(len(differing) + len(same))} that reach it"
    if result := next((result for result in differing if result.differing_kernels), None):
        return f"other code {share}: the kernel `{result.differing_kernels[0]}` of {result.client}"
    if result := next((result for result in differing if result.differing_host), None):
        return f"same kernels, and other host code {share}: `{result.differing_host[0]}` of {result.client}"
    if same:
        return f"same code in {_programs(len(same))}"
    if compiling := len(results) - len(broken):
        return f"it compiles in {_programs(compiling)}, whose code was not compared"
    return "no code was compared: the programs that reach it are broken by something else"


def is_about(finding: Finding, code: ChangedCode | Cause) -> bool:
    if finding.severity is Severity.NOTE or finding.origin is Origin.UPSTREAM or finding.category is Category.BACKEND:
        return False
    is_blamed = any(path == code.path and first <= code.line <= last for path, first, last in finding.blame)
    return is_blamed or (finding.path == code.path and plain_name(finding.symbol) == plain_name(code.symbol))


def _programs(count: int) -> str:
    return f"{count} program{'s' if count != 1 else ''}"
