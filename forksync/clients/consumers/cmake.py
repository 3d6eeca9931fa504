"""Compares what base and the fork give a CMake project for CUDA: targets, options, defaults and downloads."""

import shutil
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from forksync import cache
from forksync.clients.consumers.cmake_view import Flags, ProjectView, view_of
from forksync.clients.consumers.outcome import concluded, fault
from forksync.clients.programs.suite import Session
from forksync.clients.request import VerifyRequest
from forksync.clients.results import Cause, ClientKind, ClientResult
from forksync.clients.results import ClientStatus as Status
from forksync.run.compile.configure import Configurer, whole_tree
from forksync.run.targets import Target
from forksync.threads import in_parallel, once
from forksync.trees import Source, Tree
from forksync.trees.tree import Reading

_TOP = "CMakeLists.txt"
_TRUE, _FALSE = ("1", "ON", "YES", "TRUE", "Y"), ("0", "OFF", "NO", "FALSE", "N")


class CMakeConsumers:
    def __init__(self, session: Session, request: VerifyRequest) -> None:
        self._session, self._request = session, request
        self._view, self._tree = once(self._cached_view), once(whole_tree)

    def choose(self) -> list[str]:
        request, names = self._request, list(self._session.settings.consumer)
        if not names or not request.names(_TOP) or request.base.source.file(_TOP) is None:
            return []
        if request.fork.source.file(_TOP) is None and not (request.fork.source.directory or request.fork.source.commit):
            return []  # a wheel carries no build
        other = (request.earlier or request.base).source
        is_unchanged = request.is_by_coverage and build_files_of(other) == build_files_of(request.fork.source)
        return [] if is_unchanged else names

    def judge(self, names: Sequence[str]) -> list[ClientResult]:
        return in_parallel(self._result, names, self._session.jobs)

    def _result(self, name: str) -> ClientResult:
        request, compiler = self._request, self._session.compiler(Target.CUDA)
        result = ClientResult(client=_TOP, kind=ClientKind.CMAKE, variant=name, status=Status.NOT_RUN)
        if compiler.configurer is None or not shutil.which("cmake"):
            reason = compiler.missing or "cmake is not on PATH; install it"
            return replace(result, reason=f"a CUDA project cannot be configured: {reason}", incomplete=True)
        base, fork = (self._view(name, side.source, compiler.configurer) for side in (request.base, request.fork))
        if base.timed_out or fork.timed_out:
            return replace(result, reason="cmake was ended at the time limit", incomplete=True)
        if base.failure:
            return replace(result, status=Status.BROKEN_IN_BASE, reason=base.failure)
        faults, earlier = list(_faults(base, fork)), []
        if faults and request.earlier:
            earlier = list(_faults(base, self._view(name, request.earlier.source, compiler.configurer)))
        return concluded(result, faults, earlier, f"same {len(base.targets)} targets and {len(base.options)} options")

    def _cached_view(self, name: str, source: Source, configurer: Configurer) -> ProjectView:
        consumer, tree = self._session.settings.consumer[name], self._tree(source)
        settings = (configurer.toolchain.identity, dict(configurer.dummies), consumer)
        key = cache.digest("consumer", cache.code_digest(view_of.__module__), settings, tree.digest)
        if (view := cache.load(key, ProjectView)) is None:
            self._session.progress(f"Configuring the CMake project `{name}` against {source.label}")
            view = view_of(tree, consumer, configurer, self._session.new_folder())
            if not view.failure:  # a failure may be this machine's
                cache.store(key, view)
        return view


def build_files_of(source: Source) -> str:
    """Digest CMake's files and the templates for `configure_file`, which `requirements.in` is not."""

    def is_build_file(path: str) -> bool:
        return path.endswith((_TOP, ".cmake", ".in")) and not path.endswith(("requirements.in", "MANIFEST.in"))

    return text_digest(source.files(["."], is_build_file, Reading.LENIENT))


def text_digest(tree: Tree) -> str:
    """Digest the files without their line ends, which a checkout and its commit may have differently."""
    return cache.digest(sorted((path, text.splitlines()) for path, text in tree.read(tree.blobs).items()))


def _faults(base: ProjectView, fork: ProjectView) -> Iterator[Cause]:
    def at(name: str) -> tuple[str, int, str]:
        return *fork.places.get(name, (_TOP, 1)), name

    for name, download in fork.downloads.items():
        if name not in base.downloads:
            message = f"{download.when} needs a download that base does not: `{name}`, from {download.address}"
            yield fault(*download.place, name, message, breaks=True)
    if fork.failure:
        yield fault(*fork.failed_at, "", f"{fork.step} fails: {fork.failure}", breaks=True)
        return
    gone = base.targets.keys() - fork.targets.keys()
    for name in sorted(name for name in gone if base.aliases.get(name) not in gone):
        aliases = "".join(
            f", and so is its alias `{alias}`" for alias in sorted(gone) if base.aliases.get(alias) == name
        )
        yield fault(*at(name), f"the target `{name}` is gone{aliases}", breaks=True)
    for name, flags in base.targets.items():
        for language, changes in _changes_by_language(flags, fork.targets.get(name, {})):
            program = "program" if language == "CUDA" else f"{language} program"
            yield fault(*at(name), f"a {program} that links `{name}` {changes}", breaks=False)
    yield from (fault(*at(name), message, breaks=False) for name, message in _option_changes(base, fork))


def _option_changes(base: ProjectView, fork: ProjectView) -> Iterator[tuple[str, str]]:
    for name, value in base.options.items():
        if name not in fork.options:
            yield name, f"the option `{name}` is gone"
        elif _meaning(value) != _meaning(fork.options[name]):
            yield name, f"`{name}` defaults to {fork.options[name] or 'nothing'}, and in base to {value or 'nothing'}"


def _changes_by_language(old: Flags, new: Flags) -> Iterator[tuple[str, str]]:
    """Yield each change once, under the first language that has it."""
    told = {""}
    for language in sorted(old.keys() & new.keys(), key=lambda name: (" " not in name, name), reverse=True):
        if (changes := _changes(old[language], new[language])) not in told:
            told.add(changes)
            yield language, changes


def _changes(old: frozenset[str], new: frozenset[str]) -> str:
    parts = (("loses", old - new), ("gains", new - old))
    return " and ".join(f"{verb} {' '.join(sorted(flags))}" for verb, flags in parts if flags)


def _meaning(value: str) -> str | bool:
    return value.upper() in _TRUE if value.upper() in (*_TRUE, *_FALSE) else value
