"""A profile as a libclang command line, in a file system that holds only the tree and the SDKs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from forksync import cache
from forksync.config import Config
from forksync.lazy import once
from forksync.parse import sdk
from forksync.parse.clang.job import TREE, WORKER
from forksync.parse.clang.native import native_folder
from forksync.progress import Progress, silent

_COMMON = (
    "--target=x86_64-unknown-linux-gnu",
    "-nostdinc",
    "-ferror-limit=0",
    "-fno-spell-checking",
    "-Wno-everything",
    "-Werror=c++11-narrowing",
)
_CUDA = ("-nocudainc", "-nocudalib", "-D_ALLOW_UNSUPPORTED_LIBCPP", "-Xclang", "-target-sdk-version=12.9")
# What clang's driver would do for each GPU language if it found the toolkit itself: flags, and a first header.
_LANGUAGES = {
    "-xcuda": (_CUDA, "__clang_cuda_runtime_wrapper.h"),
    "-xhip": (("-nogpuinc", "-nogpulib"), "__clang_hip_runtime_wrapper.h"),
}


@dataclass(frozen=True)
class Compiler:
    flags: tuple[str, ...]
    prelude: tuple[str, ...]
    """Headers that come before anything of the tree."""
    folders: tuple[Path, ...]

    def arguments(
        self, tree: Path, include_dirs: Sequence[str], overlay: Path, precompiled: Path | None = None
    ) -> tuple[str, ...]:
        """The command line for the tree in this folder. Writes the file `overlay`."""
        mounts = {TREE.rstrip("/"): tree} | {f"/sdk/{number}": folder for number, folder in enumerate(self.folders)}
        system = [f"-isystem{at}" for at in list(mounts)[1:]]
        if precompiled:
            mounts["/precompiled"] = precompiled.parent
            system += ["-Xclang", "-include-pch", "-Xclang", f"/precompiled/{precompiled.name}"]
            system += ["-Xclang", "-fno-validate-pch"]  # its key in the cache stands for the SDK and the flags
        roots = [{"name": at, "type": "directory-remap", "external-contents": str(real)} for at, real in mounts.items()]
        settings = {"version": 0, "fallthrough": False, "use-external-names": False, "roots": roots}
        overlay.write_text(json.dumps(settings, ensure_ascii=False), encoding="utf-8")
        includes = [f"-I{TREE}{folder}".removesuffix("/.") for folder in include_dirs]
        return (*_COMMON, *self.flags, "-ivfsoverlay", str(overlay), *includes, *system)


class Compilers:
    """The compiler of each profile. An SDK is downloaded only when a compiler that needs it is asked for."""

    def __init__(self, config: Config, progress: Progress = silent) -> None:
        self.config, self.progress = config, progress
        self.compiler, self.identity = once(self._compiler), once(self._identity)
        self._sdk_identity = once(lambda name: sdk.identity(name, config.sdk[name]))

    def _compiler(self, name: str) -> Compiler:
        profile, native = self.config.profile[name], native_folder()
        language_flags, wrapper = next((_LANGUAGES[flag] for flag in profile.flags if flag in _LANGUAGES), ((), None))
        flags = [flag for flag in profile.flags if not flag.startswith("-include")]
        flags += [*language_flags, *(f"-D{define}" for define in profile.defines)]
        prelude = [wrapper] if wrapper and profile.sdk else []
        prelude += [flag.removeprefix("-include") for flag in profile.flags if flag.startswith("-include")]
        builtin = native / "resource" / "include"
        folders = [builtin / "cuda_wrappers"] if wrapper else []
        folders += [native / "libcxx", builtin]
        for needed in self._sdks(name):
            folders += sdk.sdk_folders(needed, self.config.sdk[needed], self.progress)
        return Compiler(tuple(flags), tuple(prelude), tuple(folders))

    def _identity(self, name: str) -> str:
        """Everything but the tree that a parse depends on."""
        profile = self.config.profile[name]
        code = cache.code_digest("forksync.parse.parser", WORKER)
        sdks = list(map(self._sdk_identity, self._sdks(name)))
        skips_sdk_bodies = bool(profile.against)
        return cache.digest(
            code, metadata.version("libclang-ng"), profile.flags, profile.defines, skips_sdk_bodies, sdks
        )

    def _sdks(self, name: str) -> list[str]:
        named = self.config.profile[name].sdk
        return [named, "libc"] if named else ["libc"]
