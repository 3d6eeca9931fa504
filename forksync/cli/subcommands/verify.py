"""`verify`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, get_args

import typer

from forksync.cli.options import Also, ConfigFile, Output, Since, Sources
from forksync.cli.output import Destination, destinations
from forksync.cli.streams import log, progress
from forksync.errors import ForksyncError

if TYPE_CHECKING:
    from forksync.clients.results import VerifyReport

FormatName = Literal["terminal", "json", "markdown", "junit"]


class Choosing(Sources):
    since: Since
    clients: Annotated[list[str], typer.Option("--client", metavar="GLOB", help="These clients, by path. Repeats.")]
    all: Annotated[bool, typer.Option("--all", help="Every client, and not only a few that reach the changed code.")]
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Only the Ith of N parts, counting from 1.")]
    config: ConfigFile
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Compilers at once. Default: what the machine fits.")
    ]


class VerifyRunning(TypedDict):
    run: Annotated[bool, typer.Option("--run", help="Run both builds on a GPU, and compare status and output.")]
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the programs here; with --run, take them from here.")
    ]
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="For each run. Default: 300.")]


def verify(
    choosing: Choosing,
    running: VerifyRunning,
    output: Output,
    also: Also,
    format: Annotated[FormatName, typer.Option(help="The report's format.")] = "terminal",
    launcher: Annotated[str, typer.Option(metavar="COMMAND", help='Start each run with this: "srun --gpus=1".')] = "",
    queue_timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For the launcher's queue.")] = 3600,
    merge: Annotated[bool, typer.Option("--merge", help="Join the JSON results of shards into one verdict.")] = False,
    compilers: Annotated[
        bool, typer.Option("--compilers", help="Only list the targets that this needs installed.")
    ] = False,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[RESULTS.json]...", help="For --merge.")] = None,
) -> None:
    """Compile real programs against base and the fork, and compare their code. This runs both trees' build files."""
    from forksync.clients.results import ClientResult, VerifyReport
    from forksync.commands.verify import compilers_needed, merge_client_results, verify
    from forksync.render.verify.page import name_of, status_of

    outputs = destinations([format], [output], also, get_args(FormatName))
    if merge or files:
        if not merge or any((*choosing.values(), *running.values(), launcher)):
            raise ForksyncError("Files are for --merge, which takes no trees or clients: `verify --merge FILE...`.")
        raise typer.Exit(_reported(merge_client_results(files or ()), outputs))
    if compilers:
        with progress() as step:
            trees = choosing["fork"], choosing["upstream"], choosing["base"]
            targets = compilers_needed(*trees, choosing["since"], choosing["config"], step)
        typer.echo("".join(f"{target}\n" for target in targets), nl=False)
        return
    so_far: dict[tuple[str, str], ClientResult] = {}

    def show(result: ClientResult) -> None:
        so_far[result.client, result.variant] = result
        log(f"{status_of(result)}: {name_of(result)}")

    try:
        with progress() as step:
            report = verify(
                **choosing, **running, launcher=launcher, queue_timeout=queue_timeout, progress=step, on_result=show
            )
    except (KeyboardInterrupt, SystemExit):
        results = tuple(so_far.values())
        _reported(VerifyReport(results=results, shard=choosing["shard"], unfinished="the run was interrupted"), outputs)
        raise
    raise typer.Exit(_reported(report, outputs))


def _reported(report: "VerifyReport", outputs: Sequence[Destination]) -> int:
    from forksync.render.verify.page import headline

    for destination in outputs:
        destination.render("verify", report)
    if Destination("terminal") not in outputs:
        log(headline(report))
    return report.exit_status
