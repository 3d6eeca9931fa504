"""Makes a change of each place that the ratchet holds."""

from collections.abc import Sequence

from forksync import cache
from forksync.api.model.change import Change, Effect
from forksync.api.model.subject import Subject
from forksync.cxx.declarators import Declares
from forksync.cxx.diff import trimmed_diff
from forksync.cxx.directives import Header
from forksync.cxx.projection.conditions import FALSE, TRUE, in_one_epoch, show, terms
from forksync.cxx.projection.lines import Line
from forksync.cxx.projection.statements import Place, Statement
from forksync.policy.ratchet import ADDED, EDITED


def about_header(path: str, name: str, message: str, fingerprint: str) -> Change:
    return Change(
        rule=EDITED,
        effect=Effect.BODY,
        subject=Subject.BRANCH,
        symbol=name,
        path=path,
        line=1,
        message=message,
        key=path,
        fingerprints=(fingerprint,),
    )


def about_place(
    path: str, name: str, place: Place, headers: tuple[Header, Header], users: str, is_out_of_reach: bool
) -> Change:
    """Make the change for a place. `name` is the header's, and is the symbol for text outside any declaration."""
    old, new = _lines(place.old), _lines(place.new)
    stretches = list(trimmed_diff(*([(line.tokens, line.when) for line in side] for side in (old, new))))
    lost = [old[index] for was, _ in stretches for index in was]
    gained = [new[index] for _, now in stretches for index in now]
    if not stretches:  # the same text in another scope
        lost, gained = old, new
    first = new[min(stretches[0][1].start if stretches else 0, len(new) - 1)].number if new else place.line
    spelling = [[(token, line.when.digest) for line in side for token in line.tokens] for side in (old, new)]
    fingerprint = cache.digest(spelling)
    return Change(
        rule=ADDED if is_out_of_reach else EDITED,
        effect=Effect.CHANGED,
        subject=Subject.BRANCH,
        symbol=place.symbol or name,
        path=path,
        line=first,
        message=_message(place, lost, gained, users),
        before=_source(headers[0], lost),
        after=_source(headers[1], gained),
        key=path,
        fingerprints=(fingerprint,),
        blame=((path, new[0].number, new[-1].number),) if new else _around_the_gap(path, place),
    )


def _around_the_gap(path: str, place: Place) -> tuple[tuple[str, int, int], ...]:
    """Return the lines to blame for a deletion: those on either side, or none if it has a name to search for."""
    gone = place.old[0]
    is_named = gone.node is not None and bool(gone.node.name) and gone.offset == gone.node.start
    return () if is_named and not gone.is_namespace_brace else ((path, max(place.line - 1, 1), place.line),)


def _lines(statements: Sequence[Statement]) -> list[Line]:
    return [line for statement in statements for line in statement.lines]


def _source(header: Header, lines: Sequence[Line]) -> str:
    """Return the lines' text for a message. A complete line is shown as it was written, with its wrappers."""
    rows: dict[int, list[Line]] = {}
    for line in lines:
        rows.setdefault(line.number, []).append(line)
    shown = []
    for number, parts in rows.items():
        written = header.line(number)
        is_whole = written.count(";") == sum(part.text.count(";") for part in parts) and not written.endswith("\\")
        shown.append(written if is_whole else " ".join(part.text for part in parts))
    return "\n".join(shown)


def _message(place: Place, lost: Sequence[Line], gained: Sequence[Line], users: str) -> str:
    is_same_text = [line.tokens for line in lost] == [line.tokens for line in gained]
    condition = FALSE
    if is_same_text:
        for was, now in zip(lost, gained, strict=True):
            condition |= in_one_epoch((was.when & ~now.when) | (now.when & ~was.when))
    else:
        for line in (*lost, *gained):
            condition |= in_one_epoch(line.when)
    when = f" when `{show(terms(condition)[0])}`" if condition not in (TRUE, FALSE) else ""
    kind = _kind((place.new or place.old)[0])
    if not place.old or not place.new:
        what = f"{users} {'get' if place.new else 'lose'} {kind}{' that they did not have' if place.new else ''}"
    elif is_same_text:
        what = f"{users} get other lines of {kind}" if when else f"{users} get {kind} in another place"
    else:
        what = f"{users} get another version of {kind}"
    numbers = sorted({line.number for line in gained})
    return what + when + (f" (lines {numbers[0]} to {numbers[-1]})" if len(numbers) > 1 else "")


def _kind(statement: Statement) -> str:
    node, text = statement.node, statement.lines[0].text
    if statement.is_directive:
        kinds = {"#include": "an include", "#define": "a macro", "#pragma": "a pragma"}
        return kinds.get(text.partition(" ")[0], "a directive")
    if node is None or statement.offset != node.start or (statement.is_namespace_brace and "extern" in node.head):
        return "some text"
    if node.parent and node.parent.kind is Declares.CLASS:
        return "a member"
    return {Declares.ENUM: "an enum", Declares.OTHER: "a declaration"}.get(node.kind, f"a {node.kind.value}")
