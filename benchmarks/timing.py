"""Runs forksync as a user does, and takes its wall time and the peak memory of all its processes together."""

import contextlib
import json
import os
import subprocess
import sys
import time

import psutil

from forksync import cache
from forksync.parse.compiler import Compilers

# -P keeps the current folder off the path, so that PYTHONPATH can choose another version of forksync to time.
_PYTHON = (sys.executable, "-P")
_CALL = "import json, sys, forksync; getattr(forksync, sys.argv[1])(**json.loads(sys.argv[2]))"


def start_afresh(folder, config):
    """From here on the cache is a new one in this folder, which holds only the downloads."""
    for profile in config.profiles:
        Compilers(config).compiler(profile)
    (folder / "cache").mkdir(parents=True)
    for area in ("sdk", "wheels", "toolchains", "repos"):
        (folder / "cache" / area).symlink_to(cache.area(area).resolve())
    os.environ["FORKSYNC_CACHE_DIR"] = str(folder / "cache")
    # An installed package has its bytecode, whatever this shell says about writing any.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")


def timed(*arguments, cwd=None, output=os.devnull):
    """Run a command of the CLI. Its JSON goes to `output`."""
    options = "--format", "json", "--output", str(output)
    return _measured([*_PYTHON, "-m", "forksync", *map(str, arguments), *options], cwd, statuses=(0, 1))


def timed_call(function, cwd=None, **keywords):
    """Call a function of the Python API, in a new process."""
    return _measured([*_PYTHON, "-c", _CALL, function, json.dumps(keywords, default=str)], cwd, statuses=(0,))


def _measured(command, cwd, statuses):
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=cwd, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
            except psutil.Error:  # one of them has just ended
                continue
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.25)  # listing processes more often would take a good part of a core
    seconds = time.perf_counter() - start
    if process.returncode not in statuses:
        sys.exit(f"forksync ended with {process.returncode}. Run {command} to see why.")
    return seconds, peak
