"""`explain`."""

from typing import Annotated, Literal

import typer

from forksync.cli.options import (
    BaseSource,
    ConfigFile,
    Fork,
    Jobs,
    Output,
    Profiles,
    Prove,
    Since,
    Upstream,
    emit,
    progress,
    show,
)


def explain(
    subject: Annotated[
        str | None,
        typer.Argument(metavar="[RULE_OR_FINDING]", help="A rule, or a finding's id. Default: list the rules."),
    ] = None,
    fork: Fork = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    since: Since = None,
    prove: Prove = False,
    config: ConfigFile = None,
    profile: Profiles = None,
    format: Annotated[Literal["terminal", "json"], typer.Option(help="The page's format.")] = "terminal",
    output: Output = None,
    jobs: Jobs = None,
) -> None:
    """Explain a rule or a finding, or list the rules."""
    from forksync.commands.explain import explain, list_rules
    from forksync.render import explain as pages
    from forksync.render.json import SCHEMA, dumps, finding_json

    if subject is None:
        document: dict[str, object] = {"rules": list_rules()}
        page = pages.rule_list(list_rules())
    else:
        with progress() as step:
            told = explain(
                subject,
                fork,
                upstream,
                base,
                since=since,
                prove=prove,
                config=config,
                profiles=profile or (),
                jobs=jobs,
                progress=step,
            )
        document = {"rule": told.rule, "finding": told.finding and finding_json(told.finding), "command": told.command}
        page = pages.finding_page(told.finding, told.rule, told.command) if told.finding else pages.rule_page(told.rule)
    if format == "json":
        emit(dumps({"schema": SCHEMA, **document}), output)
    else:
        show(page, output)
