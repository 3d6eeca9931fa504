"""Finds DPC++, nvcc, and the CUDA tools that DPC++ needs for NVIDIA."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from forksync.cache import cache_dir
from forksync.run.process import execute
from forksync.run.targets import Target

DPCPP_FOLDER = "dpcpp-2025.3.2"
CUDA_FOLDER = "cuda-12.9"
DEFAULT_CUDA_ARCH = "sm_90"
INSTALLED_MARK = "forksync-installed"
CUDA_VIEW = "toolkit"
"""A folder of links, inside the installed CUDA tools, laid out as NVIDIA's own installer would."""


class MissingToolchain(Exception):
    """This machine cannot compile for a target. The message says what to do."""


@dataclass(frozen=True)
class Toolchain:
    target: Target
    compiler: Path
    version: str
    identity: str
    """A string that changes whenever the same command might give another binary."""
    libraries: Path | None = None
    """Where the SYCL runtime lies."""
    cuda_path: Path | None = None
    host_compiler: Path | None = None
    settings_file: Path | None = None
    """The file that points conda's DPC++ to the GCC beside it. Without it, DPC++ takes the machine's."""

    @property
    def environment(self) -> dict[str, str]:
        """Puts conda's bundled `ld` on PATH, where DPC++ looks for it, and sets English messages, which are parsed."""
        bundled_tools = [str(folder) for folder in self.compiler.parent.parent.glob("*-conda-linux-gnu/bin")]
        variables = {"PATH": os.pathsep.join([*bundled_tools, os.environ.get("PATH", os.defpath)]), "LC_ALL": "C"}
        if self.settings_file:
            variables["ICPXCFG"] = str(self.settings_file)
        return variables


@dataclass(frozen=True)
class Ocloc:
    """Intel's offline compiler, which turns SPIR-V into a GPU's machine code."""

    program: Path
    version: str
    identity: str


class BrokenToolchain(MissingToolchain):
    """A tool was named or is there, and does not work."""


def toolchains_dir() -> Path:
    return cache_dir() / "toolchains"


def installed(folder: str) -> Path | None:
    """Return the toolchain's prefix if it was fully installed at this very path. Conda's files cannot be moved."""
    prefix = toolchains_dir().resolve() / folder
    try:
        return prefix if (prefix / INSTALLED_MARK).read_text() == str(prefix) else None
    except OSError:
        return None


def find_toolchain(target: Target) -> Toolchain:
    if not target.is_sycl:
        return find_nvcc()
    dpcpp = find_dpcpp(target)
    if not target.is_nvidia:
        return dpcpp
    path, release = find_cuda_for_sycl()
    version = f"{dpcpp.version}, CUDA {release}"
    return replace(dpcpp, version=version, identity=dpcpp.identity + release, cuda_path=path)


def find_dpcpp(target: Target = Target.SYCL_CPU) -> Toolchain:
    names = ("bin/icpx", "bin/clang++")
    oneapi = [os.environ.get("CMPLR_ROOT"), "/opt/intel/oneapi/compiler/latest", os.environ.get("CONDA_PREFIX")]
    # The open-source DPC++ is a clang++ that lies beside sycl-ls.
    places = [shutil.which("icpx"), _prefix_of(shutil.which("sycl-ls")), installed(DPCPP_FOLDER), *oneapi]
    for compiler in _candidates("FORKSYNC_DPCPP", names, places):
        libraries = compiler.resolve().parent.parent / "lib"
        if any(libraries.glob("libsycl.so*")) and (banner := _banner(compiler)):
            beside = next(compiler.resolve().parent.glob("*-conda-linux-gnu-icpx.cfg"), None)
            settings = Path(os.environ["ICPXCFG"]) if os.environ.get("ICPXCFG") else beside
            identity = _stamp(compiler, f"{banner} {settings}")
            return Toolchain(target, compiler, banner.splitlines()[0], identity, libraries, settings_file=settings)
    raise _missing("DPC++", "FORKSYNC_DPCPP", target)


def find_gcc_host(dpcpp: Toolchain) -> Toolchain:
    """Find the g++ that was installed with DPC++, or else the machine's, for a SYCL program's host code."""
    compiler = next(dpcpp.compiler.parent.glob("*-conda-linux-gnu-g++"), None) or Path(shutil.which("g++") or "g++")
    if (banner := _banner(compiler)) is None:
        raise MissingToolchain("no g++ was found")
    return replace(dpcpp, compiler=compiler, version=banner.splitlines()[0], identity=_stamp(compiler, banner))


def find_nvcc() -> Toolchain:
    places = [shutil.which("nvcc"), installed(CUDA_FOLDER), *_cuda_homes()]
    for compiler in _candidates("FORKSYNC_NVCC", ("bin/nvcc",), places):
        if banner := _banner(compiler):
            # conda installs a host compiler beside nvcc, under a name that ends like this.
            host = next(compiler.parent.glob("*-conda-linux-gnu-g++"), None)
            host_banner = _banner(host or Path(os.environ.get("NVCC_CCBIN") or "g++")) or ""
            release = re.search(r"V(\d[\d.]*)", banner)
            version = f"nvcc {release[1]}" if release else banner.splitlines()[0]
            return Toolchain(Target.CUDA, compiler, version, _stamp(compiler, banner + host_banner), host_compiler=host)
    raise _missing("nvcc", "FORKSYNC_NVCC", Target.CUDA)


def find_ocloc() -> Ocloc:
    named = os.environ.get("FORKSYNC_OCLOC")
    program = next(_candidates("FORKSYNC_OCLOC", ("ocloc", "bin/ocloc"), [shutil.which("ocloc")]), None)
    if program is None and named:
        raise BrokenToolchain(f"FORKSYNC_OCLOC={named} holds no ocloc; correct it, or unset it")
    if program is None:
        raise MissingToolchain(
            "no ocloc was found; install a recent `intel-ocloc` from Intel's packages or your distribution's, "
            "or set FORKSYNC_OCLOC to it"
        )
    if (banner := _banner(program)) is None:
        raise BrokenToolchain(f"`{program} --version` fails; install `intel-ocloc` again")
    return Ocloc(program, f"ocloc {banner.splitlines()[0]}", _stamp(program, banner))


def find_cuda_for_sycl() -> tuple[Path, str]:
    """Find a CUDA toolkit and its release. It must be older than 13, whose `fatbinary` rejects DPC++'s options."""
    prefix = installed(CUDA_FOLDER)
    places = [prefix and prefix / CUDA_VIEW, *_cuda_homes(), *sorted(Path("/usr/local").glob("cuda-12*"), reverse=True)]
    for ptxas in _candidates("FORKSYNC_CUDA_PATH", ("bin/ptxas",), places):
        home = ptxas.parent.parent
        release = re.search(r"release (\d+)\.\d+", _banner(ptxas) or "")
        if release and int(release[1]) < 13 and (home / "nvvm/libdevice").is_dir():
            return home, release[0].removeprefix("release ")
    raise _missing("CUDA 12 toolkit", "FORKSYNC_CUDA_PATH", Target.SYCL_NVIDIA)


def default_cuda_arch() -> str:
    """The architecture of this machine's first NVIDIA GPU, if it has one."""
    outcome = execute(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"], limit=30)
    match = re.match(r"(\d+)\.(\d)\s", outcome.output) if outcome.status == 0 else None
    return f"sm_{match[1]}{match[2]}" if match else DEFAULT_CUDA_ARCH


def _cuda_homes() -> list[str | None]:
    return [os.environ.get("CUDA_PATH"), os.environ.get("CUDA_HOME"), "/usr/local/cuda"]


def _prefix_of(program: str | None) -> Path | None:
    return Path(program).parent.parent if program else None


def _candidates(variable: str, names: tuple[str, ...], places: list[str | Path | None]) -> Iterator[Path]:
    """Yield the programs to try. Each place is a program or a prefix; if `variable` is set, it is the only place."""
    for place in filter(None, [os.environ[variable]] if os.environ.get(variable) else places):
        path = Path(place).expanduser().absolute()
        for program in [path / name for name in names] if os.path.isdir(path) else [path]:  # noqa: PTH112
            if os.access(program, os.X_OK):
                yield program


def _missing(what: str, variable: str, target: Target) -> MissingToolchain:
    install = f"forksync kernels install --target {target}"
    if named := os.environ.get(variable):
        return MissingToolchain(
            f"{variable}={named} holds no working {what}; correct it, or unset it and run `{install}`"
        )
    return MissingToolchain(f"no {what} was found; run `{install}`, or set {variable} to its folder")


def _stamp(compiler: Path, banner: str) -> str:
    return f"{compiler.resolve()} {compiler.stat().st_size} {banner}"


def _banner(program: Path) -> str | None:
    path = shutil.which(program)
    return _cached_banner(path, Path(path).stat().st_mtime_ns) if path else None


@cache
def _cached_banner(program: str, _modified: int) -> str | None:
    outcome = execute([program, "--version"], limit=60)
    return outcome.output.strip() or None if outcome.status == 0 else None
