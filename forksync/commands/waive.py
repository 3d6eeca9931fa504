"""`forksync waive`: accepts one finding in forksync.toml, with a reason."""

import datetime
from collections.abc import Sequence
from pathlib import Path

import tomlkit
from tomlkit.items import Array

from forksync.commands.explain import explain
from forksync.config import CONFIG_NAME, load_config
from forksync.config.load import config_file, parse_config
from forksync.config.model import FORMAT_VERSION
from forksync.errors import ForksyncError
from forksync.files import in_style_of, write_atomically
from forksync.gate.inputs import Src, today
from forksync.policy.finding import Category
from forksync.progress import Progress, silent
from forksync.trees import open_source


def waive(
    finding_id: str,
    reason: str,
    *,
    owner: str | None = None,
    expires: datetime.date | None = None,
    fork: Src | None = None,
    upstream: Src | None = None,
    since: str | None = None,
    verify: bool = False,
    kernels: bool = False,
    targets: Sequence[str] = (),
    config: Src | None = None,
    progress: Progress = silent,
) -> Path:
    """Add a waiver for exactly this finding, or renew the one it has, and return the config's path."""
    if expires and expires < today():
        raise ForksyncError(f"{expires} is in the past, so the waiver would never apply. Give a later date.")
    source, option = open_source(fork), Path(config) if config else None
    load_config(source, option)
    text, file = config_file(source, option)
    if file is None and source.directory is None:
        raise ForksyncError(f"{source.label} is not a folder, so there is no config to edit. Name one with --config.")
    file = file or (source.directory or Path()) / CONFIG_NAME
    finding = explain(
        finding_id,
        fork,
        upstream,
        since=since,
        verify=verify,
        kernels=kernels,
        targets=targets,
        config=config,
        progress=progress,
    ).finding
    if finding is None or finding.category is Category.POLICY:
        raise ForksyncError(
            f"{finding_id} is not a finding about the headers or kernels. "
            f"To accept a whole rule, write a [[waiver]] or [[severity]] table in {CONFIG_NAME}."
        )
    keys = {"id": finding.id, "rule": finding.rule, "symbol": finding.symbol, "reason": reason}
    waiver: dict[str, object] = {
        key: value for key, value in {**keys, "owner": owner, "expires": expires}.items() if value is not None
    }
    edited = _with_waiver(f"version = {FORMAT_VERSION}\n" if text is None else text, waiver)
    parse_config(edited, source, file)
    write_atomically(file, in_style_of(file, edited))
    return file


def _with_waiver(text: str, waiver: dict[str, object]) -> str:
    document = tomlkit.parse(text)
    waivers = document.get("waiver", ())
    if same := next((table for table in waivers if table.get("id") == waiver["id"]), None):
        if "expires" not in waiver:
            same.pop("expires", None)
        same.update(waiver)
    elif isinstance(waivers, Array):
        waivers.append(waiver)
    else:
        return f"{text.rstrip()}\n\n[[waiver]]\n{tomlkit.dumps(waiver)}".lstrip()
    return tomlkit.dumps(document)
