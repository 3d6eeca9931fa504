"""`kernels list | build | run | merge | install`."""

import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forksync.cli.options import BaseSource, ConfigFile, Fork, Output, Upstream, emit, progress
from forksync.errors import ForksyncError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from forksync.kernels.results import KernelReport

app = typer.Typer(help="Rebuild kernels against the fork, and run them.", no_args_is_help=True, rich_markup_mode=None)

_FORMATS = ("terminal", "json", "markdown", "junit")
Targets = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="NAME", help="sycl-cpu, sycl-intel-gpu, sycl-nvidia or cuda. Repeats."),
]
Kernels = Annotated[list[str] | None, typer.Option("--kernel", metavar="GLOB", help="Only these kernels. Repeats.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Only the Ith of N parts, counting from 1.")]
CudaArch = Annotated[str | None, typer.Option(metavar="ARCH", help="Default: this machine's GPU, else sm_90.")]
Format = Annotated[str, typer.Option(metavar="F", help=f"{', '.join(_FORMATS)}.")]
PlainFormat = Annotated[str, typer.Option(metavar="F", help="terminal or json.")]
Also = Annotated[list[str] | None, typer.Option(metavar="FORMAT=FILE", help="Write this format too. Repeats.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Compilers at once. Default: what the machine fits.")
]
Timings = Annotated[Path | None, typer.Option(metavar="FILE", help="Flag kernels that are slower than stored here.")]
SaveTimings = Annotated[bool, typer.Option("--save-timings", help="Record the times in the --timings file.")]


@app.command("list")
def list_(
    fork: Fork = None,
    target: Targets = None,
    config: ConfigFile = None,
    format: PlainFormat = "terminal",
    output: Output = None,
) -> None:
    """List the kernels and their targets."""
    from forksync.commands.kernels import list_kernels
    from forksync.render.kernels_setup import listing

    check_format(format, _FORMATS[:2])
    kernels = list_kernels(fork, targets=target or (), config=config)
    if format == "json":
        emit(json.dumps({"schema": 1, "kernels": list(map(dataclasses.asdict, kernels))}, indent=2), output)
    else:
        show(listing(kernels), output)


@app.command()
def build(
    fork: Fork = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    target: Targets = None,
    kernel: Kernels = None,
    shard: Shard = None,
    cuda_arch: CudaArch = None,
    bundle: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a bundle for `run --bundle`.")] = None,
    runtime: Annotated[bool, typer.Option(help="Put the SYCL runtime in a GPU target's bundle.")] = True,
    config: ConfigFile = None,
    format: Format = "terminal",
    output: Output = None,
    also: Also = None,
    jobs: Jobs = None,
) -> None:
    """Compile the kernels. For cuda, compare their PTX with base's. Needs no device."""
    from forksync.commands.kernels import build_kernels

    outputs = _outputs(format, output, also)
    with progress() as step:
        report = build_kernels(
            fork,
            upstream,
            base,
            targets=target or (),
            kernels=kernel or (),
            shard=shard,
            cuda_arch=cuda_arch,
            bundle=bundle,
            runtime=runtime,
            config=config,
            jobs=jobs,
            progress=step,
        )
    _finish(report, outputs)


@app.command()
def run(
    fork: Fork = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    target: Targets = None,
    kernel: Kernels = None,
    shard: Shard = None,
    cuda_arch: CudaArch = None,
    bundle: Annotated[Path | None, typer.Option(metavar="FILE", help="Run what `build --bundle` wrote.")] = None,
    launcher: Annotated[str, typer.Option(metavar="COMMAND", help='Start each run with this: "srun --gpus=1".')] = "",
    require_device: Annotated[bool, typer.Option("--require-device", help="Exit with 2 if there is none.")] = False,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="For each kernel. Default: 300.")] = None,
    queue_timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For the launcher's queue.")] = 3600,
    timings: Timings = None,
    save_timings: SaveTimings = False,
    config: ConfigFile = None,
    format: Format = "terminal",
    output: Output = None,
    also: Also = None,
    jobs: Jobs = None,
) -> None:
    """Build what has changed, or take a bundle, and run the kernels."""
    from forksync.commands.kernels import run_kernels

    outputs = _outputs(format, output, also)
    with progress() as step:
        report = run_kernels(
            fork,
            upstream,
            base,
            targets=target or (),
            kernels=kernel or (),
            shard=shard,
            cuda_arch=cuda_arch,
            bundle=bundle,
            launcher=launcher,
            require_device=require_device,
            timeout=timeout,
            queue_timeout=queue_timeout,
            timings=timings,
            save_timings=save_timings,
            config=config,
            jobs=jobs,
            progress=step,
        )
    _finish(report, outputs)


@app.command()
def merge(
    files: Annotated[list[Path], typer.Argument(metavar="RESULTS.json...")],
    timings: Timings = None,
    save_timings: SaveTimings = False,
    format: Format = "terminal",
    output: Output = None,
    also: Also = None,
) -> None:
    """Join the JSON results of several runners or shards into one report."""
    from forksync.commands.kernels import merge_kernel_results

    outputs = _outputs(format, output, also)
    _finish(merge_kernel_results(files, timings=timings, save_timings=save_timings), outputs)


@app.command()
def install(
    target: Targets = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the licences without being asked.")] = False,
) -> None:
    """Install DPC++, or CUDA 12.9 for NVIDIA's targets, from conda-forge into the cache."""
    from forksync.run.toolchains.install import install_toolchains

    def confirm() -> bool:
        return yes or (sys.stdin.isatty() and typer.confirm("Install?", err=True))

    for prefix in install_toolchains(target or (), confirm=confirm, progress=lambda step: typer.echo(step, err=True)):
        print(prefix)


def check_format(name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise ForksyncError(f"There is no format {name!r} here. Choose from: {', '.join(known)}.")


def show(page: "RenderableType", output: Path | None) -> None:
    from rich.console import Console

    console = (
        Console(force_terminal=False, width=120) if output else Console(width=None if sys.stdout.isatty() else 120)
    )
    with console.capture() as captured:
        console.print(page)
    emit("\n".join(line.rstrip() for line in captured.get().splitlines()), output)


def _outputs(format: str, output: Path | None, also: list[str] | None) -> list[tuple[str, Path | None]]:
    outputs = [(format, output)]
    for pair in also or ():
        name, _, file = pair.partition("=")
        if not file:
            raise ForksyncError(f"--also {pair} names no file. Write FORMAT=FILE, such as junit=kernels.xml.")
        outputs.append((name, Path(file)))
    for name, _ in outputs:
        check_format(name, _FORMATS)
    return outputs


def _finish(report: "KernelReport", outputs: list[tuple[str, Path | None]]) -> None:
    from forksync.render.kernels import TEXT_FORMATS, headline, terminal
    from forksync.render.text import one_line

    for name, file in outputs:
        if name == "terminal":
            show(terminal(report), file)
        else:
            emit(TEXT_FORMATS[name](report), file)
    if ("terminal", None) not in outputs:
        print(f"forksync: {headline(report)}", file=sys.stderr)
    for problem in report.problems:
        print(f"forksync: error: {one_line(problem)}", file=sys.stderr)
    raise typer.Exit(report.exit_status)
