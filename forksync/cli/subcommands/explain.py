"""`explain`."""

from typing import Annotated

import typer

from forksync.cli.options import Output, Parsing, Prove, Since, Sources, TerminalOrJson, Verify, WithKernels
from forksync.cli.output import Destination
from forksync.cli.streams import progress


def explain(
    subject: Annotated[
        str | None,
        typer.Argument(metavar="[RULE_OR_FINDING]", help="A rule, or a finding's id. Default: list the rules."),
    ],
    sources: Sources,
    since: Since,
    verify: Verify,
    kernels: WithKernels,
    prove: Prove,
    parsing: Parsing,
    output: Output,
    format: TerminalOrJson = "terminal",
) -> None:
    """Explain a rule or a finding, or list the rules."""
    from forksync.commands.explain import explain, list_rules
    from forksync.render import explain as pages
    from forksync.render.json import document, finding_json

    if subject is None:
        as_json, page = document(rules=list_rules()), pages.rule_list(list_rules())
    else:
        with progress() as step:
            explanation = explain(
                subject, **sources, **parsing, **kernels, since=since, verify=verify, prove=prove, progress=step
            )
        rule, finding, command = explanation.rule, explanation.finding, explanation.command
        as_json = document(rule=rule, finding=finding and finding_json(finding), command=command)
        page = pages.finding_page(finding, rule, command) if finding else pages.rule_page(rule)
    Destination(format, output).write(as_json if format == "json" else page)
