"""Reads and writes the files that users keep."""

import os
import uuid
from pathlib import Path

from forksync.errors import ForksyncError


def decode(data: bytes) -> str:
    """Text with LF line ends, from UTF-8 or UTF-16 with or without a byte-order mark, else from Latin-1."""
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise ForksyncError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a kill or a full disk leaves the old content whole."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # a device or a pipe, such as /dev/stdout
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
        try:
            with scratch.open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise ForksyncError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another path; nothing was changed."
        ) from error


def in_style_of(path: Path, text: str) -> bytes:
    """`text` as UTF-8, with the line ends and the byte-order mark that the file has now."""
    old = path.read_bytes() if path.is_file() else b""
    mark = b"\xef\xbb\xbf" if old.startswith(b"\xef\xbb\xbf") else b""
    return mark + (text.replace("\n", "\r\n") if b"\r\n" in old else text).encode()
