import itertools

import pytest
from workbench import write_tree

from forksync.config import load_config
from forksync.gate.context import Context
from forksync.parse.workers import Workers
from forksync.trees import open_source


class Trees:
    """Writes trees of headers below include/, each with `#pragma once` as its first line."""

    def __init__(self, folder):
        self._folder, self._numbers = folder, itertools.count()

    def make(self, files, config=""):
        files = {"lib.h": files} if isinstance(files, str) else files
        headers = {f"include/{name}": f"#pragma once\n{text}\n" for name, text in files.items()}
        source = open_source(write_tree(self._folder / str(next(self._numbers)), headers | {"forksync.toml": config}))
        self.comparer = Context().comparer(load_config(source))
        return source.tree(["include"])

    def diff(self, old, new, config=""):
        trees = self.make(old), self.make(new, config)
        return self.comparer.divergence(*trees)

    def serious(self, old, new, config=""):
        return [one for one in self.diff(old, new, config).findings if one.severity != "note"]


@pytest.fixture
def trees(tmp_path):
    return Trees(tmp_path)


@pytest.fixture
def jobs(monkeypatch):
    """Every parse that is run."""
    found, run = [], Workers.run
    monkeypatch.setattr(Workers, "run", lambda self, job, *weight: found.append(job) or run(self, job, *weight))
    return found


@pytest.fixture
def backend():
    """A config with a host and a device profile for upstream, and the same two for a backend."""
    return """
profiles = ["cxx", "gpu", "xe", "xe-gpu"]
profile.gpu = { defines = ["ARCH=900"], device = true }
profile.xe = { against = "cxx", defines = ["XE"] }
profile.xe-gpu = { against = "cxx", defines = ["XE", "XE_DEVICE"], device = true }
api.guards = ["ARCH", "XE_ARCH"]
equivalents = { "xe::queue *" = "Stream" }
wrappers = { "ThreadX()" = "thread.x", "ThreadY()" = "thread.y" }
"""
