"""What `doctor` found, for a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from forksync.render.terminal.rows import Row, Rows
from forksync.render.text import one_line

if TYPE_CHECKING:
    from forksync.commands.doctor import Diagnosis

_STYLES = {"ok": "green", "absent": "yellow", "broken": "bold red"}


def terminal(checks: Sequence["Diagnosis"]) -> Rows:
    width = max(len(check.name) for check in checks) + 2
    return Rows(
        [
            Row([(check.name.ljust(width), ""), (check.state.ljust(8), _STYLES[check.state])], one_line(check.detail))
            for check in checks
        ]
    )
