"""Runs jobs in worker processes, a limited number at a time, and leaves none running."""

import contextlib
import math
import os
import select
import signal
from typing import TypeVar

import msgspec

from forksync.api.model.snapshot import Snapshot
from forksync.errors import ForksyncError
from forksync.parse.clang.job import Job, WorkerReply, WorkerRequest, receive, send
from forksync.parse.clang.program_job import ProgramJob, Usage
from forksync.parse.processes import end, processes_of
from forksync.threads import Cores, is_asked_to_stop

T = TypeVar("T")

DEFAULT_TIME_LIMIT = 600
_POLL_SECONDS = 0.1
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS, signal.SIGTRAP, signal.SIGFPE)


class UnfinishedParse(ForksyncError):
    """A parse ran out of time or of memory."""


class Workers:
    def __init__(self, cores: Cores) -> None:
        self._cores = cores

    def run(self, job: Job, weight: float = math.inf) -> Snapshot | None:
        """Gives the job's result, or None if libclang crashed. Of the waiting jobs, the highest `weight` goes first."""
        return self._result(WorkerRequest(job, _time_limit()), Snapshot, weight)

    def read_program(self, job: ProgramJob, seconds: float) -> Usage | None:
        """Gives what the program uses, or None if libclang crashed."""
        return self._result(WorkerRequest(job, math.ceil(seconds)), Usage, 0)

    def _result(self, request: WorkerRequest, kind: type[T], weight: float) -> T | None:
        with self._cores.one(weight):
            reply = _ask(request)
        if reply.status == 0 and reply.output:
            return msgspec.msgpack.decode(reply.output, type=kind)
        if -reply.status in (0, *_CRASHES, signal.SIGVTALRM):
            return None
        if -reply.status == signal.SIGALRM:
            raise UnfinishedParse(
                f"A parse took more than {request.seconds} s, which is the limit. Look for a header that expands "
                "without end and list it in `headers.exclude`, or raise FORKSYNC_PARSE_LIMIT_S."
            )
        if reply.status < 0:
            raise UnfinishedParse("A parser process was killed, perhaps for lack of memory. Try again with `--jobs 1`.")
        raise ForksyncError(f"A parser process failed:\n{reply.output.decode(errors='replace')[-2000:]}")


def _ask(request: WorkerRequest) -> WorkerReply:
    """Sends a request to a worker process and waits for the reply. An interrupt or a stop ends that process."""
    processes = processes_of(os.getpid())
    process, reply = processes.take(), None
    assert process.stdin and process.stdout and process.stderr
    try:
        with contextlib.suppress(BrokenPipeError):
            send(process.stdin, request)
        while not is_asked_to_stop():
            if select.select([process.stdout], [], [], _POLL_SECONDS)[0]:
                reply = receive(process.stdout, WorkerReply)
                return reply or WorkerReply(process.wait() or 1, process.stderr.read())
        raise KeyboardInterrupt
    finally:
        if reply:
            processes.give_back(process)
        else:
            end(process)


def _time_limit() -> int:
    text = os.environ.get("FORKSYNC_PARSE_LIMIT_S", str(DEFAULT_TIME_LIMIT))
    if not text.isdigit() or not int(text):
        raise ForksyncError(f"FORKSYNC_PARSE_LIMIT_S is {text!r}. Set it to a whole number of seconds.")
    return int(text)
