"""Compilers for the kernel tests. They are looked for before a test moves the cache."""

import contextlib
import os
from pathlib import Path

import pytest
from workbench import write_tree

from forksync.run.toolchains.find import MissingToolchain, find_dpcpp, find_nvcc, find_ocloc

FOUND = {}
for variable, find in (("FORKSYNC_DPCPP", find_dpcpp), ("FORKSYNC_NVCC", find_nvcc)):
    with contextlib.suppress(MissingToolchain):
        FOUND[variable] = str(find().compiler)
with contextlib.suppress(MissingToolchain):
    FOUND["FORKSYNC_OCLOC"] = str(find_ocloc().program)


@pytest.fixture
def dpcpp(monkeypatch):
    if "FORKSYNC_DPCPP" not in FOUND:
        give_up = pytest.fail if os.environ.get("FORKSYNC_TESTS_NEED_DPCPP") else pytest.skip
        give_up("needs DPC++: run `forksync kernels install`")
    monkeypatch.setenv("FORKSYNC_DPCPP", FOUND["FORKSYNC_DPCPP"])


@pytest.fixture
def ocloc(dpcpp, monkeypatch):
    if "FORKSYNC_OCLOC" not in FOUND:
        give_up = pytest.fail if os.environ.get("FORKSYNC_TESTS_NEED_DPCPP") else pytest.skip
        give_up("needs ocloc: `forksync doctor` says where to get it")
    monkeypatch.setenv("FORKSYNC_OCLOC", FOUND["FORKSYNC_OCLOC"])
    return FOUND["FORKSYNC_OCLOC"]


@pytest.fixture
def nvcc(monkeypatch):
    if "FORKSYNC_NVCC" not in FOUND:
        pytest.skip("needs nvcc: run `forksync kernels install --target cuda`")
    monkeypatch.setenv("FORKSYNC_NVCC", FOUND["FORKSYNC_NVCC"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def project(tmp_path):
    """Makes a small library with kernels of its own: `name=source`, or `name=(source, more TOML)`."""

    def make(files=None, settings="", folder="project", **kernels) -> Path:
        config, sources = f"[kernels]\n{settings}\n", {}
        for name, entry in kernels.items():
            source, extra = entry if isinstance(entry, tuple) else (entry, "")
            sources[f"kernels/{name}.cpp"] = source
            config += f'[[kernels.kernel]]\nname = "{name}"\nsource = "kernels/{name}.cpp"\n{extra}\n'
        library = {"include/lib.h": "#pragma once\nconstexpr int kAnswer = 42;\n"}
        return write_tree(tmp_path / folder, {**library, **sources, "forksync.toml": config, **(files or {})})

    return make
