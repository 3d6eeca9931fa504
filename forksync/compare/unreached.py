"""Headers that changed, and that no profile includes."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from forksync import cache
from forksync.api.diff.preprocessor.includes import header_change
from forksync.api.model.change import Change, Effect
from forksync.compare.plan import Plan
from forksync.parse.header_set import matches


def unreached_changes(plan: Plan, reached: Collection[str], with_new_headers: bool) -> Iterator[Change]:
    """Report changed headers that no profile reached. `with_new_headers` is false if not all profiles were run."""
    old, new = plan.old_source, plan.new_source
    excluded, map_back = new.settings.exclude, plan.settings.wrappers.map_back
    for path in sorted(old.headers.keys() - new.headers.keys() - old.tree.only_included):
        if path not in reached and not matches(path, excluded):
            yield header_change("header_removed", plan.old, path, "this header was removed", Effect.REMOVED)
    for path in sorted(plan.edited.difference(reached)):
        before, after = (
            map_back(side.headers[path].code).split() if path in side.headers else None for side in (old, new)
        )
        if before != after and (before is not None or with_new_headers) and not matches(path, excluded):
            message = (
                f"{'only the fork has it' if before is None else 'it differs from base'}, and no profile includes it"
            )
            warning = header_change("header_not_compared", plan.new, path, message, Effect.LINT)
            yield replace(warning, fingerprints=(cache.digest("".join(after or ())),))
