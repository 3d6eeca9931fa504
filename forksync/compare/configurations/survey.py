"""Follows every difference between two projections to a profile that compiles it, or to a finding of its own."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from forksync import cache
from forksync.api.diff.preprocessor.guards import KnownMacros, lint_guards
from forksync.api.model.change import Change, Effect, Evidence, Subject, Verdict
from forksync.api.model.coverage import DropIn
from forksync.compare.configurations.edits import Edit, edits_in, not_compiled, spelt_differently
from forksync.compare.configurations.on_demand import OnDemand
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass
from forksync.compare.plan import Plan
from forksync.lazy import cached_property
from forksync.parse.header_set import HeaderSet, matches
from forksync.policy.threeway import TextEdit


class Survey:
    """`is_fork` is false for upstream, whose guards are its own affair and for whose edits no parse is added."""

    def __init__(self, engine: Engine, trees: tuple[HeaderSet, HeaderSet], profiles: Sequence[str], is_fork: bool):
        self._engine, self._config, self._profiles, self._is_fork = engine, engine.config, profiles, is_fork
        self._old, self._new = trees
        self.lints = list(self._lint_guards()) if is_fork else []
        self._unknown = {lint.symbol for lint in self.lints if lint.rule in ("guard_unknown", "guard_misspelt")}
        self.trees = ProjectedTrees(self._config, *trees, engine.compilers.upstream_macros(profiles))
        self.lints = list(map(self._as_an_option, self.lints))

    def _as_an_option(self, lint: Change) -> Change:
        """An unknown macro that cannot change what upstream's users get is an option of the backend's own code."""
        if lint.rule != "guard_unknown" or any(lint.symbol in values for e in self.edits for values in e.case.settings):
            return lint
        return replace(lint, evidence=Evidence(Verdict.HARMLESS, "it is an option of the backend's own code"))

    @cached_property
    def edits(self) -> list[Edit]:
        paths = (path for path in self.trees.shared if self._is_fork or path in self._old.headers)
        return edits_in(self.trees, (path for path in paths if not matches(path, self._config.headers.exclude)))

    def drop_in(self, unmapped: Iterable[str]) -> DropIn:
        """`unmapped` are the headers in which a wrapper does not stand for the builtin that it replaced."""
        differing, total = sorted({*self.trees.differing, *unmapped}), len(self._old.headers)
        return DropIn(total, total - len(differing), tuple(differing), self._config.api.upstream_users)

    def hidden_entries(self, plans: Sequence[Plan]) -> tuple[str, ...]:
        """The fork's own headers that upstream's users get through a macro's include, or in place of an SDK's."""
        folders = {folder for plan in plans for folder in self._engine.compilers.compiler(plan.profile).folders}
        return tuple(
            path
            for path in sorted(self._new.headers.keys() - self.trees.reached)
            if any(path in plan.new.views for plan in plans)
            or any((folder / self._new.graph.resolve.name_of(path)).is_file() for folder in folders)
        )

    def unjudged(
        self, lead: Pass, plans: Sequence[Plan], apart: Mapping[str, Pass], known: Sequence[Change]
    ) -> list[tuple[str, Change]]:
        """What the passes with these plans, which found `known`, have left out. Each change has its profile."""
        profiles = self._config.select_profiles((*self._config.profiles, *self._profiles))
        own = [name for name in profiles if not self._config.profile[name].against]
        respelt = [edit for edit in self.edits if edit.case.is_only_spelt_differently and self._is_fork]
        left = self._not_met((*plans, *(done.plan for done in apart.values())))
        left = [edit for edit in left if edit not in respelt]
        left = [edit for edit in left if not _is_reported(edit, lead.plan, known)]
        left = self._not_for_absent_profiles(left, own) if self._is_fork else left
        # Nothing defines an unknown guard, so no compiler is asked about it, and what it only adds is that one finding.
        dormant = [edit for edit in left if edit.needs_one_of(self._unknown)]
        left, found = [edit for edit in left if edit not in dormant], list[tuple[str, Change]]()
        if self._is_fork and left:
            found, left = OnDemand(self._engine, lead, own, self.trees.projector).judge(left, known)
        left += (edit for edit in dormant if not all(piece.is_new for piece in edit.hunk.pieces))
        others = (*not_compiled(left), *spelt_differently(respelt), *self._too_complex())
        return found + [(lead.plan.profile, change) for change in others]

    def _not_met(self, plans: Sequence[Plan]) -> list[Edit]:
        upstream, backends = ([plan for plan in plans if plan.is_backend is wanted] for wanted in (False, True))
        return [
            edit
            for edit in self.edits
            if not any(edit.is_met(plan.old, plan.new) for plan in upstream)
            and not self._is_the_backends(edit, backends)
        ]

    def _not_for_absent_profiles(self, edits: list[Edit], profiles: Sequence[str]) -> list[Edit]:
        """What a profile compiles is that profile's to judge, even if this run leaves it out."""
        for name in profiles:
            if edits and name not in self._profiles and not self._config.profile[name].builds_only:
                plan = self._engine.planner.plan(self._old, self._new, name)
                edits = [edit for edit in edits if not edit.is_met(plan.old, plan.new)]
        return edits

    def text_edits(self, lead: Plan) -> tuple[TextEdit, ...]:
        """In the declarations of which the lead profile does not compile every edit."""
        hidden = {(edit.path, edit.symbol) for edit in self.edits if not edit.is_met(lead.old, lead.new)}
        paths = {path for path, _ in hidden}
        edits = (edit for edit in self.edits if edit.path in paths and (edit.path, edit.symbol) in hidden)
        return tuple(TextEdit(edit.path, edit.symbol, *edit.declaration_lines, edit.case.fingerprint) for edit in edits)

    def _is_the_backends(self, edit: Edit, backends: Sequence[Plan]) -> bool:
        """A backend compiles it, under a macro that base knows nothing of: one that its compiler has built in."""
        foreign = {name for values in edit.case.settings for name in values} - self.trees.old_macros
        return edit.needs_one_of(foreign) and any(edit.is_met(plan.old, plan.new) for plan in backends)

    def _too_complex(self) -> Iterator[Change]:
        for path in self.trees.shared:
            if self.trees.hunks(path) is None:
                yield Change(
                    rule="branch_changed",
                    effect=Effect.BODY,
                    symbol=self._new.graph.resolve.name_of(path),
                    path=path,
                    line=1,
                    message="it differs from base, and its conditions are too complex to say in which configurations",
                    subject=Subject.BRANCH,
                    key=path,
                    fingerprints=(cache.digest(self._new.headers[path].code.split()),),
                )

    def _lint_guards(self) -> Iterator[Change]:
        old, new, config, compilers = self._old, self._new, self._config, self._engine.compilers
        edited = {path: header for path, header in sorted(new.headers.items()) if header is not old.headers.get(path)}
        flags = (flag[2:] for own in config.profile.values() for flag in own.flags if flag.startswith("-D"))
        defines = (*flags, *(define for own in config.profile.values() for define in own.defines))
        # Without the backend's SDK at hand, its macros are known by their names alone.
        has_its_sdk = any(config.profile[name].against for name in self._profiles)
        guards = (
            *config.api.guards,
            *(define.partition("=")[0] for define in defines),
            *(() if has_its_sdk else config.api.backend_macros),
        )
        if edited:
            in_the_trees = old.tested_macros | old.defined_macros.keys() | new.defined_macros.keys()
            in_the_sdks = functools.cache(lambda: frozenset().union(*map(compilers.sdk_macros, self._profiles)))
            yield from lint_guards(old.headers, edited, KnownMacros(guards, in_the_trees, in_the_sdks))


def _is_reported(edit: Edit, lead: Plan, known: Sequence[Change]) -> bool:
    """As a whole header that could not be read, or as a variant of a macro."""
    if edit.path in lead.stood_in:
        return True
    unread = ("header_not_compared", "conflict_marker") if edit.path not in lead.new.views else ()
    return any(
        (change.rule in unread and change.path == edit.path)
        or (change.rule == "macro_variant_changed" and change.symbol == edit.symbol)
        for change in known
    )
