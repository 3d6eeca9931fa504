"""Lints the conditions that a fork added. No profile is needed: a dead branch is dead in all of them."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping

from forksync.api.model.change import Change, Effect, Subject
from forksync.api.model.expression import as_operators, trials
from forksync.cxx.brackets import split, unwrap
from forksync.cxx.directives import BRANCHES, Directive, Header
from forksync.cxx.tokens import Tokens, is_name, tokenize
from forksync.cxx.view import macro_name

_DEFINED = re.compile(r"defined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_MIN_LENGTH_FOR_A_TYPO = 8


def lint_guards(old: Mapping[str, Header], new: Mapping[str, Header], guards: Collection[str]) -> Iterator[Change]:
    """`guards` are the macros that compilers and builds define."""
    edited = [path for path in sorted(new) if path not in old or old[path].code != new[path].code]
    if not edited:
        return
    defined = {macro_name(one) for tree in (old, new) for header in tree.values() for one in header.directives}
    tested = {name for header in old.values() for one in header.directives for name in _tested(one)}
    known = sorted((defined | tested | set(guards)) - {""})
    for path in edited:
        header, had = new[path], {tokenize(one.rest) for one in old[path].directives} if path in old else set()
        for directive in header.directives:
            if directive.name not in BRANCHES or tokenize(directive.rest) in had:
                continue
            for name in _tested(directive):
                if name not in known and (meant := _meant(name, known)):
                    message = f"nothing defines this macro; `{meant}` was probably meant"
                    yield _found("guard_misspelt", name, path, directive, message)
            if directive.name in ("if", "elif") and (fault := _constant_part(header, directive, guards, old.get(path))):
                yield _found("guard_always_true", _governed(header, directive), path, directive, fault)


def _tested(directive: Directive) -> list[str]:
    text = re.sub(r"__has_\w+\s*\([^)]*\)", "", directive.rest) if directive.name in BRANCHES else ""
    return [name for name in dict.fromkeys(re.findall(r"\b[^\W\d]\w*", text)) if name != "defined"]


def _meant(name: str, known: list[str]) -> str | None:
    def core(word: str) -> str:
        return word.replace("_", "").casefold()

    if alike := next((one for one in known if core(one) == core(name) and len(core(name)) > 3), None):
        return alike
    near = [one for one in known if abs(len(one) - len(name)) <= 2 and len(name) >= _MIN_LENGTH_FOR_A_TYPO]
    for one in difflib.get_close_matches(name, near, n=3, cutoff=0.85):
        opcodes = difflib.SequenceMatcher(None, name, one).get_opcodes()
        edits = "".join(name[a:b] + one[c:d] for tag, a, b, c, d in opcodes if tag != "equal")
        # SM80 and SM90 are two macros, and so are USE_A and USE_B.
        word = next(((a, b) for a, b in zip(name.split("_"), one.split("_"), strict=False) if a != b), ("", ""))
        if len(edits) <= 2 and edits.isalpha() and max(map(len, word)) > 3 and not re.search(r"\d", word[0]):
            return one
    return None


def _constant_part(header: Header, directive: Directive, guards: Collection[str], before: Header | None) -> str | None:
    # `defined(X)` and `X` are tied: a macro that is not defined counts as 0.
    text = _DEFINED.sub(lambda found: f"({found[1] or found[2]} != 0)", directive.rest)
    condition = as_operators(tokenize(text))
    names = {token for token in condition if is_name(token)}
    tells_zero_apart = _DEFINED.search(directive.rest) and re.search(
        r"==\s*0|<\s*1\b|!\s*(?!defined)\w", directive.rest
    )
    if names - {"true", "false"} and not tells_zero_apart and all(value for (value,) in trials([condition])):
        return "this condition is always true"
    around = " ".join(one.rest for one in header.tests(directive))
    had = "".join("".join(one.rest.split()) for one in before.directives) if before else ""
    for term in _alternatives(as_operators(tokenize(directive.rest))) if before else ():
        if "".join(token.strip() for token in term) in had:
            continue
        macros = {token for token in term if is_name(token)}
        exposed = (
            macros and macros <= set(guards) and len(term) > 2 and not _is_protected(macros, directive.rest, around)
        )
        if exposed and all(value for (value,) in trials([term], {(name,): 0 for name in macros})):
            return f"`{' '.join(token.strip() for token in term)}` is true wherever {min(macros)} is not defined"
    return None


def _alternatives(condition: Tokens) -> Iterator[Tokens]:
    """Each operand of an `||`, at any depth."""
    terms = split(unwrap(condition), "||")
    for term in terms:
        factors = split(unwrap(term), "&&")
        if len(terms) > 1:
            yield unwrap(term)
        for factor in factors:
            if unwrap(factor) != unwrap(condition):
                yield from _alternatives(factor) if "||" in factor else ()


def _is_protected(macros: set[str], text: str, around: str) -> bool:
    """Whether the author has dealt with the macro being undefined."""
    if "||" not in around and any(name in around for name in macros):
        return True
    tests = (rf"!\s*defined\s*\(?\s*{name}\b|^[\s(]*defined\s*\(?\s*{name}\s*\)?\s*&&" for name in macros)
    return any(re.search(test, text) for test in tests)


def _governed(header: Header, directive: Directive) -> str:
    """The first macro that the branch defines, else the last that it tests."""
    index = header.directives.index(directive)
    defined = (macro_name(one) for one in header.directives if one.within == index and one.name == "define")
    return next(defined, None) or _tested(directive)[-1]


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
        key=path,
        fingerprints=("".join(directive.rest.split()) if rule == "guard_always_true" else "",),
        blame=((path, directive.line, directive.line + directive.rest.count("\n")),),
    )
