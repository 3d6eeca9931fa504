"""How long jobs tell their caller what they are doing, and how much is left."""

from collections.abc import Callable, Iterable

from forksync.threads import Lock

Progress = Callable[[str], None]


def silent(step: str) -> None:
    """The default: report nothing."""


class Tracker:
    """A `Progress` that also counts the parts of the work. Safe to call from several threads."""

    def __init__(self) -> None:
        self.step = ""
        self._is_done: dict[tuple[str, str], bool] = {}
        self._lock = Lock()

    def __call__(self, step: str) -> None:
        self.step = step

    def expect(self, names: Iterable[str], of: str) -> None:
        with self._lock:
            for name in names:
                self._is_done.setdefault((name, of), False)

    def finish(self, name: str, of: str) -> None:
        with self._lock:
            if (name, of) in self._is_done:
                self._is_done[name, of] = True

    def standing(self) -> tuple[int, list[str]]:
        """How many parts are done, and the names of the others."""
        with self._lock:
            return sum(self._is_done.values()), [name for (name, _), is_done in self._is_done.items() if not is_done]


def expect(progress: Progress, names: Iterable[str], of: str = "") -> None:
    """Announce parts of the work. `of` tells apart the parts of two jobs that have the same name."""
    if isinstance(progress, Tracker):
        progress.expect(names, of)


def finish(progress: Progress, name: str, of: str = "") -> None:
    if isinstance(progress, Tracker):
        progress.finish(name, of)
