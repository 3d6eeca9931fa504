"""A profile as a libclang command line, in a file system that holds only the tree and the SDKs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from forksync import cache
from forksync.config import Config
from forksync.parse import sdk
from forksync.parse.clang.job import TREE
from forksync.parse.clang.native import native_folder
from forksync.progress import Progress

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
        own = [f"-I{TREE}{folder}".removesuffix("/.") for folder in include_dirs]
        return (*_COMMON, *self.flags, "-ivfsoverlay", str(overlay), *own, *system)


def compiler_for(config: Config, name: str, progress: Progress) -> Compiler:
    profile, native = config.profile[name], native_folder()
    own_flags, wrapper = next((_LANGUAGES[flag] for flag in profile.flags if flag in _LANGUAGES), ((), None))
    flags = [flag for flag in profile.flags if not flag.startswith("-include")]
    flags += [*own_flags, *(f"-D{define}" for define in profile.defines)]
    prelude = [flag.removeprefix("-include") for flag in profile.flags if flag.startswith("-include")]
    builtin = native / "resource" / "include"
    folders = [builtin / "cuda_wrappers"] if wrapper else []
    folders += [native / "libcxx", builtin]
    for needed in _sdks(config, name):
        folders += sdk.sdk_folders(needed, config.sdk[needed], progress)
    return Compiler(tuple(flags), (*([wrapper] if wrapper and profile.sdk else []), *prelude), tuple(folders))


def compiler_identity(config: Config, name: str) -> str:
    """Everything but the tree that a parse depends on."""
    profile = config.profile[name]
    sdks = [sdk.identity(needed, config.sdk[needed]) for needed in _sdks(config, name)]
    code = cache.code_digest(__name__, "forksync.parse.clang.worker")
    return cache.digest(code, metadata.version("libclang-ng"), profile.flags, profile.defines, sdks)


def _sdks(config: Config, name: str) -> list[str]:
    own = config.profile[name].sdk
    return [own, "libc"] if own else ["libc"]
