"""Configures a CMake project without downloading anything, and reads the result through CMake's file API."""

import contextlib
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forksync.run.process import Outcome, execute
from forksync.run.toolchains.find import Toolchain
from forksync.trees import Source, Tree
from forksync.trees.tree import Reading

_API = ".cmake/api/v1"
_ERROR = re.compile(
    r"^CMake Error(?: at (?P<path>.+?):(?P<line>\d+) .*| in .*)?:(?P<text>.*(?:\n(?:  .*)?)*)", re.MULTILINE
)


@dataclass(frozen=True)
class CompiledSource:
    """One source of a target, and how it is compiled."""

    source: str
    defines: tuple[str, ...]
    includes: tuple[str, ...]
    options: tuple[str, ...]


@dataclass(frozen=True)
class BuildTarget:
    name: str
    kind: str
    units: tuple[CompiledSource, ...]
    dependencies: tuple[str, ...]
    artifact: Path | None
    libraries: tuple[str, ...]
    link_options: tuple[str, ...]


@dataclass(frozen=True)
class CMakeCall:
    """A CMake command as it ran."""

    command: str
    arguments: tuple[str, ...]
    file: str
    line: int


@dataclass(frozen=True, eq=False)
class Configurer:
    toolchain: Toolchain
    dummies: Mapping[str, Sequence[str]]
    """For each project that the build would fetch, the targets that it must seem to define."""
    limit: float

    def configure(self, source: Path, build: Path, options: Sequence[str], *, traced: bool = False) -> "Configured":
        for kind in ("codemodel-v2", "cache-v2"):
            (build / _API / "query").mkdir(parents=True, exist_ok=True)
            (build / _API / "query" / kind).touch()
        toolchain = self.toolchain
        words = ["cmake", "-S", str(source), "-B", str(build), "-Wno-dev", "-DCMAKE_BUILD_TYPE=Release"]
        words += [f"-DCMAKE_{'CXX' if toolchain.target.is_sycl else 'CUDA'}_COMPILER={toolchain.compiler}"]
        if host := toolchain.host_compiler:
            words += [f"-DCMAKE_CUDA_HOST_COMPILER={host}", f"-DCMAKE_CXX_COMPILER={host}"]
        words += ["-DFETCHCONTENT_FULLY_DISCONNECTED=ON", "-DCMAKE_POLICY_DEFAULT_CMP0170=OLD", *self._fetched(build)]
        if traced:
            words += ["--trace-format=json-v1", "--trace-expand", f"--trace-redirect={build}/trace"]
        return Configured(build, execute([*words, *options], limit=self.limit, env=toolchain.environment))

    def _fetched(self, build: Path) -> Iterator[str]:
        for name, targets in self.dummies.items():
            folder = build / "dummies" / name
            folder.mkdir(parents=True, exist_ok=True)
            lines = (f"add_library({target} INTERFACE IMPORTED GLOBAL)\n" for target in targets)
            (folder / "CMakeLists.txt").write_text("".join(lines))
            yield f"-DFETCHCONTENT_SOURCE_DIR_{name.upper()}={folder}"


@dataclass(frozen=True)
class Configured:
    build: Path
    outcome: Outcome

    @property
    def succeeded(self) -> bool:
        return self.outcome.status == 0

    def error(self) -> tuple[str, int, str]:
        """The first error's file, line and text."""
        if match := _ERROR.search(self.outcome.output):
            return match["path"] or "", int(match["line"] or 1), " ".join(match["text"].split())[:400]
        return "", 1, f"cmake {self.outcome.ending}"

    def targets(self) -> dict[str, BuildTarget]:
        (model,) = self._replies("codemodel-v2")
        listed = model["configurations"][0]["targets"]
        names = {entry["id"]: entry["name"] for entry in listed}
        replies = (json.loads((self.build / _API / "reply" / entry["jsonFile"]).read_bytes()) for entry in listed)
        return {reply["name"]: self._target(reply, names) for reply in replies}

    def options(self) -> dict[str, str]:
        """The cache's switches and strings, with their values."""
        entries = (entry for reply in self._replies("cache-v2") for entry in reply["entries"])
        return {entry["name"]: entry["value"] for entry in entries if entry["type"] in ("BOOL", "STRING")}

    def calls(self) -> Iterator[CMakeCall]:
        with contextlib.suppress(FileNotFoundError), (self.build / "trace").open(errors="replace") as trace:
            for row in trace:
                with contextlib.suppress(ValueError, KeyError):
                    call = json.loads(row)
                    yield CMakeCall(call["cmd"].lower(), tuple(call["args"]), call["file"], call["line"])

    def test_arguments(self, targets: Sequence[BuildTarget]) -> dict[str, tuple[str, ...]]:
        """For each program that CTest would run, the arguments of its first test."""
        programs = {str(target.artifact): target.name for target in targets if target.artifact}
        for program in map(Path, programs):  # CTest shows no command whose program is missing
            program.parent.mkdir(parents=True, exist_ok=True)
            program.touch(0o755)
        listing = execute(["ctest", "--show-only=json-v1"], limit=120, cwd=self.build, keep=64 << 20).output
        try:
            tests = json.JSONDecoder().raw_decode(listing[listing.index("{") :])[0]["tests"]
        except (ValueError, KeyError):
            return {}
        commands = [test["command"] for test in reversed(tests) if test.get("command")]
        return {programs[command[0]]: tuple(command[1:]) for command in commands if command[0] in programs}

    def _replies(self, kind: str) -> list[Any]:
        return [json.loads(file.read_bytes()) for file in (self.build / _API / "reply").glob(f"{kind}-*.json")]

    def _target(self, reply: Any, names: Mapping[str, str]) -> BuildTarget:
        units = [
            CompiledSource(
                reply["sources"][index]["path"],
                tuple(entry["define"] for entry in group.get("defines", ())),
                tuple(entry["path"] for entry in group.get("includes", ())),
                tuple(
                    word for part in group.get("compileCommandFragments", ()) for word in shlex.split(part["fragment"])
                ),
            )
            for group in reply.get("compileGroups", ())
            for index in group["sourceIndexes"]
        ]
        linked = reply.get("link", {}).get("commandFragments", ())
        return BuildTarget(
            reply["name"],
            reply["type"],
            tuple(units),
            tuple(names[entry["id"]] for entry in reply.get("dependencies", ()) if entry["id"] in names),
            self.build / reply["artifacts"][0]["path"] if reply["type"] == "EXECUTABLE" else None,
            tuple(part["fragment"] for part in linked if part["role"] == "libraries"),
            tuple(word for part in linked if part["role"] == "flags" for word in shlex.split(part["fragment"])),
        )


def whole_tree(source: Source) -> Tree:
    """Return every file of the source. CMake is given a copy of them, since a build may write beside its sources."""
    return source.files(["."], lambda path: True, Reading.LENIENT)


def export(tree: Tree, folder: Path) -> Path:
    tree.write_to(folder)
    for path in tree.blobs:
        if path.endswith((".sh", ".py")):
            (folder / path).chmod(0o755)
    return folder
