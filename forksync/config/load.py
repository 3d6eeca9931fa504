"""Finds forksync.toml, lays it over its preset, and validates the result."""

import posixpath
import re
import tomllib
import types
import typing
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from forksync.config.flags import check_profile
from forksync.config.model import FORMAT_VERSION, Config, suggestion
from forksync.errors import ForksyncError
from forksync.files import read_text
from forksync.shipped import shipped

T = TypeVar("T")
CONFIG_NAME = "forksync.toml"


class ConfigSource(Protocol):
    """What configuration needs of a source."""

    label: str
    directory: Path | None

    def has_folder(self, path: str) -> bool: ...
    def file(self, path: str) -> str | None: ...


def config_file(fork: ConfigSource, path: Path | None) -> tuple[str | None, Path | None]:
    """The config's text, and its file if it is on disk: `path`, else the fork's, else the current folder's."""
    if path is None and (text := fork.file(CONFIG_NAME)) is not None:
        return text, fork.directory / CONFIG_NAME if fork.directory else None
    if path is None and Path(CONFIG_NAME).is_file():
        path = Path(CONFIG_NAME)
    return (read_text(path), path.absolute()) if path else (None, None)


def load_config(fork: ConfigSource, path: Path | None = None) -> Config:
    text, file = config_file(fork, path)
    return parse_config(text, fork, file)


def parse_config(text: str | None, fork: ConfigSource, file: Path | None) -> Config:
    where = str(file) if file else f"{CONFIG_NAME} in {fork.label}"
    try:
        written = tomllib.loads(text or "")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ForksyncError(f"{where} is not valid TOML: {error}. Fix that line.") from error
    version = written.get("version", FORMAT_VERSION)
    if isinstance(version, int) and version != FORMAT_VERSION:
        raise ForksyncError(
            f"{where} has format version {version}, and this forksync reads version {FORMAT_VERSION}. Upgrade forksync."
        )
    convert(written, Config, where)
    presets = _presets()
    marked = (name for name, (marker, _) in presets.items() if marker and fork.has_folder(marker))
    preset = written.get("preset") or next(marked, "none")
    if preset not in presets:
        raise ForksyncError(f"{where}: there is no preset {preset!r}. The presets are: {', '.join(presets)}.")
    layers = _overlay(_overlay(presets["none"][1], presets[preset][1]), written)
    config = convert({**layers, "preset": preset}, Config, where)
    roots = tuple(posixpath.normpath(root) for root in config.headers.roots)
    roots = roots or (("include",) if fork.has_folder("include") else (".",))
    config = replace(config, headers=replace(config.headers, roots=roots))
    _validate(config, where)
    # A relative path in a file means the same from any folder.
    anchor = file.parent if file else None
    projects = (replace(project, source=_anchored(project.source, anchor) or "") for project in config.downstream)
    config = replace(config, downstream=tuple(projects))
    return replace(config, upstream=_anchored(config.upstream, anchor), base=_anchored(config.base, anchor))


def convert(data: Any, kind: type[T], where: str) -> T:
    """Check TOML or JSON data against a type, with an error that names the key."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        place = place.strip("`.")
        inside = f" in `{place}`" if place else ""
        if unknown := re.search(r"unknown field `(.*)`", cause):
            keys = _keys(_type_at(kind, place))
            cause = f"unknown key {unknown[1]!r}{inside}.{suggestion(unknown[1], keys)} The keys are: {', '.join(keys)}"
            inside = ""
        elif cause.startswith("Invalid enum value") and (choices := _choices(_type_at(kind, place))):
            inside += f". The values are: {', '.join(choices)}"
        raise ForksyncError(f"{where}: {cause.replace('Object missing', 'missing')}{inside}.") from error


def _type_at(kind: Any, place: str) -> Any:
    for step in re.findall(r"\[[^]]*\]|\w+", place):
        if step.startswith("["):
            kind = next(part for part in reversed(typing.get_args(kind)) if part is not Ellipsis)
        else:
            kind = typing.get_type_hints(kind).get(step, object)
        if typing.get_origin(kind) in (typing.Union, types.UnionType):
            kind = next(part for part in typing.get_args(kind) if part is not types.NoneType)
    return kind


def _choices(kind: Any) -> list[str]:
    return [str(choice) for choice in typing.get_args(kind) or getattr(kind, "__members__", {}).values()]


def _keys(kind: Any) -> list[str]:
    return list(getattr(kind, "__struct_encode_fields__", None) or getattr(kind, "__annotations__", ()))


def _presets() -> dict[str, tuple[str | None, dict[str, Any]]]:
    """Each preset's settings, with the folder that selects it when there is no config."""
    files = sorted((shipped("rules") / "presets").glob("*.toml"))
    tables = {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in files}
    return {name: (table.pop("marker", None), table) for name, table in tables.items()}


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(under.get(key), dict):
            merged[key] = _overlay(under[key], value)
        else:
            merged[key] = under.get(key, []) + value if key == "severity" else value
    return merged


def _anchored(src: str | None, folder: Path | None) -> str | None:
    if src and folder and src.startswith((".", "#")):
        return f"{folder}/{src}"
    return src


def _validate(config: Config, where: str) -> None:
    _validate_paths(config, where)
    _validate_profiles(config, where)
    _validate_waivers(config, where)


def _validate_paths(config: Config, where: str) -> None:
    headers = config.headers
    for path in (*headers.roots, *headers.include_dirs, config.baseline):
        if path.startswith(("/", "~")) or ".." in path.split("/") or not path.isprintable() or not path:
            raise ForksyncError(f"{where}: {path!r} is not inside the tree. Give a path relative to its root.")
    if ".git" in config.baseline.lower().split("/"):
        raise ForksyncError(f"{where}: the baseline cannot be kept in .git. Give a path that is committed.")


def _validate_profiles(config: Config, where: str) -> None:
    if not config.profiles:
        raise ForksyncError(f"{where}: `profiles` is empty, so nothing would be compared. Name at least one.")
    config.select_profiles()
    for name in config.select_profiles(config.backend_builds) if config.backend_builds else ():
        if not config.profile[name].against:
            raise ForksyncError(f"{where}: {name!r} is in `backend_builds`, so its profile needs `against`.")
    for name, profile in config.profile.items():
        check_profile(profile, f"{where}: profile {name!r}")
        if profile.sdk is not None and profile.sdk not in config.sdk:
            raise ForksyncError(f"{where}: profile {name!r} needs a table [sdk.{profile.sdk}]. Add it.")
        against = config.profile.get(profile.against or "")
        if profile.against is not None and (against is None or against.against):
            raise ForksyncError(f"{where}: `against` in profile {name!r} must name a profile that base compiles under.")


def _validate_waivers(config: Config, where: str) -> None:
    for number, waiver in enumerate(config.waiver, 1):
        if not waiver.reason.strip():
            raise ForksyncError(f"{where}: waiver {number} has an empty reason. Say why the finding is accepted.")
        if not (waiver.rule or waiver.symbol or waiver.path or waiver.id):
            raise ForksyncError(f"{where}: waiver {number} would match everything. Give a rule, symbol, path or id.")
