"""Makes trees and git repositories for tests, and runs the command line."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from forksync.parse import sdk

Files = Mapping[str, str | bytes | None]

PROJECT = Path(__file__).resolve().parent.parent
FORKSYNC = (sys.executable, "-P", "-m", "forksync")
CLI_SECONDS = 900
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
        command = ["git", "-c", "maintenance.auto=false", "-c", "core.fsync=none", *map(str, arguments)]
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


@functools.cache
def stamp_system_headers_once() -> None:
    """forksync looks for changes in the machine's headers on every run. No test changes those."""
    digest, of_the_system = sdk._content_digest, functools.cache(sdk._content_digest)
    sdk._content_digest = lambda folder: (of_the_system if str(folder).startswith("/usr/") else digest)(folder)


@functools.cache
def _cli_server(thread: int) -> subprocess.Popen:
    command = [sys.executable, str(PROJECT / "tests" / "cli_server.py")]
    return subprocess.Popen(command, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def run_cli(*arguments: object, cwd: os.PathLike | None = None, env: Mapping[str, str] | None = None) -> Run:
    """Run `forksync` in a process of its own. With `env` that is a new interpreter, since imports may depend on it."""
    words, environment = list(map(str, arguments)), os.environ | {"COLUMNS": "120", **(env or {})}
    if env is not None:
        options = {"capture_output": True, "encoding": "utf-8", "timeout": CLI_SECONDS}
        done = subprocess.run([*FORKSYNC, *words], cwd=cwd, env=environment, **options)
        return Run(done.returncode, done.stdout, done.stderr)
    server = _cli_server(threading.get_ident())
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        request = [words, str(Path(cwd or ".").absolute()), environment, stdout.name, stderr.name]
        print(json.dumps(request), file=server.stdin, flush=True)
        return Run(int(server.stdout.readline()), stdout.read(), stderr.read())
