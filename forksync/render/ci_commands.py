"""CI services read commands from a job's log. These functions keep text from a tree from being read as one."""

import re

# GitHub's current syntax counts at the start of a line, after any blanks. A lone CR starts a line too.
_AT_LINE_START = re.compile(r"(?:\A|(?<=[\r\n]))([^!-~\r\n]*)::")
# These count anywhere in a line: GitHub's older syntax, Azure's, TeamCity's, and GitLab's folded sections.
_ANYWHERE = re.compile(r"##(?:vso|teamcity)?\[|section_(?:start|end):(?=\d)", re.IGNORECASE)


def in_text(text: str) -> str:
    """Break each marker with a backslash. An invisible character would not do: .NET's comparisons skip them."""
    return _AT_LINE_START.sub(r"\1\\::", in_annotations(text))


def in_annotations(text: str) -> str:
    """Escape the markers in output that is meant as GitHub's commands, leaving each line's leading `::` alone."""
    return _escape_markers(text, "\\{character}")


def in_json(text: str) -> str:
    """Escape the markers in JSON. They can only lie inside strings, where a Unicode escape keeps the value."""
    return _escape_markers(text, "\\u{code:04x}")


def in_markup(text: str) -> str:
    """Escape the markers in XML or HTML with character references, which leave the text as it was."""
    return _AT_LINE_START.sub(r"\1&#58;:", _escape_markers(text, "&#{code};"))


def in_cxx(text: str) -> str:
    """Put an empty comment before a line's leading `::`, so that the program can still be copied and compiled."""
    return _AT_LINE_START.sub(r"\1/**/::", text)


def _escape_markers(text: str, template: str) -> str:
    def escape(match: re.Match[str]) -> str:
        marker = match[0]
        return marker[:-1] + template.format(character=marker[-1], code=ord(marker[-1]))

    return _ANYWHERE.sub(escape, text)
