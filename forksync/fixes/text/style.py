"""Base's lines with the indentation and the wrappers of the fork's header."""

from collections import Counter
from collections.abc import Sequence

from forksync.cxx.wrappers import Wrappers, wrapper_name
from forksync.cxx.wrapping import Wrapping
from forksync.fixes.text.draft import Draft, SourceLine, indent_of


def in_the_style_of(fork: Draft, base: Draft, lines: Sequence[SourceLine], wrappers: Wrappers) -> list[SourceLine]:
    """Reindent base's lines and wrap their builtins, with only the no-argument wrappers that the header calls."""
    code, indents = fork.header.code, _indents(base, fork)
    called = (code[use.start : use.end] for use in wrappers.uses(code))
    wrapping = Wrapping(wrappers, dict.fromkeys(wrapper_name(call) for call in called if call.endswith(")")))
    texts = wrapping.apply("\n".join(line.text for line in lines), around=code).text.split("\n") if lines else []
    return [
        SourceLine(indents.get(indent_of(text), indent_of(text)) + text.lstrip() if text.strip() else text)
        for text in texts
    ]


def _indents(base: Draft, fork: Draft) -> dict[str, str]:
    """Map each of base's indentations to the fork's usual one for it, judged by the lines that each side has once."""
    old, new = (_unique_lines(draft) for draft in (base, fork))
    pairs = Counter((indent, new[text]) for text, indent in old.items() if text in new)
    return {was: now for (was, now), _ in reversed(pairs.most_common())}


def _unique_lines(draft: Draft) -> dict[str, str]:
    counts = Counter(line.text.strip() for line in draft.lines)
    return {line.text.strip(): indent_of(line.text) for line in draft.lines if counts[line.text.strip()] == 1}
