"""What to parse: which headers a profile starts from, and in which of them two trees differ."""

from collections.abc import Mapping
from dataclasses import dataclass

from forksync.api.diff.settings import Settings
from forksync.api.model.meaning import ParameterMap
from forksync.compare.view_keys import ViewKeys
from forksync.config import Config
from forksync.cxx.directives import Header
from forksync.cxx.tokens import tokenize_printed
from forksync.cxx.view import TreeView, View
from forksync.cxx.wrappers import Wrappers
from forksync.parse.header_set import HeaderSet, matches
from forksync.parse.parser import Parser
from forksync.parse.repair import Damage, bracketing_macros, repair_brackets


@dataclass(frozen=True, eq=False)
class Plan:
    """Two trees under one profile, preprocessed."""

    profile: str
    old_profile: str
    """What the old tree is parsed under: another profile than `profile` for a backend."""
    old_texts: HeaderSet
    new_texts: HeaderSet
    old: TreeView
    new: TreeView
    settings: Settings
    keys: Mapping[str, tuple[bytes, bytes]]
    """For each header whose two views differ, a digest of each."""
    repaired: Mapping[str, Header]
    damage: tuple[Damage, ...]
    only: str | None
    """The one header that it starts from, if it does not cover the whole tree."""
    unseen: frozenset[str]
    """The headers that a change has edited only in what this profile does not compile."""

    @property
    def edited(self) -> frozenset[str]:
        return self.new_texts.edited_since(self.old_texts)

    def starts_as_before(self, steps: int) -> bool:
        """Whether a change has left alone all the text that comes before this many of `new.order`'s directives."""
        near, order = self.new_texts.near, self.new.order
        if near is None:
            return False
        entered = {one for step in order[:steps] for one in (step[0], self.new.resolve(*step)) if one}
        for path in entered & self.new_texts.edited_since(near):
            resumed = next((directive.start for one, directive in order[steps:] if one == path), None)
            if path not in near.headers or near.headers[path].code[:resumed] != self.new.headers[path].code[:resumed]:
                return False
        return True


def family(config: Config, name: str) -> tuple[object, ...]:
    """Profiles of one family differ only in their macros, so they agree wherever their views do."""
    profile = config.profile[name]
    flags = [flag for flag in profile.flags if not flag.startswith(("-D", "-U", "--cuda-", "--offload-"))]
    return profile.against, profile.sdk, *flags


def make_plan(
    parser: Parser, old: HeaderSet, new: HeaderSet, profile: str, is_fork: bool = True, only: str | None = None
) -> Plan:
    """A fork's own headers belong to its backend, if it has one: other profiles meet them only through shared ones."""
    has_backend = any(one.against for one in parser.config.profile.values())
    new_headers = not (is_fork and has_backend)
    return parser.once(
        (old, new, profile, new_headers, only), lambda: _plan(parser, old, new, profile, new_headers, only)
    )


def _plan(parser: Parser, old: HeaderSet, new: HeaderSet, profile: str, new_headers: bool, only: str | None) -> Plan:
    config = parser.config
    own = config.profile[profile]
    old_profile = own.against or profile
    if only:
        old_roots, roots = (
            tuple(one for one in (*config.headers.first[:1], only) if one in side.headers) for side in (old, new)
        )
    else:
        roots = backend_roots(new, own.exclude) if own.against else _roots(old, new, new_headers, own.exclude)
        old_roots = tuple(path for path in old.entries if not matches(path, config.profile[old_profile].exclude))
    before, after = parser.view(old, old_profile, old_roots), parser.view(new, profile, roots)
    across = old_profile != profile
    equivalents = {
        tokenize_printed(theirs): tokenize_printed(ours) for theirs, ours in config.equivalents.items() if across
    }
    settings = Settings(
        config.api,
        parser.once("wrappers", lambda: Wrappers(config.wrappers)),
        ParameterMap(equivalents=equivalents),
        across,
        own.device,
    )
    bracketing = bracketing_macros(before) | bracketing_macros(after)
    key_of = view_keys(parser, old, settings)
    keys, repaired, damage = {}, {}, list(new.damage)
    for path in sorted(before.views.keys() | after.views.keys()):
        was, now = before.views.get(path), after.views.get(path)
        if was and now and was.header is now.header and was.taken == now.taken:
            continue
        pair = key_of(was), key_of(now)
        if pair[0] != pair[1]:
            keys[path] = pair
            if now and (mended := repair_brackets(path, now, was, bracketing)):
                repaired[path] = mended[0]
                damage.append(mended[1])
    key_of.save()
    unseen = _unseen(parser, new, profile, after)
    return Plan(profile, old_profile, old, new, before, after, settings, keys, repaired, tuple(damage), only, unseen)


def view_keys(parser: Parser, old: HeaderSet, settings: Settings) -> ViewKeys:
    return parser.once((old, "view keys"), lambda: ViewKeys(settings.wrappers, old.tree.digest))


def _unseen(parser: Parser, texts: HeaderSet, profile: str, view: TreeView) -> frozenset[str]:
    near = texts.near
    if near is None or not near.headers.keys() >= set(view.roots):
        return frozenset()
    earlier = parser.view(near, profile, view.roots).views
    edited = (path for path, blob in texts.ids.items() if blob != near.ids.get(path, blob))
    return frozenset(path for path in edited if _compiled(earlier.get(path)) == _compiled(view.views.get(path)))


def _compiled(view: View | None) -> list[str] | None:
    """The lines that take effect, in order. One that asks for its own number makes the empty ones count too."""
    if view is None:
        return None
    lines = [line.rstrip() for line in view.text.split("\n")]
    for one in view.directives:
        lines[one.line - 1] = f"#{one.name} {one.rest}"
    return lines if "__LINE__" in view.names else [line for line in lines if line]


def _roots(old: HeaderSet, new: HeaderSet, new_headers: bool, exclude: tuple[str, ...]) -> tuple[str, ...]:
    """In base's order, because some headers compile only after others."""
    again = new.included
    shared = [
        path for path in old.entries if path in new.headers and (new.headers[path].is_guarded or path not in again)
    ]
    fresh = [path for path in new.entries if path not in old.headers] if new_headers else []
    return tuple(path for path in (*shared, *fresh) if not matches(path, exclude))


def backend_roots(texts: HeaderSet, exclude: tuple[str, ...]) -> tuple[str, ...]:
    """A header that is included only under guards is parsed where those guards let it in."""
    entries = [path for path in texts.entries if not matches(path, exclude)]
    tops = [path for path in entries if path not in texts.included or path in texts.settings.first]
    cyclic = set(entries) - texts.reach([path for path in texts.entries if path not in texts.included] + tops)
    return tuple(path for path in entries if path in cyclic or path in tops)
