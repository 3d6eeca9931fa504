"""Takes from DPC++ the modules of SPIR-V that it would give to `ocloc`, with the options for each."""

import csv
import zlib
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from forksync.policy.machine_code import BuildCost

# DPC++ calls this in place of ocloc, so that one compilation serves all devices, and equal modules are built once.
_RECORDER = """\
#!/bin/sh
kept=$(mktemp -d "$(dirname "$0")/module.XXXXXX") || exit
while [ $# -gt 0 ]; do
  case $1 in
    -file) cp "$2" "$kept/spirv" || exit; shift ;;
    -output) echo recorded > "$2"; shift ;;
    -device) shift ;;
    *) printf '%s\\0' "$1" ;;
  esac
  shift
done > "$kept/options"
"""


class DeviceModule(Struct, frozen=True, order=True):
    spirv: bytes
    """The module, compressed with zlib."""
    options: tuple[str, ...]
    """The arguments for `ocloc`, without files and devices."""


def recording_flags(folder: Path) -> list[str]:
    """Return the flags that make DPC++ leave its modules and its costs in `folder`."""
    recorder = folder / "ocloc"
    recorder.write_text(_RECORDER)
    recorder.chmod(0o755)
    return [f"-B{folder}", f"-fproc-stat-report={folder}/costs", "-o", str(folder / "wrapped.o")]


def recorded_modules(folder: Path) -> Iterator[DeviceModule]:
    for kept in folder.glob("module.*"):
        options = (kept / "options").read_text().split("\0")[:-1]
        yield DeviceModule(zlib.compress((kept / "spirv").read_bytes(), 3), tuple(options))


def recorded_cost(folder: Path) -> BuildCost:
    """Add up the driver's report, whose rows end in microseconds in all, microseconds of the user's, and kilobytes."""
    rows = list(csv.reader((folder / "costs").read_text().splitlines()))
    return BuildCost(round(sum(int(row[-3]) for row in rows) / 1e6, 1), max(int(row[-1]) for row in rows) << 10)
