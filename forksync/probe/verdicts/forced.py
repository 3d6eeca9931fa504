"""Evaluates calls that reach other functions now, by making the functions of their headers constexpr in both trees."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from forksync.api.model.snapshot import DESTRUCTOR, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import closing
from forksync.cxx.directives import Header
from forksync.cxx.tokens import scan
from forksync.probe.batch import Asker
from forksync.probe.edits import descendants
from forksync.probe.includes import IncludeChooser
from forksync.probe.instances.made_up import MadeUpTypes
from forksync.probe.trees import TreePair
from forksync.probe.verdicts.results import Agreement, Result

_HEAD_LENGTH, _SIMPLE_ARGUMENTS = 2000, 60


def evaluate(results: Sequence[Result], trees: TreePair, includes: IncludeChooser, made_up: MadeUpTypes) -> None:
    """Evaluates rerouted calls in both trees, and updates each result that gets a value in both."""
    pending = [
        r for r in results if r.route and "any<" not in r.question.text + r.question.statements and not r.is_valued
    ]
    # It costs a parse of every header that the arguments need.
    pending = [result for result in pending if len("".join(result.probe.arguments)) <= _SIMPLE_ARGUMENTS]
    if not pending:
        return
    paths = {function.path for r in pending if r.route for function in (*r.route.lost, *r.route.gained)}
    questions = {result: replace(result.question, evaluates=True, is_followed=False) for result in pending}
    probes = [replace(result.probe, questions=(question,)) for result, question in questions.items()]
    headers, sides = includes.fewest_for(probes), ((trees.base, trees.old), (trees.fork, trees.new))
    askers = [_with_constexpr(Asker.after(tree, table.tree, headers, made_up), table, paths) for tree, table in sides]
    before, after = trees.pool.map(lambda asker: asker.ask(probes), askers)
    for result, question in questions.items():
        was, now = before.get(question), after.get(question)
        if was and now and was.answer and now.answer and was.answer.value and now.answer.value:
            result.before, result.after = was, now
            if float(was.answer.value) != float(now.answer.value):
                result.outcome, result.needs_a_run = Agreement.OTHER_VALUE, True


def _with_constexpr(asker: Asker, table: SymbolTable, paths: Iterable[str]) -> Asker:
    headers = dict(asker.unit.replaced)
    for path in sorted(table.decls.keys() & paths):
        outermost = [Symbol(table, path, decl, decl.scope) for decl in table.decls[path]]
        code = table.view(path).header.code
        for offset in sorted(
            {_after_heads(f) for f in (*outermost, *descendants(outermost)) if _may_be_constexpr(f, path)}, reverse=True
        ):
            code = f"{code[:offset]}constexpr {code[offset:]}"
        headers[path] = Header(code)
    return replace(asker, unit=replace(asker.unit, replaced=tuple(headers.items())))


def _may_be_constexpr(symbol: Symbol, path: str) -> bool:
    decl = symbol.decl
    if symbol.kind is not Kind.FUNCTION or decl.name == DESTRUCTOR or decl.has(Flag.VIRTUAL) or symbol.path != path:
        return False
    signature = symbol.signature
    is_excluded = {"constexpr", "consteval"} & signature.specifiers or "global" in signature.attributes
    return bool(decl.end) and not is_excluded and signature.value is None


def _after_heads(function: Symbol) -> int:
    """The offset of the first token that is no part of a template head or an attribute."""
    matches = list(scan(function.source, 0, _HEAD_LENGTH))
    tokens, at = [match[0] for match in matches], 0
    while at < len(tokens) - 2 and (tokens[at : at + 2] in (["template", "<"], ["[", "["])):
        at = closing(tokens, at + (tokens[at] == "template")) + 1
    return function.decl.start + (matches[at].start() if at < len(matches) else 0)
