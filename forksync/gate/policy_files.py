"""Finds and reads a fork's config and baseline, as they are now and at an earlier commit."""

import posixpath
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from forksync.config import CONFIG_NAME, Config
from forksync.config.load import config_file, parse_config
from forksync.errors import ForksyncError
from forksync.files import read_text
from forksync.gate.inputs import Src
from forksync.policy import baseline as baselines
from forksync.policy.severity import apply_overrides
from forksync.policy.statuses import Policy
from forksync.trees import Source


@dataclass(frozen=True)
class PolicyFiles:
    """Where a fork's config and baseline are. A file outside the fork counts as the same at every commit."""

    fork: Source
    config: Config
    config_text: str | None
    config_path: str | None
    """The config's path within the fork, or None if it lies outside."""
    baseline_path: str | None
    baseline_file: Path
    """Where `forksync baseline` writes."""

    @staticmethod
    def find(fork: Source, config: Config, config_option: Src | None, baseline_option: Src | None) -> "PolicyFiles":
        text, file = config_file(fork, Path(config_option) if config_option else None)
        name = posixpath.normpath(config.baseline)
        folder = fork.directory or (file.parent if file else Path.cwd())
        if baseline_option:
            inside = _inside(fork, Path(baseline_option))
        else:
            inside = name if fork.directory or fork.file(name) is not None or not (folder / name).is_file() else None
        config_path = _inside(fork, file) if file else CONFIG_NAME
        return PolicyFiles(fork, config, text, config_path, inside, Path(baseline_option or folder / name))

    def read(self, *, with_baseline: bool = True) -> Policy:
        text = self._baseline_text(self.fork) if with_baseline else None
        shown = self.baseline_path or self.baseline_file.name
        return Policy(
            config=self.config,
            config_text=self.config_text,
            config_path=self.config_path or CONFIG_NAME,
            baseline=None if text is None else baselines.parse(text, shown),
            baseline_text=text or "",
            baseline_path=shown,
        )

    def read_at(self, older: Source, *, with_baseline: bool = True) -> Policy:
        """The files at an earlier commit. What is unreadable there counts as absent: the change may be its repair."""
        config_text = older.file(self.config_path) if self.config_path else self.config_text
        config = self.config
        if config_text != self.config_text:
            anchor = self.fork.directory / self.config_path if self.fork.directory and self.config_path else None
            try:
                config = parse_config(config_text, older, anchor) if config_text is not None else _bare(config, older)
                apply_overrides(config, ())  # refuses unknown rules and profiles
            except ForksyncError:
                config = _bare(config, older)
        text = self._baseline_text(older) if with_baseline else None
        try:
            baseline = None if text is None else baselines.parse(text, older.label)
        except ForksyncError:
            baseline = None
        return Policy(config=config, config_text=config_text, baseline=baseline)

    def _baseline_text(self, source: Source) -> str | None:
        if self.baseline_path:
            return source.file(self.baseline_path)
        return read_text(self.baseline_file) if self.baseline_file.exists() else None


def _bare(config: Config, older: Source) -> Config:
    """Return a config that has only the preset's settings, and the current `upstream` and `base`."""
    return replace(parse_config(None, older, None), upstream=config.upstream, base=config.base)


def _inside(fork: Source, file: Path) -> str | None:
    real = file.parent.resolve() / file.name
    return real.relative_to(fork.directory).as_posix() if fork.directory and fork.directory in real.parents else None
