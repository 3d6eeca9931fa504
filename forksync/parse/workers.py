"""Starts worker processes, a limited number at a time, and leaves none behind."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator

import msgspec

from forksync.api.model.snapshot import Snapshot
from forksync.errors import ForksyncError
from forksync.parse.clang.job import WORKER, Job

DEFAULT_TIME_LIMIT = 600
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS, signal.SIGTRAP, signal.SIGFPE)
# These would add folders or flags behind the profile's back.
_CLANG_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "LIBCLANG_")


class Workers:
    def __init__(self, jobs: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._free, self._turn = jobs or min(cores, 4), threading.Condition()
        self._waiting: list[float] = []
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False

    def run(self, job: Job) -> Snapshot | None:
        """The job's result, or None if libclang crashed. Call it in a `slot`."""
        limit = _time_limit()
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_CLANG_SETTINGS)}
        command = [sys.executable, "-P", "-m", WORKER, str(os.getpid())]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment) as process:
            self._running.add(process)
            try:
                if self._stopped:
                    raise ForksyncError("The run was stopped.")
                output, complaint = process.communicate(msgspec.msgpack.encode(job), timeout=limit)
            except subprocess.TimeoutExpired:
                raise ForksyncError(
                    f"A parse took more than {limit} s, which is the limit. Look for a header that expands without "
                    "end and list it in `headers.exclude`, or raise FORKSYNC_PARSE_LIMIT_S."
                ) from None
            finally:
                process.kill()
                self._running.discard(process)
        if process.returncode == 0:
            snapshot: Snapshot | None = msgspec.msgpack.decode(output, type=Snapshot | None)
            return snapshot
        if -process.returncode in _CRASHES:
            return None
        if process.returncode < 0:
            raise ForksyncError("A parser process was killed, perhaps for lack of memory. Try again with `--jobs 1`.")
        raise ForksyncError(f"A parser process failed:\n{complaint.decode(errors='replace')[-2000:]}")

    @contextlib.contextmanager
    def slot(self, weight: float = math.inf) -> Iterator[None]:
        """Waits for a free core. The heaviest job goes first, so that short ones fill the end of the run."""
        with self._turn:
            self._waiting.append(weight)
            self._turn.wait_for(lambda: self._free and weight == max(self._waiting))
            self._waiting.remove(weight)
            self._free -= 1
            self._turn.notify_all()
        try:
            yield
        finally:
            with self._turn:
                self._free += 1
                self._turn.notify_all()

    def stop(self) -> None:
        self._stopped = True
        for process in list(self._running):
            process.kill()


def _time_limit() -> int:
    text = os.environ.get("FORKSYNC_PARSE_LIMIT_S", str(DEFAULT_TIME_LIMIT))
    if not text.isdigit() or not int(text):
        raise ForksyncError(f"FORKSYNC_PARSE_LIMIT_S is {text!r}. Set it to a whole number of seconds.")
    return int(text)
