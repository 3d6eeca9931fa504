"""State that a header leaves behind in the compiler, and that then applies to the program that included it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from forksync.api.model.change import Change, Effect
from forksync.api.model.subject import Subject
from forksync.cxx.directives import Directive
from forksync.cxx.tokens import Tokens, tokenize
from forksync.cxx.view import TreeView, View, macro_name

_PRAGMA_OPERATOR = re.compile(r'\b_Pragma\s*\(\s*"((?:[^"\\]|\\.)*)"\s*\)')
# Pragmas that last until something undoes them. Those of one family share a stack. These change a program's meaning:
_BREAKING = ("pack", "poison", "visibility", "ms_struct", "scalar_storage_order", "force_cuda_host_device")
_LASTING = (*_BREAKING, "diagnostic", "warning", "optimize", "target", "attribute", "float_control", "fp", "STDC")
_FAMILIES = {"push_options": "optimize", "pop_options": "optimize", "target": "optimize", "reset_options": "optimize"}
_SAVES, _RESTORES = {"push", "begin", "push_options", "push_macro"}, {"pop", "end", "pop_options", "pop_macro"}
_RESETS = (("pack", "(", ")"), ("GCC", "reset_options"), ("ms_struct", "off"), ("ms_struct", "reset"))


@dataclass(frozen=True)
class _Setting:
    path: str
    line: int
    text: str
    family: str


def leaked_state(old: TreeView, new: TreeView, paths: Collection[str]) -> Iterator[Change]:
    """Reports the state that the changed headers in `paths` newly leave behind, unless their includers undo it."""
    changed = [path for path in paths if path in new.views and _texts(old, path) != _texts(new, path)]
    entries = {includer for path in changed for includer in _nearest_entries(new, path)}
    leaks: dict[_Setting, None] = {}
    for entry in sorted(entries):
        known = {(setting.family, setting.text) for setting in _left_behind(old, entry)}
        leaks |= dict.fromkeys(item for item in _left_behind(new, entry) if (item.family, item.text) not in known)
    for leak in leaks:
        if leak.path in paths:
            yield Change(
                rule="pragma_leaked" if leak.family in _BREAKING else "preprocessor_state_leaked",
                effect=Effect.LINT,
                subject=Subject.HEADER,
                symbol=new.resolve.name_of(leak.path),
                path=leak.path,
                line=leak.line,
                message=f"`{leak.text}` is still in force after the header, in the program that includes it",
                after=leak.text,
                fingerprints=("".join(leak.text.split()),),
                blame=((leak.path, leak.line, leak.line),),
            )


def _nearest_entries(tree: TreeView, path: str) -> list[str]:
    """Gives the header itself or, if it has no include guard and so is only a fragment, the headers that include it."""
    return [path] if tree.headers[path].is_guarded or path not in tree.included_by else tree.included_by[path]


def _texts(tree: TreeView, path: str) -> list[str]:
    """Lists the directives and unguarded includes of one header that may set or undo compiler state."""
    events = directives_of(tree.views[path]) if path in tree.views else []
    texts = [f"{event.name} {event.rest}" for event in events if event.name == "undef" or _family(event)]
    fragments = (include.target for include in tree.includes(path) if include.target in tree.views)
    return texts + [target for target in fragments if target and not tree.headers[target].is_guarded]


def directives_of(view: View) -> list[Directive]:
    """Lists the view's directives in order, with each `_Pragma` operator as a `#pragma`."""
    operators = (
        Directive("pragma", found[1].replace('\\"', '"'), view.header.line_of(found.start()), found.start(), 0, 0)
        for found in (_PRAGMA_OPERATOR.finditer(view.text) if "_Pragma" in view.header.code else ())
    )
    return sorted((*view.directives, *operators), key=lambda directive: directive.start)


def _family(directive: Directive) -> str | None:
    if directive.name != "pragma":
        return None
    tokens = tokenize(directive.rest)
    word = "".join(tokens[1:2] if tokens[:1] in (("GCC",), ("clang",)) else tokens[:1])
    if word in ("push_macro", "pop_macro"):
        return "macro " + "".join(tokens[2:3]).strip('"')
    if word.startswith(("nv_diag", "diag_")):
        return "nv_diagnostic"
    return _FAMILIES.get(word, word if word in _LASTING else None)


def _left_behind(tree: TreeView, entry: str) -> list[_Setting]:
    """Lists the settings that are still in force after `entry`, by replaying each pragma family's pushes and pops."""
    stacks: dict[str, list[list[_Setting]]] = {}
    defined = {macro_name(item) for view in tree.views.values() for item in view.directives if item.name == "define"}
    for path, directive in _with_fragments(tree, entry):
        is_foreign = directive.name == "undef" and macro_name(directive) not in defined
        if family := f"macro {macro_name(directive)}" if is_foreign else _family(directive):
            setting = _Setting(path, directive.line, f"#{directive.name} {' '.join(directive.rest.split())}", family)
            _apply(stacks.setdefault(family, [[]]), setting, tokenize(directive.rest))
    return [setting for levels in stacks.values() for level in levels for setting in level[-1:] or ()]


def _apply(levels: list[list[_Setting]], setting: _Setting, tokens: Tokens) -> None:
    if _SAVES.intersection(tokens):
        levels.append([setting])
    elif _RESTORES.intersection(tokens) and len(levels) > 1:
        levels.pop()
    elif tokens in _RESETS or _is_default(tokens):
        del levels[-1][len(levels) > 1 :]
    else:
        levels[-1].append(setting)


def _is_default(tokens: Tokens) -> bool:
    return any(token.lower() in ("default", "nv_diag_default", "diag_default") for token in tokens[:3]) and (
        "visibility" not in tokens
    )


def _with_fragments(tree: TreeView, entry: str) -> Iterator[tuple[str, Directive]]:
    """Yields a header's directives, with those of each unguarded file at every place that includes it."""
    stack = [(entry, iter(directives_of(tree.views[entry])))] if entry in tree.views else []
    while stack:
        path, pending = stack[-1]
        if (directive := next(pending, None)) is None:
            stack.pop()
            continue
        yield path, directive
        target = tree.resolve(path, directive)
        if target and target in tree.views and not tree.headers[target].is_guarded and target not in dict(stack):
            stack.append((target, iter(directives_of(tree.views[target]))))
