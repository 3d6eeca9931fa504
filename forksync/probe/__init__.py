"""Proves findings with client programs that compile against base and not against the fork."""

from forksync.probe.prover import Prover, Replay

__all__ = ["Prover", "Replay"]
