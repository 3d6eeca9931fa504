"""Starts worker processes, and keeps idle ones for the next comparison. They end with this process."""

import atexit
import contextlib
import functools
import os
import subprocess
import sys

from forksync.parse.clang.job import WORKER
from forksync.threads import Pool

Process = subprocess.Popen[bytes]
# These would add folders or flags behind the profile's back.
_CLANG_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "LIBCLANG_")


class Processes:
    def __init__(self) -> None:
        # Linux signals a child when the thread that started it ends, so one lasting thread starts them all.
        self._starter, self._idle = Pool(1), list[Process]()
        atexit.register(self._end_all)

    def take(self) -> Process:
        with contextlib.suppress(IndexError):
            while (process := self._idle.pop()).poll() is not None:
                end(process)
            return process
        return self._starter.submit(_start).result()

    def give_back(self, process: Process) -> None:
        self._idle.append(process)

    def _end_all(self) -> None:
        while self._idle:
            end(self._idle.pop())


@functools.cache
def processes_of(pid: int) -> Processes:
    """Gives the pool of workers for a process id, so that a forked copy of this process has its own."""
    return Processes()


def end(process: Process) -> None:
    process.kill()
    with contextlib.suppress(BrokenPipeError), process:
        pass


def _start() -> Process:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_CLANG_SETTINGS)}
    command, pipe = [sys.executable, "-P", "-m", WORKER, str(os.getpid())], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
