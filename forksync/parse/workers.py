"""Runs jobs in worker processes, a limited number at a time, and leaves none running."""

import contextlib
import math
import os
import signal
import sys
import threading
from collections.abc import Iterator

import msgspec

from forksync.api.model.snapshot import Snapshot
from forksync.errors import ForksyncError
from forksync.parse.clang.job import Job, Reply, Request, receive, send
from forksync.parse.processes import Process, end, processes_of

DEFAULT_TIME_LIMIT = 600
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS, signal.SIGTRAP, signal.SIGFPE)


class Workers:
    def __init__(self, jobs: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._free, self._turn = jobs or min(cores, 4), threading.Condition()
        self._waiting: list[float] = []
        self._processes, self._busy = processes_of(os.getpid()), set[Process]()
        self._lock = threading.Lock()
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
        process = self._processes.take()
        assert process.stdin and process.stdout and process.stderr
        with self._lock:
            self._busy.add(process)
            if self._stopped:
                process.kill()
        with contextlib.suppress(BrokenPipeError):
            send(process.stdin, request)
        reply = receive(process.stdout, Reply)
        with self._lock:
            self._busy.remove(process)
            if reply and not self._stopped:
                self._processes.give_back(process)
                return reply
        reply = reply or Reply(process.wait() or 1, process.stderr.read())
        end(process)
        return reply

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
        with self._lock:
            self._stopped = True
            for process in self._busy:
                process.kill()


def _time_limit() -> int:
    text = os.environ.get("FORKSYNC_PARSE_LIMIT_S", str(DEFAULT_TIME_LIMIT))
    if not text.isdigit() or not int(text):
        raise ForksyncError(f"FORKSYNC_PARSE_LIMIT_S is {text!r}. Set it to a whole number of seconds.")
    return int(text)
