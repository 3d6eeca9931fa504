"""Starts worker processes, a limited number at a time, and leaves none behind."""

import contextlib
import math
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator

import msgspec

from forksync.api.model.snapshot import Snapshot
from forksync.errors import ForksyncError
from forksync.parse.clang.job import WORKER, Job, Reply, Request, receive, send

DEFAULT_TIME_LIMIT = 600
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS, signal.SIGTRAP, signal.SIGFPE)
# These would add folders or flags behind the profile's back.
_CLANG_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "LIBCLANG_")


class Workers:
    def __init__(self, jobs: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._free, self._turn = jobs or min(cores, 4), threading.Condition()
        self._waiting: list[float] = []
        self._started: list[subprocess.Popen[bytes]] = []
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._stopped = False

    def run(self, job: Job) -> Snapshot | None:
        """The job's result, or None if libclang crashed. Call it in a `slot`."""
        request = Request(job, _time_limit())
        reply = self._ask(request)
        if reply.status == 0:
            snapshot: Snapshot | None = msgspec.msgpack.decode(reply.output, type=Snapshot | None)
            return snapshot
        if -reply.status in (*_CRASHES, signal.SIGVTALRM):
            return None
        if -reply.status == signal.SIGALRM:
            raise ForksyncError(
                f"A parse took more than {request.seconds} s, which is the limit. Look for a header that expands "
                "without end and list it in `headers.exclude`, or raise FORKSYNC_PARSE_LIMIT_S."
            )
        if reply.status < 0:
            raise ForksyncError("A parser process was killed, perhaps for lack of memory. Try again with `--jobs 1`.")
        raise ForksyncError(f"A parser process failed:\n{reply.output.decode(errors='replace')[-2000:]}")

    def _ask(self, request: Request) -> Reply:
        try:
            process = self._idle.get_nowait()
        except queue.Empty:
            process = self._start()
        assert process.stdin and process.stdout and process.stderr
        with contextlib.suppress(BrokenPipeError):
            send(process.stdin, request)
        if reply := receive(process.stdout, Reply):
            self._idle.put(process)
            return reply
        return Reply(process.wait() or 1, process.stderr.read())

    def _start(self) -> subprocess.Popen[bytes]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_CLANG_SETTINGS)}
        command, pipe = [sys.executable, "-P", "-m", WORKER, str(os.getpid())], subprocess.PIPE
        self._started.append(
            process := subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
        )
        if self._stopped:
            process.kill()
        return process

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
        """Ends every parse. Threads that wait for one get an error."""
        self._stopped = True
        for process in list(self._started):
            process.kill()

    def close(self) -> None:
        """Call it when no thread uses the workers any more."""
        self.stop()
        for process in self._started:
            with contextlib.suppress(BrokenPipeError), process:
                pass


def _time_limit() -> int:
    text = os.environ.get("FORKSYNC_PARSE_LIMIT_S", str(DEFAULT_TIME_LIMIT))
    if not text.isdigit() or not int(text):
        raise ForksyncError(f"FORKSYNC_PARSE_LIMIT_S is {text!r}. Set it to a whole number of seconds.")
    return int(text)
