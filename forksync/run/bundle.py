"""A bundle: built programs and an index of them, as a folder or as a zip file that travels to another machine."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.run.stored import StoredFormat
from forksync.run.targets import Target

MAX_UNPACKED_BYTES = 64 << 30
_INDEX = "bundle.json"
Index = TypeVar("Index")


def runtime_folder(folder: Path, target: Target) -> Path:
    return folder / "runtime" / target


def pack(index: object, folder: Path, file: Path) -> None:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False) as archive:
        archive.writestr(_INDEX, msgspec.json.format(msgspec.json.encode(index)), zipfile.ZIP_DEFLATED)
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    write_atomically(file, data.getvalue())


def unpack(file: Path, folder: Path, index_format: StoredFormat[Index]) -> Index:
    """Extract `file` into `folder`, and return its index."""
    advice = index_format.advice
    try:
        archive = zipfile.ZipFile(file)
    except OSError as error:
        raise ForksyncError(f"Cannot read {file}: {error.strerror}. Name the file that `--bundle` wrote.") from error
    except zipfile.BadZipFile as error:
        raise ForksyncError(f"{file} is not a bundle, or only part of one. {advice}") from error
    with archive:
        if _INDEX not in archive.namelist():
            raise ForksyncError(f"{file} is not a bundle: it has no {_INDEX}. If the bundle is inside it, unzip it.")
        _require_inside(archive.namelist(), file, advice)
        _require_room(sum(member.file_size for member in archive.infolist()), file, folder)
        try:
            index = index_format.parse(archive.read(_INDEX), str(file))
            for member in archive.infolist():
                executable = member.is_dir() or member.external_attr >> 16 & 0o100
                Path(archive.extract(member, folder)).chmod(0o755 if executable else 0o644)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
            raise ForksyncError(f"{file} is damaged ({error}). {advice}") from error
    return index


def require_programs(paths: Sequence[str], file: Path, folder: Path, advice: str) -> None:
    """Refuse an index that names a program which is not in the unpacked bundle."""
    _require_inside(paths, file, advice)
    if missing := [path for path in paths if not (folder / path).exists()]:
        raise ForksyncError(f"{file} is damaged: it lacks {missing[0]}. {advice}")


def _require_inside(paths: Iterable[str], file: Path, advice: str) -> None:
    for path in paths:
        if path.startswith("/") or ".." in path.replace("\\", "/").split("/"):
            raise ForksyncError(f"{path} in {file} leads out of the bundle, so nothing was run. {advice}")


def _require_room(size: int, file: Path, folder: Path) -> None:
    if size > min(MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free):
        raise ForksyncError(
            f"{file} unpacks to {size >> 20} MiB, more than {folder} has room for or the limit of "
            f"{MAX_UNPACKED_BYTES >> 30} GiB. Free some space, or build smaller bundles with --shard."
        )
