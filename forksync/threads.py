"""All of forksync's threads. They wait for other processes, of which only so many may work at a time."""

import contextlib
import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future as Future
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import wait as wait
from typing import TypeVar, TypeVarTuple

Item = TypeVar("Item")
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

Lock = threading.Lock
# Threads may wait for each other, so a pool needs more of them than can be waiting at once.
_WAITING = 512
_MEMORY_OF_A_JOB = 2 << 30
_own = threading.local()


class Pool(ThreadPoolExecutor):
    """Leaving its `with` block drops the tasks that have not begun, and asks the others to stop."""

    def __init__(self, size: int = _WAITING) -> None:
        self._closing = threading.Event()
        super().__init__(size, initializer=setattr, initargs=(_own, "closing", self._closing))

    def __exit__(self, *details: object) -> None:
        self._closing.set()
        self.shutdown(cancel_futures=True)


def is_asked_to_stop() -> bool:
    """Whether this thread belongs to a pool that is closing."""
    return hasattr(_own, "closing") and _own.closing.is_set()


def in_parallel(work: Callable[[Item], T], items: Iterable[Item], jobs: int) -> list[T]:
    """Does `work` on each item, and keeps their order. An error or an interrupt stops the others."""
    with ending_on_sigterm(), Pool(jobs) as pool:
        return list(pool.map(work, items))


def default_jobs() -> int:
    """One for each core, as far as memory allows: a whole parse or a large GEMM takes up to 2 GB."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, min(cores, _free_memory() // _MEMORY_OF_A_JOB))


class Cores:
    """Lets only so many processes work at a time."""

    def __init__(self, count: int) -> None:
        self.count = self._free = count
        self._turn = threading.Condition()
        self._waiting: list[float] = []

    @contextlib.contextmanager
    def one(self, weight: float = math.inf) -> Iterator[None]:
        """Waits for a free core. The heaviest job goes first, so that short ones fill the end of the run."""
        with self._turn:
            self._waiting.append(weight)
            self._turn.wait_for(lambda: self._free and weight == max(self._waiting))
            self._waiting.remove(weight)
            self._free -= 1
            self._turn.notify_all()
        try:
            if is_asked_to_stop():
                raise KeyboardInterrupt
            yield
        finally:
            with self._turn:
                self._free += 1
                self._turn.notify_all()


class Memory:
    """Lets only so many processes work at a time as fit in the memory that was free before the first began."""

    def __init__(self) -> None:
        self._turn, self._reserved, self._room = threading.Condition(), 0, 0

    @contextlib.contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Waits until `size` bytes are free, or until nothing else is reserved."""
        with self._turn:
            self._turn.wait_for(lambda: not self._reserved or self._reserved + size <= self._room)
            if not self._reserved:
                self._room = _free_memory()
            self._reserved += size
        try:
            yield
        finally:
            with self._turn:
                self._reserved -= size
                self._turn.notify_all()


def _free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


def once(compute: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
    """As `functools.cache`, but a thread that asks for what another is computing waits for that result."""
    results: dict[Hashable, T] = {}
    locks: dict[Hashable, threading.Lock] = {}

    def cached(*arguments: *Arguments) -> T:
        with locks.setdefault(arguments, threading.Lock()):
            if arguments not in results:
                results[arguments] = compute(*arguments)
        return results[arguments]

    return cached


def exit_after(seconds: float, status: int) -> None:
    """Ends the process then, whatever its threads are doing."""
    deadline = threading.Timer(seconds, os._exit, [status])
    deadline.daemon = True
    deadline.start()


@contextlib.contextmanager
def ending_on_sigterm() -> Iterator[None]:
    """Children have sessions of their own, so a cancelled CI job's SIGTERM must unwind the stack to reach them."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def leave(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
