"""What a diff needs to know about the library and the profile."""

from dataclasses import dataclass

from forksync.api.meaning import Naming
from forksync.api.wrappers import Wrappers
from forksync.config.model import Api


@dataclass(frozen=True)
class Settings:
    api: Api
    wrappers: Wrappers
    naming: Naming
    """Holds the equivalent types, when a backend is compared with upstream's CUDA API."""
    across_backends: bool
    device: bool
