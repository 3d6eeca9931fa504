"""`forksync verify`: do real programs still compile against the fork, to the same code, with the same output?"""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from forksync import cache
from forksync.clients.needs import needed_targets
from forksync.clients.programs.running import ClientRunner, find_gpu, open_bundle
from forksync.clients.results import ClientResult, VerifyReport, read_report
from forksync.clients.shards import joined
from forksync.clients.verification import Linking
from forksync.errors import ForksyncError
from forksync.gate.clients import request_for
from forksync.gate.context import Context
from forksync.gate.inputs import Src, open_inputs
from forksync.gate.since import open_change
from forksync.gate.verifying import Verification
from forksync.gate.weakening import change_under_earlier_settings
from forksync.progress import Progress, silent
from forksync.run.bundle import pack
from forksync.run.launcher import Launcher
from forksync.run.shards import Shard
from forksync.run.targets import Target


def verify(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    since: str | None = None,
    clients: Sequence[str] = (),
    all: bool = False,
    run: bool = False,
    shard: str | None = None,
    bundle: Src | None = None,
    launcher: str | Sequence[str] = (),
    timeout: float | None = None,
    queue_timeout: float = 3600,
    config: Src | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    on_result: Callable[[ClientResult], None] = lambda result: None,
) -> VerifyReport:
    """Compile clients against base and the fork, and with `run` run them. This runs the build files of both trees.

    `bundle` is a file to write the programs to, or with `run` to take them from.
    `on_result` is given each client's result as it comes, from any thread, and again once the client has run.
    The report's `exit_status` is the verdict.
    """
    _check_options(run, bundle, launcher, [fork, upstream, base, since, shard, config, clients, all])
    if not queue_timeout > 0 or (timeout is not None and not timeout > 0):
        raise ForksyncError("A time limit must be above 0. Give it in seconds.")
    starter, part = Launcher.parse(launcher, queue_timeout), None if shard is None else Shard.parse(shard)
    with Context(jobs, progress) as context, cache.scratch() as folder:
        gpu = find_gpu(starter, folder) if run else None
        if run and bundle is not None:
            built = open_bundle(Path(bundle), folder)
        else:
            now, then = open_change(open_inputs(fork, upstream, base, config, progress), since, upstream, base, config)
            linking = Linking(folder, gpu) if run or bundle is not None else None
            verification = Verification(context, config, clients, all, part)
            built = verification.of_change(now, then, (upstream, base), linking, on_result)
        report = built.built
        if run:
            runner = ClientRunner(replace(built, timeout=timeout or built.timeout), folder, starter, gpu, progress)
            report = runner.run_all(context.jobs, on_result)
        elif bundle is not None:
            pack(built, folder, Path(bundle))
    return report


def compilers_needed(
    fork: Src | None, upstream: Src | None, base: Src | None, since: str | None, config: Src | None, progress: Progress
) -> list[Target]:
    now, then = open_change(open_inputs(fork, upstream, base, config, progress), since, upstream, base, config)
    changes = (now, then), change_under_earlier_settings(now, then, config, (upstream, base))
    needed = {
        target for change in filter(None, changes) for target in needed_targets(change[0].config, request_for(*change))
    }
    return sorted(needed)


def merge_client_results(files: Sequence[Src]) -> VerifyReport:
    """Join the JSON of several shards into one report, which is incomplete if a shard is missing."""
    if not files:
        raise ForksyncError("Name the files that `forksync verify --format json` wrote.")
    return joined({str(file): read_report(Path(file)) for file in files})


def _check_options(
    run: bool, bundle: Src | None, launcher: str | Sequence[str], for_building: Sequence[object]
) -> None:
    if launcher and not run:
        raise ForksyncError("--launcher starts the programs. Add --run, or leave it out.")
    if bundle is not None and Path(bundle).is_dir():
        raise ForksyncError(f"{bundle} is a folder. A bundle is one file: name it, as in --bundle clients.zip.")
    if run and bundle is not None and any(for_building):
        raise ForksyncError("A bundle is already built. Name the trees and the clients in the run that writes it.")
