"""A header that compiles in base under a `builds_only` profile must do so in the fork."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.api.diff import builds
from forksync.api.model.change import Change, Effect, change_of, shorten
from forksync.api.model.coverage import Coverage
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Snapshot
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass, relevant_errors, with_precompiled
from forksync.compare.plan import Plan
from forksync.cxx.view import TreeView
from forksync.parse.unit import Unit


@dataclass(frozen=True)
class BuildVerdict:
    changes: tuple[Change, ...]
    coverage: Coverage


class OtherBuild:
    """Parses both trees under a `builds_only` profile on construction. `base` gives base's symbols on demand."""

    def __init__(self, engine: Engine, plan: Plan, base: Callable[[], SymbolTable]) -> None:
        self._engine, self._plan, self._profile = engine, plan, engine.config.profile[plan.profile]
        in_base = self._base_errors(plan.old.roots) if plan.differing and not self._is_clean() else []
        self._broken = plan.old.includers(
            *{error.path for error in in_base if error.path and not self._waits_for_a_use(base, error)}
        )
        self._roots = tuple(path for path in plan.new.roots if path not in self._broken)
        # In base these roots reach no broken header. If they do now, its old errors are new to their users.
        known = [error for error in in_base if error.path not in self._broken]
        self._errors = (
            builds.new_errors(known, self._fork_errors(self._roots)) if plan.differing and self._roots else []
        )

    def _is_clean(self) -> bool:
        """Whether all of the fork compiles, which spares base's parse. A missing file shows without any parse."""
        plan = self._plan
        lacks_a_file = self._engine.parser.lacks_a_file(Unit(plan.new_source, plan.profile, tuple(plan.new.roots)))
        return not lacks_a_file and not self._fork_errors(tuple(plan.new.roots))

    def judge(self, lead: Pass, reported: Collection[Diagnostic]) -> BuildVerdict:
        """Report the fork's new errors under this profile, except those that other profiles have in `reported`."""
        plan, broken, roots, errors = self._plan, self._broken, self._roots, self._errors
        reasons = dict.fromkeys(broken, "does not compile so in base")
        reasons |= {error.path: f"does not compile: {error.message}" for error in reversed(errors) if error.path}
        errors = _unexplained(errors, lead.new, reported)
        if errors and broken:  # a header may need one that was left out
            errors = builds.new_errors(self._base_errors([path for path in roots if path in plan.old.views]), errors)
        late = [error for error in errors if self._waits_for_a_use(lambda: lead.new, error)]
        table = self._engine.symbols(plan.new, Snapshot({}, ()), lead.new)
        own = [error for error in errors if error not in late and error.path not in broken]
        faults = builds.broken_headers(own, plan.old, table, plan.edited)
        changes = [
            replace(fault, affected=tuple(path for path in fault.affected if path not in broken)) for fault in faults
        ]
        changes += self._new_includes([error for error in errors if error not in late and error.path in broken])
        return BuildVerdict(
            (*changes, *_broken_templates(late, lead.new, plan.profile)), _coverage(plan, reasons, broken)
        )

    def _new_includes(self, errors: Sequence[Diagnostic]) -> Iterator[Change]:
        """One change for each include that newly brings in a header which never compiled under this profile."""
        old, new, told = self._plan.old, self._plan.new, set[tuple[str, int]]()
        for error in errors:
            leading = new.includers(error.path)
            for path in sorted(leading.keys() & old.views.keys() - self._broken.keys()):
                had = {include.target for include in old.includes(path)}
                for include in new.includes(path):
                    place = path, include.directive.line
                    if include.target in leading and include.target not in had and place not in told:
                        told.add(place)
                        name = new.resolve.name_of(error.path)
                        text = f"under {self._plan.profile} this include brings in {name}: {error.message}"
                        fault = builds.build_fault("header_broken", old, new, builds.BuildCause(*place, text, name))
                        yield replace(fault, affected=tuple(p for p in fault.affected if p not in self._broken))

    def _base_errors(self, roots: Sequence[str]) -> list[Diagnostic]:
        unit = Unit(self._plan.old_source, self._plan.profile, tuple(roots))
        return relevant_errors(self._profile, self._engine.parser.snapshot(self._prepared(unit, self._plan.old)).errors)

    def _fork_errors(self, roots: tuple[str, ...]) -> list[Diagnostic]:
        plan = self._plan
        unit = self._prepared(Unit(plan.new_source, plan.profile, roots, None, tuple(plan.repaired.items())), plan.new)
        return relevant_errors(self._profile, self._engine.parser.snapshot_across_edits(unit).errors)

    def _prepared(self, unit: Unit, tree: TreeView) -> Unit:
        return with_precompiled(self._engine, unit, tree)

    def _waits_for_a_use(self, table: Callable[[], SymbolTable], error: Diagnostic) -> bool:
        """Whether the error is in a template's body, which NVRTC reads only when a program instantiates it."""
        around = builds.enclosing(table(), error.path, error.line) if self._profile.compiler == "nvrtc" else None
        return (
            builds.is_in_a_body(around)
            and not error.is_missing_file
            and any(_is_template(scope) for scope in _ancestry(around))
        )


def _unexplained(
    errors: Sequence[Diagnostic], table: SymbolTable, reported: Collection[Diagnostic]
) -> list[Diagnostic]:
    lines = {(error.path, error.line) for error in reported}
    lacking = {error.path for error in reported if error.is_missing_file}
    return [
        error
        for cause, followers in builds.root_causes(errors, table).items()
        if (cause.path, cause.line) not in lines and cause.path not in lacking
        for error in followers
    ]


def _ancestry(symbol: Symbol | None) -> Iterator[Symbol]:
    while symbol:
        yield symbol
        symbol = symbol.parent


def _is_template(symbol: Symbol) -> bool:
    return bool(symbol.signature.head)


def _broken_templates(errors: Iterable[Diagnostic], table: SymbolTable, profile: str) -> Iterator[Change]:
    """Report the errors in device function templates. The profile never instantiates the host's."""
    for error in errors:
        function = builds.enclosing(table, error.path, error.line)
        if function and function.signature.attributes & {"device", "global"}:
            message = f"a program that uses it does not compile under {profile}: {shorten(error.message)}"
            change = change_of("instantiation_broken", None, function, message, error.fingerprint, Effect.BODY)
            line = table.tree.headers[error.path].line(error.line)
            yield replace(change, line=error.line, after=shorten(line), blame=((error.path, error.line, error.line),))


def _coverage(plan: Plan, reasons: dict[str, str], broken: Collection[str]) -> Coverage:
    headers = sorted(path for path in plan.new.headers if path in plan.old.headers or path in plan.new.views)
    left_out = {
        path: reasons.get(path, "left out of this profile")
        for path in headers
        if path in reasons or path not in plan.new.views
    }
    in_base = sum(path in broken for path in left_out)
    return Coverage(len(headers), len(headers) - len(left_out), 0, tuple(left_out), left_out, in_base, ())
