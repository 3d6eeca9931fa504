"""A library with a backend, in two plain profiles that need no SDK."""

from pathlib import Path

import pytest
from workbench import Repo

CONFIG = """\
profiles = ["native", "port"]
wrappers = { "Lane()" = "threadIdx.x" }
profile.native = { defines = ["NATIVE"] }
profile.port = { defines = ["PORT"], against = "native" }
[merge]
trend_months = 0
"""
BUILTINS = """\
#pragma once
#if defined(NATIVE)
extern struct Index { int x; } threadIdx;
int make_pair(int);
#endif
"""
WRAPPERS = """\
#pragma once
#include "builtins.h"
#if defined(NATIVE)
inline int Lane() { return threadIdx.x; }
#else
inline int Lane() { return 0; }
#endif
"""
API = """\
#pragma once
#include "builtins.h"
namespace lib {
inline int area(int width) {
  return width;
}

template <class T> struct Limits {
  static int most() { return 1; }
};

inline int unused(int width) {
  return width + 1;
}

constexpr int kTile = 4;
}
"""
OWN = """\
#pragma once
#include "api.h"
#include "wrappers.h"
namespace lib {
inline int square() { return area(2) + Lane(); }
}
"""


class Sides:
    def __init__(self, folder):
        files = {"include/builtins.h": BUILTINS, "include/api.h": API, "README.md": "Library 1\n", "LICENSE": "Ours\n"}
        self.upstream = Repo.create(folder / "upstream", files)
        self.upstream.git("tag", "v1.0.0")
        self.fork = self.upstream.clone(folder / "fork", "--origin", "upstream")
        self.fork.commit({"forksync.toml": CONFIG, "include/wrappers.h": WRAPPERS, "include/xe.h": OWN})
        self.both = {"fork": self.fork, "upstream": self.upstream}

    def change(self, old, new, message="Change", tag=None, files=None):
        """Edits upstream's api.h, and returns the commit."""
        commit = self.upstream.edit("include/api.h", old, new).commit(files, message)
        if tag:
            self.upstream.git("tag", tag)
        return commit

    def configure(self, text):
        self.fork.commit({"forksync.toml": CONFIG + text})

    @staticmethod
    def worktree(result):
        return Repo(Path(result.record.worktree))


@pytest.fixture
def sides(tmp_path):
    return Sides(tmp_path)
