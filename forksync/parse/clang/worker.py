"""Runs each parse in a process of its own, so that a crash of libclang ends nothing else."""

import ctypes
import functools
import gc
import os
import resource
import signal
import sys
import traceback
from pathlib import Path

import msgspec
from msgspec.structs import replace

from forksync.api.model.snapshot import Snapshot
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.answers import AnswerReader
from forksync.parse.clang.errors import WATCH_LINES, errors_of, line_users, path_of
from forksync.parse.clang.job import MAIN, TREE, Job, WorkerReply, WorkerRequest, receive, send
from forksync.parse.clang.names import NameReader
from forksync.parse.clang.program import read_program
from forksync.parse.clang.top import top_level
from forksync.parse.clang.walk import ParsedFile, Walker

_MEMORY_LIMIT = 12 << 30
_PROBE_MEMORY, _PROBE_CPU_SECONDS = 4 << 30, 120


def run(job: Job) -> Snapshot | None:

    @functools.cache
    def source_of(file: int | None) -> ParsedFile | None:
        path = path_of(file)
        if file is None or path is None:
            return None
        data = job.replaced[path].encode() if path in job.replaced else Path(job.folder, path).read_bytes()
        return ParsedFile(path, file, data, data.isascii())

    main = f"{MAIN}.{Path(job.save_as).stem}.cpp" if job.save_as else MAIN  # each in a chain needs a name of its own
    files = {main: WATCH_LINES + job.main} | {TREE + path: text for path, text in job.replaced.items()}
    options = clang.KEEP_GOING | clang.SKIP_BODIES * job.skip_bodies | clang.PRECOMPILE * bool(job.save_as)
    unit = clang.parse(main, job.arguments, files, options)
    if unit is None or (job.save_as and clang.save(unit, os.fsencode(job.save_as), 0)):
        return None
    found = Snapshot({}, tuple(errors_of(unit)), line_users=line_users(unit))
    if job.is_probe:
        return replace(found, answers=tuple(AnswerReader(unit, source_of).answers()))
    if job.names:
        return replace(found, meanings=NameReader(unit, source_of).meanings(job.names))
    wanted = job.walk | {error.path for error in found.errors if error.path} if job.walk is not None else ()
    return replace(found, decls=Walker(unit, source_of).walk(top_level(unit, path_of), wanted)) if wanted else found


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
    while request := receive(sys.stdin.buffer, WorkerRequest):
        send(sys.stdout.buffer, _in_a_fork(request))


def _in_a_fork(request: WorkerRequest) -> WorkerReply:
    server, (reading, writing) = os.getpid(), os.pipe()
    if child := os.fork():
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            output = pipe.read()
        return WorkerReply(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), output)
    _die_with(server)
    signal.alarm(request.seconds)
    if isinstance(request.job, Job) and request.job.is_probe:
        _limit_probe()
    for stream in (sys.stdout, sys.stderr):  # libclang describes its crashes there
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    try:
        result = run(request.job) if isinstance(request.job, Job) else read_program(request.job)
        status, output = 0, b"" if result is None else msgspec.msgpack.encode(result)
    except Exception:
        status, output = 1, traceback.format_exc().encode()
    with os.fdopen(writing, "wb") as pipe:
        pipe.write(output)
    os._exit(status)  # freeing the unit would take a second


def _limit_probe() -> None:
    """Limits a probe's memory and processor time, since made-up arguments can make a template expand without end."""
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
