"""`doctor`."""

import dataclasses
import json
from typing import Annotated

import typer

from forksync.cli.kernels import PlainFormat, Targets, check_format, show
from forksync.cli.options import Output, emit, progress


def doctor(
    target: Targets = None,
    probe: Annotated[bool, typer.Option("--probe", help="Build and run a tiny kernel for each target.")] = False,
    format: PlainFormat = "terminal",
    output: Output = None,
) -> None:
    """Show the tools, compilers and devices on this machine."""
    from forksync.commands.doctor import doctor
    from forksync.render.kernels_setup import diagnosis

    check_format(format, ("terminal", "json"))
    with progress() as step:
        checks = doctor(targets=target or (), probe=probe, progress=step)
    if format == "json":
        emit(json.dumps({"schema": 1, "checks": list(map(dataclasses.asdict, checks))}, indent=2), output)
    else:
        show(diagnosis(checks), output)
    raise typer.Exit(2 if any(check.state == "broken" for check in checks) else 0)
