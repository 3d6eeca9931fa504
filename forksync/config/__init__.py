"""forksync.toml, presets and their validation."""

from forksync.config.load import CONFIG_NAME, convert, load_config
from forksync.config.model import Config, Profile, Sdk, SeverityOverride, Waiver

__all__ = ["CONFIG_NAME", "Config", "Profile", "Sdk", "SeverityOverride", "Waiver", "convert", "load_config"]
