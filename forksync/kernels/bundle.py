"""The index of a bundle of kernels."""

from pathlib import Path

from msgspec import Struct

from forksync.errors import ForksyncError
from forksync.kernels.manifest import ExpectedFailure
from forksync.kernels.results import KernelReport
from forksync.run.bundle import require_programs, unpack
from forksync.run.stored import StoredFormat
from forksync.run.targets import Target

FORMAT_VERSION = 1


class KernelProgram(Struct, frozen=True, kw_only=True):
    kernel: str
    target: Target
    path: str
    """The path from the bundle's root to the program, or with `ctest` to the build folder."""
    base_path: str | None = None
    ctest: bool = False
    args: tuple[str, ...] = ()
    timeout: float
    reports: bool = False
    """Whether the program must print a result line to pass, so that exit status 0 is not enough."""
    expect_output: str | None = None
    expected_failure: ExpectedFailure | None = None


class KernelBundle(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    built: KernelReport
    programs: tuple[KernelProgram, ...]
    probes: dict[Target, str]
    """The paths of programs that include nothing from the fork, and so show whether a machine can run anything."""


_FORMAT = StoredFormat(
    KernelBundle, "version", FORMAT_VERSION, "Make it again with `forksync kernels build --bundle FILE`."
)


def open_bundle(file: Path, folder: Path) -> KernelBundle:
    """Unpack `file` into `folder`, and check that its index is one that a build could have written."""
    bundle = unpack(file, folder, _FORMAT)
    programs = [path for program in bundle.programs for path in (program.path, program.base_path) if path]
    require_programs([*bundle.probes.values(), *programs], file, folder, _FORMAT.advice)
    claims_a_run = any(result.status.has_run for result in bundle.built.results)
    if claims_a_run or any(program.target not in bundle.probes for program in bundle.programs):
        raise ForksyncError(f"{file} has an index that no build writes. {_FORMAT.advice}")
    return bundle
