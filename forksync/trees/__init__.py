"""Turns sources into read-only trees, finds the base, and reads history. Only this package imports GitPython."""

from forksync.trees.base import Base, find_base
from forksync.trees.git_source import GitSource
from forksync.trees.source import Source
from forksync.trees.sources import open_fork, open_source
from forksync.trees.tree import Tree

__all__ = ["Base", "GitSource", "Repository", "Source", "Tree", "find_base", "open_fork", "open_source"]
