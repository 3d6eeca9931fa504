"""Headers of the fork that define the same names, and of which a program includes only one."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Snapshot
from forksync.api.model.symbols import SymbolTable, main_of
from forksync.compare.plan import Plan
from forksync.parse.unit import Unit

Parse = Callable[[Unit], Snapshot]
_PROVIDERS_OF_A_NAME, _ATTEMPTS = 2, 3


def with_alternatives_apart(
    plan: Plan, unit: Unit, parse: Parse, symbols: Callable[[Snapshot], SymbolTable]
) -> Snapshot:
    """Parse the unit. A header that clashes with an alternative is parsed again without it, and that result used.

    `symbols` makes the whole tree's table from the unit's snapshot.
    """
    snapshot = parse(unit)
    whole = functools.cache(functools.partial(symbols, snapshot))
    for path, rivals in _rivals(plan, snapshot.errors).items():
        users = set(plan.new.includers(path))
        alone = replace(unit, walk=frozenset(users.intersection(unit.walk or ())))
        apart = _parse_with_few(plan, alone, users, rivals, parse, whole) or _parse_with_all(
            plan, alone, path, rivals, parse
        )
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


def providers(errors: Sequence[Diagnostic], whole: SymbolTable) -> tuple[str, ...]:
    """Return the headers that declare the names which a header uses without including them."""
    names = dict.fromkeys(error.name for error in errors if error.is_about_a_name)
    scopes = ((scope, name) for name in names for scope in whole.homes.get(name, ())[:_PROVIDERS_OF_A_NAME])
    declared = (whole.declared(scope, name) for scope, name in scopes)
    return tuple(dict.fromkeys(main_of(symbols).path for symbols in declared if symbols[0].path != errors[0].path))


def _parse_with_few(
    plan: Plan, unit: Unit, users: set[str], rivals: set[str], parse: Parse, whole: Callable[[], SymbolTable]
) -> Snapshot | None:
    """Parse `users` after only the headers whose names they lack. Return None if they do not compile that way."""
    first = [root for root in unit.roots if root in plan.new_source.settings.first]
    own, needed = [root for root in unit.roots if root in users], list[str]()
    for _ in range(_ATTEMPTS):
        roots = _not_reaching(plan, tuple(dict.fromkeys((*first, *needed, *own))), rivals)
        snapshot = parse(replace(unit, roots=roots))
        errors = _errors_of(plan, users, snapshot)
        if not errors:
            return snapshot
        lacking = [path for path in providers(errors, whole()) if path in plan.new.views and path not in users]
        if set(lacking) <= set(needed):
            break
        needed += lacking
    return None


def _parse_with_all(plan: Plan, unit: Unit, path: str, rivals: set[str], parse: Parse) -> Snapshot:
    """Parse `path` among all the unit's headers that do not lead to one of its rivals."""
    roots = _not_reaching(plan, unit.roots, rivals)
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
