"""Ctrl-C and SIGTERM end a run promptly, after a chance to clean up."""

import signal
from types import FrameType

from forksync.threads import exit_after

_GRACE_SECONDS = 5


def end_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _end)


def _end(number: int, frame: FrameType | None) -> None:
    # Cleaning up waits for threads, and nothing can interrupt one that is computing.
    exit_after(_GRACE_SECONDS, 128 + number)
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
