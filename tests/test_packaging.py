"""forksync installed outside the checkout, from a built wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from runner import Runner, load
from workbench import PROJECT, Repo, run_cli

import forksync

SHIPPED = ("forksync", "rules", "kernels_sycl", "ci", "pyproject.toml", "README.md", "LICENSE", ".gitignore")
pytestmark = pytest.mark.real


@pytest.fixture
def release(tmp_path) -> Repo:
    """A repository with the project's files as they are now."""
    folder = tmp_path / "release"
    folder.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(PROJECT / name, folder / name)
    return Repo.create(folder, {})


def works(program, fork):
    def run(*arguments):
        return subprocess.run([program, *arguments], cwd=fork, capture_output=True, text=True)

    fork.edit("include/lib.h", "16", "32").commit()
    assert run("--version").stdout == f"forksync {forksync.__version__}\n"
    assert "lib::kTile" in run("check").stdout
    assert (run("init").returncode, run("check").returncode) == (0, 0)
    assert (fork.path / ".github/actions/forksync/action.yml").is_file()
    assert run("kernels", "list").stdout.split() == run_cli("kernels", "list", cwd=fork).stdout.split() != []


def test_the_action_installs_from_a_git_url_with_the_declared_dependencies_alone(release, fork, tmp_path):
    release.git("remote", "add", "origin", "https://git.example.com/forksync.git")
    commit = release.git("rev-parse", "HEAD")
    context = {
        "inputs.source": f"git+{release.path.as_uri()}@{commit}",
        "steps.python.outputs.python-path": sys.executable,
    }
    runner = Runner(fork.path, tmp_path / "runner", context)
    installed = runner.step(load(PROJECT / "ci/action.yml")["runs"]["steps"], "Install forksync")
    assert installed.status == 0, installed.stderr
    works(runner.temp / "forksync-venv/bin/forksync", fork)
    workflow = (fork.path / ".github/workflows/forksync.yml").read_text()
    assert f"git+https://git.example.com/forksync.git@{commit}" in workflow


def test_a_built_wheel_holds_all_that_it_needs(release, fork, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", "dist", release], check=True)
    shutil.rmtree(release)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    subprocess.run([*pip, "--python", "venv/bin/python", "install", "--no-deps", wheel], check=True)
    # The dependencies are borrowed. A folder named in a .pth file does not bring its own, so the checkout stays out.
    (packages,) = (tmp_path / "venv").glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    works(tmp_path / "venv/bin/forksync", fork)


def test_the_shell_completes_commands_and_formats():
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1), "_FORKSYNC_COMPLETE": "complete_bash"}
        return run_cli(env=os.environ | words).stdout.split()

    assert complete("forksync ba") == ["baseline"]
    assert complete("forksync check --format sa") == ["sarif"]
