"""A small CUDA library with examples, and its fork."""

import contextlib

import pytest
from workbench import Repo

from forksync.run.toolchains.find import MissingToolchain, find_nvcc

NVCC = None
with contextlib.suppress(MissingToolchain):  # before a test moves the cache
    NVCC = str(find_nvcc().compiler)

LIBRARY = """\
#pragma once
#ifndef __CUDACC__
#define __host__
#define __device__
#define __global__
#endif
namespace lib {
template <class T> __host__ __device__ T scaled(T q, T scale, T zero) {
  return q * scale + zero;
}
template <class T> __host__ __device__ T unused(T q) {
  return q + 1;
}
struct Atom { int with(int n) const { return n; } };
template <class A> struct Tiled : A {};
}
"""
FILES = {
    "include/lib.h": LIBRARY,
    "examples/device.cu": "#include <lib.h>\n__global__ void kernel(float* x) { *x = lib::scaled(*x, x[1], x[2]); }\n",
    "examples/tiled.cu": "#include <lib.h>\nint main() { return lib::Tiled<lib::Atom>{}.with(0); }\n",
    "examples/tiled_too.cu": "#include <lib.h>\nint f() { return lib::Tiled<lib::Atom>{}.with(1); }\n",
    "examples/host.cu": '#include <lib.h>\nextern "C" int printf(char const*, ...);\n'
    'int main(int n, char**) { printf("%d\\n", lib::scaled(n, 2, 3)); }\n',
    "examples/rotten.cu": "#include <lib.h>\nint main() { return gone; }\n",
}


@pytest.fixture
def upstream(tmp_path) -> Repo:
    return Repo.create(tmp_path / "upstream", FILES)


@pytest.fixture
def fork(upstream, tmp_path) -> Repo:
    """It has deleted upstream's examples."""
    fork = upstream.clone(tmp_path / "fork", "--origin", "upstream")
    fork.commit({path: None for path in FILES if path.startswith("examples/")})
    return fork


@pytest.fixture
def nvcc(monkeypatch):
    if NVCC is None:
        pytest.skip("needs nvcc: run `forksync kernels install --target cuda`")
    monkeypatch.setenv("FORKSYNC_NVCC", NVCC)


@pytest.fixture
def no_nvcc(monkeypatch, tmp_path):
    monkeypatch.setenv("FORKSYNC_NVCC", str(tmp_path / "nothing"))
