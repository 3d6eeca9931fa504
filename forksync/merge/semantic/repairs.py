"""Settles the semantic conflicts that need no judgement. The backend keeps all the code that it had."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.config import Config
from forksync.cxx.declarators import Declares
from forksync.cxx.directives import INCLUDES, TOP, Header
from forksync.cxx.includes import IncludeGraph, Resolver
from forksync.cxx.outline import Node
from forksync.cxx.projection.lines import Projector
from forksync.cxx.tokens import is_name, mentions, words
from forksync.cxx.view import TreeView
from forksync.cxx.wrappers import Wrappers, wrapper_name
from forksync.cxx.wrapping import Site
from forksync.fixes.text.audiences import Audiences
from forksync.fixes.text.draft import Draft, SourceLine
from forksync.fixes.text.guards import with_versions
from forksync.merge.semantic.versions import MergeVersions
from forksync.merge.trial.rewrite import Rewriter
from forksync.policy.finding import Finding, Severity, Status

_RULE = "merge_backend_broken"
_MAX_GUARDED = 40


@dataclass(frozen=True)
class Repair:
    path: str
    lines: range
    explanation: str
    edit: Callable[[Draft, range], Draft]


def applied(draft: Draft, repairs: Sequence[Repair]) -> Draft:
    """Apply the repairs from the bottom up, so that none moves the lines of another."""
    for repair in sorted(repairs, key=lambda repair: (repair.lines.start, repair.lines.stop), reverse=True):
        draft = repair.edit(draft, repair.lines)
    return draft


class Repairer:
    def __init__(self, versions: MergeVersions, backends: Sequence[TreeView], rewriter: Rewriter, config: Config):
        self._versions, self._backends, self._rewriter = versions, backends, rewriter
        self._resolve = Resolver(versions.merged, config.headers.include_dirs or config.headers.roots)
        projector = Projector(frozenset(), frozenset(config.api.positive_macros), Wrappers(config.wrappers))
        self._audiences = Audiences.of(config, projector, self._resolve)
        self._outline = functools.partial(versions.outline, versions.merged)

    def repairs(self, findings: Sequence[Finding], raw_builtins: Sequence[tuple[str, Site]]) -> list[Repair]:
        """Return repairs for the backend's new errors. A declaration is guarded only if its header is in use."""
        found: dict[tuple[str, int, int], Repair] = {}
        for finding in (f for f in findings if (f.rule, f.status) == (_RULE, Status.NEW)):
            path, sites = finding.path, [site for where, site in raw_builtins if where == finding.path]
            for line in [int(place.rpartition(":")[2]) for place in finding.affected] or [finding.line]:
                repairs = [*self._include(path, line), *self._wrappers(path, line, sites)]
                if not repairs and finding.severity is Severity.ERROR:
                    repairs = self._declaration(path, line)
                found |= {(repair.path, repair.lines.start, repair.lines.stop): repair for repair in repairs}
        return [repair for repair in found.values() if not any(_holds(other, repair) for other in found.values())]

    def _guard(self, draft: Draft, lines: range) -> Draft:
        return with_versions(draft, lines, draft.at(lines), (), self._audiences)

    def _for_the_backend(self, draft: Draft, lines: range, text: str) -> Draft:
        """Give the backend `text` in place of the lines. Upstream's users keep theirs if there is a guard macro."""
        if not self._audiences.switch:
            return draft.replaced(lines, [text])
        return with_versions(draft, lines, draft.at(lines), [SourceLine(text)], self._audiences)

    def _include(self, path: str, line: int) -> Iterator[Repair]:
        header = self._outline(path).header
        if self._audiences.switch:
            for directive in header.directives:
                if directive.line == line and directive.name in INCLUDES and not self._resolve(path, directive):
                    why = f"the backend has no {directive.rest}, so that include is now behind its guard"
                    yield Repair(path, range(line, header.line_of(directive.end) + 1), why, self._guard)

    def _wrappers(self, path: str, line: int, sites: Sequence[Site]) -> Iterator[Repair]:
        """Wrap a builtin that was left alone only because the file lacks the wrapper's include, and add the include."""
        header, versions, wrapping = self._outline(path).header, self._versions, self._rewriter.wrapping
        text = versions.text(versions.merged, path)
        homes = {self._rewriter.homes.get(wrapper_name(site.wrapper)) for site in sites if site.line == line}
        wrapped = wrapping.apply(text, lines={line})
        if len(homes) != 1 or not (home := homes.pop()) or any(site.obstacle for site in wrapped.sites):
            return
        graph = IncludeGraph(versions.merged, lambda other: self._outline(other).header.directives, self._resolve)
        if path in graph.closure(home) or (top := _place_for_an_include(header)) > line:
            return
        others = {other: versions.text(versions.merged, other) for other in versions.merged if other != path}
        names = (wrapper_name(site.wrapper) for site in wrapped.sites)
        if any(self._rewriter.rival(name, text, line, others, graph.closure(path)) for name in names):
            return
        builtins = ", ".join(dict.fromkeys(site.builtin for site in wrapped.sites))
        include = f'#include "{self._resolve.name_of(home)}"'

        def wrap(draft: Draft, lines: range) -> Draft:
            return self._for_the_backend(
                draft, lines, wrapping.apply(draft.text, lines={line}).text.split("\n")[line - 1]
            )

        yield Repair(path, range(line, line + 1), f"{builtins} has its wrapper", wrap)
        why = f"{include} is added for the wrappers"
        yield Repair(path, range(top, top), why, lambda draft, lines: self._for_the_backend(draft, lines, include))

    def _declaration(self, path: str, line: int) -> list[Repair]:
        """Guard a new declaration and the new ones that use it, unless code that the backend had needs them."""
        first = self._new_declaration(path, line) if self._audiences.switch else None
        queue = [(path, first)] if first else []
        for _, node in queue:
            for where, number in self._users(node, queue):
                if (user := self._new_declaration(where, number)) is None or len(queue) > _MAX_GUARDED:
                    return []
                if (where, user) not in queue:
                    queue.append((where, user))
        why = "the backend cannot compile the new `{}`, so it is now behind the guard"
        return [Repair(at, self._outline(at).lines(node), why.format(node.symbol), self._guard) for at, node in queue]

    def _new_declaration(self, path: str, line: int) -> Node | None:
        """Return the outermost new declaration around the line, or None if it cannot be guarded, as a field cannot."""
        inner = self._outline(path).at_end_of(line)
        for node in reversed(list(inner.ancestry()) if inner else []):
            is_member = node.parent is not None and node.parent.kind is not Declares.NAMESPACE
            is_plain_member = node.kind is Declares.OTHER or not {"virtual", "override"}.isdisjoint(node.head)
            if node.kind is not Declares.NAMESPACE and node.name and self._is_new(path, node):
                if self._may_be_chosen(path, node, line):
                    continue
                return node if self._stands_alone(path, node) and not (is_member and is_plain_member) else None
        return None

    def _is_new(self, path: str, node: Node) -> bool:
        """Whether the declaration is new and wholly upstream's, not an old one that moved or got another head."""
        versions, name = self._versions, _bare_name(node)

        def heads(version: Mapping[str, str]) -> set[tuple[str, ...]]:
            blobs = (blob for blob in version.values() if name in versions.blobs.names(blob))
            return {
                other.head
                for blob in blobs
                for other in versions.blobs.parsed(blob).outline.nodes
                if other.symbol == node.symbol
            }

        known = heads(versions.fork)
        is_upstreams = not any(versions.is_own(path, line) for line in self._outline(path).lines(node))
        return is_upstreams and node.head not in known and known <= heads(versions.merged)

    def _may_be_chosen(self, path: str, node: Node, line: int) -> bool:
        """Whether code that the backend had may now pick this declaration: by its name, or as an operator."""
        if self._is_in_the_head(path, node, line) or self._has_a_new_type(node):
            return False
        return "operator" in node.head or self._fork_has(_bare_name(node))

    def _fork_has(self, name: str) -> bool:
        return any(name in self._versions.blobs.names(blob) for blob in self._versions.fork.values())

    def _is_in_the_head(self, path: str, node: Node, line: int) -> bool:
        """Whether the line has nothing of the body, so that its error is the head's."""
        header = self._outline(path).header
        if ":" in node.head:  # a base or an initialiser may be at fault
            return False
        return node.body is None or not header.code[node.body + 1 : header.span_of(line)[1]].strip(" \t\r\n};")

    def _has_a_new_type(self, node: Node) -> bool:
        """Whether the head names a new class, which the backend's code cannot have used."""
        versions = self._versions
        for word in filter(is_name, (*node.head, *(node.parent.head if node.parent else ()))):
            if not self._fork_has(word):
                outlines = map(self._outline, versions.holding(versions.merged, word))
                kinds = (other.kind for outline in outlines for other in outline.nodes if other.name == word)
                if any(kind in (Declares.CLASS, Declares.ENUM) for kind in kinds):
                    return True
        return False

    def _stands_alone(self, path: str, node: Node) -> bool:
        header, lines = self._outline(path).header, self._outline(path).lines(node)
        around = (
            header.code[header.span_of(lines[0])[0] : node.start] + header.code[node.end : header.span_of(lines[-1])[1]]
        )
        return not around.strip(" \t;") and header.branch_at(lines[0]) == header.branch_at(lines[-1])

    def _users(self, node: Node, guarded: Sequence[tuple[str, Node]]) -> Iterator[tuple[str, int]]:
        """Yield the new lines that a backend compiles and that name `node`. Older lines cannot depend on it."""
        versions, name = self._versions, _bare_name(node)
        is_specialisation = "<" in node.name and node.kind is Declares.CLASS
        if is_specialisation:
            return
        for path, blob in versions.merged.items():
            if blob == versions.fork.get(path) or name not in versions.blobs.names(blob):
                continue
            views = [tree.views[path] for tree in self._backends if path in tree.views]
            for number, line in enumerate(versions.code(versions.merged, path).split("\n"), 1):
                is_new = mentions(line, name) and not versions.line_in(versions.fork, path, number)
                is_hidden = is_new and any(
                    at == path and number in self._outline(at).lines(other) for at, other in guarded
                )
                if is_new and not is_hidden and any(view.takes(number) for view in views):
                    yield path, number


def _bare_name(node: Node) -> str:
    return "".join(words(node.name.partition("<")[0])[-1:])


def _holds(outer: Repair, inner: Repair) -> bool:
    return outer is not inner and outer.path == inner.path and outer.lines.start < inner.lines.start < outer.lines.stop


def _place_for_an_include(header: Header) -> int:
    """The line after the unconditional directives that come before any code."""
    line, position = 1, 0
    for directive in header.directives:
        if header.code[position : directive.start].strip():
            break
        position = directive.end
        is_outermost = directive.within in (TOP, header.guard[0] if header.guard else TOP)
        if is_outermost and directive.name in (*INCLUDES, "pragma", "define"):
            line = header.line_of(directive.end) + 1
    return line
