"""Compares the macros of two trees."""

import functools
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, Effect, shorten
from forksync.api.model.printed import substitute
from forksync.api.model.subject import Subject
from forksync.cxx.brackets import closing, find, split
from forksync.cxx.directives import Directive, Header
from forksync.cxx.tokens import Tokens, is_name, tokenize
from forksync.cxx.view import Macro, TreeView, macro_name

_MAX_TOKENS, _MAX_DEPTH = 50_000, 8
_SPACES = frozenset(("__host__", "__device__", "__global__", "host", "device", "global"))


def expand(tokens: Tokens, macros: Mapping[str, Macro], open_macros: frozenset[str] = frozenset()) -> Tokens:
    """Expands macros closely enough to compare two texts. `#` and `##` are left as they are.

    Past a limit, macros are left as they are too.
    """
    expanded: list[str] = []
    work = 0

    def append(tokens: Tokens, open_macros: frozenset[str]) -> None:
        nonlocal work
        index = 0
        while index < len(tokens):
            macro, index = macros.get(tokens[index]), index + 1
            called = tokens[index : index + 1] == ("(",)
            blocked = work > _MAX_TOKENS or len(open_macros) > _MAX_DEPTH
            if macro is None or macro.name in open_macros or blocked or (macro.parameters is not None and not called):
                expanded.append(tokens[index - 1])
                continue
            body = macro.body
            if macro.parameters is not None:
                end = closing(tokens, index)
                body, index = substitute(body, _arguments(macro.parameters, tokens[index + 1 : end])), end + 1
            work += len(body)
            append(body, open_macros | {macro.name})

    append(tokens, open_macros)
    return tuple(expanded)


def _arguments(parameters: Tokens, listed: Tokens) -> dict[str, Tokens]:
    names = [name.removesuffix("...") or "__VA_ARGS__" for name in parameters]
    values = split(listed, angles=False) or [()]
    if 0 < len(names) < len(values):  # the last parameter takes the rest
        values[len(names) - 1 :] = [tuple(token for value in values[len(names) - 1 :] for token in (",", *value))[1:]]
    return dict(zip(names, values, strict=False))


def compare_macros(old: TreeView, new: TreeView, namespaces: Iterable[str], settings: Settings) -> Iterator[Change]:
    in_use = {name.partition("_")[0] for name in old.macros if "_" in name[1:]} | set(map(str.upper, namespaces))
    prefixes = settings.api.macro_prefixes or tuple(f"{word}_" for word in in_use)
    for name in sorted(old.macros.keys() | new.macros.keys()):
        was, now = _exported(old, name), _exported(new, name)
        if settings.across_backends and name in settings.api.annotations and name in old.macros and name in new.macros:
            continue
        if was and now:
            yield from _compare(was, now, ChainMap(old.macros, new.macros), settings)
        elif was:
            yield _by_compiler(_change("macro_removed", was, None, "it is no longer defined"), old, new, settings)
        elif now:
            yield _by_compiler(_added(now, old, prefixes), old, new, settings)


def _exported(tree: TreeView, name: str) -> Macro | None:
    macro = tree.macros.get(name)
    return macro if macro and macro.exported else None


def unseen_variants(old: TreeView, new: TreeView, paths: Iterable[str]) -> Iterator[Change]:
    """Reports changed macro definitions in branches that the profile skips, such as those for another compiler."""
    for path in sorted(paths):
        before, after = old.views[path], new.headers[path]
        kept = {_spelling(directive.rest) for directive in after.directives if directive.name == "define"}
        for directive in before.header.directives:
            name = macro_name(directive) if directive.name == "define" and directive.within not in before.taken else ""
            now = new.macros.get(name)
            if now and name in old.macros and now.path == path and _spelling(directive.rest) not in kept:
                guard = " ".join(next((test.rest for test in before.header.tests(directive) if test.rest), "").split())
                message = f"its definition by `#if {guard}` is gone or different"
                yield replace(
                    _change("macro_variant_changed", old.macros[name], now, message),
                    before=shorten("#define " + " ".join(directive.rest.split())),
                    fingerprints=(_spelling(directive.rest),),
                )


def _spelling(definition: str) -> str:
    """Gives a macro definition's text with uniform spacing and with its parameters numbered."""
    listed = re.match(r"\w+\(([^)]*)\)", definition)
    numbers = {name.strip(): (f"${index}",) for index, name in enumerate(listed[1].split(","))} if listed else {}
    return " ".join(substitute(tokenize(definition), numbers))


def definitions(header: Header | None, name: str) -> list[tuple[Tokens, list[Tokens]]]:
    """Each `#define` of a macro in any branch of a header, with the conditions that it depends on."""
    if header is None:
        return []
    defines = _defines_by_name(header).get(name, ())
    return [(tokenize(define.rest), [tokenize(test.rest) for test in header.tests(define)]) for define in defines]


@functools.lru_cache(maxsize=64)
def _defines_by_name(header: Header) -> dict[str, list[Directive]]:
    defines: dict[str, list[Directive]] = {}
    for directive in header.directives:
        if directive.name == "define":
            defines.setdefault(macro_name(directive), []).append(directive)
    return defines


def tested_for(header: Header | None, name: str) -> set[str]:
    """Gives the macros whose tests decide whether and how the header defines the macro `name`."""
    conditions = (condition for _, tests in definitions(header, name) for condition in tests)
    return {token for condition in conditions for token in condition if is_name(token)} - {"defined"}


def _by_compiler(change: Change, old: TreeView, new: TreeView, settings: Settings) -> Change:
    """Makes the change `macro_differs_for_clang` if the macro's conditions differ only in how they test for clang."""
    if change.rule not in ("macro_enabled", "macro_removed") or settings.across_backends:
        return change
    before, after = (tested_for(tree.headers.get(change.path), change.symbol) for tree in (old, new))
    if before and after and before != after and before ^ after <= set(settings.api.clang_macros):
        return replace(change, rule="macro_differs_for_clang", message=f"{change.message}, with clang as the compiler")
    return change


def _added(now: Macro, old: TreeView, prefixes: Sequence[str]) -> Change:
    name = now.name
    if name not in old.macros and definitions(old.headers.get(now.path), name):
        return _change("macro_enabled", None, now, "it is defined here now; base leaves it undefined")
    # With nothing to go by, any name in the style of a prefixed macro passes.
    if not (name.startswith(("_", *prefixes)) or (not prefixes and name.isupper() and "_" in name)):
        return _change("macro_unprefixed", None, now, "this new macro takes over a name that programs may use")
    return _change("macro_added", None, now, "a new macro")


def _compare(was: Macro, now: Macro, macros: Mapping[str, Macro], settings: Settings) -> Iterator[Change]:
    if was.overridable and not now.overridable:
        yield _change("macro_override_lost", was, now, "a program's own definition no longer takes its place")
    if _shape(was) != _shape(now):
        rule = "signature_widened" if _takes_more(was, now) else "macro_signature_changed"
        yield _change(rule, was, now, f"it took {_takes(was)}, and takes {_takes(now)} now")
    elif _numbered(was) != _numbered(now):
        expansions = (" ".join(expand(_numbered(macro), macros, frozenset([was.name]))) for macro in (was, now))
        before, after = map(settings.wrappers.map_back, expansions)
        if before.replace(" ", "") != after.replace(" ", ""):
            yield _other_expansion(was, now, (before, after), settings)


def _shape(macro: Macro) -> list[bool] | None:
    """Tells for each parameter whether it is variadic, or gives None for an object-like macro."""
    return None if macro.parameters is None else [name.endswith("...") for name in macro.parameters]


def _takes_more(was: Macro, now: Macro) -> bool:
    before, after = _shape(was), _shape(now)
    if before is None or not after or not after[-1]:
        return False
    return len(after) <= len(before) + (not any(before))


def _other_expansion(was: Macro, now: Macro, expansions: tuple[str, str], settings: Settings) -> Change:
    before, after = expansions
    old, new = set(before.split()), set(after.split())
    if was.name in settings.api.version_macros:
        return _change("version_changed", was, now, "the version number changed")
    if ";" in old | new or "{" in old or was.name in settings.api.stub_markers:
        change = _change("macro_body_changed", was, now, "the statements that it expands to changed")
        return replace(change, effect=Effect.BODY)
    if old & {*_SPACES, "inline", "__attribute__"} or "pragma" in before.lower() or before.startswith("["):
        lost = old & _SPACES - new or (old & {"inline", "__forceinline__"} and "inline" not in after)
        rule = "macro_value_changed" if lost else "macro_body_changed"
        return _change(rule, was, now, "the annotations that it expands to changed")
    change = _change("macro_value_changed", was, now, "its expansion changed")
    was_text, now_text = tuple(before.split()), tuple(after.split())
    # Without its parentheses an expression binds differently where it is used.
    exposed = _is_compound(now_text) and not _is_compound(was_text)
    return change if exposed or not (old and new) else replace(change, open_question=(was_text, now_text))


def _is_compound(tokens: Tokens) -> bool:
    return bool(find(tokens, *"+-*/%|&^?", "<<", ">", "&&", "||", "==", "!="))


def _numbered(macro: Macro) -> Tokens:
    return substitute(macro.body, {name: (f"${index}",) for index, name in enumerate(macro.parameters or ())})


def _takes(macro: Macro) -> str:
    return "no argument list" if macro.parameters is None else f"({', '.join(macro.parameters)})"


def _change(rule: str, was: Macro | None, now: Macro | None, message: str) -> Change:
    macro = now or was
    assert macro is not None
    line = macro.directive.line
    return Change(
        rule=rule,
        effect=Effect.CHANGED if was and now else Effect.ADDED if now else Effect.REMOVED,
        symbol=macro.name,
        path=macro.path,
        line=line,
        message=message,
        before=was.text if was else "",
        after=now.text if now else "",
        subject=Subject.MACRO,
        fingerprints=(re.sub(r"\s+", "", " ".join(_numbered(now))) if now and was else "",),
        blame=((macro.path, line, line),) if now else (),
    )
