"""Reports added and removed headers, and the names that including a header no longer provides."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, Effect, change_of
from forksync.api.model.snapshot import Flag, Kind, qualify
from forksync.api.model.subject import Subject
from forksync.api.model.symbols import Symbol, SymbolTable, main_of
from forksync.cxx.view import TreeView, View, macro_name

_FEW, _MAX_LISTED = 3, 50
_MOVED = "it moved to {}, which {} does not include"
_INSTANTIATION = re.compile(r"template\s+(?:(?:class|struct)\s|[\w:]+[\s*&]+[\w:]+\s*[<(])[^;{]*;")


def header_change(rule: str, tree: TreeView, path: str, message: str, effect: Effect, line: int = 1) -> Change:
    symbol = tree.resolve.name_of(path)
    return Change(
        rule=rule,
        effect=effect,
        symbol=symbol,
        path=path,
        line=line,
        message=message,
        fingerprints=("",),
        subject=Subject.HEADER,
    )


def compare_headers(old: SymbolTable, new: SymbolTable, paths: Collection[str], settings: Settings) -> Iterator[Change]:
    before, after = old.tree, new.tree
    for path in sorted(paths):
        if path not in after.headers:
            if path not in settings.only_included and _is_public(old, path):
                yield _removed_header(before, after, path)
        elif path not in before.headers:
            change = header_change("header_added", after, path, "a new header", Effect.ADDED)
            yield replace(change, blame=((path, 1, len(after.headers[path].lines)),))
        elif path in before.views and path in after.views:
            yield from _dropped_includes(old, new, path)
            if not settings.across_backends:
                yield from _compare_guards(before, after, path)
                yield from _compare_instantiations(before, after, path)


def _removed_header(old: TreeView, new: TreeView, path: str) -> Change:
    moved = sorted(
        added for added in new.headers.keys() - old.headers.keys() if added.endswith(path[path.rfind("/") :])
    )
    message = f"it moved to {moved[0]}, with no header left to forward" if moved else "this header was removed"
    return header_change("header_removed", old, path, message, Effect.REMOVED)


def _is_public(table: SymbolTable, path: str) -> bool:
    """A header in an internal folder is public only if it declares something that is."""
    in_internal_folder = table.is_internal(path.replace("/", "::"))
    return not in_internal_folder or any(not table.is_internal(decl.scope) for decl in table.decls.get(path, ()))


def _dropped_includes(old: SymbolTable, new: SymbolTable, path: str) -> Iterator[Change]:
    for include in old.tree.includes(path):
        target = include.target
        if target is None or target in new.tree.closure(path) or target not in new.tree.headers:
            continue
        behind = (old.tree.closure(target) - new.tree.closure(path) - {target}) & new.tree.headers.keys()
        lost = [target, *sorted(behind)]
        if names := [name for header in lost for name in _unreached_names(old, new, header, path)]:
            spelling = new.tree.resolve.name_of(target)
            message = f"it no longer includes {spelling}, so programs lose {_first_of(names, lost, old)}"
            yield replace(
                header_change("include_removed", new.tree, path, message, Effect.REMOVED, include.directive.line),
                subject=Subject.INCLUDE,
                key=spelling,
                before=f"#include {include.directive.rest}",
                affected=tuple(names[:_MAX_LISTED]),
            )


def _first_of(names: Sequence[str], headers: Sequence[str], table: SymbolTable) -> str:
    decls = (decl for header in headers for decl in table.decls.get(header, ()))
    special = {decl.has(Flag.SPECIALISATION) for decl in decls if qualify(decl.scope, decl.bare_name) == names[0]}
    return (
        ("a specialisation of " if special == {True} else "")
        + f"`{names[0]}`"
        + (f" and {len(names) - 1} more" if len(names) > 1 else "")
    )


def _unreached_names(old: SymbolTable, new: SymbolTable, header: str, includer: str) -> Iterator[str]:
    """The public names of `header` that `includer` does not reach any more."""
    was_reached, reached = old.tree.closure(includer), new.tree.closure(includer)
    for scope, name in dict.fromkeys(old.names_of(header)):
        before, after = old.declared(scope, name), new.declared(scope, name)
        if name in (Kind.USING_NAMESPACE, Kind.ASSERTION, Kind.INLINE_NAMESPACE) or before[0].is_internal:
            continue
        if sum(now.path in reached for now in after) < sum(was.path in was_reached for was in before):
            yield main_of(before).symbol
    macros = (name for name, macro in old.tree.macros.items() if macro.path == header and macro.exported)
    yield from (name for name in macros if name in new.tree.macros and new.tree.macros[name].path not in reached)


def unreachable(moves: Sequence[tuple[Symbol, Symbol]], new: SymbolTable) -> Iterator[Change]:
    """Reports declarations that moved out of their old header's reach. Many that made the same move are one change."""
    groups: dict[tuple[str, str], list[Symbol]] = {}
    for was, now in moves:
        if was.path in new.tree.views and not was.is_internal and now.path not in new.tree.closure(was.path):
            groups.setdefault((now.path, was.path), []).append(was)
    for paths, group in groups.items():
        there, here = map(new.tree.resolve.name_of, paths)
        group.sort(key=lambda symbol: symbol.decl.line)
        changes = [
            change_of("declaration_unreachable", was, None, _MOVED.format(there, here), was.symbol) for was in group
        ]
        if len(group) <= _FEW:
            yield from changes
            continue
        symbols = tuple(was.symbol for was in group)
        yield replace(
            changes[0],
            symbol=here,
            subject=Subject.INCLUDE,
            key=there,
            message=f"{len(group)} of its declarations moved to {there}, which it does not include",
            affected=symbols,
            fingerprints=symbols,
        )


def unreachable_macros(old: TreeView, new: TreeView) -> Iterator[Change]:
    @functools.cache
    def defined_by(header: str) -> set[str]:
        views = (new.views[path] for path in new.closure(header) if path in new.views)
        return {macro_name(directive) for view in views for directive in view.directives if directive.name == "define"}

    for name, was in old.macros.items():
        now = new.macros.get(name)
        if now and was.exported and now.path != was.path and was.path in new.views and name not in defined_by(was.path):
            message = _MOVED.format(new.resolve.name_of(now.path), new.resolve.name_of(was.path))
            change = header_change(
                "declaration_unreachable", new, was.path, message, Effect.REMOVED, was.directive.line
            )
            yield replace(change, symbol=name, subject=Subject.MACRO, before=was.text)


def _compare_guards(old: TreeView, new: TreeView, path: str) -> Iterator[Change]:
    before, after = old.views[path].header, new.views[path]
    if before.is_guarded and not after.header.is_guarded and re.search(r"[{=]", after.text):
        change = header_change("include_guard_removed", new, path, "it can no longer be included twice", Effect.CHANGED)
        yield replace(change, before="#pragma once" if before.guard is None else f"#ifndef {before.guard[1]}")


def _compare_instantiations(old: TreeView, new: TreeView, path: str) -> Iterator[Change]:
    """Reports a new `extern template` that has no definition, and an explicit instantiation that was removed."""
    was, now = _instantiations(old.views[path]), _instantiations(new.views[path])
    for key in sorted(was.keys() ^ now.keys()):
        (text, line), is_extern = now.get(key) or was[key], key.startswith("extern")
        if key in now and is_extern and key.removeprefix("extern") not in now:
            message = "programs need a definition from elsewhere now"
            change = header_change("extern_template_added", new, path, message, Effect.CHANGED, line)
            change = replace(change, after=text, blame=((path, line, line),))
        elif key in was and not is_extern:
            rule = "extern_template_added" if f"extern{key}" in now else "linkage_changed"
            change = header_change(rule, new, path, "this instantiation was removed", Effect.CHANGED, line)
            change = replace(change, before=text)
        else:
            continue
        name = re.search(r"([\w:]+)\s*[<(]", text)
        yield replace(change, symbol=name[1] if name else change.symbol, subject=Subject.INSTANTIATION, key=key)


def _instantiations(view: View) -> dict[str, tuple[str, int]]:
    """Finds explicit instantiations in the text, because libclang has no cursors for most of them."""
    instantiations = {}
    for statement in _INSTANTIATION.finditer(view.text):
        before = view.text[max(statement.start() - 200, 0) : statement.start()].rstrip()
        if before.endswith((";", "{", "}", "extern")) or not before:
            text = ("extern " if before.endswith("extern") else "") + " ".join(statement[0].split())
            instantiations["".join(text.split())] = text, view.header.line_of(statement.start())
    return instantiations
