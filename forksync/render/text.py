"""Keeps text from a tree as text, in a terminal and in Markdown."""

import functools
import re

# Control characters, which drive terminals and are illegal in XML; direction marks, which reorder what is read.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# GitHub and GitLab make mentions, references and links even of escaped text. A zero-width space stops that.
_AUTOLINK = re.compile(r"@|#(?=\d)|\bGH(?=-\d)|!(?=\d)|:(?=/)|\bwww(?=\.)", re.IGNORECASE)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def excerpt(text: str, lines: int, width: int = 240) -> list[str]:
    """The first lines of a piece of code, and a count of the rest."""
    rows = printable(text).expandtabs(2).splitlines()
    kept = rows if len(rows) <= lines + 1 else [*rows[:lines], f"… {len(rows) - lines:,} more lines"]
    return [cut(row, width) for row in kept]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def at_commit(name: str, commit: str | None) -> str:
    """Add the commit to the name of a tree, unless the name has it."""
    return f"{name} at {commit[:9]}" if commit and commit[:9] not in name else name


def escape(text: str) -> str:
    """One line of Markdown that shows `text`, safe in a table cell too."""
    escaped = re.sub(r"[\\`*_\[\]|~$]|^[-+=#]", r"\\\g<0>", one_line(text))
    escaped = re.sub("[&<>]", lambda match: _ENTITIES[match[0]], escaped)
    return _AUTOLINK.sub("\\g<0>&#8203;", escaped)


def code(text: str, *, cell: bool = False) -> str:
    """A Markdown code span. In a table `cell`, a bar would end it."""
    line = one_line(text)
    if cell and "|" in line:
        return escape(line)
    ticks = "`" * (_longest_run(line) + 1)
    padding = " " if "`" in line else ""
    return f"{ticks}{padding}{line}{padding}{ticks}" if line else ""


def prose(text: str, *, cell: bool = False) -> str:
    """Like `escape`, but what stands between backticks becomes a code span."""
    parts = re.split(r"(\s*)`([^`]+)`(\s*)", one_line(text))
    forms = (escape, str, functools.partial(code, cell=cell), str)
    return "".join(forms[index % 4](part) for index, part in enumerate(parts))


def fence(text: str, language: str = "") -> str:
    ticks = "`" * max(3, _longest_run(text) + 1)
    return f"{ticks}{language}\n{printable(text)}\n{ticks}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
