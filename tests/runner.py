"""Runs the shell steps of a GitHub workflow or composite action on this machine, as a runner would."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from workbench import FORKSYNC, Run, write_tree


def load(path: Path) -> dict:
    return yaml.safe_load(path.read_text(encoding="utf-8"))


@dataclass
class Runner:
    workspace: Path
    temp: Path
    context: dict[str, str] = field(default_factory=dict)
    """The value of each `${{ expression }}`; any other is empty."""
    env: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.context["runner.temp"] = str(write_tree(self.temp, {"summary.md": ""}))

    @property
    def summary(self) -> str:
        return (self.temp / "summary.md").read_text(encoding="utf-8")

    def program(self, path: str, script: str) -> None:
        """Put an executable below the runner's temporary folder. Its `bin` is first on PATH."""
        (write_tree(self.temp, {path: script}) / path).chmod(0o755)

    def skip_install(self) -> None:
        """Put this checkout's forksync where the step that installs it would."""
        self.program("forksync-venv/bin/forksync", f'#!/bin/sh\nexec {" ".join(FORKSYNC)} "$@"\n')

    def step(self, steps: list[dict], name: str) -> Run:
        (step,) = (step for step in steps if step.get("name") == name)
        assert "${{" not in step["run"]
        write_tree(self.temp, {"step.sh": step["run"], "outputs": ""})
        own = {
            "PATH": os.pathsep.join([str(self.temp / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_OUTPUT": str(self.temp / "outputs"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary.md"),
        }
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", self.temp / "step.sh"],
            cwd=self._expand(step.get("working-directory", str(self.workspace))),
            env=os.environ | own | self.env | {key: self._expand(text) for key, text in step.get("env", {}).items()},
            capture_output=True,
            encoding="utf-8",
        )
        for line in (self.temp / "outputs").read_text().splitlines():
            key, _, value = line.partition("=")
            self.context[f"steps.{step['id']}.outputs.{key}"] = value
        return Run(done.returncode, done.stdout, done.stderr)

    def _expand(self, text: str) -> str:
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: self.context.get(found[1], ""), str(text))
