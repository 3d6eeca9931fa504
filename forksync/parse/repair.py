"""Isolates damage that would spill into other headers: conflict markers, and unpaired `#if`s and brackets."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from forksync.cxx.directives import CONTINUES, OPENS, Header
from forksync.cxx.tokens import blank_comments_and_literals
from forksync.cxx.view import TreeView, View

_MARKER = re.compile(r"\n(?:<{7}|>{7}|\|{7})(?![^ \n])[^\n]*|\n={7} *(?=\n)")
_BRACKETS = {"{}": "brace", "()": "parenthesis"}


class Harm(Enum):
    CONFLICT_MARKER = "conflict marker"
    UNPAIRED = "unpaired"


@dataclass(frozen=True)
class Damage:
    harm: Harm
    path: str
    line: int
    message: str
    compared: bool
    """Whether the rest of the header could be kept. If not, base's text stands in for it."""
    before: str = ""
    after: str = ""


def repair_directives(path: str, header: Header, fallback: Header | None) -> tuple[Header, Damage] | None:
    """Damage that every profile meets."""
    code = "\n" + header.code + "\n"
    if ("<<<<<<<" in code or ">>>>>>>" in code or "\n=======" in code) and (marker := _MARKER.search(code)):
        line, ours = code.count("\n", 0, marker.start() + 1), Header(_first_sides(header.lines))
        kept = _unpaired_directive(ours) is None
        message = "a merge conflict marker was left in the file"
        damage = Damage(Harm.CONFLICT_MARKER, path, line, message, kept, after=marker[0].strip())
        return ours if kept else fallback or Header(""), damage
    if unpaired := _unpaired_directive(header):
        line, message = unpaired
        return fallback or Header(""), Damage(Harm.UNPAIRED, path, line, message, False, after=header.line(line))
    return None


def _first_sides(lines: list[str]) -> str:
    kept, skipping = [], False
    for line in lines:
        marker = _MARKER.match(f"\n{line}\n")
        skipping = line[0] in "=|" if marker else skipping
        kept.append("" if marker or skipping else line)
    return "\n".join(kept)


def _unpaired_directive(header: Header) -> tuple[int, str] | None:
    opened = []
    for directive in header.directives:
        if directive.name in OPENS:
            opened.append(directive)
        elif directive.name in (*CONTINUES, "endif") and not opened:
            return directive.line, f"this #{directive.name} has no #if"
        elif directive.name == "endif":
            opened.pop()
    return (opened[-1].line, f"this #{opened[-1].name} has no #endif") if opened else None


def bracketing_macros(tree: TreeView) -> dict[str, str]:
    """Macros such as BEGIN_NAMESPACE, with the brackets that each stands for."""
    found: dict[str, str] = {}
    for _ in range(3):  # they may be made of one another
        for name, macro in tree.macros.items():
            brackets = "".join(found.get(token, token * (token in "{}()")) for token in macro.body)
            found |= {name: brackets} if any(_depth([brackets], pair) for pair in _BRACKETS) else {}
    return found


def repair_brackets(
    path: str, view: View, reference: View | None, macros: Mapping[str, str]
) -> tuple[Header, Damage] | None:
    """Damage in the branches that one profile takes, found by comparing with the header as it was."""

    def lines_of(text: str) -> list[str]:
        bare = blank_comments_and_literals(text)
        return (re.sub(rf"\b({'|'.join(macros)})\b", lambda found: macros[found[0]], bare) if macros else bare).split(
            "\n"
        )

    if not macros and all(view.text.count(pair[0]) == view.text.count(pair[1]) for pair in _BRACKETS):
        return None
    ours, theirs = lines_of(view.text), lines_of(reference.text) if reference else []
    for pair, word in _BRACKETS.items():
        surplus = _depth(ours, pair) - _depth(theirs, pair)
        if surplus == 0 or _depth(ours, pair) == 0:
            continue
        lacking = "closing" if surplus > 0 else "opening"
        message = f"{'a' if surplus > 0 else 'an'} {lacking} {word} is missing"
        hunk = _guilty_hunk(theirs, ours, pair, surplus) if reference else None
        if reference and hunk:
            was, now, line = hunk
            written, lines = reference.text.split("\n"), list(view.header.lines)
            before, after = (
                "\n".join(side[number].strip() for number in numbers)
                for side, numbers in ((written, was), (lines, now))
            )
            for number in now:
                lines[number] = ""
            lines[line] += " " + before.replace("\n", " ")
            return Header("\n".join(lines)), Damage(Harm.UNPAIRED, path, line + 1, message, True, before, after)
        line = _suspect_line(ours, pair)
        stand_in = reference.header if reference else Header("\n" * len(ours))
        return stand_in, Damage(Harm.UNPAIRED, path, line, message, False, after=view.header.line(line))
    return None


def _depth(lines: list[str], pair: str) -> int:
    return sum(line.count(pair[0]) - line.count(pair[1]) for line in lines)


def _guilty_hunk(
    theirs: list[str], ours: list[str], pair: str, surplus: int
) -> tuple[list[int], list[int], int] | None:
    """The old and new lines of the edit whose undoing pairs the brackets, and the line to put the old ones on."""
    old, new = ([n for n, line in enumerate(side) if line.strip()[:1] not in ("", "#")] for side in (theirs, ours))
    found = []
    # Indentation tells one closing brace from another, unless the edit has changed it.
    for trim in (str.rstrip, str.strip):
        matcher = difflib.SequenceMatcher(None, [trim(theirs[n]) for n in old], [trim(ours[n]) for n in new], False)
        guilty, balance = None, 0
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            was, now = old[old_start:old_end], new[new_start:new_end]
            change = _depth([ours[n] for n in now], pair) - _depth([theirs[n] for n in was], pair)
            if tag != "equal" and balance == 0 and change == surplus and new:
                above = new[max(new_start - 1, 0)]
                guilty = was, now, now[0] if now else above
                # A bracket on a line of its own can be put back without undoing the edit beside it.
                for lone, place in ((was[-1], now[-1]), (was[0], above)) if was and now else ():
                    if not theirs[lone].strip(" \t;" + pair) and _depth([theirs[lone]], pair) == -surplus:
                        guilty = [lone], [], place
            balance += change
        found += [guilty] if guilty else []
    return min(found, key=lambda hunk: len(hunk[0]) + len(hunk[1]), default=None)


def _suspect_line(lines: list[str], pair: str) -> int:
    """Where brackets first stop agreeing with indentation."""
    opened: list[tuple[int, int]] = []
    for number, line in enumerate(lines, 1):
        indent = len(line) - len(line.lstrip())
        for character in re.findall(f"[{pair}]", line):
            if character == pair[0]:
                opened.append((number, indent))
            elif not opened:
                return number
            elif (opener := opened.pop())[1] > indent and line.strip().startswith("}"):
                return opener[0]
    return opened[-1][0] if opened else 1
