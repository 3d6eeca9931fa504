"""Fixtures that all tests share. The functions behind them are in `workbench`."""

import os
from pathlib import Path

import pytest
import workbench

# With it, each of the thousands of processes that tests start would compile the package again.
_NO_BYTECODE = "PYTHONDONTWRITEBYTECODE"


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory) -> Path:
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _isolated(request, monkeypatch, tmp_path, shared_cache):
    """Each test starts in an empty folder, away from the user's git settings. Only `real` ones use the user's cache."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "CI_")) or name in ("FORCE_COLOR", "GIT_DIR", "GIT_INDEX_FILE", _NO_BYTECODE):
            monkeypatch.delenv(name)
    workbench.stamp_system_headers_once()
    for name, value in workbench.GIT_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    if not request.node.get_closest_marker("real"):
        monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(shared_cache))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cold_cache(_isolated, tmp_path_factory, monkeypatch) -> Path:
    """An empty cache of the test's own."""
    folder = tmp_path_factory.mktemp("cold-cache")
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def upstream(tmp_path) -> workbench.Repo:
    """A repository with one header, tagged v1.0.0."""
    repo = workbench.Repo.create(tmp_path / "upstream", {"include/lib.h": workbench.LIBRARY})
    repo.git("tag", "v1.0.0")
    return repo


@pytest.fixture
def fork(upstream, tmp_path) -> workbench.Repo:
    """A clone of `upstream`, which is its remote of that name."""
    return upstream.clone(tmp_path / "fork", "--origin", "upstream")
