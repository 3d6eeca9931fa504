"""Keeps Python's garbage collector from walking the millions of objects of a parse again and again."""

import atexit
import contextlib
import gc
from collections.abc import Iterator

_uncollected = False


@contextlib.contextmanager
def paused() -> Iterator[None]:
    global _uncollected
    collect()
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        _uncollected = True
        if was_collecting:
            gc.enable()


def collect() -> None:
    """Free what the last parses left, before other work that needs much memory."""
    global _uncollected
    if _uncollected:
        _uncollected = False
        gc.collect()


def only_on_demand() -> None:
    """For a process that ends after one command, and so need not free its last parses."""
    gc.disable()
    atexit.register(gc.freeze)
