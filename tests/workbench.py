"""Makes trees and git repositories for tests, and runs the command line."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

Files = Mapping[str, str | bytes | None]

PROJECT = Path(__file__).resolve().parent.parent
FORKSYNC = (sys.executable, "-P", "-m", "forksync")
GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}
LIBRARY = """\
#pragma once
namespace lib {
constexpr int kTile = 16;
inline int area(int width, int height) { return width * height; }
inline int twice(int value) { return 2 * value; }
}
"""


def write_tree(folder: Path, files: Files) -> Path:
    """Write these files below `folder`; None deletes one."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        if content is None:
            (folder / path).unlink()
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@dataclass(frozen=True)
class Repo:
    path: Path

    @staticmethod
    def create(path: Path, files: Files) -> "Repo":
        """A repository whose branch `main` has one commit."""
        repo = Repo(write_tree(path, files))
        repo.git("init", "--quiet", "--initial-branch=main")
        repo.commit(message="Start")
        return repo

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def git(self, *arguments: object, check: bool = True) -> str:
        command = ["git", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.path, env=os.environ | GIT_ENVIRONMENT, capture_output=True, text=True)
        assert not (check and done.returncode), f"{command}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def edit(self, path: str, old: str, new: str) -> "Repo":
        """Replace text in the working tree."""
        text = (self.path / path).read_text()
        assert old in text
        (self.path / path).write_text(text.replace(old, new))
        return self

    def commit(self, files: Files | None = None, message: str = "Change") -> str:
        """Write `files`, commit the whole working tree, and return the commit."""
        write_tree(self.path, files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def clone(self, path: Path, *options: str) -> "Repo":
        self.git("clone", "--quiet", *options, self.path.as_uri(), path)
        return Repo(path)


@dataclass(frozen=True)
class Run:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


def run_cli(*arguments: object, cwd: os.PathLike | None = None, env: Mapping[str, str] | None = None) -> Run:
    """Run `forksync` in a process of its own."""
    done = subprocess.run(
        [*FORKSYNC, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"COLUMNS": "120", **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )
    return Run(done.returncode, done.stdout, done.stderr)
