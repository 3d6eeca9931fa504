"""`forksync init`: writes a fork's config, baseline and CI files. It overwrites nothing."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tomlkit

from forksync.commands.init.addresses import for_config, install_source
from forksync.commands.init.ci_files import CiSetup, Service
from forksync.config import CONFIG_NAME, Config
from forksync.config.load import parse_config
from forksync.config.model import FORMAT_VERSION
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.gate.context import Context
from forksync.gate.inputs import Src, inputs_of
from forksync.gate.recording import Recording, record
from forksync.policy import baseline as baselines
from forksync.progress import Progress, silent
from forksync.trees import Source, open_source
from forksync.trees.upstream import remote_url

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
    ci: Service | Literal["none"] = "github",
    install_from: str | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> Initialised:
    """Set a fork up so that `check` passes today. `install_from` is the git URL from which CI installs forksync."""
    source = open_source(fork)
    if (root := source.directory) is None:
        raise ForksyncError(f"{source.label} is not a folder, so nothing can be written there. Run this in a clone.")
    forksync_address = install_source(install_from)
    existing = source.file(CONFIG_NAME)
    config = parse_config(existing, source, root / CONFIG_NAME)
    named = _upstream_name(upstream, config, source)
    files, to_do = {CONFIG_NAME: _config_text(config, root, named, base, profiles)}, []
    if existing is None:
        config = parse_config(files[CONFIG_NAME], source, root / CONFIG_NAME)
    elif config.upstream is None and remote_url(source) is None:
        to_do.append(f"Add `upstream = {json.dumps(for_config(named, root))}` at the top of {CONFIG_NAME}.")

    accepted: tuple[baselines.Entry, ...] = ()
    files[config.baseline] = ""
    if source.file(config.baseline) is None:
        # A config that is kept and names no upstream leaves `check` to the remote as it was last fetched.
        theirs = None if existing is not None and not upstream and remote_url(source) else named
        with Context(jobs, progress) as context:
            recorded = record(context, inputs_of(source, config, theirs, base, progress), None, Recording())
        files[config.baseline], accepted = baselines.dumps(recorded), recorded.findings

    if ci != "none":
        setup = CiSetup(ci, source, config, config.upstream or named if existing else named, forksync_address)
        files |= setup.files()
        to_do += setup.to_do()
    written = _write_missing(root, files)
    kept = tuple(path for path in files if path not in written)
    return Initialised(root, written, kept, accepted, (*to_do, *_ignored(source, written)))


def _upstream_name(upstream: Src | None, config: Config, fork: Source) -> str:
    named = os.fspath(upstream) if upstream else config.upstream or remote_url(fork) or config.upstream_url
    if named is None:
        raise ForksyncError("Name the upstream: `forksync init --upstream SRC`, or add a git remote named upstream.")
    return named


def _config_text(config: Config, root: Path, upstream: str, base: Src | None, profiles: Sequence[str]) -> str:
    settings: dict[str, object] = {"version": FORMAT_VERSION, "preset": config.preset}
    settings["upstream"] = for_config(upstream, root)
    if base:
        settings |= {"base": for_config(os.fspath(base), root)}
    if profiles:
        settings |= {"profiles": list(config.select_profiles(profiles))}
    return f"# These settings are laid over the preset's.\n{tomlkit.dumps(settings)}{_EXAMPLES}"


def _write_missing(root: Path, files: dict[str, str]) -> tuple[str, ...]:
    missing = tuple(path for path in files if not os.path.lexists(root / path))
    if outside := next((path for path in missing if root not in (root / path).resolve().parents), None):
        raise ForksyncError(f"{outside} would lead out of the tree, so nothing was written. Remove the link above it.")
    for path in missing:
        write_atomically(root / path, files[path])
    return missing


def _ignored(fork: Source, paths: Sequence[str]) -> Iterator[str]:
    listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "--")
    for path in paths:
        if fork.repository and fork.repository.attempt(*listing, f"{fork.directory}/{path}").text:
            yield f"Git ignores {path}. Add it with `git add --force`."
