"""Headers that came or went, and what a header no longer brings with it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Subject, change_of
from forksync.api.model.snapshot import Flag, Kind, qualify
from forksync.api.model.symbols import Symbol, SymbolTable, main_of
from forksync.cxx.view import TreeView, View

_FEW = 3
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


def compare_headers(
    old: SymbolTable, new: SymbolTable, paths: Collection[str], across_backends: bool
) -> Iterator[Change]:
    before, after = old.tree, new.tree
    for path in sorted(paths):
        if path not in after.headers:
            if _is_public(old, path):
                moved = [
                    one for one in after.headers.keys() - before.headers.keys() if one.endswith(path[path.rfind("/") :])
                ]
                message = (
                    f"it moved to {moved[0]}, with no header left to forward" if moved else "this header was removed"
                )
                yield header_change("header_removed", before, path, message, Effect.REMOVED)
        elif path not in before.headers:
            found = header_change("header_added", after, path, "a new header", Effect.ADDED)
            yield replace(found, blame=((path, 1, len(after.headers[path].lines)),))
        elif path in before.views and path in after.views:
            yield from _dropped_includes(old, new, path)
            if not across_backends:
                yield from _compare_text(before, after, path)


def _is_public(side: SymbolTable, path: str) -> bool:
    """A header in an internal folder is public only if it declares something that is."""
    inner = side.is_internal(path.replace("/", "::"))
    return not inner or any(not side.is_internal(decl.scope) for decl in side.decls.get(path, ()))


def _dropped_includes(old: SymbolTable, new: SymbolTable, path: str) -> Iterator[Change]:
    kept = {one.target for one in new.tree.includes(path)}
    for include in old.tree.includes(path):
        target = include.target
        if target is None or target in kept or target in new.tree.closure(path) or target not in new.tree.headers:
            continue
        lost = sorted(
            (old.tree.closure(target) - new.tree.closure(path)) & new.tree.headers.keys(),
            key=lambda one: (one != target, one),
        )
        names = [name for one in lost for name in _supplies(old, new, one, path)]
        if names:
            name = new.tree.resolve.name_of(target)
            own = [
                one
                for header in lost
                for one in old.decls.get(header, ())
                if names[0] == qualify(one.scope, one.bare_name)
            ]
            what = "a specialisation of " * (bool(own) and all(one.has(Flag.SPECIALISATION) for one in own))
            others = f" and {len(names) - 1} more" * (len(names) > 1)
            message = f"it no longer includes {name}, so programs lose {what}`{names[0]}`{others}"
            found = header_change("include_removed", new.tree, path, message, Effect.REMOVED, include.directive.line)
            yield replace(
                found,
                subject=Subject.INCLUDE,
                key=name,
                before=f"#include {include.directive.rest}",
                affected=tuple(names[:50]),
            )


def _supplies(old: SymbolTable, new: SymbolTable, header: str, path: str) -> list[str]:
    """The public names of `header` that `path` does not reach any more."""
    reached = new.tree.closure(path)
    names = []
    for scope, name in dict.fromkeys(old.names_of(header)):
        if name in (Kind.USING_NAMESPACE, Kind.ASSERTION, Kind.INLINE_NAMESPACE):
            continue
        before, after = old.declared(scope, name), new.declared(scope, name)
        if not before[0].is_internal and sum(one.path in reached for one in after) < sum(
            one.path in old.tree.closure(path) for one in before
        ):
            names.append(main_of(before).symbol)
    macros = [name for name, one in old.tree.macros.items() if one.path == header and one.exported]
    return names + [name for name in macros if name in new.tree.macros and new.tree.macros[name].path not in reached]


def unreachable(moves: Sequence[tuple[Symbol, Symbol]], new: SymbolTable) -> Iterator[Change]:
    """Many declarations that make the same move are one change."""
    groups: dict[tuple[str, str], list[Symbol]] = {}
    for was, now in moves:
        if was.path in new.tree.views and not was.is_internal and now.path not in new.tree.closure(was.path):
            groups.setdefault((now.path, was.path), []).append(was)
    for paths, group in groups.items():
        there, here = map(new.tree.resolve.name_of, paths)
        group.sort(key=lambda one: one.decl.line)
        for was in group if len(group) <= _FEW else group[:1]:
            found = change_of("declaration_unreachable", was, None, _MOVED.format(there, here), was.symbol)
            symbols = tuple(one.symbol for one in group)
            message = f"{len(group)} of its declarations moved to {there}, which it does not include"
            yield (
                found
                if len(group) <= _FEW
                else replace(
                    found,
                    symbol=here,
                    subject=Subject.INCLUDE,
                    key=there,
                    message=message,
                    affected=symbols,
                    fingerprints=symbols,
                )
            )


def unreachable_macros(old: TreeView, new: TreeView) -> Iterator[Change]:
    for name, was in old.macros.items():
        now = new.macros.get(name)
        if now and was.exported and now.path != was.path and was.path in new.views:
            reached = (one for path in new.closure(was.path) if path in new.views for one in new.views[path].directives)
            if not any(one.name == "define" and re.match(rf"{name}\b", one.rest) for one in reached):
                message = _MOVED.format(new.resolve.name_of(now.path), new.resolve.name_of(was.path))
                found = header_change(
                    "declaration_unreachable", new, was.path, message, Effect.REMOVED, was.directive.line
                )
                yield replace(found, symbol=name, subject=Subject.MACRO, before=was.text)


def _compare_text(old: TreeView, new: TreeView, path: str) -> Iterator[Change]:
    """What is neither a declaration nor a macro."""
    before, after = old.views[path], new.views[path]
    if before.header.is_guarded and not after.header.is_guarded and re.search(r"[{=]", after.text):
        found = header_change("include_guard_removed", new, path, "it can no longer be included twice", Effect.CHANGED)
        yield replace(
            found, before="#pragma once" if before.header.guard is None else f"#ifndef {before.header.guard[1]}"
        )
    was, now = _instantiations(before), _instantiations(after)
    for key in sorted(was.keys() ^ now.keys()):
        (text, line), external = now.get(key) or was[key], key.startswith("extern")
        # Harmful: a promise that the library does not keep, or a definition that it promises and no longer has.
        if (key in now and external and key.removeprefix("extern") not in now) or (key in was and not external):
            named = re.search(r"([\w:]+)\s*[<(]", text)
            message = "programs need a definition from elsewhere now" if external else "this instantiation was removed"
            rule = "extern_template_added" if external or f"extern{key}" in now else "linkage_changed"
            found = replace(
                header_change(rule, new, path, message, Effect.CHANGED, line), subject=Subject.INSTANTIATION, key=key
            )
            found = replace(found, symbol=named[1]) if named else found
            yield replace(found, before=text) if key in was else replace(found, after=text, blame=((path, line, line),))


def _instantiations(view: View) -> dict[str, tuple[str, int]]:
    """libclang has no cursors for most explicit instantiations."""
    found = {}
    for statement in _INSTANTIATION.finditer(view.text):
        before = view.text[max(statement.start() - 200, 0) : statement.start()].rstrip()
        if before.endswith((";", "{", "}", "extern")) or not before:
            text = "extern " * before.endswith("extern") + " ".join(statement[0].split())
            found["".join(text.split())] = text, view.header.line_of(statement.start())
    return found
