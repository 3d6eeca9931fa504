"""Stored timings for each device, and the slowdowns that they show."""

import os
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from forksync.errors import ForksyncError
from forksync.files import read_text, write_atomically
from forksync.kernels.results import KernelReport, KernelResult, KernelStatus
from forksync.run.stored import StoredFormat

FORMAT_VERSION = 1
_KEPT_RUNS = 20
_NOISE_FACTOR = 3
_SMALLEST_RISE = 0.10


class Timing(Struct, frozen=True, forbid_unknown_fields=True):
    medians_ms: Annotated[tuple[Annotated[float, Meta(ge=0)], ...], Meta(min_length=1)]
    noise_ms: float = 0


class Timings(Struct, frozen=True, forbid_unknown_fields=True):
    version: int
    devices: dict[str, dict[str, Timing]]
    """Device → `TARGET/KERNEL` → its timing."""


_FORMAT = StoredFormat(Timings, "version", FORMAT_VERSION, "Give a file that --save-timings wrote, or a new path.")


@dataclass(frozen=True)
class TimingFile:
    """What `--timings` and `--save-timings` ask for."""

    RUNS: ClassVar[int] = 5
    path: Path
    stored: Timings
    save: bool

    @staticmethod
    def open(path: str | os.PathLike[str] | None, *, save: bool) -> "TimingFile | None":
        """Read the file now, so that a bad one is refused before any kernel runs."""
        if path is None:
            if save:
                raise ForksyncError("--save-timings needs a file. Add --timings FILE.")
            return None
        if not (save or Path(path).exists()):
            raise ForksyncError(f"There are no timings in {path} yet. Add --save-timings to record them.")
        return TimingFile(Path(path), _read(Path(path)), save)

    def apply(self, report: KernelReport) -> KernelReport:
        """The report with its slowdowns flagged. With `save`, its times are stored too."""
        if self.save:
            _save(report, self.path)
        return _flag_slowdowns(report, self.stored)


def _read(path: Path) -> Timings:
    return _FORMAT.parse(read_text(path), str(path)) if path.exists() else Timings(FORMAT_VERSION, {})


def _flag_slowdowns(report: KernelReport, stored: Timings) -> KernelReport:
    results = tuple(replace(result, slowdown=_slowdown(result, stored)) for result in report.results)
    unknown = sorted({result.device or "" for result in results if _is_timed(result)} - stored.devices.keys())
    notes = (f"No timings were stored for {device}, so none was compared." for device in unknown)
    return replace(report, results=results, notes=tuple(dict.fromkeys((*report.notes, *notes))))


def _save(report: KernelReport, path: Path) -> None:
    """Add these runs to the file. Saving a kernel whose time has really changed accepts the new time."""
    stored = _read(path)
    devices = {device: dict(timings) for device, timings in stored.devices.items()}
    for result in filter(_is_timed, report.results):
        timings, medians = devices.setdefault(result.device or "", {}), result.run_medians_ms
        new, old = Timing(medians, result.noise_ms or 0), timings.get(_key(result))
        if old and not _beyond_noise(new, old) and not _beyond_noise(old, new):
            new = Timing((*old.medians_ms, *medians)[-_KEPT_RUNS:], new.noise_ms)
        timings[_key(result)] = new
    encoded = msgspec.json.encode(Timings(FORMAT_VERSION, devices), order="deterministic")
    write_atomically(path, msgspec.json.format(encoded) + b"\n")


def _slowdown(result: KernelResult, stored: Timings) -> float | None:
    old = stored.devices.get(result.device or "", {}).get(_key(result))
    if old is None or not _is_timed(result):
        return None
    new, usual = Timing(result.run_medians_ms, result.noise_ms or 0), statistics.median(old.medians_ms)
    return round(statistics.median(new.medians_ms) / usual, 2) if usual and _beyond_noise(new, old) else None


def _beyond_noise(new: Timing, old: Timing) -> bool:
    """Whether even the best new run is slower than every old one, and exceeds the old median by more than the noise."""
    usual = statistics.median(old.medians_ms)
    margin = max(_NOISE_FACTOR * max(_noise(old), _noise(new)), _SMALLEST_RISE * usual)
    return min(new.medians_ms) > max(usual + margin, *old.medians_ms)


def _noise(timing: Timing) -> float:
    middle = statistics.median(timing.medians_ms)
    return max(timing.noise_ms, statistics.median(abs(median - middle) for median in timing.medians_ms))


def _is_timed(result: KernelResult) -> bool:
    return result.status is KernelStatus.PASSED and bool(result.run_medians_ms and result.device)


def _key(result: KernelResult) -> str:
    return f"{result.target}/{result.kernel}"
