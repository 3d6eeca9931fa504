"""Built kernels with all that is needed to run them: a folder, or a zip file that travels to another machine."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.kernels.manifest import ExpectedFailure
from forksync.kernels.results import KernelReport, KernelResult, KernelStatus, convert_stored
from forksync.kernels.targets import Target

FORMAT_VERSION = 1
_INDEX = "bundle.json"
_ADVICE = "Make it again with `forksync kernels build --bundle FILE`."
MAX_UNPACKED_BYTES = 64 << 30


class Program(Struct, frozen=True, kw_only=True):
    kernel: str
    target: Target
    path: str
    """From the bundle's root: a program, or with `ctest` a build folder."""
    base_path: str | None = None
    ctest: bool = False
    args: tuple[str, ...] = ()
    timeout: float
    reports: bool = False
    """It must print a result line; exit status 0 is not enough."""
    expect_output: str | None = None
    expected_failure: ExpectedFailure | None = None


class Bundle(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    built: KernelReport
    programs: tuple[Program, ...]
    probes: dict[Target, str]
    """Programs that include nothing from the fork, and show whether a machine can run anything."""


def runtime_folder(folder: Path, target: Target) -> Path:
    return folder / "runtime" / target


def pack(bundle: Bundle, folder: Path, file: Path) -> None:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False) as archive:
        archive.writestr(_INDEX, msgspec.json.format(msgspec.json.encode(bundle)), zipfile.ZIP_DEFLATED)
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    write_atomically(file, data.getvalue())


def unpack(file: Path, folder: Path) -> Bundle:
    try:
        archive = zipfile.ZipFile(file)
    except OSError as error:
        raise ForksyncError(f"Cannot read {file}: {error.strerror}. Name the file that `--bundle` wrote.") from error
    except zipfile.BadZipFile as error:
        raise ForksyncError(f"{file} is not a bundle, or only part of one. {_ADVICE}") from error
    with archive:
        if _INDEX not in archive.namelist():
            raise ForksyncError(f"{file} is not a bundle: it has no {_INDEX}. If the bundle is inside it, unzip it.")
        _require_inside(archive.namelist(), file)
        size = sum(member.file_size for member in archive.infolist())
        if size > min(MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free):
            raise ForksyncError(
                f"{file} unpacks to {size >> 20} MiB, more than {folder} has room for or the limit of "
                f"{MAX_UNPACKED_BYTES >> 30} GiB. Free some space, or build smaller bundles with --shard."
            )
        try:
            bundle = convert_stored(archive.read(_INDEX), "version", FORMAT_VERSION, Bundle, str(file), _ADVICE)
            for member in archive.infolist():
                executable = member.is_dir() or member.external_attr >> 16 & 0o100
                Path(archive.extract(member, folder)).chmod(0o755 if executable else 0o644)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
            raise ForksyncError(f"{file} is damaged ({error}). {_ADVICE}") from error
    paths = [*bundle.probes.values(), *(path for p in bundle.programs for path in (p.path, p.base_path) if path)]
    _require_inside(paths, file)
    if missing := [path for path in paths if not (folder / path).exists()]:
        raise ForksyncError(f"{file} is damaged: it lacks {missing[0]}. {_ADVICE}")
    if any(map(_claims_a_run, bundle.built.results)) or any(p.target not in bundle.probes for p in bundle.programs):
        raise ForksyncError(f"{file} has an index that no build writes. {_ADVICE}")
    return bundle


def _claims_a_run(result: KernelResult) -> bool:
    return result.status in (KernelStatus.PASSED, KernelStatus.FAILED)


def _require_inside(paths: Iterable[str], file: Path) -> None:
    for path in paths:
        if path.startswith("/") or ".." in path.replace("\\", "/").split("/"):
            raise ForksyncError(f"{path} in {file} leads out of the bundle, so nothing was run. {_ADVICE}")
