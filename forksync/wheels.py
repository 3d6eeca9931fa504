"""Brings wheels into the cache through the user's own package index settings. Nothing in them is run."""

import os
import re
import subprocess
import sys
from pathlib import Path

from forksync import cache
from forksync.errors import ForksyncError

_PIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*==[A-Za-z0-9][A-Za-z0-9.!+_-]*")
# Headers are always parsed for x86-64 Linux, so its wheels are wanted on every machine.
_PLATFORMS = ("manylinux_2_28", "manylinux_2_27", "manylinux2014", "manylinux2010", "manylinux1")


def fetch_wheel(pin: str) -> Path:
    """The cached wheel file for `NAME==VERSION`."""
    _check(pin)

    def fill(folder: Path) -> None:
        download(pin, folder)

    return next(cache.folder_once(cache.area("wheels") / pin.lower(), fill).glob("*.whl"))


def download(pin: str, folder: Path) -> Path:
    _check(pin)
    environment = dict(os.environ)
    if index := environment.get("UV_DEFAULT_INDEX") or environment.get("UV_INDEX_URL"):
        environment.setdefault("PIP_INDEX_URL", re.sub(r"^[\w.-]+=", "", index))  # uv allows NAME=URL
    # The wheel is only unpacked, so what the user's environment may install does not matter.
    environment["PIP_CONSTRAINT"] = os.devnull
    # -P and the working folder keep a checked tree's own pip/ or setup.cfg out of reach.
    command = [sys.executable, "-P", "-m", "pip", "download", "--quiet", "--no-input", "--no-deps"]
    command += ["--disable-pip-version-check", "--only-binary=:all:", "--ignore-requires-python", "--dest", "."]
    command += [f"--platform={platform}_x86_64" for platform in _PLATFORMS]
    done = subprocess.run([*command, pin], cwd=folder, env=environment, capture_output=True, text=True, check=False)
    wheels = list(folder.glob("*.whl"))
    if done.returncode or not wheels:
        lines = done.stderr.strip().splitlines()
        cause = next((line for line in lines if line.startswith("ERROR")), lines[-1] if lines else "no wheel came")
        raise ForksyncError(
            f"Cannot download the wheel {pin}: {cause.removeprefix('ERROR: ')}\n"
            "Check the name and version, and that pip reaches your package index (`pip config list`)."
        )
    return wheels[0]


def _check(pin: str) -> None:
    if not _PIN.fullmatch(pin) or pin.endswith((".whl", ".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz")):
        raise ForksyncError(f"{pin!r} does not name a wheel. Write it as NAME==VERSION.")
