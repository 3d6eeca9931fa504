"""The four places where a program can run."""

from collections.abc import Sequence
from enum import StrEnum

from forksync.errors import ForksyncError


class Target(StrEnum):
    SYCL_CPU = "sycl-cpu"
    SYCL_INTEL_GPU = "sycl-intel-gpu"
    SYCL_NVIDIA = "sycl-nvidia"
    CUDA = "cuda"

    @property
    def is_sycl(self) -> bool:
        return self is not Target.CUDA

    @property
    def is_nvidia(self) -> bool:
        return self in (Target.SYCL_NVIDIA, Target.CUDA)


def parse_targets(names: Sequence[str]) -> tuple[Target, ...]:
    """The named targets, each once, in a fixed order so that every shard sees the same plan."""
    for name in names:
        if name not in list(Target):
            raise ForksyncError(f"There is no target {name!r}. Choose from: {', '.join(Target)}.")
    return tuple(target for target in Target if target in names)
