"""The `[merge]` table of forksync.toml."""

from forksync.config import Config, convert
from forksync.config.model import Table, suggestion
from forksync.errors import ForksyncError

RESOLVERS = ("dropped", "imagined-rename", "copyright", "whitespace", "wrappers", "guards", "additions", "fix")


class MergeSettings(Table, frozen=True):
    resolvers: tuple[str, ...] = RESOLVERS
    dropped: tuple[str, ...] = ()
    """New upstream files that match stay out."""
    dropped_if_gone: tuple[str, ...] = ()
    """Patterns that act like `dropped` if base has matching files and the fork has kept none of them."""
    keep_fork: tuple[str, ...] = ()
    """Files that match stay as the fork has them."""
    accepted_folders: tuple[str, ...] = ()
    """New top-level folders that match do not stop a sync."""
    accepted_licences: tuple[str, ...] = ()
    dropped_licences: tuple[str, ...] = ()
    """Files that would bring one of these into the fork stay out."""
    clients: int = 4
    """How many of the fork's own examples and tests a sync compiles."""
    trend_months: int = 12
    expiring_days: int = 30


def merge_settings(config: Config) -> MergeSettings:
    settings = convert(config.merge, MergeSettings, "[merge] in forksync.toml")
    for name in settings.resolvers:
        if name not in RESOLVERS:
            raise ForksyncError(
                f"[merge] in forksync.toml: there is no resolver {name!r}.{suggestion(name, RESOLVERS)} "
                f"The resolvers are: {', '.join(RESOLVERS)}."
            )
    if not (0 <= settings.trend_months <= 120 and 0 <= settings.expiring_days <= 3650):
        raise ForksyncError("[merge] in forksync.toml: set `trend_months` to 0-120 and `expiring_days` to 0-3650.")
    if settings.clients < 0:
        raise ForksyncError("[merge] in forksync.toml: set `clients` to 0 or more.")
    return settings
