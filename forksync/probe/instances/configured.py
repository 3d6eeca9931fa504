"""The instances of templates that the config's `witness_types` and `witness_arguments` name."""

from collections.abc import Mapping, Sequence

from forksync.api.model.printed import names_in
from forksync.cxx.brackets import inside, split
from forksync.cxx.tokens import tokenize_printed
from forksync.probe.instances.instance import joined


class ConfiguredTypes:
    def __init__(self, types: Sequence[str], samples: Mapping[str, Sequence[str]]) -> None:
        self._arguments: dict[str, dict[tuple[str, ...], None]] = {}
        for text in (*types, *(sample for group in samples.values() for sample in group)):
            tokens = tokenize_printed(text)
            for start, end in names_in(tokens):
                if tokens[end : end + 1] == ("<",):
                    arguments = tuple(joined(argument, argument) for argument in split(inside(tokens, end)[0]))
                    self._arguments.setdefault("".join(tokens[start:end]).removeprefix("::"), {})[arguments] = None

    def __bool__(self) -> bool:
        return bool(self._arguments)

    def arguments(self, scope: str, name: str) -> list[tuple[str, ...]]:
        return list(self._arguments.get(f"{scope}::{name}".removeprefix("::"), ()))
