"""Configures a small project that uses the library, and records what CMake gives that project."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forksync.clients.settings import Consumer
from forksync.run.compile.configure import BuildTarget, CMakeCall, Configured, Configurer, export
from forksync.run.process import execute
from forksync.trees import Tree

Place = tuple[str, int]
Flags = dict[str, frozenset[str]]
"""The flags for compiling and linking a program, by its language: "CUDA", or "Debug CUDA" in a Debug build."""
_LANGUAGES = {"cu": "CUDA", "cpp": "C++", "c": "C"}
_USER = "forksync_uses_"
# The file API lists no interface or imported target, so each library gets a user in each language, which it lists.
_PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX CUDA)
include(CheckLanguage)
check_language(C)
set(forksync_suffixes cu cpp)
if(CMAKE_C_COMPILER)
  enable_language(C)
  list(APPEND forksync_suffixes c)
endif()
function(use_libraries folder)
  get_property(built DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  get_property(folders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(target IN LISTS built ARGN)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "(INTERFACE|STATIC|SHARED)_LIBRARY")
      string(REPLACE "::" "." name ${target})
      foreach(suffix IN LISTS forksync_suffixes)
        add_executable(%(user)s${name}.${suffix} EXCLUDE_FROM_ALL main.${suffix})
        target_link_libraries(%(user)s${name}.${suffix} PRIVATE ${target})
      endforeach()
    endif()
  endforeach()
  foreach(inner IN LISTS folders)
    use_libraries("${inner}")
  endforeach()
endfunction()
%(use)s
get_property(imported DIRECTORY PROPERTY IMPORTED_TARGETS)
use_libraries("${CMAKE_CURRENT_SOURCE_DIR}" ${imported})
"""
_DOWNLOADS = ("fetchcontent_declare", "externalproject_add")
_ADDRESSES = ("GIT_REPOSITORY", "URL", "SVN_REPOSITORY", "HG_REPOSITORY")


class Download(Struct, frozen=True):
    place: Place
    address: str
    when: str


class ProjectView(Struct, frozen=True):
    failure: str | None = None
    failed_at: Place = ("CMakeLists.txt", 1)
    step: str = "configuring"
    """The step that failed, if `failure` is set."""
    timed_out: bool = False
    targets: dict[str, Flags] = {}
    """Each library and alias, with the flags that a program gets by linking it."""
    aliases: dict[str, str] = {}
    options: dict[str, str] = {}
    downloads: dict[str, Download] = {}
    places: dict[str, Place] = {}
    """Where each target and option is defined."""


def view_of(tree: Tree, consumer: Consumer, configurer: Configurer, scratch: Path) -> ProjectView:
    root, prefix, project = export(tree, scratch / "tree"), scratch / "prefix", scratch / "consumer"
    folders = {str(root): "", str(prefix): "<prefix>", str(scratch): "<build>"}
    calls: list[CMakeCall] = []
    options, use = list(consumer.options), f'add_subdirectory("{root}" library)'
    if consumer.package:
        library = configurer.configure(
            root, scratch / "library", [*options, f"-DCMAKE_INSTALL_PREFIX={prefix}"], traced=True
        )
        calls += _own_calls(library, root)
        if not library.succeeded:
            return _failed(library, calls, root, folders)
        installed = Configured(library.build, execute(["cmake", "--install", library.build], limit=configurer.limit))
        if not installed.succeeded:
            return replace(_failed(installed, calls, root, folders), step="installing with nothing built")
        options, use = [f"-DCMAKE_PREFIX_PATH={prefix}"], f"find_package({consumer.package} REQUIRED)"
    project.mkdir()
    for suffix in _LANGUAGES:
        (project / f"main.{suffix}").write_text("int main() {}\n")
    (project / "CMakeLists.txt").write_text(_PROJECT % {"user": _USER, "use": use})
    configured = configurer.configure(project, scratch / "build", options, traced=True)
    own = _own_calls(configured, prefix if consumer.package else root)
    if not configured.succeeded:
        return _failed(configured, [*calls, *own], root, folders)
    places, values = dict(_definitions([*calls, *own])), configured.options()
    targets = _targets(configured, own, folders)
    debug = configurer.configure(project, configured.build, [*options, "-DCMAKE_BUILD_TYPE=Debug"])
    if not debug.succeeded:
        return replace(_failed(debug, [*calls, *own], root, folders), step="configuring for Debug")
    for name, flags in _targets(debug, own, folders).items():
        targets.get(name, {}).update((f"Debug {language}", found) for language, found in flags.items())
    return ProjectView(
        targets=targets,
        aliases={call.arguments[0]: call.arguments[-1] for call in own if call.arguments[1:2] == ("ALIAS",)},
        options={name: _shown(value, folders) for name, value in values.items() if name in places},
        downloads=dict(_downloads([*calls, *own])),
        places=places,
    )


def _own_calls(configured: Configured, root: Path) -> list[CMakeCall]:
    """Return the CMake calls made in the library's files, with paths relative to its root."""
    inside = (call for call in configured.calls() if call.file.startswith(f"{root}/"))
    return [CMakeCall(call.command, call.arguments, call.file.removeprefix(f"{root}/"), call.line) for call in inside]


def _failed(configured: Configured, calls: Sequence[CMakeCall], root: Path, folders: Mapping[str, str]) -> ProjectView:
    path, line, text = configured.error()
    path = path.removeprefix(f"{root}/")
    place = (path, line) if any((call.file, call.line) == (path, line) for call in calls) else ProjectView().failed_at
    downloads = dict(_downloads(calls))
    return ProjectView(_shown(text, folders), place, timed_out=configured.outcome.timed_out, downloads=downloads)


def _targets(configured: Configured, calls: Sequence[CMakeCall], folders: Mapping[str, str]) -> dict[str, Flags]:
    targets: dict[str, Flags] = {}
    for name, user in configured.targets().items():
        if name.startswith(_USER):
            library, _, suffix = name.removeprefix(_USER).rpartition(".")
            flags = frozenset(_shown(flag, folders) for flag in _flags(user))
            targets.setdefault(library, {})[_LANGUAGES[suffix]] = flags
    added = [call.arguments for call in calls if call.command == "add_library" and call.arguments]
    named = {words[0]: targets[key] for words in added if (key := words[0].replace("::", ".")) in targets}
    return named | {words[0]: {} for words in added if words[1:2] == ("ALIAS",) and words[-1] in named}


def _flags(user: BuildTarget) -> Iterator[str]:
    unit, *added = sorted(user.units, key=lambda unit: not unit.source.startswith("main."))
    yield from (*unit.options, *(f"-D{item}" for item in unit.defines), *(f"-I{item}" for item in unit.includes))
    yield from (other.source for other in added)
    libraries = (word for part in user.libraries for word in shlex.split(part))
    yield from (word for word in libraries if not word.startswith("-Wl,-rpath"))
    yield from (f"{word} (to link)" for word in user.link_options)


def _definitions(calls: Sequence[CMakeCall]) -> Iterator[tuple[str, Place]]:
    for call in reversed(calls):
        is_option = call.command == "option" or (call.command == "set" and "CACHE" in call.arguments)
        if call.arguments and (is_option or call.command == "add_library"):
            yield call.arguments[0], (call.file, call.line)


def _downloads(calls: Sequence[CMakeCall]) -> Iterator[tuple[str, Download]]:
    fetched = {
        name.lower()
        for call in calls
        if call.command in ("fetchcontent_makeavailable", "fetchcontent_populate")
        for name in call.arguments
    }
    for call in calls:
        words, place = call.arguments, (call.file, call.line)
        address = next((words[at + 1] for at, word in enumerate(words[:-1]) if word in _ADDRESSES), "")
        if call.command == "file" and words[:1] == ("DOWNLOAD",):
            yield words[1].rpartition("/")[2], Download(place, words[1], "configuring")
        elif call.command == _DOWNLOADS[0] and words[0].lower() in fetched and _is_remote(address):
            yield words[0], Download(place, address, "configuring")
        elif call.command == _DOWNLOADS[1] and _is_remote(address):
            yield words[0], Download(place, address, "building")


def _is_remote(address: str) -> bool:
    return ":" in address and not address.startswith(("file:", "/"))


def _shown(text: str, folders: Mapping[str, str]) -> str:
    for real, shown in folders.items():
        text = text.replace(f"{real}/", f"{shown}/" if shown else "").replace(real, shown or ".")
    return text
