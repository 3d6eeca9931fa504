"""The lists that `--list` shows in full."""

from enum import StrEnum


class SyncListing(StrEnum):
    LEFT = "left"
    RESOLVED = "resolved"
    OMITTED = "omitted"
    INCOMING = "incoming"
    CHECK = "check"
    ALL = "all"
