"""Macros."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, Effect, Subject, shorten
from forksync.api.model.expression import as_operators, same_value
from forksync.api.model.printed import substitute
from forksync.cxx.brackets import closing, find
from forksync.cxx.directives import Header
from forksync.cxx.tokens import SHIFT_RIGHT, Tokens, is_name, tokenize
from forksync.cxx.view import Macro, TreeView, macro_name

_MAX_TOKENS = 20_000
_SPACES = frozenset(("__host__", "__device__", "__global__", "host", "device", "global"))


def expand(tokens: Tokens, macros: Mapping[str, Macro], busy: frozenset[str] = frozenset()) -> Tokens:
    """Near enough to the preprocessor to compare two texts. `#` and `##` are left as they are."""
    found: list[str] = []
    index = 0
    while index < len(tokens):
        macro, index = macros.get(tokens[index]), index + 1
        called = tokens[index : index + 1] == ("(",)
        blocked = len(found) > _MAX_TOKENS or len(busy) > 8
        if macro is None or macro.name in busy or blocked or (macro.parameters is not None and not called):
            found.append(tokens[index - 1])
            continue
        body = macro.body
        if macro.parameters is not None:
            end = closing(tokens, index)
            body, index = substitute(body, _arguments(macro.parameters, tokens[index + 1 : end])), end + 1
        found += expand(body, macros, busy | {macro.name})
    return tuple(found)


def _arguments(parameters: Tokens, listed: Tokens) -> dict[str, Tokens]:
    values: list[list[str]] = [[]]
    depth = 0
    for token in listed:
        depth += (token == "(") - (token == ")")
        if token == "," and depth == 0 and len(values) < len(parameters):
            values.append([])
        else:
            values[-1].append(token)
    names = (name.removesuffix("...") or "__VA_ARGS__" for name in parameters)
    return {name: tuple(value) for name, value in zip(names, values, strict=False)}


def compare_macros(old: TreeView, new: TreeView, namespaces: Iterable[str], settings: Settings) -> Iterator[Change]:
    own = (*(name.partition("_")[0] for name in old.macros if "_" in name[1:]), *(name.upper() for name in namespaces))
    prefixes = settings.api.macro_prefixes or tuple(f"{word}_" for word in own)
    for name in sorted(old.macros.keys() | new.macros.keys()):
        was, now = old.macros.get(name), new.macros.get(name)
        if settings.across_backends and name in settings.api.annotations and was and now:
            continue
        if was and was.exported and not (now and now.exported):
            yield _by_compiler(
                _found("macro_removed", was, None, "it is no longer defined", Effect.REMOVED), old, new, settings
            )
        elif now and now.exported and not (was and was.exported):
            yield _by_compiler(_added(now, old, prefixes), old, new, settings)
        elif was and now and was.exported:
            yield from _compare(was, now, {**new.macros, **old.macros}, settings)


def unseen_variants(old: TreeView, new: TreeView, paths: Iterable[str]) -> Iterator[Change]:
    """Definitions in branches that the profile skips, such as those for another compiler or toolkit."""
    for path in sorted(paths):
        before, after = old.views[path], new.headers[path]
        kept = {_spelling(one.rest) for one in after.directives if one.name == "define"}
        for directive in before.header.directives:
            name = macro_name(directive) if directive.name == "define" and directive.within not in before.taken else ""
            now = new.macros.get(name)
            if now and name in old.macros and now.path == path and _spelling(directive.rest) not in kept:
                guard = " ".join(next((one.rest for one in before.header.tests(directive) if one.rest), "").split())
                found = _found(
                    "macro_variant_changed",
                    old.macros[name],
                    now,
                    f"its definition by `#if {guard}` is gone or different",
                )
                yield replace(
                    found,
                    before=shorten("#define " + " ".join(directive.rest.split())),
                    fingerprints=(_spelling(directive.rest),),
                )


def _spelling(definition: str) -> str:
    """Free of layout and of the names of parameters."""
    listed = re.match(r"\w+\(([^)]*)\)", definition)
    numbers = {name.strip(): (f"${index}",) for index, name in enumerate(listed[1].split(","))} if listed else {}
    return " ".join(substitute(tokenize(definition), numbers))


def definitions(header: Header | None, name: str) -> list[tuple[Tokens, list[Tokens]]]:
    """Each `#define` of a macro in any branch of a header, with the conditions that it depends on."""
    if header is None:
        return []
    defines = (one for one in header.directives if one.name == "define" and macro_name(one) == name)
    return [(tokenize(one.rest), [tokenize(test.rest) for test in header.tests(one)]) for one in defines]


def _by_compiler(change: Change, old: TreeView, new: TreeView, settings: Settings) -> Change:
    """A guard that differs only in how it treats clang makes no difference to upstream's own compiler."""
    if change.rule not in ("macro_enabled", "macro_removed") or settings.across_backends:
        return change
    guards = (definitions(tree.headers.get(change.path), change.symbol) for tree in (old, new))
    tested = [
        {word for _, tests in side for test in tests for word in test if is_name(word)} - {"defined"} for side in guards
    ]
    differing = tested[0] ^ tested[1]
    if all(tested) and differing and differing <= set(settings.api.clang_macros):
        return replace(change, rule="macro_differs_for_clang", message=f"{change.message}, with clang as the compiler")
    return change


def _added(now: Macro, old: TreeView, prefixes: Sequence[str]) -> Change:
    name = now.name
    if name not in old.macros and definitions(old.headers.get(now.path), name):
        return _found("macro_enabled", None, now, "it is defined here now; base leaves it undefined", Effect.ADDED)
    # With nothing to go by, any name in the style of a prefixed macro passes.
    if not (name.startswith(("_", *prefixes)) or (not prefixes and name.isupper() and "_" in name)):
        message = "this new macro takes over a name that programs may use"
        return _found("macro_unprefixed", None, now, message, Effect.ADDED)
    return _found("macro_added", None, now, "a new macro", Effect.ADDED)


def _compare(was: Macro, now: Macro, macros: Mapping[str, Macro], settings: Settings) -> Iterator[Change]:
    if was.overridable and not now.overridable:
        yield _found("macro_override_lost", was, now, "a program's own definition no longer takes its place")
    shapes = [None if one.parameters is None else [p.endswith("...") for p in one.parameters] for one in (was, now)]
    if shapes[0] != shapes[1]:
        wider = bool(shapes[0] is not None and shapes[1] and shapes[1][-1] and len(shapes[1]) <= len(shapes[0]) + 1)
        wider = wider and not (shapes[0] and shapes[0][-1] and len(shapes[1] or ()) > len(shapes[0]))
        message = f"it took {_takes(was)}, and takes {_takes(now)} now"
        yield _found("signature_widened" if wider else "macro_signature_changed", was, now, message)
        return
    before, after = (_numbered(one) for one in (was, now))
    if before == after:
        return
    old, new = (" ".join(expand(one, macros, frozenset([was.name]))) for one in (before, after))
    yield from _compare_expansions(was, now, settings.wrappers.map_back(old), settings.wrappers.map_back(new), settings)


def _compare_expansions(was: Macro, now: Macro, before: str, after: str, settings: Settings) -> Iterator[Change]:
    old, new = (as_operators(tuple(text.split())) for text in (before, after))
    # Without its parentheses an expression binds differently where it is used.
    exposed = _is_compound(new) and not _is_compound(old)
    if before.replace(" ", "") == after.replace(" ", "") or (old and new and not exposed and same_value(old, new)):
        return
    if was.name in settings.api.version_macros:
        yield _found("version_changed", was, now, "the version number changed")
    elif ";" in old or ";" in new or "{" in old or was.name in settings.api.stub_markers:
        yield _found("macro_body_changed", was, now, "the statements that it expands to changed", Effect.BODY)
    elif (
        set(old) & _SPACES or "inline" in old or "__attribute__" in old or "pragma" in before.lower() or "[" in old[:1]
    ):
        lost = (set(old) & _SPACES) - set(new) or ({"inline", "__forceinline__"} & set(old) and "inline" not in after)
        rule = "macro_value_changed" if lost else "macro_body_changed"
        yield _found(rule, was, now, "the annotations that it expands to changed")
    else:
        yield _found("macro_value_changed", was, now, "its expansion changed")


def _is_compound(tokens: Tokens) -> bool:
    return bool(find(tokens, *"+-*/%|&^?", "<<", SHIFT_RIGHT, "&&", "||", "==", "!="))


def _numbered(macro: Macro) -> Tokens:
    return substitute(macro.body, {name: (f"${index}",) for index, name in enumerate(macro.parameters or ())})


def _takes(macro: Macro) -> str:
    return "no argument list" if macro.parameters is None else f"({', '.join(macro.parameters)})"


def _found(rule: str, was: Macro | None, now: Macro | None, message: str, effect: Effect = Effect.CHANGED) -> Change:
    macro = now or was
    assert macro is not None
    line = macro.directive.line
    found = Change(
        rule=rule,
        effect=effect,
        symbol=macro.name,
        path=macro.path,
        line=line,
        message=message,
        before=shorten(was.text) if was else "",
        after=shorten(now.text) if now else "",
        subject=Subject.MACRO,
        fingerprints=(re.sub(r"\s+", "", " ".join(_numbered(now))) if now and was else "",),
    )
    return replace(found, blame=((macro.path, line, line),)) if now else found
