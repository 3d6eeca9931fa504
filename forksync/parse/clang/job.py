"""What a worker process is asked to parse, and how it answers."""

from typing import IO, TypeVar

from msgspec import Struct, msgpack

from forksync.parse.clang.program_job import ProgramJob

T = TypeVar("T")

# Paths inside the virtual file system, which holds the tree and the SDK and nothing else.
TREE = "/tree/"
MAIN = "/unit/main.cpp"
ASKED, FOLLOWED = "asked_", "followed_"
"""A probe's declarations with these prefixes get answers. With FOLLOWED, its calls are traced through the tree."""
WORKER = "forksync.parse.clang.worker"


class Job(Struct, frozen=True, tag=True):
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
    is_probe: bool = False
    """True if answers are wanted. A probe that exhausts its time or its memory counts as a crash."""
    names: tuple[tuple[tuple[str, int], str], ...] = ()


class WorkerRequest(Struct, frozen=True):
    job: Job | ProgramJob
    seconds: int
    """After this long the parse is ended with SIGALRM."""


class WorkerReply(Struct, frozen=True):
    status: int
    """The exit status, or minus the signal that ended the parse."""
    output: bytes
    """The encoded result, or a traceback. Empty if libclang gave up."""


def send(stream: IO[bytes], message: WorkerRequest | WorkerReply) -> None:
    data = msgpack.encode(message)
    stream.write(len(data).to_bytes(8) + data)
    stream.flush()


def receive(stream: IO[bytes], kind: type[T]) -> T | None:
    """Reads one message, or gives None if the other process has ended."""
    size = int.from_bytes(stream.read(8))
    data = stream.read(size)
    return msgpack.decode(data, type=kind) if size and len(data) == size else None
