"""Starts a built program, here or through a command such as `srun`, and recognises faults that are not its own."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forksync.errors import ForksyncError
from forksync.run.compile import diagnostics
from forksync.run.process import Outcome, Queue, execute

_STARTED = "forksync-started"
# A launcher need not pass its environment on, so a script sets it. It also says when the wait in the queue is over.
_SCRIPT = f'cd "$0" || exit; until [ "$1" = -- ]; do export "$1"; shift; done; shift; echo {_STARTED}; exec "$@"'
_CANNOT_START = (126, 127)  # the exit statuses of the shell and the loader
_LOADER_ERRORS = ("error while loading shared libraries", "GLIBC_", "GLIBCXX_", "not found", "No such file")
_SLURM_EVICTIONS = ("DUE TO PREEMPTION", "DUE TO NODE FAILURE", "DUE TO TIME LIMIT", "Node failure")


@dataclass(frozen=True)
class Launcher:
    words: Sequence[str] = ()
    """The words put before each command. Without any, programs run on this machine."""
    queue_timeout: float = 3600

    @staticmethod
    def parse(command: str | Sequence[str], queue_timeout: float) -> "Launcher":
        try:
            return Launcher(shlex.split(command) if isinstance(command, str) else command, queue_timeout)
        except ValueError as error:
            raise ForksyncError(f"Cannot split the launcher {command!r}: {error}. Fix its quotes.") from error

    def run(self, command: Sequence[str], folder: Path, environment: Mapping[str, str], limit: float) -> Outcome:
        """Run a kernel or a client."""
        if self.words:
            settings = [f"{name}={value}" for name, value in environment.items()]
            wrapped = [*self.words, "/bin/sh", "-c", _SCRIPT, str(folder), *settings, "--", *command]
            outcome = execute(wrapped, limit=limit, queue=Queue(_STARTED, self.queue_timeout))
        else:
            outcome = execute(command, limit=limit, cwd=folder, env=environment)
        return replace(outcome, machine_fault=self._machine_fault(outcome))

    def _machine_fault(self, outcome: Outcome) -> str | None:
        """Why the outcome says nothing about the program: it never began, or the scheduler took its node away."""
        if outcome.status in _CANNOT_START and any(text in outcome.output for text in _LOADER_ERRORS):
            event = "the program could not be loaded"
        elif not outcome.started:
            event = f"the launcher {outcome.ending} before it began the program"
            event = event if self.words else f"the program {outcome.ending}"
        elif self.words and outcome.status != 0 and any(text in outcome.output for text in _SLURM_EVICTIONS):
            event = f"the launcher {outcome.ending}"
        else:
            return None
        return f"{event}: {diagnostics.gist(outcome.output)}".removesuffix(": ")
