"""Isolates damage that would spill into other headers: conflict markers, and unpaired `#if`s and brackets."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from forksync.cxx.brackets import pairs, surplus
from forksync.cxx.diff import diff, part
from forksync.cxx.directives import CONTINUES, OPENS, Directive, Header
from forksync.cxx.tokens import blank_comments_and_literals
from forksync.cxx.view import TreeView, View

CONFLICT_MARKER = re.compile(r"\n(?:<{7}|>{7}|\|{7})(?![^ \n])[^\n]*|\n={7} *(?=\n)")
_BRACKETS = {"{}": "brace", "()": "parenthesis"}


class Harm(Enum):
    """Finding ids hash these values, so they never change. The messages are written apart from them."""

    CONFLICT_MARKER = "a merge conflict marker was left in the file"
    NO_IF = "this #{} has no #if"
    NO_ENDIF = "this #{} has no #endif"
    NO_OPENING = "an opening {} is missing"
    NO_CLOSING = "a closing {} is missing"


@dataclass(frozen=True)
class Damage:
    harm: Harm
    what: str
    """The directive or the kind of bracket."""
    path: str
    line: int
    compared: bool
    """Whether the rest of the header could be kept. If not, base's text stands in for it."""
    before: str = ""
    after: str = ""

    @property
    def fingerprint(self) -> str:
        return self.harm.value.format(self.what)

    @property
    def message(self) -> str:
        match self.harm:
            case Harm.CONFLICT_MARKER:
                return "a merge conflict marker was left in the file"
            case Harm.NO_IF | Harm.NO_ENDIF:
                return f"this #{self.what} has no {'#if' if self.harm is Harm.NO_IF else '#endif'}"
        return f"{'an opening' if self.harm is Harm.NO_OPENING else 'a closing'} {self.what} is missing"


def repair_directives(path: str, header: Header, stand_in: Header | None) -> tuple[Header, Damage] | None:
    """Repairs conflict markers and unpaired `#if`s, which every profile meets. It gives None for a sound header."""
    code = "\n" + header.code + "\n"
    if ("<<<<<<<" in code or ">>>>>>>" in code or "\n=======" in code) and (marker := CONFLICT_MARKER.search(code)):
        line, ours = code.count("\n", 0, marker.start() + 1), Header(_first_sides(header.lines))
        is_kept = _unpaired_directive(ours) is None
        damage = Damage(Harm.CONFLICT_MARKER, "", path, line, is_kept, after=marker[0].strip())
        return ours if is_kept else stand_in or Header(""), damage
    if directive := _unpaired_directive(header):
        harm = Harm.NO_ENDIF if directive.name in OPENS else Harm.NO_IF
        damage = Damage(harm, directive.name, path, directive.line, False, after=header.line(directive.line))
        return stand_in or Header(""), damage
    return None


def _first_sides(lines: list[str]) -> str:
    kept, skipping = [], False
    for line in lines:
        marker = CONFLICT_MARKER.match(f"\n{line}\n")
        skipping = line[0] in "=|" if marker else skipping
        kept.append("" if marker or skipping else line)
    return "\n".join(kept)


def _unpaired_directive(header: Header) -> Directive | None:
    opened = []
    for directive in header.directives:
        if directive.name in OPENS:
            opened.append(directive)
        elif directive.name in (*CONTINUES, "endif") and not opened:
            return directive
        elif directive.name == "endif":
            opened.pop()
    return opened[-1] if opened else None


def bracketing_macros(tree: TreeView) -> dict[str, str]:
    """Macros such as BEGIN_NAMESPACE, with the brackets that each stands for."""
    macros: dict[str, str] = {}
    for _ in range(3):  # they may be made of one another
        for name, macro in tree.macros.items():
            brackets = "".join(macros.get(token, token * (token in "{}()")) for token in macro.body)
            if any(surplus(brackets, pair) for pair in _BRACKETS):
                macros[name] = brackets
    return macros


class _BracketEdit(NamedTuple):
    """An edit whose undoing pairs the brackets. Lines count from 0."""

    old_lines: list[int]
    new_lines: list[int]
    restore_at: int


def repair_brackets(
    path: str, view: View, reference: View | None, macros: Mapping[str, str]
) -> tuple[Header, Damage] | None:
    """Repairs unpaired brackets in the branches that one profile takes, by comparing with the header as it was."""
    if not macros and not any(surplus(view.text, pair) for pair in _BRACKETS):
        return None
    new, old = _bare_lines(view, macros), _bare_lines(reference, macros) if reference else []
    for pair, word in _BRACKETS.items():
        excess = surplus("".join(new), pair) - surplus("".join(old), pair)
        if excess == 0 or surplus("".join(new), pair) == 0:
            continue
        harm = Harm.NO_CLOSING if excess > 0 else Harm.NO_OPENING
        hunk = min(_guilty_hunks(old, new, pair, excess), key=lambda h: len(h.old_lines + h.new_lines), default=None)
        if reference and hunk:
            header, before, after = _undo(hunk, reference, view.header)
            return header, Damage(harm, word, path, hunk.restore_at + 1, True, before, after)
        line = _suspect_line(new, pair)
        stand_in = reference.header if reference else Header("\n" * len(new))
        return stand_in, Damage(harm, word, path, line, False, after=view.header.line(line))
    return None


def _bare_lines(view: View, macros: Mapping[str, str]) -> list[str]:
    """Gives the view's lines without literals, and with macros replaced by the brackets that they stand for."""
    code = blank_comments_and_literals(view.text)
    if macros:
        code = re.sub(rf"\b({'|'.join(macros)})\b", lambda name: macros[name[0]], code)
    return code.split("\n")


def _undo(hunk: _BracketEdit, reference: View, header: Header) -> tuple[Header, str, str]:
    """Undoes an edit without changing line numbers. It gives the header, and the edit's text before and after."""
    old_lines, lines = reference.text.split("\n"), list(header.lines)
    before = "\n".join(old_lines[number].strip() for number in hunk.old_lines)
    after = "\n".join(lines[number].strip() for number in hunk.new_lines)
    for number in hunk.new_lines:
        lines[number] = ""
    lines[hunk.restore_at] += " " + before.replace("\n", " ")
    return Header("\n".join(lines)), before, after


def _guilty_hunks(old: list[str], new: list[str], pair: str, excess: int) -> Iterator[_BracketEdit]:
    """For each way of aligning the lines, the last edit at which the balance goes wrong for good."""
    old_code, new_code = (
        [n for n, line in enumerate(side) if line.strip()[:1] not in ("", "#")] for side in (old, new)
    )
    # Indentation tells one closing brace from another, unless the edit has changed it.
    if not new_code:
        return
    for trim in (str.rstrip, str.strip):
        guilty, balance = None, 0
        for edit in diff([trim(old[n]) for n in old_code], [trim(new[n]) for n in new_code]):
            was, now = list(part(old_code, edit.old)), list(part(new_code, edit.new))
            change = sum(surplus(new[n], pair) for n in now) - sum(surplus(old[n], pair) for n in was)
            if balance == 0 and change == excess:
                guilty = _narrowed(_BracketEdit(was, now, new_code[max(edit.new.start - 1, 0)]), old, pair, excess)
            balance += change
        if guilty:
            yield guilty


def _narrowed(hunk: _BracketEdit, old: list[str], pair: str, excess: int) -> _BracketEdit:
    """Narrows an edit to a lost bracket on a line of its own, which can be put back without undoing the rest."""
    was, now, line_above = hunk
    if was and now:
        for lone, place in ((was[0], line_above), (was[-1], now[-1])):
            if not old[lone].strip(" \t;" + pair) and surplus(old[lone], pair) == -excess:
                return _BracketEdit([lone], [], place)
    return _BracketEdit(was, now, now[0] if now else line_above)


def _suspect_line(lines: list[str], pair: str) -> int:
    """Where brackets first stop agreeing with indentation."""
    brackets = [(bracket, number) for number, line in enumerate(lines) for bracket in re.findall(f"[{pair}]", line)]
    opener_of = {end: start for start, end in pairs([bracket for bracket, _ in brackets])}
    indents = [len(line) - len(line.lstrip()) for line in lines]
    for index, (bracket, number) in enumerate(brackets):
        if bracket == pair[1] and index not in opener_of:
            return number + 1
        opened = brackets[opener_of.get(index, index)][1]
        if indents[opened] > indents[number] and lines[number].lstrip().startswith("}"):
            return opened + 1
    unclosed = set(range(len(brackets))) - opener_of.keys() - set(opener_of.values())
    return brackets[max(unclosed)][1] + 1 if unclosed else 1
