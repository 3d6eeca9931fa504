"""`kernels list | build | run | merge | install`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, get_args

import typer

from forksync.cli.options import Also, ConfigFile, Fork, Output, Sources, Targets, TerminalOrJson, expand_groups
from forksync.cli.output import Destination, destinations, say
from forksync.cli.streams import log, progress

if TYPE_CHECKING:
    from forksync.kernels.results import KernelReport

app = typer.Typer(help="Rebuild kernels against the fork, and run them.", no_args_is_help=True, rich_markup_mode=None)

FormatName = Literal["terminal", "json", "markdown", "junit"]
Format = Annotated[FormatName, typer.Option(help="The report's format.")]


class Building(Sources):
    since: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Compare the Xe machine code with that of the merge base with REF."),
    ]
    targets: Targets
    kernels: Annotated[list[str], typer.Option("--kernel", metavar="GLOB", help="Only these kernels. Repeats.")]
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Only the Ith of N parts, counting from 1.")]
    cuda_arch: Annotated[str | None, typer.Option(metavar="ARCH", help="Default: this machine's GPU, else sm_90.")]
    config: ConfigFile
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Compilers at once. Default: what the machine fits.")
    ]


class Running(TypedDict):
    bundle: Annotated[Path | None, typer.Option(metavar="FILE", help="Run what `build --bundle` wrote.")]
    require_device: Annotated[bool, typer.Option("--require-device", help="Exit with 2 if there is none.")]
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="For each kernel. Default: 300.")]


class TimingOptions(TypedDict):
    timings: Annotated[Path | None, typer.Option(metavar="FILE", help="Flag kernels that are slower than stored here.")]
    save_timings: Annotated[bool, typer.Option("--save-timings", help="Record the times in the --timings file.")]


@app.command("list")
@expand_groups
def list_(
    fork: Fork, targets: Targets, config: ConfigFile, output: Output, format: TerminalOrJson = "terminal"
) -> None:
    """List the kernels and their targets."""
    from forksync.commands.kernels import list_kernels
    from forksync.render.json import document
    from forksync.render.kernels import listing
    from forksync.render.terminal import draw

    kernels = list_kernels(fork, targets=targets, config=config)
    Destination(format, output).write(
        document(kernels=kernels) if format == "json" else draw(listing.document(kernels))
    )


@app.command()
@expand_groups
def build(
    building: Building,
    bundle: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a bundle for `run --bundle`.")],
    output: Output,
    also: Also,
    format: Format = "terminal",
    runtime: Annotated[bool, typer.Option(help="Put the SYCL runtime in a GPU target's bundle.")] = True,
) -> None:
    """Compile the kernels. For cuda, compare their PTX with base's. Needs no device."""
    from forksync.commands.kernels import build_kernels

    outputs = destinations([format], [output], also, get_args(FormatName))
    with progress() as step:
        report = build_kernels(**building, bundle=bundle, runtime=runtime, progress=step)
    _finish(report, outputs)


@app.command()
@expand_groups
def run(
    building: Building,
    running: Running,
    timing: TimingOptions,
    output: Output,
    also: Also,
    format: Format = "terminal",
    launcher: Annotated[str, typer.Option(metavar="COMMAND", help='Start each run with this: "srun --gpus=1".')] = "",
    queue_timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For the launcher's queue.")] = 3600,
) -> None:
    """Build what has changed, or take a bundle, and run the kernels."""
    from forksync.commands.kernels import run_kernels

    outputs = destinations([format], [output], also, get_args(FormatName))
    with progress() as step:
        report = run_kernels(
            **building, **running, **timing, launcher=launcher, queue_timeout=queue_timeout, progress=step
        )
    _finish(report, outputs)


@app.command()
@expand_groups
def merge(
    files: Annotated[list[Path], typer.Argument(metavar="RESULTS.json...")],
    timing: TimingOptions,
    output: Output,
    also: Also,
    format: Format = "terminal",
) -> None:
    """Join the JSON results of several runners or shards into one report."""
    from forksync.commands.kernels import merge_kernel_results

    outputs = destinations([format], [output], also, get_args(FormatName))
    _finish(merge_kernel_results(files, **timing), outputs)


@app.command()
@expand_groups
def install(
    targets: Targets, yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the licences without being asked.")]
) -> None:
    """Install DPC++, or CUDA 12.9 for NVIDIA's targets, from conda-forge into the cache."""
    from forksync.run.toolchains.install import install_toolchains

    def confirm() -> bool:
        return yes or (sys.stdin.isatty() and typer.confirm("Install?", err=True))

    for prefix in install_toolchains(targets, confirm=confirm, progress=log):
        say(str(prefix))


def _finish(report: "KernelReport", outputs: list[Destination]) -> None:
    from forksync.render.kernels.page import headline

    for output in outputs:
        output.render("kernels", report)
    if Destination("terminal") not in outputs:
        log(headline(report))
    for problem in report.problems:
        log(f"error: {problem}")
    raise typer.Exit(report.exit_status)
