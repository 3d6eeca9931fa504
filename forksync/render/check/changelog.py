"""Release notes in Markdown, for those who use the library."""

from collections.abc import Iterator, Sequence

from forksync.cxx.tokens import Tokens, tokenize
from forksync.policy.finding import Category, Finding, Origin, Severity, Status
from forksync.policy.result import CheckResult, TreeInfo
from forksync.render.check import summary
from forksync.render.check.lists import ADDITIONS, by_header, is_about_the_check, name
from forksync.render.items import Item, rows_of
from forksync.render.markdown.findings import diff_block, indented
from forksync.render.text import code, cut, escape, prose

_BREAKS_FOR_A_BACKEND = ("fork_api_broken", "backend_api_missing", "backend_api_differs", "backend_header_broken")
_PASS_THE_OLD_DEFAULT = "To keep the old behaviour, pass the old default yourself."
_ADVICE = {
    "default_argument_changed": _PASS_THE_OLD_DEFAULT,
    "default_argument_removed": _PASS_THE_OLD_DEFAULT,
    "template_default_changed": _PASS_THE_OLD_DEFAULT,
    "template_default_removed": _PASS_THE_OLD_DEFAULT,
    "explicit_added": "Write the conversion out, with the type's name.",
    "include_removed": "If you relied on that header, include it yourself.",
    "header_not_standalone": "Include the header that it needs before it.",
    "declaration_unreachable": "Include the header that has it now.",
    "static_lost": "Call it on an object.",
    "constant_changed": "Check the code that depends on its value.",
    "enumerator_value_changed": "Use the enumerator's name rather than its number, and convert stored values.",
    "macro_value_changed": "Check the code that depends on its value.",
    "field_order_changed": "Put your initialisers in the new order, or assign the fields by name.",
}


def render(result: CheckResult) -> str:
    return "\n\n".join(_blocks(result)) + "\n"


def _blocks(result: CheckResult) -> Iterator[str]:
    old = result.trees.get("since") or result.trees["upstream" if result.command == "diff" else "base"]
    yield f"## Changes from {escape(_version(old))} to {escape(_version(result.trees['fork']))}"
    sections: dict[str, list[Finding]] = {"breaking": [], "deprecated": [], "changed": [], "added": [], "": []}
    for finding in result.findings:
        sections[_section(finding)].append(finding)
    if sections["breaking"]:
        yield "### Breaking changes"
        ordered = sorted(sections["breaking"], key=lambda finding: not summary.is_compile_error(finding))
        yield from (_breaking(item, sections["added"]) for item in rows_of(ordered))
    else:
        yield "No breaking change of the headers' API was found."
    if sections["deprecated"]:
        yield "### Deprecations"
        yield "\n".join(map(_headline, rows_of(sections["deprecated"])))
    if sections["added"]:
        yield "### Additions"
        yield by_header(sections["added"])
    if sections["changed"]:
        yield "### Other changes that a program may notice"
        yield "\n".join(map(_headline, rows_of(sections["changed"])))


def _version(tree: TreeInfo) -> str:
    ref = tree.label.rpartition("#")[2] if "#" in tree.label and tree.commit else tree.tag
    return ref or " ".join(filter(None, (tree.project, (tree.commit or "")[:9]))) or "base"


def _section(finding: Finding) -> str:
    """Choose the finding's section. A waived or baselined break still breaks programs, so it is listed."""
    if finding.origin is Origin.UPSTREAM or is_about_the_check(finding) or finding.status is Status.EXISTING:
        return ""
    severity = finding.impact or finding.severity
    if finding.rule == "deprecated_added":
        return "deprecated"
    if severity is Severity.ERROR or finding.rule in _BREAKS_FOR_A_BACKEND:
        return "breaking"
    if finding.rule in ADDITIONS:
        return "added"
    return "changed" if severity is Severity.WARNING or finding.rule == "backend_body_differs" else ""


def _headline(item: Item) -> str:
    first = item.first
    names = ", ".join(dict.fromkeys(map(name, item.symbols)))
    where = f" ({escape(', '.join(first.profiles))})" if first.category is Category.BACKEND else ""
    overloads = f"; {len(item.findings):,} overloads" if item.is_one_overload_set else ""
    return f"- {names}{where}: {prose(cut(first.message, 600))}{overloads}."


def _breaking(item: Item, added: Sequence[Finding]) -> str:
    first = item.first
    if first.rule in _ADVICE:
        advice = [_ADVICE[first.rule], *diff_block(first)]
    elif summary.is_compile_error(first):
        advice = []
    elif first.before and first.after:
        advice = ["Write your code against the new form:", *diff_block(first)]
    else:
        advice = [block for finding in item.findings for block in _replacement(finding, added, len(item.findings) > 1)]
    return "\n\n".join([_headline(item), *map(indented, dict.fromkeys(advice))])


def _replacement(gone: Finding, added: Sequence[Finding], is_named: bool) -> Iterator[str]:
    successors = [new for new in added if _succeeds(new, gone)]
    if len(successors) == 1:
        (new,) = successors
        what = code(cut(new.after, 400)) if new.symbol == gone.symbol else code(new.symbol)
        yield f"Probably write {what}, from {code(new.path)}, instead{f' of {code(gone.symbol)}' * is_named}."
    elif not is_named:
        yield from diff_block(gone)


def _succeeds(new: Finding, gone: Finding) -> bool:
    """Whether `new` may replace `gone`: it is an overload, or the same declaration moved or renamed."""
    (old_scope, _, old_name), (new_scope, _, new_name) = gone.symbol.rpartition("::"), new.symbol.rpartition("::")
    is_near = old_name == new_name or (old_scope, gone.path) == (new_scope, new.path)
    if not (gone.before and new.after and is_near):
        return False
    return new.symbol == gone.symbol or _without(old_name, gone.before) == _without(new_name, new.after)


def _without(word: str, declaration: str) -> Tokens:
    return tuple(token for token in tokenize(declaration) if token != word)
