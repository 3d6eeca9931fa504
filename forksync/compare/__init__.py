"""Drives parse, diff and policy: trees in, findings out."""

from forksync.compare.comparer import Comparer
from forksync.compare.divergence import Divergence

__all__ = ["Comparer", "Divergence"]
