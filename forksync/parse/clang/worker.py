"""Runs each parse in a process of its own, so that a crash of libclang ends nothing else."""

import ctypes
import functools
import gc
import os
import re
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Snapshot
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.answers import AnswerReader
from forksync.parse.clang.job import MAIN, TREE, Job, Reply, Request, receive, send
from forksync.parse.clang.names import NameReader
from forksync.parse.clang.top import top_level
from forksync.parse.clang.walk import Source, Walker

_ERROR, _TRAIL = 3, 8
_MEMORY_LIMIT = 12 << 30
_PROBE_MEMORY, _PROBE_CPU_SECONDS = 4 << 30, 120


def run(job: Job) -> Snapshot | None:
    @functools.cache
    def path_of(file: int | None) -> str | None:
        name = os.path.normpath(clang.file_name(file)) if file else ""
        return name.removeprefix(TREE) if name.startswith(TREE) else None

    @functools.cache
    def source_of(file: int | None) -> Source | None:
        path = path_of(file)
        if file is None or path is None:
            return None
        data = job.replaced[path].encode() if path in job.replaced else Path(job.folder, path).read_bytes()
        return Source(path, file, data, data.isascii())

    main = f"{MAIN}.{Path(job.save_as).stem}.cpp" if job.save_as else MAIN  # each in a chain needs a name of its own
    files = {main: job.main} | {TREE + path: text for path, text in job.replaced.items()}
    options = clang.KEEP_GOING | clang.SKIP_BODIES * job.skip_bodies | clang.PRECOMPILE * bool(job.save_as)
    unit = clang.parse(main, job.arguments, files, options)
    if unit is None or (job.save_as and clang.save(unit, os.fsencode(job.save_as), 0)):
        return None
    errors = tuple(errors_of(unit, path_of))
    if job.is_probe:
        return Snapshot({}, errors, tuple(AnswerReader(unit, source_of).answers()))
    if job.names:
        return Snapshot({}, errors, meanings=NameReader(unit, source_of).meanings(job.names))
    wanted = job.walk | {error.path for error in errors if error.path} if job.walk is not None else ()
    return Snapshot(Walker(unit, source_of).walk(top_level(unit, path_of), wanted) if wanted else {}, errors)


def errors_of(unit: int, path_of: Callable[[int | None], str | None]) -> Iterator[Diagnostic]:
    """An error inside an SDK is placed at the first line of the tree that led to it."""
    stacks = functools.cache(lambda: clang.inclusion_stacks(unit))
    for diagnostic in clang.each_diagnostic(clang.unit_diagnostics(unit)):
        if clang.severity(diagnostic) < _ERROR:
            continue
        notes = clang.each_diagnostic(clang.notes(diagnostic))
        places = [clang.place(clang.diagnostic_location(item)) for item in (diagnostic, *notes)]
        if in_sdk := path_of(places[0][0]) is None:
            places += stacks().get(places[0][0] or 0, ())
        trail = [(path, line) for file, line, _ in places if (path := path_of(file))] or [("", 0)]
        message = re.sub(r" at /[^()]*:\d+:\d+", "", clang.message(diagnostic)).replace(TREE, "")
        yield Diagnostic(*trail[0], message, _shortened(trail[1:]), in_sdk)


def _shortened(trail: list[tuple[str, int]]) -> tuple[tuple[str, int], ...]:
    """Its start, and one place in every other header: any of them may be where an edit set the error off."""
    kept = {path for path, _ in trail[:_TRAIL]}
    return (*trail[:_TRAIL], *{path: line for path, line in trail[_TRAIL:] if path not in kept}.items())


def main() -> None:
    """Serves jobs until its input ends. Each runs in a fork, which spares it the start of Python and of libclang."""
    gc.disable()
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_LIMIT if hard < 0 else min(hard, _MEMORY_LIMIT), hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGINT, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    _die_with(int(sys.argv[1]))
    os.chdir("/")  # it may outlive the folder that it started in
    while request := receive(sys.stdin.buffer, Request):
        send(sys.stdout.buffer, _in_a_fork(request))


def _in_a_fork(request: Request) -> Reply:
    server, (reading, writing) = os.getpid(), os.pipe()
    if child := os.fork():
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            output = pipe.read()
        return Reply(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), output)
    _die_with(server)
    signal.alarm(request.seconds)
    if request.job.is_probe:
        _limit_probe()
    for stream in (sys.stdout, sys.stderr):  # libclang describes its crashes there
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    try:
        status, output = 0, msgspec.msgpack.encode(run(request.job))
    except Exception:
        status, output = 1, traceback.format_exc().encode()
    with os.fdopen(writing, "wb") as pipe:
        pipe.write(output)
    os._exit(status)  # freeing the unit would take a second


def _limit_probe() -> None:
    """Made-up arguments can send a template into an expansion without end. Processor time does not depend on load."""
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (min(soft, _PROBE_MEMORY), hard))
    signal.setitimer(signal.ITIMER_VIRTUAL, _PROBE_CPU_SECONDS)


def _die_with(parent: int) -> None:
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)


if __name__ == "__main__":
    main()
