"""Runs compilers and built programs under a time limit, and leaves none of their processes behind."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from forksync.threads import ending_on_sigterm, is_asked_to_stop

_KEPT_BYTES = 512 * 1024  # from each end of the output
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class Outcome:
    status: int | None
    """The exit status, negative for a signal. None if the process never began or was ended at its limit."""
    output: str
    started: bool = True
    timed_out: bool = False
    machine_fault: str | None = None
    """Why the outcome says nothing about the program. Only `Launcher.run` sets it."""

    @property
    def ending(self) -> str:
        if self.status is None:
            return "was ended at the time limit" if self.timed_out else "could not be started"
        number = -self.status if self.status < 0 else self.status - 128  # shells and launchers add 128
        if number in list(signal.Signals):
            return f"crashed with {signal.Signals(number).name}"
        return f"exited with status {self.status}"


@dataclass(frozen=True)
class Queue:
    """A wait in a scheduler's queue. The job prints `marker` when it begins, and its time limit counts from then."""

    marker: str
    limit: float


class _Capture:
    def __init__(self, keep: int) -> None:
        self.keep, self.head, self.tail, self.dropped = keep, bytearray(), bytearray(), 0

    def add(self, data: bytes) -> None:
        room = self.keep - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        excess = max(len(self.tail) - self.keep, 0)
        self.dropped += excess
        del self.tail[:excess]

    def text(self) -> str:
        gap = f"\n[{self.dropped} bytes left out]\n".encode() if self.dropped else b""
        return (self.head + gap + self.tail).decode(errors="replace")


def execute(
    command: Sequence[str | Path],
    *,
    limit: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    queue: Queue | None = None,
    keep: int = _KEPT_BYTES,
) -> Outcome:
    """Run `command` with `env` added to the environment. Standard output and error come back as one text."""
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        return Outcome(None, f"{command[0]}: {error.strerror}", started=False)
    assert process.stdout is not None
    capture, descendants, started = _Capture(keep), set[psutil.Process](), queue is None
    deadline = time.monotonic() + (queue.limit if queue else limit)
    next_scan = 0.0
    with ending_on_sigterm(), process.stdout as pipe, selectors.DefaultSelector() as selector:
        try:
            selector.register(pipe, selectors.EVENT_READ)
            while process.poll() is None and time.monotonic() < deadline:
                if is_asked_to_stop():
                    raise KeyboardInterrupt
                if time.monotonic() >= next_scan:
                    descendants |= _descendants(process.pid)
                    next_scan = time.monotonic() + 1
                if not selector.get_map():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
                elif selector.select(_POLL_SECONDS):
                    if data := os.read(pipe.fileno(), 1 << 16):
                        capture.add(data)
                    else:
                        selector.unregister(pipe)
                if queue and not started and queue.marker.encode() in capture.head:
                    started, deadline = True, time.monotonic() + limit
        finally:
            status = process.poll()
            _end(process, descendants)
        os.set_blocking(pipe.fileno(), False)
        with contextlib.suppress(BlockingIOError):
            capture.add(os.read(pipe.fileno(), 1 << 20))
    output = capture.text()
    if queue:
        started, output = queue.marker in output, output.replace(f"{queue.marker}\n", "", 1)
    return Outcome(status, output, started=started, timed_out=status is None)


def _descendants(pid: int) -> set[psutil.Process]:
    try:
        return set(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return set()


def _end(process: "subprocess.Popen[bytes]", descendants: set[psutil.Process]) -> None:
    """End the process group, and those descendants that left it."""
    if process.poll() is None:
        descendants = descendants | _descendants(process.pid)
        # A launcher needs SIGTERM and a moment to cancel its job on the other machine.
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE_SECONDS)
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    for member in descendants:
        with contextlib.suppress(psutil.Error):
            member.kill()
    with contextlib.suppress(subprocess.TimeoutExpired):  # a process stuck in a GPU driver outlives SIGKILL
        process.wait(_GRACE_SECONDS)
