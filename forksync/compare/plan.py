"""What to parse: which headers a profile starts from, and in which of them two trees differ."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from forksync.api.diff.settings import Settings
from forksync.api.model.pair import ParameterMap
from forksync.compare.view_digests import ViewDigests
from forksync.config import Config
from forksync.cxx.directives import Header
from forksync.cxx.includes import breadth_first
from forksync.cxx.tokens import tokenize_printed
from forksync.cxx.view import TreeView
from forksync.cxx.wrappers import Wrappers
from forksync.parse.header_set import HeaderSet, matches
from forksync.parse.parser import Parser
from forksync.parse.repair import Damage, bracketing_macros, repair_brackets
from forksync.threads import once


@dataclass(frozen=True, eq=False)
class Plan:
    """Two trees under one profile, preprocessed."""

    profile: str
    old_profile: str
    """The profile that the old tree is parsed under. It differs from `profile` only for a backend."""
    old_source: HeaderSet
    new_source: HeaderSet
    old: TreeView
    new: TreeView
    settings: Settings
    edited: frozenset[str]
    """The headers whose code differs, in any branch."""
    differing: Mapping[str, tuple[bytes, bytes]]
    """For each header whose two views differ, a digest of each."""
    repaired: Mapping[str, Header]
    damage: tuple[Damage, ...]
    only: str | None
    """The one header to parse, or None if the plan covers the whole tree."""

    @property
    def is_backend(self) -> bool:
        return self.settings.across_backends

    @property
    def stood_in(self) -> set[str]:
        """The headers that are so damaged that base's text is parsed in their place."""
        return {damage.path for damage in self.damage if not damage.compared}


def family(config: Config, name: str) -> tuple[object, ...]:
    """Return a key that is equal for profiles that differ only in macros, and so agree wherever their views do."""
    profile = config.profile[name]
    flags = [flag for flag in profile.flags if not flag.startswith(("-D", "-U", "--cuda-", "--offload-"))]
    return profile.against, profile.sdk, *flags


class Planner:
    def __init__(self, config: Config, parser: Parser) -> None:
        self._config, self._parser, self.wrappers = config, parser, Wrappers(config.wrappers)
        self.view_digests = once(lambda base: ViewDigests(self.wrappers, base.tree.digest))
        self.edited = once(lambda old, new: new.edited_since(old))
        self._plan = once(self._make_plan)

    def plan(
        self,
        old: HeaderSet,
        new: HeaderSet,
        profile: str,
        is_fork: bool = True,
        only: str | None = None,
        after: tuple[str, ...] = (),
    ) -> Plan:
        """Plan a comparison. If the fork has a backend, other profiles reach its own headers only through base's.

        `only` is the one header to parse, and `after` are the headers that must be included before it.
        """
        return self._plan(old, new, profile, not (is_fork and self._config.has_backend), (*after, only) if only else ())

    def view_of_fork(self, old: HeaderSet, new: HeaderSet, profile: str) -> TreeView:
        """Return what `plan(...).new` would be, without the rest of the planning."""
        return self._view(old, new, profile, not self._config.has_backend, ())

    def _view(
        self, base: HeaderSet, tree: HeaderSet, profile: str, new_headers: bool, only: tuple[str, ...]
    ) -> TreeView:
        own = self._config.profile[profile]
        if only:
            roots = tuple(filter(tree.headers.__contains__, (*self._config.headers.first[:1], *only)))
        elif own.against:
            roots = backend_roots(tree, own.exclude)
        elif tree is base:
            roots = tuple(path for path in base.entries if not matches(path, own.exclude))
        else:
            roots = _roots(base, tree, new_headers, own.exclude)
        return self._parser.view(tree, profile, roots)

    def _make_plan(
        self, old: HeaderSet, new: HeaderSet, profile: str, new_headers: bool, only: tuple[str, ...]
    ) -> Plan:
        old_profile = self._config.profile[profile].against or profile
        before = self._view(old, old, old_profile, False, only)
        after = self._view(old, new, profile, new_headers, only)
        differing = self._differing(old, before, after)
        repaired, damage = _repairs(before, after, [path for path in differing if path in after.views])
        return Plan(
            profile=profile,
            old_profile=old_profile,
            old_source=old,
            new_source=new,
            old=before,
            new=after,
            settings=self._settings(profile, old),
            edited=self.edited(old, new),
            differing=differing,
            repaired=repaired,
            damage=(*new.damage, *damage),
            only=only[-1] if only else None,
        )

    def _settings(self, name: str, old: HeaderSet) -> Settings:
        profile, equivalents = self._config.profile[name], self._config.equivalents
        is_backend = profile.against not in (None, name)
        types = {tokenize_printed(own): tokenize_printed(theirs) for own, theirs in equivalents.items() if is_backend}
        return Settings(
            self._config.api,
            self.wrappers,
            ParameterMap(equivalents=types),
            is_backend,
            profile.device,
            old.tree.only_included,
        )

    def _differing(self, base: HeaderSet, old: TreeView, new: TreeView) -> dict[str, tuple[bytes, bytes]]:
        digest, differing = self.view_digests(base), {}
        for path in sorted(old.views.keys() | new.views.keys()):
            was, now = old.views.get(path), new.views.get(path)
            if was is not now and digest(was) != digest(now):
                differing[path] = digest(was), digest(now)
        digest.save()
        for path, pair in list(differing.items()):
            for part in with_textual_parts({path}, old, new) - {path}:
                known = differing.get(part, (b"", b""))
                differing[part] = known[0] + pair[0], known[1] + pair[1]
        return dict(sorted(differing.items()))


def with_textual_parts(paths: Collection[str], *trees: TreeView) -> set[str]:
    """Extend `paths` with the headers that share a declaration with them: a fragment and the header around it."""

    def neighbours(path: str) -> Iterator[str]:
        for tree in trees:
            yield from tree.textual_neighbours.get(path, ())

    return set(breadth_first(paths, neighbours))


def _repairs(old: TreeView, new: TreeView, paths: list[str]) -> tuple[dict[str, Header], list[Damage]]:
    macros = bracketing_macros(old) | bracketing_macros(new) if paths else {}
    repairs = {path: repair_brackets(path, new.views[path], old.views.get(path), macros) for path in paths}
    done = {path: repair for path, repair in repairs.items() if repair}
    return {path: header for path, (header, _) in done.items()}, [damage for _, damage in done.values()]


def _roots(old: HeaderSet, new: HeaderSet, new_headers: bool, exclude: tuple[str, ...]) -> tuple[str, ...]:
    """Return the headers to start the new tree's parse from, in base's order, since some need others first."""
    included, renamed = new.graph.included_by, _renamed(old, new)
    paths = (renamed.get(path, path) for path in old.entries)
    shared = [path for path in paths if path in new.headers and (new.headers[path].is_guarded or path not in included)]
    added = [path for path in new.entries if path not in old.headers] if new_headers else []
    return tuple(path for path in dict.fromkeys((*shared, *added)) if not matches(path, exclude))


def _renamed(old: HeaderSet, new: HeaderSet) -> dict[str, str]:
    """Map each deleted header to the new one that has most of its lines, if that is at least half of them."""

    def lines(header: Header) -> set[str]:
        return {line for line in map(str.strip, header.lines) if len(line) > 2 and line[0] != "#"}

    gone = {path: lines(old.headers[path]) for path in old.entries if path not in new.headers}
    added = {path: lines(new.headers[path]) for path in new.entries if path not in old.headers} if gone else {}
    renamed = {}
    if added:
        for path, had in gone.items():
            shared = {candidate: len(had & has) for candidate, has in added.items()}
            if 2 * shared[best := max(shared, key=shared.__getitem__)] >= len(had) > 0:
                renamed[path] = best
    return renamed


def backend_roots(source: HeaderSet, exclude: tuple[str, ...]) -> tuple[str, ...]:
    """Return the headers to start a backend's parse from. An included one is left to its includers' guards."""
    included = source.graph.included_by
    entries = [path for path in source.entries if not matches(path, exclude)]
    tops = {path for path in entries if path not in included or path in source.settings.first}
    reached = source.graph.routes([*(path for path in source.entries if path not in included), *tops])
    return tuple(path for path in entries if path in tops or path not in reached)
