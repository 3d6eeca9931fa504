"""The standard streams. Standard error is only a log: failing to write it never changes a run's outcome."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from forksync.errors import ForksyncError
from forksync.progress import Progress, Tracker
from forksync.render import ci_commands
from forksync.render.text import one_line

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_STDIN, _STDOUT, _STDERR = 0, 1, 2


class _Log(io.RawIOBase):
    """Standard error, for every writer in this process: Typer, Rich and Python's warnings too."""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return _STDERR

    def isatty(self) -> bool:
        return os.isatty(_STDERR)

    def write(self, data: "ReadableBuffer") -> int:
        given = bytes(data)
        pending = ci_commands.in_text(given.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        with contextlib.suppress(OSError):
            while pending:
                pending = pending[os.write(_STDERR, pending) :]
        return len(given)


def guard_standard_streams() -> None:
    # A closed descriptor would be given to the next file that is opened, and the log would be written into that file.
    # Standard output's stand-in is read-only, so that a report which cannot be delivered is an error.
    for descriptor, mode in ((_STDIN, os.O_RDONLY), (_STDOUT, os.O_RDONLY), (_STDERR, os.O_WRONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdin = sys.stdin or os.fdopen(_STDIN, closefd=False)
    sys.stdout = sys.stdout or os.fdopen(_STDOUT, "w", closefd=False)
    sys.stderr = io.TextIOWrapper(io.BufferedWriter(_Log()), "utf-8", "backslashreplace", line_buffering=True)


def write_stdout(text: str | bytes) -> None:
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="replace") if isinstance(text, str) else text)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)  # or the flush at exit would fail again
        # A reader such as `head` has seen enough; the exit status stays the verdict.
        if not isinstance(error, BrokenPipeError):
            raise ForksyncError(f"Cannot write to standard output: {error.strerror}.") from error


def log(message: str) -> None:
    sys.stderr.write(f"forksync: {one_line(message)}\n")  # one write, since several threads report progress


class _LoggedSteps(Tracker):
    def __call__(self, step: str) -> None:
        done, left = self.standing()
        log(f"{step} ({len(left):,} of {done + len(left):,} parts left)" if left else step)


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    """Progress on standard error: a bar at a terminal, a line a step elsewhere."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live

        from forksync.render.progress import ProgressBar

        tracker = Tracker()
        with Live(ProgressBar(tracker), console=Console(stderr=True), transient=True, redirect_stdout=False):
            yield tracker
    else:
        yield _LoggedSteps()
