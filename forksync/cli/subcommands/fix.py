"""`fix`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from forksync.cli.options import Output, Parsing, Sources
from forksync.cli.output import Destination
from forksync.cli.streams import progress, write_stdout
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.render import ci_commands


def fix(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Default: all that changes upstream's programs.")
    ],
    sources: Sources,
    since: Annotated[
        str | None, typer.Option(metavar="REF", help="Fix the errors and warnings added since the merge base with REF.")
    ],
    everything: Annotated[bool, typer.Option("--all", help="Take the harmless additions too.")],
    write: Annotated[bool, typer.Option("--write", help="Apply the patch to the fork's folder, all or nothing.")],
    parsing: Parsing,
    output: Output,
    format: Annotated[
        Literal["terminal", "json"], typer.Option(help="terminal: the patch, with a summary on standard error.")
    ] = "terminal",
) -> None:
    """Write and prove a patch that gives upstream's users base's code again. Exit status 1: something is left."""
    from forksync.commands.fix import fix
    from forksync.render.fix import as_json, summary

    with progress() as step:
        result = fix(ids or (), **sources, **parsing, since=since, everything=everything, write=write, progress=step)
    if format == "json":
        Destination(format, output).write(as_json(result))
    elif write and output is None:
        Destination(format).write(summary(result))
    else:
        _write_patch(result.patch, output)
        sys.stderr.write(summary(result))
    raise typer.Exit(0 if result.passed else 1)


def _write_patch(patch: str, file: Path | None) -> None:
    """Byte for byte. Standard output may be a job's log, where a line of the patch could be taken for a command."""
    if file:
        write_atomically(file, patch.encode(errors="surrogateescape"))
    elif ci_commands.in_text(patch) != patch:
        raise ForksyncError("The patch holds text that CI services read as a command. Save it with --output FILE.")
    else:
        write_stdout(patch.encode(errors="surrogateescape"))
