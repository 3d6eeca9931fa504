"""The outcome of `fix`."""

from dataclasses import dataclass

from forksync.fixes.text.patch import FileChange
from forksync.policy.finding import Finding


@dataclass(frozen=True)
class Fix:
    findings: tuple[str, ...]
    """The ids of the fixed findings. It is empty for a difference that `--all` fixes and that is no finding."""
    paths: tuple[str, ...]
    strategy: str
    for_backend: tuple[str, ...] = ()
    """What the backend compiles differently, and why."""


@dataclass(frozen=True)
class Left:
    id: str
    """The finding's id, or `PATH:LINE` for a difference that is no finding."""
    reason: str


@dataclass(frozen=True, kw_only=True)
class FixResult:
    changes: tuple[FileChange, ...] = ()
    fixes: tuple[Fix, ...] = ()
    left: tuple[Left, ...] = ()
    findings: tuple[Finding, ...] = ()
    """The findings that `fixes` and `left` name, including those that appeared only once others were fixed."""
    backend_only: tuple[Finding, ...] = ()
    """Errors and warnings that `check` gives from now on, because a difference has become the backend's alone."""
    written: bool = False
    has_backend: bool = False
    has_xe_kernels: bool = False

    @property
    def patch(self) -> str:
        return "".join(change.diff for change in self.changes)

    @property
    def for_backend(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for fix in self.fixes for note in fix.for_backend))

    @property
    def passed(self) -> bool:
        return not self.left
