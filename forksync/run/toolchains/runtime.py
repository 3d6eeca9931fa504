"""What a built program needs around it: the SYCL runtime's libraries, and a choice of device."""

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from forksync.run.process import execute
from forksync.run.targets import Target
from forksync.run.toolchains.find import MissingToolchain, Toolchain, find_dpcpp

# The devices that a target takes unless the user narrows them, and those that it never takes.
_SELECTORS = {
    Target.SYCL_INTEL_GPU: ("level_zero:gpu;opencl:gpu", "!*:cpu;!cuda:*;!hip:*"),
    Target.SYCL_NVIDIA: ("cuda:gpu", "!*:cpu;!level_zero:*;!opencl:*;!hip:*"),
}
# The runtime opens these itself, so no program lists them.
_PLUG_INS = {
    Target.SYCL_INTEL_GPU: ("libur_adapter_level_zero*.so.?", "libur_adapter_opencl.so.?", "libsycl-*.spv"),
    Target.SYCL_NVIDIA: ("libur_adapter_cuda.so.?",),
}


def environment(target: Target, libraries: Sequence[str | Path] = ()) -> dict[str, str]:
    """Return a program's environment. The user's libraries come first, so they can supply an adapter for their GPU."""
    folders = [os.environ.get("LD_LIBRARY_PATH"), *libraries]
    settings = {"FORKSYNC_TARGET": str(target)}
    if target.is_sycl:
        with contextlib.suppress(MissingToolchain):
            folders.append(find_dpcpp().libraries)
        settings["ONEAPI_DEVICE_SELECTOR"] = "*:cpu"
    if target in _SELECTORS:
        default, never = _SELECTORS[target]
        settings["ONEAPI_DEVICE_SELECTOR"] = f"{os.environ.get('ONEAPI_DEVICE_SELECTOR') or default};{never}"
    if target is Target.SYCL_INTEL_GPU:
        # Conda's libOpenCL looks for drivers only under the prefix where it was installed, even from inside a bundle.
        chosen = os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH")
        settings["OCL_ICD_VENDORS"] = chosen or "/etc/OpenCL/vendors/"
    if any(folders):
        settings["LD_LIBRARY_PATH"] = ":".join(str(folder) for folder in folders if folder)
    return settings


def copy_runtime(toolchain: Toolchain, built: Path, destination: Path) -> None:
    """Copy those of the toolchain's libraries that the programs in `built` need on a GPU machine with its driver."""
    target, libraries = toolchain.target, toolchain.libraries
    if target not in _PLUG_INS or libraries is None:
        return
    programs = [file for file in built.rglob("*") if file.is_file() and _is_elf(file)]
    plug_ins = [file for pattern in _PLUG_INS[target] for file in libraries.glob(pattern)]
    users = [*programs, *(file for file in plug_ins if file.suffix != ".spv")]
    listing = execute(["ldd", *users], limit=120, env={"LD_LIBRARY_PATH": str(libraries)}, keep=16 << 20).output
    needed = {Path(path) for path in re.findall(r" => (/.+) \(0x", listing)}
    destination.mkdir(parents=True, exist_ok=True)
    for file in {file.name: file for file in (*plug_ins, *needed)}.values():
        if file.parent.resolve() == libraries.resolve():
            shutil.copyfile(file, destination / file.name)


def _is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"
