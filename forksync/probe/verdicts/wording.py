"""Says what a probe showed."""

import re

from forksync.api.model.change import declaration, shorten
from forksync.probe.program import error_text
from forksync.probe.questions.question import Topic
from forksync.probe.verdicts.results import Agreement, Result

_ALIAS = re.compile(r"using (\w+) = (.*);")
_LONGEST = 240


def described(result: Result) -> str:
    subject = f"`{as_written(result)}`"
    was, now = result.before.answer, result.after.answer
    if result.outcome is Agreement.HARD_ERROR:
        return f"programs can no longer test whether {subject} is valid"
    if was is None:
        return f"{subject} was refused, and compiles now"
    if now is None:
        error = result.error or (error_text(result.after.error) if result.after.error else "")
        return f"{subject} no longer compiles: {_cut(error)}"
    if result.outcome is Agreement.OTHER_VALUE and result.question.topic in (
        Topic.USE,
        Topic.OBSERVATION,
        Topic.LAYOUT,
    ):
        return f"{subject} was {was.value}, and is {now.value or 'no number'} now"
    if result.outcome is Agreement.OTHER_VALUE:
        return f"{subject} no longer holds"
    if result.outcome is Agreement.NOT_CONSTANT:
        return f"{subject} is no longer a constant expression"
    if result.route and result.route.gained and was.type == now.type:
        reached = f"{subject} reaches `{_cut(declaration(result.route.gained[0]))}` now"
        if result.outcome is Agreement.HOST_ONLY:
            return f"{reached}, which device code cannot call"
        return reached + "".join(f", not `{_cut(declaration(lost))}`" for lost in result.route.lost[:1])
    return f"the type of {subject} was `{_cut(was.type)}`, and is `{_cut(now.type)}` now"


def as_written(result: Result) -> str:
    """The question with the set-up's aliases written out."""
    statements = result.question.statements.replace("using namespace std;", "")
    text = f"{statements} {result.question.text}".strip().replace("any<", "declval<")
    for line in reversed(result.probe.setup):
        if alias := _ALIAS.fullmatch(line):
            text = re.sub(rf"(?<![\w:]){alias[1]}\b", alias[2].replace("\\", r"\\"), text)
    return _cut(re.sub(r"\bPlainType<(?:const )?([^<>]*(?:<.*?>)?) ?&*>", r"\1", text))


def _cut(text: str) -> str:
    text = shorten(re.sub(r"\bwitness::|(?<=\w)_[0-9a-f]{8}\b", "", text))
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"
