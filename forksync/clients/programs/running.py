"""Runs each client as built against base and against the fork, and compares how it ends and what it prints."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forksync.clients.results import ClientResult, VerifyReport
from forksync.clients.results import ClientStatus as Status
from forksync.cxx.diff import unified
from forksync.progress import Progress
from forksync.run.bundle import require_programs, unpack
from forksync.run.compile import diagnostics
from forksync.run.launcher import Launcher
from forksync.run.process import Outcome
from forksync.run.stored import StoredFormat
from forksync.threads import in_parallel

SIDES = ("base", "fork")
PROGRAM = "program"
_FORMAT_VERSION, _AT_ONCE = 1, 8
_NUMBER = re.compile(r"\s*[-+]?(?:0x[\da-f]+|\d[\d.]*(?:e[-+]?\d+)?|\b(?:inf|nan)\b)\s*")
_NO_GPU = "no NVIDIA GPU was found"


class ClientProgram(Struct, frozen=True):
    client: str
    folder: str
    """The path from the bundle's root to a folder that has `base/` and `fork/`, each with the program."""
    arch: str
    arguments: tuple[str, ...]


class ClientBundle(Struct, frozen=True, kw_only=True):
    clients_version: int = _FORMAT_VERSION
    built: VerifyReport
    programs: tuple[ClientProgram, ...]
    timeout: float
    timing_lines: str


_FORMAT = StoredFormat(
    ClientBundle, "clients_version", _FORMAT_VERSION, "Make it with `forksync verify --bundle FILE`."
)


def open_bundle(file: Path, folder: Path) -> ClientBundle:
    bundle = unpack(file, folder, _FORMAT)
    paths = [f"{program.folder}/{side}/{PROGRAM}" for program in bundle.programs for side in SIDES]
    require_programs(paths, file, folder, _FORMAT.advice)
    return bundle


def find_gpu(launcher: Launcher, folder: Path) -> int | None:
    """The compute capability of the first GPU, as in 90."""
    outcome = launcher.run(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"], folder, {}, 60)
    match = re.search(r"^(\d+)\.(\d)\s", outcome.output, re.MULTILINE) if outcome.status == 0 else None
    return int(match[1] + match[2]) if match else None


def machine_code(arch: str, gpu: int) -> str | None:
    """The architecture to assemble a client for, if it can run on this GPU."""
    number = int(re.sub(r"\D", "", arch) or 0)
    if arch.endswith("a"):
        return arch if number == gpu else None
    return f"sm_{gpu}" if number <= gpu and (not arch.endswith("f") or number // 10 == gpu // 10) else None


def not_run(result: ClientResult, why: str, *, incomplete: bool) -> ClientResult:
    status = Status.NOT_RUN if incomplete and result.status is not Status.DIFFERS else result.status
    return replace(result, status=status, reason=f"{result.reason}; not run: {why}", incomplete=incomplete)


def without_a_gpu(result: ClientResult, gpu: int | None) -> ClientResult:
    if gpu is None:
        return not_run(result, _NO_GPU, incomplete=True)
    return not_run(result, f"it is built for {result.variant}, and the GPU is sm_{gpu}", incomplete=False)


@dataclass(frozen=True)
class ClientRunner:
    bundle: ClientBundle
    folder: Path
    launcher: Launcher
    gpu: int | None
    progress: Progress

    def run_all(self, jobs: int, tell: Callable[[ClientResult], None]) -> VerifyReport:
        results = {(result.client, result.variant): result for result in self.bundle.built.results}
        runnable = []
        for program in self.bundle.programs:
            result = results[key := (program.client, program.arch)]
            if not result.kernels or (self.gpu and machine_code(program.arch, self.gpu)):
                runnable.append(program)
            else:
                results[key] = without_a_gpu(result, self.gpu)
        for program, outcomes in zip(runnable, in_parallel(self._run_both, runnable, min(jobs, _AT_ONCE)), strict=True):
            results[program.client, program.arch] = self._judged(
                results[program.client, program.arch], program, outcomes
            )
            tell(results[program.client, program.arch])
        return replace(self.bundle.built, results=tuple(results.values()))

    def _run_both(self, program: ClientProgram) -> list[Outcome]:
        self.progress(f"Running {program.client}")
        command, limit = [f"./{PROGRAM}", *program.arguments], self.bundle.timeout
        return [self.launcher.run(command, self.folder / program.folder / side, {}, limit) for side in SIDES]

    def _judged(self, result: ClientResult, program: ClientProgram, first: Sequence[Outcome]) -> ClientResult:
        """Judge the two runs. A failure or a difference counts only if it recurs in a rerun with the GPU to itself."""
        base, fork = first
        if any(outcome.status != 0 for outcome in first) or self._printed(base) != self._printed(fork):
            base, fork = self._run_both(program)
        if fault := base.machine_fault or fork.machine_fault:
            return not_run(result, fault, incomplete=True)
        if base.timed_out:
            return not_run(result, "against base it was ended at the time limit; raise --timeout", incomplete=True)
        if base.status != 0:
            ending = f"against base it {base.ending}: {diagnostics.gist(base.output)}".removesuffix(": ")
            status = Status.BROKEN_IN_BASE if result.status is Status.IDENTICAL else result.status
            return replace(result, status=status, reason=f"{result.reason}; {ending}", ran=True)
        if fork.status != 0:
            ending = f"against the fork it {fork.ending}: {diagnostics.gist(fork.output)}".removesuffix(": ")
            return replace(_misbehaves(result, ending, diagnostics.excerpt(fork.output)), accepted=False)
        if lines := self._steady_difference(first, (base, fork)):
            return _misbehaves(result, "it prints something else against the fork", "\n".join(lines))
        return replace(result, reason=f"{result.reason}; same output", ran=True)

    def _printed(self, outcome: Outcome) -> list[str]:
        timing = self.bundle.timing_lines
        lines = outcome.output.splitlines()
        return [_NUMBER.sub("#", line) if timing and re.search(timing, line) else line for line in lines]

    def _steady_difference(self, first: Sequence[Outcome], second: Sequence[Outcome]) -> list[str]:
        """Diff the outputs. If base's own two runs disagree, the numbers that vary and the line order are ignored."""
        again, base, fork = self._printed(first[0]), *map(self._printed, second)
        if first[0].status == 0 and again != base:
            varying = {_NUMBER.sub("#", line) for line in set(again) ^ set(base)}
            base, fork = (
                sorted(masked if (masked := _NUMBER.sub("#", line)) in varying else line for line in side)
                for side in (base, fork)
            )
        if base == fork:
            return []
        return [line[:200] for line in unified(base[:5000], fork[:5000], 1)][:28] or ["…"]


def _misbehaves(result: ClientResult, how: str, output: str) -> ClientResult:
    reason = f"{how}; {result.reason}" if result.status is Status.DIFFERS else how
    return replace(result, status=Status.DIFFERS, reason=reason, output=output, ran=True)
