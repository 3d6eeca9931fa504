"""`doctor`."""

from typing import Annotated

import typer

from forksync.cli.options import Output, Targets, TerminalOrJson
from forksync.cli.output import Destination
from forksync.cli.streams import progress


def doctor(
    targets: Targets,
    probe: Annotated[bool, typer.Option("--probe", help="Build and run a tiny kernel for each target.")],
    output: Output,
    format: TerminalOrJson = "terminal",
) -> None:
    """Show the tools, compilers and devices on this machine."""
    from forksync.commands.doctor import doctor
    from forksync.render.doctor import terminal
    from forksync.render.json import document

    with progress() as step:
        checks = doctor(targets=targets, probe=probe, progress=step)
    Destination(format, output).write(document(checks=checks) if format == "json" else terminal(checks))
    raise typer.Exit(2 if any(check.state == "broken" for check in checks) else 0)
