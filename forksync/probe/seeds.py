"""The instances of templates that stand in the config's types and samples."""

from collections.abc import Mapping, Sequence

from forksync.api.model.printed import names_in
from forksync.cxx.brackets import inside, split
from forksync.cxx.tokens import tokenize_printed
from forksync.probe.instance import joined


class Seeds:
    def __init__(self, types: Sequence[str], samples: Mapping[str, Sequence[str]]) -> None:
        self._found: dict[str, dict[tuple[str, ...], None]] = {}
        for text in (*types, *(one for own in samples.values() for one in own)):
            tokens = tokenize_printed(text)
            for start, end in names_in(tokens):
                if tokens[end : end + 1] == ("<",):
                    arguments = tuple(joined(one, one) for one in split(inside(tokens, end)[0]))
                    self._found.setdefault("".join(tokens[start:end]).removeprefix("::"), {})[arguments] = None

    def __bool__(self) -> bool:
        return bool(self._found)

    def arguments(self, scope: str, name: str) -> list[tuple[str, ...]]:
        return list(self._found.get(f"{scope}::{name}".removeprefix("::"), ()))
