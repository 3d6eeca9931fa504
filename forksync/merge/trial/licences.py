"""Reads which licence a file states."""

import re
from collections.abc import Collection, Iterable

from forksync import cache
from forksync.merge.hunks import is_cxx

TAG = "SPDX-License-Identifier:"
# A tag counts at the start of a comment's line, or after a notice. Elsewhere a script or a manual only speaks of it.
_TAGGED = re.compile(
    rf"^[^\w\"'`\n]*(?:(?i:copyright|spdx-|c\))[^\"`\n]*?)?{TAG}[ \t]*([\w(][\w.+:() \t-]*)", re.MULTILINE
)
_LICENCE_FILE = re.compile(
    r"(.*/)?(licen[cs]es/.*|([\w.]+[-_.])?((un)?licen[cs]es?|(?-i:C)opying|eula)([-_.].*|\d*))", re.I
)
_NO_LICENCE_FILE = (".py", ".sh", ".cmake", ".js", ".json", ".yml", ".yaml", ".toml", ".in")
_PARAGRAPH = re.compile(
    r"/\*.*?\*/|(?:^[ \t]*(?://|#(?![a-z]))[^\n]*\n?)+|(?:^[ \t]*\w[^\n]*\n?)+", re.DOTALL | re.MULTILINE
)
_LEGAL = re.compile(r"copyright|licen[cs]|redistribut|proprietary|commercial|\beula\b")
_COPYRIGHT = re.compile(r"(spdx filecopyrighttext )?copyright (c|\d)")
NOTICES = {
    "terms of the GNU Affero General Public License": "AGPL",
    "GNU Affero General Public License Version": "AGPL",
    "terms of the GNU Lesser General Public": "LGPL",
    "GNU Lesser General Public License Version": "LGPL",
    "terms of the GNU General Public License": "GPL",
    "GNU General Public License Version": "GPL",
    "Licensed under the Apache License": "Apache-2.0",
    "subject to the terms of the Mozilla Public": "MPL-2.0",
    "under the Boost Software License": "BSL-1.0",
    "Permission is hereby granted, free of charge": "MIT",
    "Redistribution and use in source and binary forms": "BSD-3-Clause",
}
"""The words by which a file grants a well-known licence."""
RESTRICTIONS = (
    "strictly prohibited",
    "proprietary and confidential",
    "confidential and proprietary",
    "non-commercial",
    "noncommercial",
    "end user license",
    "end user licence",
    "not be used or",
    "for commercial",
    *(f"not be {verb}" for verb in ("redistributed", "distributed", "copied", "reproduced", "disclosed", "sold")),
    "may only be used",
)
"""Words that show a notice to have terms of its own."""


def is_licence_file(path: str) -> bool:
    return _LICENCE_FILE.fullmatch(path) is not None and not is_cxx(path) and not path.endswith(_NO_LICENCE_FILE)


def licences_of(path: str, text: str) -> list[str]:
    """Return the file's licences as SPDX expressions. Terms that have no name are named for a digest of their text."""
    tagged = _TAGGED.findall(text) if TAG in text else ()
    names = [" ".join(expression.rstrip(" \t-.").split()) for expression in tagged]
    lowered = text.lower()
    for grant, name in NOTICES.items():
        is_tagged = any(re.search(rf"\b{name.partition('-')[0]}", other, re.IGNORECASE) for other in names)
        if not is_tagged and _has_words(lowered, grant):
            names.append(name)
    if is_licence_file(path) and not names:
        names.append(name_of_text(text))
    elif not any("LicenseRef" in name or "GPL" in name for name in names) and _forbids(lowered):
        names += (name_of_text(found[0]) for found in _PARAGRAPH.finditer(lowered) if _forbids(found[0]))
    return list(dict.fromkeys(names))


def name_of_text(text: str) -> str:
    """Name a licence for its words. Notices of copyright do not count, since their years change."""
    return _name_of_lines(line for line in text.splitlines() if not _COPYRIGHT.match(_plain(line)))


def stored_name_of_text(text: str) -> str:
    """Give the name that stored configs may have for a licence file. It omits every line that starts "copyright"."""
    return _name_of_lines(line for line in text.splitlines() if not _plain(line).startswith("copyright"))


def _name_of_lines(lines: Iterable[str]) -> str:
    return f"LicenseRef-text-{cache.digest(_plain(' '.join(lines)))[:8]}"


def _forbids(lowered: str) -> bool:
    return bool(_LEGAL.search(lowered)) and any(_has_words(lowered, words) for words in RESTRICTIONS)


def _has_words(lowered: str, phrase: str) -> bool:
    """Whether the text has the phrase, which line breaks and comment signs may interrupt."""
    words = _plain(phrase).split()
    return max(words, key=len) in lowered and re.search(r"\W+".join(words), lowered) is not None


def names_in(expression: str) -> list[str]:
    """The licences of an expression, each with its exception."""
    return [" ".join(name.split()) for name in re.split(r"[()]|\s(?:AND|OR|and|or)\s", expression) if name.strip()]


def is_covered(expression: str, known: Collection[str]) -> bool:
    """Whether the `known` licences alone satisfy an SPDX expression. SPDX ids ignore case."""
    lowered = {name.lower() for name in known}
    text = expression.lower()
    if text in lowered:
        return True
    while (group := re.search(r"\(([^()]*)\)", text)) is not None:
        text = text.replace(group[0], "+" if is_covered(group[1], lowered) else "-")
    choices = (choice.split(" and ") for choice in text.split(" or "))
    return any(all(name.strip() in lowered | {"+"} for name in choice) for choice in choices)


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))
