"""What a diff needs to know about the library and the profile."""

from dataclasses import dataclass

from forksync.api.model.pair import ParameterMap
from forksync.config.model import Api
from forksync.cxx.wrappers import Wrappers


@dataclass(frozen=True)
class Settings:
    api: Api
    wrappers: Wrappers
    naming: ParameterMap
    """Holds the equivalent types, when a backend is compared with upstream's CUDA API."""
    across_backends: bool
    device: bool
    only_included: frozenset[str] = frozenset()
    """Files that are in the old tree only because a header includes them. Users do not include them directly."""
