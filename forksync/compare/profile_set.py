"""The passes of two trees under several profiles, and what each profile sees once its family's pass is counted in."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from forksync.api.model.change import Change, Effect
from forksync.api.model.coverage import Coverage
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.subject import Subject
from forksync.compare import measure
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass, with_changes
from forksync.compare.schedule import Schedule
from forksync.parse.header_set import HeaderSet


class ProfileSet:
    """Starts each profile's pass on construction, and calls `finished` with its name when its diff is done."""

    def __init__(
        self,
        engine: Engine,
        trees: tuple[HeaderSet, HeaderSet],
        profiles: Sequence[str],
        is_fork: bool,
        finished: Callable[[str], None],
    ) -> None:
        self._config, self._finished = engine.config, finished
        self.schedule = Schedule(engine, trees, profiles, is_fork)
        self._first_of = self.schedule.first_of
        self._passes = {name: engine.pool.submit(self._diff, name) for name in profiles}

    def compared(self, profile: str) -> Pass:
        """Waits for the pass, with its changes."""
        return self._passes[profile].result()

    def is_full(self, profile: str) -> bool:
        return self._first_of[profile] == profile

    def coverage(self, profile: str, errors: Sequence[Diagnostic], apart: Collection[str]) -> Coverage:
        done = replace(self.compared(profile), old=self.compared(self._first_of[profile]).old)
        return measure.coverage(done, errors, apart, self._config.profile[profile].exclude)

    def seen_by(self, profile: str) -> tuple[list[Change], list[Diagnostic]]:
        """A pass's changes and errors, with those of its family's full pass that hold for it too."""
        current, full = self.compared(profile), self.compared(self._first_of[profile])
        if current is full:
            others = (self.compared(name) for name, first in self._first_of.items() if first == profile != name)
            devices = [other for other in others if other.plan.settings.device]
            return [change for change in full.changes if not _never_runs(change, full, devices)], list(full.errors)
        views = current.plan.new.views
        changes = [change for change in full.changes if _holds_too(change, full, current)]
        errors = [error for error in full.errors if error.path in views and views[error.path].takes(error.line)]
        return [*current.changes, *changes], [*current.errors, *errors]

    def _diff(self, profile: str) -> Pass:
        compared = with_changes(self.schedule.parsed(profile))
        self._finished(profile)
        return compared


def _holds_too(change: Change, full: Pass, partial: Pass) -> bool:
    """Whether what a family's full pass found is there under another of its profiles."""
    path, plan = change.path, partial.plan
    if change.effect is Effect.BUILD:
        return path in plan.new.views and plan.new.views[path].takes(change.line) and change.subject is Subject.BUILD
    if change.subject is Subject.MACRO or path in (partial.partial or ()):
        return False
    return path in plan.new.views if plan.is_backend else plan.differing.get(path) == full.plan.differing.get(path)


def _never_runs(change: Change, full: Pass, device_passes: Sequence[Pass]) -> bool:
    """Whether the host pass found a change in a device function's body that no device pass compiles that way."""
    attributes = change.old.signature.attributes if change.old and change.effect is Effect.BODY else frozenset()
    on_device_only = bool(attributes & {"device", "global"}) and "host" not in attributes
    return (
        on_device_only
        and not full.plan.settings.device
        and bool(device_passes)
        and not any(_holds_too(change, full, other) for other in device_passes)
    )
