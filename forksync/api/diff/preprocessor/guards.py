"""Lints the conditions that a fork added. No profile is needed: a dead branch is dead in all of them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from forksync.api.model.change import Change, Effect
from forksync.api.model.subject import Subject
from forksync.cxx.brackets import split, unwrap
from forksync.cxx.diff import diff, nearest, part
from forksync.cxx.directives import BRANCHES, Directive, Header, macros_in
from forksync.cxx.projection.conditions import TRUE
from forksync.cxx.projection.expressions import Macros
from forksync.cxx.tokens import Tokens, tokenize
from forksync.cxx.view import macro_name

_MIN_LENGTH_FOR_A_TYPO = 8


@dataclass(frozen=True)
class KnownMacros:
    guards: Collection[str]
    """The macros that compilers and builds define, as names or globs."""
    in_the_trees: Collection[str]
    """The macros that either tree defines, or that base tests."""
    in_the_sdks: Callable[[], Collection[str]]


def lint_guards(old: Mapping[str, Header], edited: Mapping[str, Header], known: KnownMacros) -> Iterator[Change]:
    names = sorted({*known.in_the_trees, *known.guards})
    for path, header in edited.items():
        had = {directive.rest for directive in old[path].directives} if path in old else set()
        fresh = [item for item in header.directives if item.name in BRANCHES and item.rest not in had]
        respaced = set(map(tokenize, had)) if fresh else set()
        for directive in (item for item in fresh if tokenize(item.rest) not in respaced):
            for name in macros_in(directive.rest):
                if name not in known.in_the_trees and not any(fnmatchcase(name, glob) for glob in known.guards):
                    yield from _undefined(name, path, directive, _meant(name, names), known)
            if directive.name in ("if", "elif") and (
                fault := _constant_part(header, directive, known.guards, old.get(path))
            ):
                yield _found("guard_always_true", _governed(header, directive), path, directive, fault)


def _undefined(name: str, path: str, directive: Directive, meant: str | None, known: KnownMacros) -> Iterator[Change]:
    if meant:
        message = f"nothing defines this macro; `{meant}` was probably meant"
        yield replace(_found("guard_misspelt", name, path, directive, message), suggestion=meant)
    elif name not in known.in_the_sdks():
        yield _found("guard_unknown", name, path, directive, "no header, SDK or profile defines this macro")


def _meant(name: str, known: list[str]) -> str | None:
    def core(word: str) -> str:
        return word.replace("_", "").casefold()

    if alike := next((other for other in known if core(other) == core(name) and len(core(name)) > 3), None):
        return alike
    near = [other for other in known if abs(len(other) - len(name)) <= 2 and len(name) >= _MIN_LENGTH_FOR_A_TYPO]
    for candidate in nearest(name, near, 3, 0.85):
        edits = "".join(
            letter for was, now in diff(name, candidate) for letter in (*part(name, was), *part(candidate, now))
        )
        # SM80 and SM90 are two macros, and so are USE_A and USE_B.
        word = next(((a, b) for a, b in zip(name.split("_"), candidate.split("_"), strict=False) if a != b), ("", ""))
        if len(edits) <= 2 and edits.isalpha() and max(map(len, word)) > 3 and not re.search(r"\d", word[0]):
            return candidate
    return None


def _constant_part(header: Header, directive: Directive, guards: Collection[str], before: Header | None) -> str | None:
    if macros_in(directive.rest) and _always_holds(directive.rest):
        return "this condition is always true"
    around = " ".join(test.rest for test in header.tests(directive))
    had = "".join("".join(earlier.rest.split()) for earlier in before.directives) if before else ""
    if before:
        for term in _alternatives(tokenize(directive.rest)):
            text = " ".join(term)
            macros = set(macros_in(text))
            is_new = "".join(term) not in had and "defined" not in term and len(term) > 2
            is_exposed = macros and macros <= set(guards) and not _is_protected(macros, directive.rest, around)
            if is_new and is_exposed and _always_holds(text, macros):
                return f"`{text}` is true wherever {min(macros)} is not defined"
    return None


def _always_holds(expression: str, undefined: Collection[str] = ()) -> bool:
    return Macros(undefined).condition(expression) is TRUE


def _alternatives(condition: Tokens) -> Iterator[Tokens]:
    """Yields each operand of an `||`, at any depth."""
    terms = split(unwrap(condition), "||", angles=False)
    for term in terms:
        factors = split(unwrap(term), "&&", angles=False)
        if len(terms) > 1:
            yield unwrap(term)
        for factor in factors:
            if unwrap(factor) != unwrap(condition) and "||" in factor:
                yield from _alternatives(factor)


def _is_protected(macros: set[str], text: str, around: str) -> bool:
    """Tells whether this condition or an enclosing one already handles the case that the macros are undefined."""
    if "||" not in around and any(name in around for name in macros):
        return True
    tests = (rf"!\s*defined\s*\(?\s*{name}\b|^[\s(]*defined\s*\(?\s*{name}\s*\)?\s*&&" for name in macros)
    return any(re.search(test, text) for test in tests)


def _governed(header: Header, directive: Directive) -> str:
    """Names the first macro that the branch defines, or else the last macro that its condition tests."""
    index = header.directives.index(directive)
    defined = (macro_name(inner) for inner in header.directives if inner.within == index and inner.name == "define")
    return next(defined, None) or macros_in(directive.rest)[-1]


def _found(rule: str, symbol: str, path: str, directive: Directive, message: str) -> Change:
    return Change(
        rule=rule,
        effect=Effect.LINT,
        symbol=symbol,
        path=path,
        line=directive.line,
        message=message,
        after=f"#{directive.name} {' '.join(directive.rest.split())}",
        subject=Subject.CONDITION,
        key="" if rule == "guard_unknown" else path,
        fingerprints=("".join(directive.rest.split()) if rule == "guard_always_true" else "",),
        blame=((path, directive.line, directive.line + directive.rest.count("\n")),),
    )
