"""Installs compilers from conda-forge into the cache, with no conda needed."""

import asyncio
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from forksync.errors import ForksyncError
from forksync.run.targets import Target, parse_targets
from forksync.run.toolchains.find import CUDA_FOLDER, CUDA_VIEW, DPCPP_FOLDER, INSTALLED_MARK, installed, toolchains_dir


@dataclass(frozen=True)
class _Recipe:
    title: str
    folder: str
    specs: tuple[str, ...]
    download_mb: int
    disk_mb: int
    licence: str


# Each compiler is held to a GCC whose standard library it is known to parse.
_DPCPP = _Recipe(
    "Intel DPC++ 2025.3.2 with its CPU device",
    DPCPP_FOLDER,
    ("dpcpp_linux-64=2025.3.2", "gxx_linux-64<17"),
    750,
    3400,
    "Intel's End User License Agreement for Developer Tools, which is not open source (the text is installed in "
    "licensing/compiler)",
)
_CUDA = _Recipe(
    "NVIDIA's CUDA 12.9 compiler tools",
    CUDA_FOLDER,
    ("cuda-version=12.9", "cuda-nvcc-impl", "gxx_impl_linux-64=13"),
    260,
    1200,
    "NVIDIA's CUDA Toolkit End User License Agreement, which is not open source",
)


def install_toolchains(
    targets: Sequence[str] = (),
    *,
    confirm: Callable[[], bool] = lambda: True,
    progress: Callable[[str], None] = lambda _: None,
) -> list[Path]:
    """Install what `targets` (by default `sycl-cpu`) need and the cache lacks, and return the prefixes.

    Sizes and licences go to `progress`, and then `confirm` is asked, before anything is downloaded.
    """
    chosen = parse_targets(targets) or (Target.SYCL_CPU,)
    recipes = [_DPCPP] if any(target.is_sycl for target in chosen) else []
    if any(target.is_nvidia for target in chosen):
        recipes.append(_CUDA)
    root = toolchains_dir().resolve()
    wanted = [recipe for recipe in recipes if not installed(recipe.folder)]
    if wanted and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise ForksyncError(
            "These toolchains are packaged for x86-64 Linux only. Install a compiler yourself and name it in "
            "FORKSYNC_DPCPP or FORKSYNC_NVCC."
        )
    for recipe in wanted:
        progress(
            f"{recipe.title}: about {recipe.download_mb} MB to download from conda-forge, and "
            f"{recipe.disk_mb / 1000:.1f} GB in {root / recipe.folder}. Its licence is {recipe.licence}; "
            "by installing it you accept those terms."
        )
    if wanted and not confirm():
        raise ForksyncError("Nothing was installed. Pass --yes to install without being asked.")
    for recipe in wanted:
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root / f"{recipe.folder}.lock"):
                if not installed(recipe.folder):
                    progress(f"Installing {recipe.title}")
                    _install(recipe, root / recipe.folder)
        except OSError as error:
            raise ForksyncError(f"Cannot install into {root}: {error}. Point FORKSYNC_CACHE_DIR elsewhere.") from error
    return [root / recipe.folder for recipe in recipes]


def install_library(spec: str, progress: Callable[[str], None]) -> Path:
    """The prefix of a small open-source library from conda-forge, which is installed on first use."""
    root = toolchains_dir().resolve()
    recipe = _Recipe(spec, "library-" + re.sub(r"[^\w.]", "-", spec), (spec,), 100, 100, "")
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / f"{recipe.folder}.lock"):
        if not installed(recipe.folder):
            progress(f"Downloading {spec} from conda-forge, once")
            _install(recipe, root / recipe.folder)
    return root / recipe.folder


def _install(recipe: _Recipe, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted installation left
    free_mb = shutil.disk_usage(prefix.parent).free // 10**6
    if free_mb < recipe.disk_mb + recipe.download_mb:
        raise ForksyncError(
            f"{recipe.title} needs {recipe.disk_mb + recipe.download_mb} MB while it installs, and {prefix.parent} has "
            f"{free_mb} MB free. Free some space, or point FORKSYNC_CACHE_DIR at a larger disk."
        )
    with tempfile.TemporaryDirectory(dir=prefix.parent, prefix="download-") as downloads:
        try:
            asyncio.run(_solve_and_link(recipe.specs, prefix, Path(downloads)))
        except Exception as error:  # rattler's errors share no base class
            shutil.rmtree(prefix, ignore_errors=True)
            raise ForksyncError(
                f"Cannot install {recipe.title} from conda-forge: {error}\nCheck the network and run the command again."
            ) from error
    if recipe is _CUDA:
        view = prefix / CUDA_VIEW
        view.mkdir()
        for link in ("bin", "nvvm", "targets/x86_64-linux/include", "targets/x86_64-linux/lib"):
            (view / Path(link).name).symlink_to(f"../{link}")
    (prefix / INSTALLED_MARK).write_text(str(prefix))


async def _solve_and_link(specs: Sequence[str], prefix: Path, downloads: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())
