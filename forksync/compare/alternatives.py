"""Headers of the fork that define the same names, and of which a program includes only one."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Snapshot
from forksync.compare.plan import Plan
from forksync.parse.unit import Unit

Parse = Callable[[Unit], Snapshot]


def with_alternatives_apart(plan: Plan, unit: Unit, parse: Parse) -> Snapshot:
    """Parse the unit. A header that clashes with an alternative is parsed again without it, and that result used."""
    snapshot = parse(unit)
    for path, rivals in _rivals(plan, snapshot.errors).items():
        users = set(plan.new.includers(path))
        walk = frozenset(users.intersection(unit.walk or ()))
        apart = _parse_without(plan, replace(unit, walk=walk), path, rivals, parse)
        errors = [error for error in snapshot.errors if error.path not in users]
        errors += [error for error in _errors_of(plan, users, apart) if error not in errors]
        decls = {header: decls for header, decls in apart.decls.items() if header in users}
        snapshot = Snapshot({**snapshot.decls, **decls}, tuple(errors))
    return snapshot


def _rivals(plan: Plan, errors: Iterable[Diagnostic]) -> dict[str, set[str]]:
    """Map each header that redefines a name to those that defined it first and are never included with it."""
    rivals: dict[str, set[str]] = {}
    for error in errors:
        if not error.is_redefinition or not _is_the_forks(plan, error.path):
            continue
        users = plan.new.includers(error.path).keys()
        for path, _ in error.trail:
            if _is_the_forks(plan, path) and users.isdisjoint(plan.new.includers(path)):
                rivals.setdefault(error.path, set()).add(path)
    return rivals


def _is_the_forks(plan: Plan, path: str) -> bool:
    return path in plan.new.views and path not in plan.old.headers


def _parse_without(plan: Plan, unit: Unit, path: str, rivals: set[str], parse: Parse) -> Snapshot:
    """Parse `path` without its rivals: first with few other headers, and then, if that fails, with all of them."""
    users = set(plan.new.includers(path))
    needed = users.union(plan.new_source.settings.first)
    roots = _not_reaching(plan, unit.roots, rivals)
    snapshot = parse(replace(unit, roots=tuple(root for root in roots if root in needed)))
    if not _errors_of(plan, users, snapshot):
        return snapshot
    while True:
        snapshot = parse(replace(unit, roots=roots))
        fewer = _not_reaching(plan, roots, _rivals(plan, snapshot.errors).get(path, set()))
        if fewer == roots:
            return snapshot
        roots = fewer


def _not_reaching(plan: Plan, roots: tuple[str, ...], paths: set[str]) -> tuple[str, ...]:
    reaching = plan.new.includers(*paths)
    return tuple(root for root in roots if root not in reaching)


def _errors_of(plan: Plan, paths: set[str], snapshot: Snapshot) -> list[Diagnostic]:
    """Return the errors in `paths`, and those that they cause elsewhere, except clashes with further alternatives."""
    return [
        error
        for error in snapshot.errors
        if error.path in paths or (any(path in paths for path, _ in error.trail) and not _rivals(plan, [error]))
    ]
