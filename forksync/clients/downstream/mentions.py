"""The lines of a downstream project whose text may mean what a change breaks. Text only says where to look."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync.clients.coverage.edits import plain_name
from forksync.clients.downstream.project import Project
from forksync.cxx.brackets import find, partner, split
from forksync.cxx.calls import Arity, arity_of
from forksync.cxx.declarators import Declares, read_declarator
from forksync.cxx.directives import INCLUDES, Header
from forksync.cxx.outline import Outline
from forksync.cxx.tokens import Tokens, blank_comments_and_literals, tokenize
from forksync.cxx.uses import mentions_in
from forksync.policy.finding import Finding
from forksync.trees import Tree


@dataclass(frozen=True)
class Break:
    """One name that a finding is about."""

    finding: Finding
    name: str
    """The name as a user writes it. It is empty if the whole header is gone."""
    owner: str = ""
    """The class that the name is a member of, if any."""

    def took(self, count: int | None) -> bool:
        """Whether the old declaration may have been the one that a call with so many arguments meant."""
        parameters = parameters_of(tokenize(self.finding.before), self.name)
        return count is None or parameters is None or arity_of(parameters).accepts(count)

    def means_something_else(self, count: int | None) -> bool:
        """Whether a use that still compiles gets another value: a constant's, an alias's or a default argument's."""
        before, after = tokenize(self.finding.before), tokenize(self.finding.after)
        old, new = parameters_of(before, self.name), parameters_of(after, self.name)
        if old is None or new is None:
            return bool(after) and _initialiser(before) != _initialiser(after)
        left_out = zip(old[count:], new[count:], strict=False) if count is not None else ()
        defaults = ((_initialiser(first), _initialiser(second)) for first, second in left_out)
        return any(first and second and first != second for first, second in defaults)


@dataclass(frozen=True)
class Mention:
    subject: Break
    path: str
    line: int
    last_line: int
    """The line on which the call's arguments end."""
    count: int | None = None
    """The number of arguments, if it is a call and the text shows them all."""


def breaks_of(finding: Finding, before: Tree, after: Tree) -> Iterator[Break]:
    is_about_the_header = f"/{finding.path}".endswith(f"/{finding.symbol}")
    if is_about_the_header and finding.path not in after.blobs:
        yield Break(finding, "")
        return
    nodes = Outline(Header(before.text(finding.path))).nodes if finding.path in before.blobs else []
    classes = {part for node in nodes if node.kind is Declares.CLASS for part in plain_name(node.name)}
    symbols = finding.affected if is_about_the_header else (finding.symbol, *finding.affected)
    for *outer, name in filter(None, dict.fromkeys(map(plain_name, symbols))):
        owner = outer[-1] if outer and outer[-1] in classes else ""
        # Nobody writes an operator's name, so its class stands for it.
        yield Break(finding, name, owner) if name.isidentifier() else Break(finding, owner or name)


def mentions_of(subject: Break, project: Project) -> Iterator[Mention]:
    if not subject.name:
        gone, graph = subject.finding.path, project.graph
        for path in filter(project.files.blobs.__contains__, dict.fromkeys(graph.included_by.get(gone, ()))):
            lines = [include.directive.line for include in graph.includes(path) if include.target == gone]
            yield from (Mention(subject, path, line, line) for line in lines)
        return
    for path in project.names.holders(subject.name):
        header = project.headers[path]
        includes = {directive.line for directive in header.directives if directive.name in INCLUDES}
        for use in mentions_in(blank_comments_and_literals(header.code), path, subject.name):
            if use.line not in includes:
                has_a_pack = any("..." in argument for argument in use.arguments or ())
                yield Mention(subject, path, use.line, use.last_line, None if has_a_pack else use.count)


def arities(name: str, texts: Sequence[str]) -> Iterator[Arity]:
    """Yield the arity of each declaration of `name` in the texts. A macro or other non-function accepts any count."""
    for header in map(Header, texts):
        if any(line.name == "define" and name in tokenize(line.rest) for line in header.directives):
            yield Arity(0, None)
        for node in Outline(header).nodes:
            if plain_name(node.name)[-1:] == (name,):
                parameters = parameters_of(node.head, name)
                yield Arity(0, None) if parameters is None else arity_of(parameters)


def parameters_of(head: Tokens, name: str) -> list[Tokens] | None:
    kind, declared, opening = read_declarator(head)
    is_function = kind is Declares.FUNCTION and plain_name(declared)[-1:] == (name,)
    return split(head[opening + 1 : end]) if is_function and (end := partner(head, opening)) else None


def _initialiser(tokens: Tokens) -> Tokens:
    return () if (at := find(tokens, "=")) is None else tokens[at:]
