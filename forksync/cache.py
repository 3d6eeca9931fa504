"""The on-disk cache: checksummed entries, folders built once, scratch space, and a size limit."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from forksync.errors import ForksyncError

T = TypeVar("T")
Inputs = TypeVar("Inputs")

DEFAULT_LIMIT_MB = 4096
# Only these folders are forksync's: the cache may be pointed at a folder that holds other things.
_PRUNED = ("entries", "kernels")
_KEPT = ("wheels", "sdk", "repos", "toolchains", "scratch")
_INPUT_LISTS = 8
_IMPORT = re.compile(r"from (forksync[\w.]*) import (\([^)]*\)|.*)")


def cache_dir() -> Path:
    if chosen := os.environ.get("FORKSYNC_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return Path(platformdirs.user_cache_dir("forksync"))


def area(name: str) -> Path:
    """One of the cache's top folders, made if need be."""
    folder = cache_dir() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ForksyncError(
            f"Cannot use the cache at {folder.parent}: {error.strerror}. Set FORKSYNC_CACHE_DIR to a writable folder."
        ) from error
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()[:40]


@functools.cache
def code_digest(*modules: str) -> str:
    """Identifies these modules and all that they import from forksync, so that no entry outlives the code behind it."""
    pending, sources = list(modules), {}
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name], imported = _read_module(name)
            pending += imported
    return digest(sources)


@functools.cache
def _read_module(name: str) -> tuple[bytes, list[str]]:
    """A digest of a module's source, and the modules that it may import. A name that is no module has neither."""
    path = Path(__file__).parent.joinpath(*name.split(".")[1:])
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if name == __package__ or not file.is_file():
        return b"", []
    source = file.read_text(encoding="utf-8")
    imported = []
    for module, names in _IMPORT.findall(source):
        imported += [module, *(f"{module}.{member}" for member in re.findall(r"\b[a-z]\w*", names))]
    return hashlib.sha256(source.encode()).digest(), imported


def load(key: str, kind: type[T]) -> T | None:
    """The entry, or None if it is absent or damaged."""
    path = cache_dir() / "entries" / key
    try:
        data = zlib.decompress(path.read_bytes())  # zlib's own checksum catches damage
        stored_key, value = msgspec.msgpack.decode(data, type=tuple[str, msgspec.Raw])
        result = msgspec.msgpack.decode(value, type=kind) if stored_key == key else None
    except (OSError, zlib.error, msgspec.DecodeError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return result


def store(key: str, value: Any) -> None:
    """Keep an entry if there is room: a full disk costs speed, not the result."""
    folder = area("entries")
    partial = folder / f"{key}.{os.urandom(4).hex()}.tmp"
    try:
        partial.write_bytes(zlib.compress(msgspec.msgpack.encode((key, value)), 1))
        partial.replace(folder / key)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()


def load_file(key: str, target: Path) -> bool:
    """Copy a kept file to `target`. False if it is absent or damaged.

    A link would share its timestamp with other runs, and clang refuses a precompiled header whose own has changed.
    """
    checksum, kept = load(key, int), cache_dir() / "entries" / f"{key}.file"
    with contextlib.suppress(OSError):
        if zlib.crc32(data := kept.read_bytes()) == checksum:
            target.write_bytes(data)
            os.utime(kept)
            return True
    return False


def store_file(key: str, source: Path) -> None:
    """Keep a copy of a file of scratch space."""
    kept = area("entries") / f"{key}.file"
    with contextlib.suppress(OSError):
        kept.unlink(missing_ok=True)
        kept.write_bytes(data := source.read_bytes())
        store(key, zlib.crc32(data))


def remember(key: str, kind: type[T], compute: Callable[[], T]) -> T:
    value = load(key, kind)
    if value is None:
        value = compute()
        store(key, value)
    return value


@dataclass(frozen=True)
class ByInputs(Generic[Inputs]):
    """The keys of results whose inputs are known only afterwards.

    The entry `key` lists the latest sets of inputs, and each result lies under the `content` of its own.
    """

    key: str
    listing: type[list[Inputs]]
    content: Callable[[Inputs], object]

    def known(self) -> Iterator[tuple[Inputs, str]]:
        """Gives each listed set of inputs, with the key under which a result for its content would lie."""
        return ((inputs, self._key_for(inputs)) for inputs in load(self.key, self.listing) or ())

    def add(self, inputs: Inputs) -> str:
        """Gives the key for a new result."""
        listed = load(self.key, self.listing) or []
        if inputs not in listed:
            store(self.key, [inputs, *listed][:_INPUT_LISTS])
        return self._key_for(inputs)

    def find(self, kind: type[T]) -> T | None:
        return next((value for _, key in self.known() if (value := load(key, kind)) is not None), None)

    def _key_for(self, inputs: Inputs) -> str:
        return digest(self.key, inputs, self.content(inputs))


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs away from `path`. The lock dies with its process."""
    from filelock import FileLock

    with FileLock(path.with_name(path.name + ".lock")):
        yield


def folder_once(target: Path, fill: Callable[[Path], None]) -> Path:
    """Make `target` with `fill` unless it is there and whole. It appears complete or not at all."""

    def whole() -> bool:
        try:
            return (target / ".size").read_text() == str(_size(target, skip=".size"))
        except (OSError, ValueError):
            return False

    if not whole():
        with locked(target):
            if not whole():
                with scratch() as folder:
                    staged = folder / "staged"
                    staged.mkdir()
                    fill(staged)
                    (staged / ".size").write_text(str(_size(staged)))
                    _remove(target)
                    staged.rename(target)
    return target


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A private folder that goes away afterwards; `prune` sweeps up after a killed run."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=area("scratch")))
    except OSError as error:
        raise ForksyncError(
            f"Cannot write in {cache_dir()}: {error.strerror}. Free some space or set FORKSYNC_CACHE_DIR."
        ) from error
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def usage() -> dict[str, int]:
    """Bytes in each of the cache's folders."""
    return {name: _size(cache_dir() / name) for name in (*_PRUNED, *_KEPT) if (cache_dir() / name).is_dir()}


def limit_bytes() -> int:
    text = os.environ.get("FORKSYNC_CACHE_LIMIT_MB", str(DEFAULT_LIMIT_MB))
    if not text.isdigit():
        raise ForksyncError(f"FORKSYNC_CACHE_LIMIT_MB is {text!r}. Set it to a whole number of megabytes.")
    return int(text) << 20


def prune() -> None:
    """Drop the least recently used results beyond the size limit, and scratch folders a day old."""
    room = limit_bytes()
    with contextlib.suppress(OSError):  # another run may be pruning too
        for folder in (cache_dir() / "scratch").glob("*"):
            if folder.stat().st_mtime < time.time() - 86400:
                _remove(folder)
        folders = filter(Path.is_dir, (cache_dir() / name for name in _PRUNED))
        items = [item for folder in folders for item in os.scandir(folder) if not item.name.endswith(".lock")]
        for item in sorted(items, key=lambda item: -item.stat().st_mtime):
            room -= _size(Path(item)) if item.is_dir() else item.stat().st_size
            if room < 0:
                _remove(Path(item))


def clear(*, downloads: bool = False) -> None:
    """Remove stored results and builds, and with `downloads` the wheels, SDKs, clones and toolchains too."""
    for name in (*_PRUNED, *(_KEPT if downloads else ())):
        _remove(cache_dir() / name)


def _size(path: Path, skip: str = "") -> int:
    if not path.is_dir():
        return path.lstat().st_size
    total, pending = 0, [str(path)]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif entry.name != skip:
                    total += entry.stat(follow_symlinks=False).st_size
    return total


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
