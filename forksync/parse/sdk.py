"""Finds an SDK's headers: in installed folders if some are named, else in pinned wheels."""

import hashlib
import os
import platform
import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from forksync import cache
from forksync.config import Sdk
from forksync.errors import ForksyncError
from forksync.progress import Progress
from forksync.wheels import download

_SYSTEM = (Path("/usr/include/x86_64-linux-gnu"), Path("/usr/include"))
# Where wheels keep headers. The last two are the C library of the `ziglang` wheel.
_IN_A_WHEEL = re.compile(
    r"(ziglang/lib/libc/include/(?:x86_64-linux-gnu|x86-linux-any|generic-glibc|any-linux-any)"
    r"|(?!ziglang/)(?:[^/]+/){0,3}?include)/(.+)"
)


def installed_folders(name: str, sdk: Sdk) -> list[Path]:
    """The folders that the environment or the config names for this SDK, if any."""
    if listed := os.environ.get(variable(name)):
        folders = [Path(folder) for folder in listed.split(os.pathsep) if folder]
    else:
        folders = [Path(folder).expanduser() for folder in sdk.include]
        # A pull request can edit the config, and must not be able to open other folders to `#include`.
        if strange := next((path for path in folders if not {"include", "inc"} & set(path.resolve().parts[-3:])), None):
            raise ForksyncError(
                f"`sdk.{name}.include` names {strange}, which is not an `include` folder. "
                f"A config may name only those; name any other in {variable(name)}."
            )
    if missing := next((folder for folder in folders if not folder.is_dir()), None):
        raise ForksyncError(f"The {name} SDK's folder {missing} does not exist. Fix the path, or remove the setting.")
    if not folders and name == "libc" and sys.platform == "linux" and platform.machine() == "x86_64":
        folders = [folder for folder in _SYSTEM if folder.is_dir()] if (_SYSTEM[1] / "stdio.h").is_file() else []
    return [folder.resolve() for folder in folders]


def variable(name: str) -> str:
    return "FORKSYNC_SDK_" + re.sub(r"\W", "_", name).upper()


def identity(name: str, sdk: Sdk) -> Sequence[object]:
    """Gives a value that changes when the SDK's headers do, without downloading them."""
    installed = installed_folders(name, sdk)
    return [_content_digest(folder) for folder in installed] or sdk.wheels


def _content_digest(folder: Path) -> str:
    """Digest a folder's files, which are read again only if a size or a time has changed.

    Times alone would not do as a key: each new image of a CI runner has others.
    """
    statuses = ((os.fsencode(entry.path), entry.stat()) for entry in files_in(folder))
    stamps = sorted((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for path, status in statuses)
    top = len(os.fsencode(folder))

    def read() -> str:
        return cache.digest([(path[top:], _file_digest(path)) for path, *_ in stamps])

    return cache.remember(cache.digest("SDK's content", stamps), str, read)


def _file_digest(path: bytes) -> bytes | None:
    return hashlib.sha256(Path(os.fsdecode(path)).read_bytes()).digest() if os.access(path, os.R_OK) else None


def files_in(folder: Path | str, around: tuple[int, ...] = ()) -> Iterator[os.DirEntry[str]]:
    """Yield the files that a compiler finds below `folder`, through links too. A link to a folder around it ends."""
    for entry in os.scandir(folder):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and (inode := entry.stat().st_ino) not in around and os.access(entry, os.R_OK):
            yield from files_in(entry.path, (*around, inode))


def sdk_folders(name: str, sdk: Sdk, progress: Progress) -> list[Path]:
    installed = installed_folders(name, sdk)
    if not installed and not sdk.wheels:
        raise ForksyncError(f"[sdk.{name}] names neither `wheels` nor `include` folders. Give one of them.")
    folders = installed or [_unpacked(name, pin, progress) for pin in sdk.wheels]
    # From CUDA 13 on, nvcc searches this subfolder too.
    return [*folders, *(folder / "cccl" for folder in folders if (folder / "cccl").is_dir())]


def _unpacked(name: str, pin: str, progress: Progress) -> Path:
    def fill(folder: Path) -> None:
        progress(f"Downloading the {name} headers in {pin}, once")
        with cache.scratch() as scratch:
            try:
                wheel = download(pin, scratch)
            except ForksyncError as error:
                raise ForksyncError(
                    f"The {name} SDK's headers are needed and could not be had. {error}\nOr name an installed SDK's "
                    f"include folders in {variable(name)}, or leave out its profiles with `--profile`."
                ) from error
            with zipfile.ZipFile(wheel) as archive:
                # A machine-specific header comes last, and replaces the generic one of its name.
                for member in sorted(archive.namelist(), key=lambda member: ("x86" in member, member)):
                    inside = _IN_A_WHEEL.fullmatch(member)
                    if inside and not member.endswith("/") and not {"..", ""} & set(inside[2].split("/")):
                        (folder / inside[2]).parent.mkdir(parents=True, exist_ok=True)
                        (folder / inside[2]).write_bytes(archive.read(member))

    return cache.folder_once(cache.area("sdk") / re.sub(r"[^\w.=-]", "_", pin.lower()), fill)
