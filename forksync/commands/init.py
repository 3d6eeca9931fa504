"""`forksync init`: writes a fork's config, baseline and CI files. It overwrites nothing."""

import importlib.metadata
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlparse

import tomlkit

from forksync.commands.baseline import record
from forksync.commands.inputs import Src, inputs_of
from forksync.config import CONFIG_NAME, Config
from forksync.config.load import parse_config
from forksync.config.model import FORMAT_VERSION
from forksync.errors import ForksyncError
from forksync.files import read_text, write_atomically
from forksync.policy import baseline as baselines
from forksync.progress import Progress, silent
from forksync.shipped import shipped
from forksync.trees import Repository, Source, open_source
from forksync.trees.repository import without_credentials
from forksync.trees.sources import is_remote
from forksync.trees.upstream import default_branch, remote_url

Service = Literal["github", "gitlab", "none"]

_EXAMPLES = """
# To accept a finding, run `forksync waive ID --reason ...`, or write a pattern:
# [[waiver]]
# rule = "function_removed"
# symbol = "lib::legacy::*"
# reason = "This backend will never have them"
# expires = 2030-01-31

# To make a rule, a path or a profile gate more or less strictly:
# [[severity]]
# path = "include/lib/experimental/*"
# level = "note"
"""


@dataclass(frozen=True)
class Initialised:
    root: Path
    written: tuple[str, ...]
    kept: tuple[str, ...]
    """Files that were there already."""
    accepted: tuple[baselines.Entry, ...]
    to_do: tuple[str, ...]
    """What is left to the user."""


def init(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    ci: Service = "github",
    install_from: str | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> Initialised:
    """Set a fork up so that `check` passes today. `install_from` is the git URL from which CI installs forksync."""
    source = open_source(fork)
    if (root := source.directory) is None:
        raise ForksyncError(f"{source.label} is not a folder, so nothing can be written there. Run this in a clone.")
    requirement = _requirement(install_from or _installed_from())
    own = source.file(CONFIG_NAME)
    config = parse_config(own, source, root / CONFIG_NAME)
    named = os.fspath(upstream) if upstream else config.upstream or remote_url(source) or config.upstream_url
    if named is None:
        raise ForksyncError("Name the upstream: `forksync init --upstream SRC`, or add a git remote named upstream.")
    files, to_do = {}, []
    files[CONFIG_NAME] = _config_text(
        config, _from(root, named), _from(root, os.fspath(base)) if base else None, profiles
    )
    if own is None:
        config = parse_config(files[CONFIG_NAME], source, root / CONFIG_NAME)
    elif config.upstream is None and remote_url(source) is None:
        to_do.append(f"Add `upstream = {json.dumps(_from(root, named))}` at the top of {CONFIG_NAME}.")

    accepted: tuple[baselines.Entry, ...] = ()
    files[config.baseline] = ""
    if source.file(config.baseline) is None:
        recorded = record(inputs_of(source, config, named, base, progress), None, False, None, (), jobs, progress)
        files[config.baseline], accepted = baselines.dumps(recorded), recorded.findings

    reachable = is_remote(config.upstream or "")
    public = None if reachable else without_credentials(named) if is_remote(named) else config.upstream_url
    files |= dict(_ci_files(ci, source, config, requirement, public))
    if ci != "none" and not (reachable or public):
        to_do.append(f"CI cannot reach a local upstream: set `upstream` in {CONFIG_NAME} to a git URL.")
    if ci != "none" and requirement is None:
        to_do.append("Set the CI variable FORKSYNC_SOURCE to git+URL@COMMIT of forksync, from which CI installs it.")
    if ci == "gitlab":
        to_do.append("Add `include: [{local: .gitlab/forksync.yml}]` to .gitlab-ci.yml.")

    kept = tuple(path for path in files if os.path.lexists(root / path))
    written = tuple(path for path in files if path not in kept)
    if outside := next((path for path in written if root not in (root / path).resolve().parents), None):
        raise ForksyncError(f"{outside} would lead out of the tree, so nothing was written. Remove the link above it.")
    for path in written:
        write_atomically(root / path, files[path])
    return Initialised(root, written, kept, accepted, tuple(to_do))


def _config_text(config: Config, upstream: str, base: str | None, profiles: Sequence[str]) -> str:
    keys = {"version": FORMAT_VERSION, "preset": config.preset, "upstream": upstream, "base": base}
    settings: dict[str, object] = {key: value for key, value in keys.items() if value}
    settings |= {"profiles": list(config.select_profiles(profiles))} if profiles else {}
    return f"# These settings are laid over the preset's.\n{tomlkit.dumps(settings)}{_EXAMPLES}"


def _from(root: Path, src: str) -> str:
    """`src` as a config at `root` must spell it."""
    if is_remote(src):
        return without_credentials(src)
    place, mark, ref = (src, "", "") if Path(src).exists() or "#" not in src else src.rpartition("#")
    if Path(place).is_absolute() or not Path(place).exists():
        return src
    relative = os.path.relpath(Path(place).resolve(), root)
    return f"{'' if relative.startswith('.') else './'}{relative}{mark}{ref}"


def _ci_files(
    ci: Service, fork: Source, config: Config, requirement: str | None, upstream: str | None
) -> Iterator[tuple[str, str]]:
    folder = shipped("ci")
    templates = {".gitlab/forksync.yml": folder / "gitlab-ci.yml"} if ci == "gitlab" else {}
    if ci == "github":
        templates[".github/actions/forksync/action.yml"] = folder / "action.yml"
        for file in sorted((folder / "workflows").glob("*.yml")):
            if "gpu" not in file.name or config.preset != "none":
                templates[f".github/workflows/{file.name}"] = file
    for path, file in templates.items():
        text = read_text(file).replace("branches: [main]", f"branches: [{_scalar(default_branch(fork))}]")
        for name, value in (("FORKSYNC_SOURCE", requirement), ("FORKSYNC_UPSTREAM", upstream)):
            if value:
                text = text.replace(f": ${{{{ vars.{name} }}}}\n", f": {_scalar(value)}\n")
                text = text.replace(f'{name}: ""', f"{name}: {_scalar(value)}")
        yield path, text


def _scalar(text: str) -> str:
    if "$" in text:  # a CI service would expand it
        raise ForksyncError(f"{text!r} cannot be written into a workflow, since it holds a '$'. Use --ci none.")
    return text if re.fullmatch(r"main|master", text) else json.dumps(text)


def _requirement(url: str | None) -> str | None:
    if url is None:
        return None
    url = re.sub(r"^(\w[\w.-]*@[\w.-]+):", r"ssh://\1/", url.removeprefix("git+"))
    if not re.fullmatch(r"(https?|ssh|git|file)://\S+", url):
        raise ForksyncError(f"{url!r} is not a git URL. Write --install-from https://HOST/forksync.git@COMMIT.")
    return f"git+{without_credentials(url)}"


def _installed_from() -> str | None:
    """The git URL and commit of this copy of forksync, if another machine could install from them."""
    try:
        origin = json.loads(importlib.metadata.distribution("forksync").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return None
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:") and ((clone := Path(unquote(urlparse(url).path))) / ".git").exists():
        url = Repository(clone).attempt("config", "--get", "remote.origin.url").text
        commit = commit or Repository(clone).find("HEAD")
    return f"{url}@{commit}" if commit and is_remote(url) and not url.startswith("file:") else None
