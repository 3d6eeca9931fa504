"""What a worker process is asked to parse."""

from msgspec import Struct

# Paths inside the virtual file system, which holds the tree and the SDK and nothing else.
TREE = "/tree/"
MAIN, PRECOMPILED_MAIN = "/unit/main.cpp", "/unit/sdk.cpp"
WORKER = "forksync.parse.clang.worker"


class Job(Struct, frozen=True):
    arguments: tuple[str, ...]
    main: str
    folder: str
    """Where the tree's files really are."""
    replaced: dict[str, str]
    """Files of the tree to read with other text."""
    walk: frozenset[str] | None
    """The headers whose declarations are wanted, besides those with errors. None: only the errors are wanted."""
    skip_bodies: bool = False
    save_as: str = ""
    """Where to keep the parse as a precompiled header."""
