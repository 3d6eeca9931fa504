"""Follows every difference between two projections to a profile that compiles it, or to a finding of its own."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.api.model.change import Change, Effect
from forksync.api.model.subject import Subject
from forksync.compare.configurations.edits import BranchEdit, not_compiled, shared_edits, spelt_differently
from forksync.compare.configurations.on_demand import OnDemand
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass
from forksync.compare.plan import Plan
from forksync.compare.unreached import unreached_changes
from forksync.lazy import cached_property
from forksync.policy.threeway import TextEdit


@dataclass(frozen=True)
class Branches:
    engine: Engine
    trees: ProjectedTrees
    profiles: Sequence[str]
    """The profiles of this run that are upstream's, not a backend's."""
    backends: Sequence[Plan]
    unknown: frozenset[str]
    """The macros that the fork tests and nothing defines."""
    is_fork: bool
    reports_new_headers: bool
    """Whether a new header that no profile includes is a finding. It is not if some profiles are left out."""

    @property
    def identity(self) -> object:
        """Everything besides the trees and the config that the results depend on, for use in a cache key."""
        paths = self.trees.edited
        views = (tree.views for plan in self.backends for tree in (plan.old, plan.new))
        taken = [[sorted(side[path].taken) if path in side else None for path in paths] for side in views]
        return self.is_fork, self.reports_new_headers, self.trees.undefined, self.unknown, taken

    @cached_property
    def _edits(self) -> list[BranchEdit]:
        return shared_edits(self.trees, self.is_fork)

    def unjudged(
        self, lead: Pass, plans: Sequence[Plan], apart: Mapping[str, Pass], known: Sequence[Change]
    ) -> list[tuple[str, Change]]:
        """Return the changes, each with its profile, in branches that `plans` did not compile and `known` lacks."""
        profiles = self.engine.config.select_profiles((*self.engine.config.profiles, *self.profiles))
        own = [name for name in profiles if not self.engine.config.profile[name].against]
        respelt = [edit for edit in self._edits if edit.case.is_only_spelt_differently and self.is_fork]
        left = self._not_met((*plans, *(done.plan for done in apart.values())))
        left = [edit for edit in left if edit not in respelt]
        left = [edit for edit in left if not _is_reported(edit, lead.plan, known)]
        unread = self._unread_headers(lead.plan, plans, apart)
        left = [edit for edit in left if edit.path not in unread]
        left = self._not_for_absent_profiles(left, own) if self.is_fork else left
        # Nothing defines an unknown guard, so no compiler is asked about it, and what it only adds is that one finding.
        dormant = [edit for edit in left if edit.needs_one_of(self.unknown)]
        left, found = [edit for edit in left if edit not in dormant], list[tuple[str, Change]]()
        if self.is_fork and left:
            found, left = OnDemand(self.engine, lead, own, self.trees.projector).judge(left, known)
        left += (edit for edit in dormant if not all(piece.is_new for piece in edit.hunk.pieces))
        others = (*not_compiled(left), *spelt_differently(respelt), *self._too_complex())
        return found + [(lead.plan.profile, change) for change in others]

    def _unread_headers(self, lead: Plan, plans: Sequence[Plan], apart: Collection[str]) -> set[str]:
        """Return the headers that no profile includes. Each is one finding, which stands for its edits."""
        reached = {path for plan in (*plans, *self.backends) for side in (plan.old, plan.new) for path in side.views}
        return {change.path for change in unreached_changes(lead, reached.union(apart), self.reports_new_headers)}

    def _not_met(self, plans: Sequence[Plan]) -> list[BranchEdit]:
        return [
            edit
            for edit in self._edits
            if not any(edit.is_met(plan.old, plan.new) for plan in plans) and not self._is_the_backends(edit)
        ]

    def _not_for_absent_profiles(self, edits: list[BranchEdit], profiles: Sequence[str]) -> list[BranchEdit]:
        """Drop the edits that a profile left out of this run would compile, since that profile is their judge."""
        for name in profiles:
            if edits and name not in self.profiles and not self.engine.config.profile[name].builds_only:
                plan = self.engine.planner.plan(self.trees.old, self.trees.new, name)
                edits = [edit for edit in edits if not edit.is_met(plan.old, plan.new)]
        return edits

    def text_edits(self, lead: Plan) -> tuple[TextEdit, ...]:
        """Return the edits of each declaration that has an edit which the lead profile does not compile."""
        hidden = {(edit.path, edit.symbol) for edit in self._edits if not edit.is_met(lead.old, lead.new)}
        paths = {path for path, _ in hidden}
        edits = (edit for edit in self._edits if edit.path in paths and (edit.path, edit.symbol) in hidden)
        return tuple(TextEdit(edit.path, edit.symbol, *edit.declaration_lines, edit.case.fingerprint) for edit in edits)

    def _is_the_backends(self, edit: BranchEdit) -> bool:
        """Whether a backend compiles the edit under a macro unknown to base, such as its compiler's own."""
        foreign = {name for values in edit.case.settings for name in values} - self.trees.old_macros
        return edit.needs_one_of(foreign) and any(edit.is_met(plan.old, plan.new) for plan in self.backends)

    def _too_complex(self) -> Iterator[Change]:
        for path in self.trees.shared:
            if self.trees.hunks(path) is None:
                yield Change(
                    rule="branch_changed",
                    effect=Effect.BODY,
                    symbol=self.trees.new.graph.resolve.name_of(path),
                    path=path,
                    line=1,
                    message="it differs from base, and its conditions are too complex to say in which configurations",
                    subject=Subject.BRANCH,
                    key=path,
                    fingerprints=(cache.digest(self.trees.new.headers[path].code.split()),),
                )


def _is_reported(edit: BranchEdit, lead: Plan, known: Sequence[Change]) -> bool:
    """Whether the edit is already reported, as part of an unreadable header or as a variant of a macro."""
    if edit.path in lead.stood_in:
        return True
    unread = ("header_not_compared", "conflict_marker") if edit.path not in lead.new.views else ()
    return any(
        (change.rule in unread and change.path == edit.path)
        or (change.rule == "macro_variant_changed" and change.symbol == edit.symbol)
        for change in known
    )
