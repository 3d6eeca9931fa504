"""Fills in the CI templates for one fork, and lists what only its maintainer can do."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from forksync.commands.init.addresses import CiAddress, for_ci, host_of
from forksync.config import CONFIG_NAME, Config
from forksync.errors import ForksyncError
from forksync.files import read_text
from forksync.shipped import shipped
from forksync.trees import Source
from forksync.trees.sources import is_remote
from forksync.trees.upstream import default_branch

Service = Literal["github", "gitlab"]
_GITLAB_JOB, _GITLAB_PIPELINE = ".gitlab/forksync.yml", ".gitlab-ci.yml"


@dataclass(frozen=True)
class CiSetup:
    service: Service
    fork: Source
    config: Config
    upstream: str
    """As the user or the config names it."""
    forksync: CiAddress

    def files(self) -> dict[str, str]:
        return {path: self._filled_in("\n".join(map(read_text, parts))) for path, parts in self._templates().items()}

    def to_do(self) -> Iterator[str]:
        yield from self.forksync.to_do
        if self.forksync.url is None:
            keys = "`source` or FORKSYNC_SOURCE in each workflow"
            keys = keys if self.service == "github" else f"FORKSYNC_SOURCE in {_GITLAB_JOB}"
            yield (
                f"CI does not know where to install forksync from. Write git+URL@COMMIT as {keys}; "
                "a CI variable would not reach pull requests from outsiders."
            )
        yield from self._upstream().to_do
        if self.config.base and _needs_this_machine(self.config.base):
            yield f"CI cannot reach the base: set `base` in {CONFIG_NAME} to a ref of upstream or an HTTPS URL."
        if self.fork.directory and not (self.fork.directory / ".git").exists():
            yield "This folder is not the top of a git clone. Move the CI files there, and give `check` this --fork."
        yield from self._github_to_do() if self.service == "github" else self._gitlab_to_do()

    def _templates(self) -> dict[str, list[Path]]:
        """Only a preset brings kernels and clients."""
        folder, has_programs = shipped("ci"), self.config.preset != "none"
        if self.service == "gitlab":
            jobs = [folder / "gitlab-ci.yml", *([folder / "gitlab-verify.yml"] if has_programs else [])]
            return {_GITLAB_JOB: jobs, _GITLAB_PIPELINE: [folder / "gitlab-pipeline.yml"]}
        workflows = sorted(folder.glob("workflows/*.yml"))
        return {
            ".github/actions/forksync/action.yml": [folder / "action.yml"],
            **{
                f".github/workflows/{file.name}": [file]
                for file in workflows
                if has_programs or not file.stem.endswith(("-gpu", "-verify"))
            },
        }

    def _filled_in(self, template: str) -> str:
        text = template.replace("branches: [main]", f"branches: [{_yaml_string(default_branch(self.fork))}]")
        upstream = self._upstream().url
        values = {"source": self.forksync.url, "upstream": None if upstream == self.config.upstream else upstream}
        for name, value in values.items():
            if value:
                for key in (name, f"FORKSYNC_{name.upper()}"):
                    text = text.replace(f' {key}: ""\n', f" {key}: {_yaml_string(value or '')}\n")
        return text

    def _upstream(self) -> CiAddress:
        if (address := for_ci(self.upstream, "upstream")).url:
            return address
        advice = f"set `upstream` in {CONFIG_NAME} to a git URL"
        if published := self.config.upstream_url:
            return CiAddress(published, (f"CI takes upstream from {published}. For others to do so too, {advice}.",))
        return CiAddress(None, (f"CI cannot reach a local upstream: {advice}.",))

    def _github_to_do(self) -> Iterator[str]:
        repository = self.fork.repository
        host = host_of(repository.attempt("config", "--get", "remote.origin.url").text) if repository else None
        if host and not f".{host}".endswith((".github.com", ".ghe.com")):
            yield (
                f"If {host} is a GitHub Enterprise Server, it has no ubuntu-latest runners: set `runs-on` to yours. "
                "If it is a GitLab, run this with --ci gitlab."
            )

    def _gitlab_to_do(self) -> Iterator[str]:
        pipeline = self.fork.file(_GITLAB_PIPELINE)
        if pipeline is not None and _GITLAB_JOB not in pipeline:
            yield (
                f"Add `include: [{{local: {_GITLAB_JOB}}}]` to {_GITLAB_PIPELINE}. "
                "The job joins the pipelines that you have, so check that a merge request gets one."
            )


def _needs_this_machine(base: str) -> bool:
    """Whether a pinned base is a local path, or a URL that needs the user's key. A ref of upstream is neither."""
    return for_ci(base, "the base").url != base if is_remote(base) else base.startswith(("/", ".", "~"))


def _yaml_string(text: str) -> str:
    if "$" in text:  # a CI service would expand it
        raise ForksyncError(f"{text!r} cannot be written into a workflow, since it holds a '$'. Use --ci none.")
    return text if re.fullmatch(r"main|master", text) else json.dumps(text)
