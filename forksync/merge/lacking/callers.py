"""Completes a patch that gives a copied function other parameters, with the fork's other calls of that function."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from forksync.cxx.calls import called
from forksync.cxx.tokens import Tokens, blank_comments
from forksync.cxx.uses import Use, uses_in
from forksync.fixes.text.patch import FileChange
from forksync.merge.report.result import Missed
from forksync.merge.semantic.uses import last_names
from forksync.merge.trial.store import as_bytes

_Call = tuple[str, str | None, tuple[Tokens, ...] | None]
"""A function's name, its qualifier, and the arguments that it is given."""


class CallRewrites:
    """The calls that one commit's patches give other arguments, where those patches edit the function too."""

    def __init__(self, patched: Sequence[Missed]) -> None:
        edited = set(map(_function_of, patched))
        seen: dict[_Call, dict[object, str]] = {}
        for missed in patched:
            for call, after, text in _rewrites(missed.change, edited):
                if call[:2] != (_function_of(missed), None):  # that is the function's own head
                    seen.setdefault(call, {})[after.arguments] = text
        self._new = {call: text for call, texts in seen.items() if len(texts) == 1 for text in texts.values()}
        self.names = sorted({name for name, _, _ in self._new})

    def patches(self, files: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Yield a patch for each file that has such a call, spelt with the same tokens."""
        for path, text in files.items():
            code, patched = blank_comments(text), text
            found = [(use, name) for name in self.names for use in uses_in(code, path, name)]
            for use, name in sorted(found, key=lambda item: -item[0].start):
                if new := self._new.get((name, use.qualifier, use.arguments)):
                    patched = patched[: use.start] + new + patched[use.end :]
            if patched != text:
                yield path, FileChange(path, as_bytes(text), as_bytes(patched)).diff


def _function_of(missed: Missed) -> str:
    return last_names(missed.symbol)[1]


def _rewrites(change: str, names: Collection[str]) -> Iterator[tuple[_Call, Use, str]]:
    """Yield each call that a change gives another number of arguments, with the new call and its text."""
    rows = change.splitlines()
    old, new = (blank_comments("\n".join(row[1:] for row in rows if row.startswith(sign))) for sign in "-+")
    for name in set(called(old)).intersection(names):
        match list(uses_in(old, "", name)), list(uses_in(new, "", name)):
            case [before], [after] if before.arguments and after.arguments and after.line == after.last_line:
                if before.qualifier == after.qualifier and before.count != after.count:
                    yield (name, before.qualifier, before.arguments), after, new[after.start : after.end]
