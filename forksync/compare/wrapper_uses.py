"""Mapping a wrapper back is sound only where its name means the wrapper, and the name that it replaced the builtin.

Where nothing else has such a name, that holds by elimination. Everywhere else the compiler is asked.
"""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.api.model.change import Change, Effect
from forksync.api.model.snapshot import Meaning
from forksync.api.model.subject import Subject
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.compare.engine import Engine
from forksync.compare.passes import roots_for
from forksync.compare.plan import Plan
from forksync.cxx.declarators import Declares
from forksync.cxx.diff import trimmed_diff
from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, outline_of
from forksync.cxx.projection.lines import dead_branches
from forksync.cxx.tokens import blank_comments_and_literals, mentions, words
from forksync.cxx.view import View, macro_name
from forksync.parse.header_set import HeaderSet
from forksync.parse.unit import Unit

_MAY_BE_A_TYPE = re.compile(r"(\w|[>*&])\s*\Z")
_BEFORE_A_CALL = re.compile(r"(\b(return|else|do|case)|\s[>*&]|&&|->|#\s*endif)\s*\Z")
_NAMES_A_MACRO = re.compile(r"#\s*(define|undef|ifn?def)[ \t]+\Z")


@dataclass(frozen=True)
class _Respelling:
    """A mention of a wrapper or of a builtin, where the other tree has the other."""

    tree: HeaderSet
    path: str
    offset: int
    name: str
    wrapper: str
    line_in_fork: int

    @property
    def header(self) -> Header:
        return self.tree.headers[self.path]


class WrapperUses:
    """Checks each use of a wrapper. `plans` are upstream's; `shared` are wrappers whose names an SDK declares too."""

    def __init__(self, engine: Engine, trees: ProjectedTrees, plans: Sequence[Plan], shared: Collection[str]) -> None:
        self._engine, self._trees, self._shared = engine, trees, shared
        self._plans = sorted(plans, key=lambda plan: not plan.settings.device)
        self._builtins = {name: words(builtin)[0] for name, builtin in engine.planner.wrappers.by_name.items()}
        self._rivals, self._live_lines = functools.cache(self._find_rivals), functools.cache(self._read_live_lines)
        sites = (site for path in trees.edited if path in trees.old.headers for site in self._respelt(path))
        self._sites = list(sites) if plans else []

    def callers(self, wrappers: Collection[str]) -> set[str]:
        """The headers in which one of these wrappers has taken its builtin's place."""
        return {site.path for site in self._sites if site.wrapper in wrappers}

    def faults(self) -> Iterator[tuple[str, Change]]:
        """Yield the wrapper's name and a change for each use that is not shown to stand for the builtin."""
        suspects = [site for site in self._sites if self._is_suspect(site)]
        meanings, seen = self._meanings(suspects), Counter[tuple[str, str, str]]()
        for site in suspects:
            found = meanings.get(site, ())
            others = [meaning for meaning in found if not self._is_the_real_one(site, meaning)]
            if others or not found or self._is_a_macro(site):
                header = self._trees.new.headers[site.path]
                node = outline_of(header).at_end_of(site.line_in_fork)
                symbol = node.symbol if node else site.wrapper
                seen[site.path, symbol, site.name] += 1
                yield site.wrapper, self._fault(site, symbol, others, seen[site.path, symbol, site.name])

    def _respelt(self, path: str) -> Iterator[_Respelling]:
        old, new = self._trees.old, self._trees.new
        texts = [side.headers[path].code for side in (old, new)]
        names = [name for name in self._builtins if any(mentions(text, name) for text in texts)]
        if not names or self._trees.hunks(path) is None:
            return
        before, after = (self._live_lines(side.headers[path]) for side in (old, new))
        rows = [[line.strip() for line in side] for side in (before, after)]
        for was, now in trimmed_diff(*rows):
            for name in names:
                sides = ((old, before, was), (new, after, now))
                spellings = [
                    [list(_mentions(tree.headers[path], lines, span, word)) for word in (name, self._builtins[name])]
                    for tree, lines, span in sides
                ]
                gained = len(spellings[1][0]) - len(spellings[0][0])
                if gained:
                    # The side that has more of the wrapper is asked about that, and the other about the builtin.
                    for tree, offsets, is_wrapper in ((old, spellings[0], gained < 0), (new, spellings[1], gained > 0)):
                        word = name if is_wrapper else self._builtins[name]
                        for offset in offsets[not is_wrapper]:
                            line = new.headers[path].line_of(offset) if tree is new else now.start + 1
                            if is_wrapper or self._is_whole_builtin(tree.headers[path], offset, name):
                                yield _Respelling(tree, path, offset, word, name, line)

    def _is_whole_builtin(self, header: Header, offset: int, wrapper: str) -> bool:
        """Whether the name at `offset` is the whole builtin: `blockIdx` by itself is no use of `blockIdx.x`."""
        is_member = "." in self._engine.planner.wrappers.by_name[wrapper]
        return not is_member or header.code[offset + len(self._builtins[wrapper]) :].lstrip().startswith(".")

    def _read_live_lines(self, header: Header) -> list[str]:
        dead = dead_branches(header, self._trees.projector)
        lines = blank_comments_and_literals(header.code).split("\n")
        return ["" if dead and header.branch_at(number) in dead else line for number, line in enumerate(lines, 1)]

    def _is_suspect(self, site: _Respelling) -> bool:
        if site.name in self._shared or self._is_a_macro(site) or self._lacks_the_wrapper(site):
            return True
        return any(
            _may_be_seen(site, path, node)
            and not (site.name == site.wrapper and self._is_wrapper(site.tree, path, node))
            for path, node in self._rivals(site.tree, site.name)
        )

    def _is_a_macro(self, site: _Respelling) -> bool:
        """Whether the name is a macro: a wrapper's in any configuration, or a builtin's under one of the profiles."""
        for path in self._trees.reached.intersection(site.tree.defined_macros.get(site.name, ())):
            header, views = site.tree.headers[path], [_views(plan, site.tree).get(path) for plan in self._plans]
            for item in (item for item in header.directives if item.name == "define" and macro_name(item) == site.name):
                if site.name == site.wrapper and item.within not in dead_branches(header, self._trees.projector):
                    return True
                if any(view and view.takes(item.line) for view in views):
                    return True
        return False

    def _lacks_the_wrapper(self, site: _Respelling) -> bool:
        """Whether the site calls a wrapper whose definition its header does not include."""
        if site.name != site.wrapper:
            return False
        homes = (path for path, node in self._rivals(site.tree, site.name) if self._is_wrapper(site.tree, path, node))
        return site.tree.graph.closure(site.path).isdisjoint(homes)

    def _find_rivals(self, tree: HeaderSet, name: str) -> list[tuple[str, Node | None]]:
        """The declarations around each mention of a name that is not plainly a call of it or a use of its member."""
        found = []
        for path in sorted(self._trees.reached & tree.headers.keys()):
            header = tree.headers[path]
            lines = self._live_lines(header) if mentions(header.code, name) else []
            for offset in _mentions(header, lines, range(len(lines)), name):
                before = header.code[max(offset - 80, 0) : offset]
                following = header.code[offset + len(name) : offset + len(name) + 80].lstrip()[:1]
                may_be_declared = _MAY_BE_A_TYPE.search(before) and not _BEFORE_A_CALL.search(before)
                if following != "." and (following != "(" or may_be_declared) and not _NAMES_A_MACRO.search(before):
                    found.append((path, outline_of(header).at(offset)))
        return list(dict.fromkeys(found))

    def _is_wrapper(self, tree: HeaderSet, path: str, node: Node | None) -> bool:
        """Whether the node is one of the wrapper definitions that are compared with their builtins."""
        if node is None or node.kind is not Declares.FUNCTION or node.name not in self._builtins:
            return False
        if node.parent and node.parent.kind is not Declares.NAMESPACE:
            return False
        old = self._trees.old
        if not old.tested_macros.isdisjoint(self._engine.config.backend_switches):
            return True
        in_base = outline_of(old.headers[path]).nodes if path in old.headers else []
        return tree is not old and all(other.symbol != node.symbol for other in in_base)

    def _meanings(self, sites: Sequence[_Respelling]) -> dict[_Respelling, tuple[Meaning, ...]]:
        """Ask the compiler what each site's name refers to, under the first profile that compiles its line."""
        groups: dict[tuple[Plan, HeaderSet, str], list[_Respelling]] = {}
        for site in sites:
            for plan in self._plans:
                view = _views(plan, site.tree).get(site.path)
                if view and view.takes(site.header.line_of(site.offset)):
                    is_alone = self._lacks_the_wrapper(site) and self._compiles_alone_in_base(plan, site.path)
                    groups.setdefault((plan, site.tree, site.path if is_alone else ""), []).append(site)
                    break

        def ask(plan: Plan, tree: HeaderSet, alone: str) -> Iterator[tuple[_Respelling, tuple[Meaning, ...]]]:
            own = groups[plan, tree, alone]
            wanted = [alone] if alone else roots_for(plan, {site.path for site in own})
            roots = tuple(filter(tree.headers.__contains__, wanted))
            repaired = plan.repaired if tree is plan.new_source else {}
            names = tuple(((site.path, _moved(site, repaired.get(site.path))), site.name) for site in own)
            unit = Unit(tree, plan.profile, roots, None, tuple(repaired.items()), names=names)
            return zip(own, self._engine.parser.snapshot_across_edits(unit).meanings, strict=True)

        return dict(item for answers in self._engine.pool.map(lambda key: ask(*key), groups) for item in answers)

    def _compiles_alone_in_base(self, plan: Plan, path: str) -> bool:
        return not self._engine.parser.snapshot(Unit(plan.old_source, plan.profile, (path,))).errors

    def _is_the_real_one(self, site: _Respelling, meaning: Meaning) -> bool:
        if not meaning.path:
            return site.name != site.wrapper
        header = site.tree.headers[meaning.path]
        nodes = [
            node
            for node in outline_of(header).nodes
            if node.name == site.name and meaning.line in outline_of(header).lines(node)
        ]
        if site.name == site.wrapper:
            return bool(nodes) and all(self._is_wrapper(site.tree, meaning.path, node) for node in nodes)
        # The compiler places a function of its own at the first call. A library may declare its builtins too.
        is_declared_there = bool(nodes) or meaning.parameters is not None
        return is_declared_there and all(node.parent is None or not node.parent.symbol for node in nodes)

    def _fault(self, site: _Respelling, symbol: str, others: Sequence[Meaning], count: int) -> Change:
        side = "here" if site.tree is self._trees.new else "in base's text"
        role = "wrapper" if site.name == site.wrapper else "builtin"
        is_certain = len(others) == 1 and bool(others[0].path)
        if not others:
            message = f"`{site.name}` {side} may not be the {role}, and no profile's compiler says what it is"
        else:
            home = f"declared at {others[0].path}:{others[0].line}" if others[0].path else "the SDK's function"
            message = f"`{site.name}` {side} {'is' if len(others) == 1 else 'may be'} {home}, and not the {role}"
        line = site.line_in_fork
        return Change(
            rule="wrapper_mismatch" if is_certain else "wrapper_not_builtin",
            effect=Effect.BODY,
            subject=Subject.BRANCH,
            symbol=symbol,
            path=site.path,
            line=line,
            message=message,
            before=self._engine.planner.wrappers.by_name[site.wrapper],
            after=self._trees.new.headers[site.path].line(line),
            key=site.path,
            fingerprints=(f"{site.name} {count}",),
            blame=((site.path, line, line),),
        )


def _views(plan: Plan, tree: HeaderSet) -> Mapping[str, View]:
    return (plan.new if tree is plan.new_source else plan.old).views


def _may_be_seen(site: _Respelling, path: str, node: Node | None) -> bool:
    """Whether what the declaration around a mention declares can be in scope at the site."""
    if node is None:
        return True
    is_local = node.kind is Declares.FUNCTION and node.name != site.name
    scope = node if is_local or node.name != site.name else node.parent
    if scope is None or scope.kind not in (Declares.FUNCTION, Declares.CLASS):
        return True
    if path == site.path and scope.start <= site.offset < scope.end:
        return True
    around = outline_of(site.header).at(site.offset)
    if around is None or any(item.start <= site.offset < item.end for item in site.header.directives):
        return path == site.path or not is_local  # a macro may be used anywhere
    # A member is seen from a class that derives from its own, and from a function that is defined outside it.
    return not is_local and any(
        (outer.kind is Declares.CLASS and ":" in outer.head) or (outer.kind is Declares.FUNCTION and "::" in outer.name)
        for outer in around.ancestry()
    )


def _mentions(header: Header, lines: Sequence[str], span: range, name: str) -> Iterator[int]:
    """Yield the offsets of `name` on these lines, which count from 0, except after `.` or `->`."""
    for index in span:
        if name in lines[index]:
            for match in re.finditer(rf"(?<![\w$.])(?<!->){re.escape(name)}(?![\w$])", lines[index]):
                yield header.span_of(index + 1)[0] + match.start()


def _moved(site: _Respelling, repaired: Header | None) -> int:
    """Return the site's offset in the repaired header, which has the same lines but other offsets."""
    line = site.header.line_of(site.offset)
    return site.offset if repaired is None else repaired.span_of(line)[0] + site.offset - site.header.span_of(line)[0]
