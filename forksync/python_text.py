"""Parses the Python files of a tree."""

import ast
import warnings


def parse(text: str) -> ast.Module:
    """Raise SyntaxError for all that is no Python. Warnings about a tree's code are not shown."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from error


def parsed(text: str) -> ast.Module | None:
    try:
        return parse(text)
    except SyntaxError:
        return None
