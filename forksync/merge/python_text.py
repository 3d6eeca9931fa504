"""Parses the Python files of a tree."""

import ast
import warnings


def parsed(text: str) -> ast.Module | None:
    """Return the syntax tree, or None if the text is no Python. Warnings about a tree's code are not shown."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
