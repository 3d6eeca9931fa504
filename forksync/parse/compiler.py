"""A profile as a libclang command line, in a file system that holds only the tree and the SDKs."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from msgspec.structs import replace

from forksync import cache
from forksync.config import Config
from forksync.config.model import Profile
from forksync.cxx.directives import may_test
from forksync.parse import sdk
from forksync.parse.clang.job import TREE, WORKER
from forksync.parse.clang.native import native_folder
from forksync.progress import Progress, silent
from forksync.shipped import shipped
from forksync.threads import once

_COMMON = (
    "--target=x86_64-unknown-linux-gnu",
    "-nostdinc",
    "-ferror-limit=0",
    "-fno-spell-checking",
    "-Wno-everything",
    "-Werror=c++11-narrowing",
    # Base and the fork are parsed at different times.
    '-D__DATE__="Jan  1 1970"',
    '-D__TIME__="00:00:00"',
    '-D__TIMESTAMP__="Thu Jan  1 00:00:00 1970"',
)
# A parse reports `__LINE__` by this warning. It comes last, so that no profile turns it off.
_LINE_WARNING = "-Wdeprecated-pragma"
_CUDA = ("-nocudainc", "-nocudalib", "-D_ALLOW_UNSUPPORTED_LIBCPP", "-Xclang", "-target-sdk-version=12.9")
# What clang's driver would do for each GPU language if it found the toolkit itself: flags, and a first header.
_LANGUAGES = {
    "-xcuda": (_CUDA, "__clang_cuda_runtime_wrapper.h"),
    "-xhip": (("-nogpuinc", "-nogpulib"), "__clang_hip_runtime_wrapper.h"),
}
_NVRTC = ("--target=nvptx64-nvidia-cuda", "-xc++", "-fno-exceptions", "-fno-builtin")
_GPU = re.compile(r"--(cuda-gpu|offload)-arch=sm_(?P<number>\d+)(?P<suffix>[af]?)")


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
        return (*_COMMON, *self.flags, _LINE_WARNING, "-ivfsoverlay", str(overlay), *includes, *system)


class _Profiles(dict[str, Profile]):
    """The config's profiles. Variants are found by name, and are never listed."""

    def __init__(self, listed: Mapping[str, Profile]) -> None:
        super().__init__(listed)
        self.variants: dict[str, Profile] = {}

    def __missing__(self, name: str) -> Profile:
        return self.variants[name]


class Compilers:
    """The compiler of each profile. An SDK is downloaded only when a compiler that needs it is asked for."""

    def __init__(self, config: Config, progress: Progress = silent) -> None:
        self._profiles = _Profiles(config.profile)
        self.config, self.progress = replace(config, profile=self._profiles), progress
        self.compiler, self.identity = once(self._compiler), once(self._identity)
        self._sdk_identity = once(lambda name: sdk.identity(name, config.sdk[name]))

    def variant(self, parent: str, gpu: str | None = None, defines: Sequence[str] = ()) -> str:
        """The name of a profile like `parent`, for another GPU or with more macros."""
        profile = self.config.profile[parent]
        flags = tuple(f"--cuda-gpu-arch={gpu}" if gpu and _GPU.fullmatch(flag) else flag for flag in profile.flags)
        name = f"{parent} with {' '.join([*filter(None, [gpu]), *(f'-D{define}' for define in defines)])}"
        self._profiles.variants[name] = replace(profile, flags=flags, defines=(*profile.defines, *defines))
        return name

    def sdk_macros(self, name: str) -> frozenset[str]:
        """The macros that the headers of a profile's SDK and of the C++ library test or define."""
        needed, native = self.config.profile[name].sdk, native_folder()
        known = _macros_in(metadata.version("libclang-ng"), lambda: _files_in([native / "libcxx", native / "resource"]))
        if needed:
            known |= _macros_in(
                self._sdk_identity(needed),
                lambda: _files_in(sdk.sdk_folders(needed, self.config.sdk[needed], self.progress)),
            )
        return known

    def upstream_macros(self, profiles: Sequence[str]) -> Callable[[set[str]], set[str]]:
        """Gives a function that picks the macros known to the C library or to the SDKs of the upstream `profiles`."""
        own = [name for name in profiles if not self.config.profile[name].against]

        def known(names: set[str]) -> set[str]:
            of_the_sdks = {name for profile in own for name in names & self.sdk_macros(profile)}
            return of_the_sdks | (names & self._libc_macros())

        return known

    def _libc_macros(self) -> frozenset[str]:
        """Gives the C library's macros. It reads only libc's own folders, as other libraries may lie beside them."""

        def files() -> Iterator[Path]:
            for folder in sdk.sdk_folders("libc", self.config.sdk["libc"], self.progress):
                yield from (file for pattern in ("*.h", "bits/*.h", "sys/*.h") for file in folder.glob(pattern))

        return _macros_in(self._sdk_identity("libc"), files)

    def _compiler(self, name: str) -> Compiler:
        profile, native = self.config.profile[name], native_folder()
        language_flags, wrapper = next((_LANGUAGES[flag] for flag in profile.flags if flag in _LANGUAGES), ((), None))
        flags = [*_clang_flags(profile), *language_flags, *(f"-D{define}" for define in profile.defines)]
        prelude = [wrapper] if wrapper and profile.sdk else []
        builtin = native / "resource" / "include"
        folders = [builtin / "cuda_wrappers"] if wrapper else []
        if profile.compiler != "nvrtc":
            folders += [native / "libcxx", builtin]
        for needed in self._sdks(name):
            folders += sdk.sdk_folders(needed, self.config.sdk[needed], self.progress)
        if profile.compiler != "clang":
            prelude.append(_prelude(profile).name)
            folders.append(_prelude(profile).parent)
        prelude += [flag.removeprefix("-include") for flag in profile.flags if flag.startswith("-include")]
        return Compiler(tuple(flags), tuple(prelude), tuple(folders))

    def _identity(self, name: str) -> str:
        """Gives a digest of everything but the tree that a parse under this profile depends on."""
        profile = self.config.profile[name]
        code = cache.code_digest("forksync.parse.parser", WORKER), metadata.version("libclang-ng"), _preludes_digest()
        sdks = list(map(self._sdk_identity, self._sdks(name)))
        skips_sdk_bodies = bool(profile.against)
        return cache.digest(code, profile.compiler, profile.flags, profile.defines, skips_sdk_bodies, sdks)

    def _sdks(self, name: str) -> list[str]:
        profile = self.config.profile[name]
        return [*filter(None, [profile.sdk]), *([] if profile.compiler == "nvrtc" else ["libc"])]


def _files_in(folders: Sequence[Path]) -> Iterator[Path]:
    return (Path(entry.path) for folder in folders for entry in sdk.files_in(folder))


def _macros_in(identity: object, files: Callable[[], Iterable[Path]]) -> frozenset[str]:
    def search() -> frozenset[str]:
        return frozenset(name for file in files() if file.is_file() for name in may_test(file.read_text("latin-1")))

    return cache.remember(cache.digest("SDK macros", cache.code_digest(__name__), identity), frozenset[str], search)


def _prelude(profile: Profile) -> Path:
    return shipped("rules") / "presets" / "preludes" / f"forksync_{profile.compiler}.h"


@functools.cache
def _preludes_digest() -> str:
    return cache.digest([file.read_bytes() for file in sorted(shipped("rules").glob("presets/preludes/*.h"))])


def _clang_flags(profile: Profile) -> list[str]:
    """The profile's flags as libclang takes them, after the macros that NVIDIA's compilers derive from them."""
    flags = [flag for flag in profile.flags if not flag.startswith("-include")]
    gpus = list(filter(None, map(_GPU.fullmatch, flags)))
    if profile.compiler == "nvrtc":
        flags = [*_NVRTC, *(flag for flag in flags if not flag.startswith(("--cuda-", "--offload-")))]
    else:
        # A family differs from its first member only in macros, and libclang has no name for it.
        flags = [flag.removesuffix("f") if _GPU.fullmatch(flag) else flag for flag in flags]
    is_device = profile.compiler == "nvrtc" or not {"--cuda-device-only", "--offload-device-only"}.isdisjoint(flags)
    macros = _architecture_macros(gpus[-1]["number"], gpus[-1]["suffix"], is_device) if gpus else []
    return [*(f"-D{macro}" for macro in macros), *flags]


def _architecture_macros(number: str, suffix: str, is_device: bool) -> list[str]:
    macros = [f"__CUDA_ARCH_LIST__={number}0"]
    if is_device:
        macros += [f"__CUDA_ARCH__={number}0"]
        if suffix:
            macros.append(f"__CUDA_ARCH_FAMILY_SPECIFIC__={number}0")
        if suffix == "a":
            macros += [f"__CUDA_ARCH_SPECIFIC__={number}0", f"__CUDA_ARCH_FEAT_SM{number}_ALL"]
    return macros
