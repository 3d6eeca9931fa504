"""Reads which licence a file states."""

import posixpath
import re
from collections.abc import Collection

from forksync import cache

TAG = "SPDX-License-Identifier:"
# A tag counts at the start of a comment's line. Elsewhere a script or a manual only speaks of it.
_TAGGED = re.compile(rf"^[^\w\"'`\n]*{TAG}[ \t]*([\w(][\w.+:() \t-]*)", re.MULTILINE)
_LICENCE_FILE = re.compile(r"(LICEN[CS]E|COPYING|EULA)([-_]\w+)*(\.(txt|md|rst|[A-Z]+))?")
_NOTICE_LENGTH = 3000
NOTICES = {
    "AGPL": "terms of the GNU Affero General Public License",
    "LGPL": "terms of the GNU Lesser General Public",
    "GPL": "terms of the GNU General Public License",
    "Apache-2.0": "Licensed under the Apache License",
    "MPL-2.0": "subject to the terms of the Mozilla Public",
    "BSL-1.0": "under the Boost Software License",
    "MIT": "Permission is hereby granted, free of charge",
    "BSD-3-Clause": "Redistribution and use in source and binary forms",
}
"""The words by which a file without a tag grants a well-known licence."""


def is_licence_file(path: str) -> bool:
    return _LICENCE_FILE.fullmatch(posixpath.basename(path)) is not None


def licences_of(path: str, text: str) -> list[str]:
    """Return the file's licences as SPDX expressions. An unknown licence file is named for a digest of its text."""
    if TAG in text and (tagged := _TAGGED.findall(text)):
        return list(dict.fromkeys(" ".join(expression.rstrip(" \t-").split()) for expression in tagged))
    notice = _plain(text[:_NOTICE_LENGTH])
    if named := [name for name, grant in NOTICES.items() if _plain(grant) in notice]:
        return named[:1]
    if is_licence_file(path):
        terms = (line for line in text.splitlines() if not _plain(line).startswith("copyright"))
        return [f"LicenseRef-text-{cache.digest(_plain(' '.join(terms)))[:8]}"]
    return []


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
