"""Reads nvcc's PTX and the host's assembly as symbols, each of which can be compared without the rest of its file."""

import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

Symbols = dict[str, str]
"""The text of each function and variable, by its mangled name."""
STRING = r'"(?:[^"\\\n]|\\.)*"'

_PTX_ITEM = re.compile(r"^(?=\.(?:visible|weak|entry|func|global|const|shared|extern|common|section)\b)", re.MULTILINE)
_PTX_FUNCTION = re.compile(r"\.(?:entry|func)\s+(?:\.attribute\(.*?\)\s*)?(?:\([^)]*\)\s*)?([\w$]+)")
_PTX_DATA = re.compile(r"([\w$]+)\s*(?:\[\d*\]\s*)*[=;]")
_PTX_DEBUG = (".loc\t", ".loc ", ".file")
# The compilers number these names through the whole file, so one more would shift all the others.
_PTX_NUMBERED = (
    r"\$L__\w+|\$str(?:\$\d+)?|(?:__local_depot|prototype_|__unnamed_|__constant_|__T)\d+|[\w$]*?__cuda_local_var_\w+"
)
_HOST_NUMBERED = r"\.L\w+|CSWTCH\.\d+|C\.\d+\.\d+"
_ABOUT_A_SYMBOL = (".globl", ".weak", ".local", ".hidden", ".protected", ".type", ".size", ".comm", ".set")
_ONE_FOR_EACH_SYMBOL = re.compile(r"\.(?:text|rodata|data|bss|tdata|tbss|gcc_except_table)\b")


def text_of(compressed: bytes) -> str:
    return zlib.decompress(compressed).decode(errors="replace") if compressed else ""


def count_kernels(ptx: bytes) -> int:
    return len(set(re.findall(r"\.entry\s+([\w$]+)", text_of(ptx))))


def device_symbols(ptx: bytes) -> Symbols:
    items: dict[str, list[str]] = {}
    for item in _PTX_ITEM.split(re.sub(r"//.*", "", text_of(ptx))):
        lines = [line for line in map(str.strip, item.splitlines()) if line and not line.startswith(_PTX_DEBUG)]
        if not lines or lines[0].startswith(".section"):  # PTX has sections only for debuggers
            continue
        named = _PTX_FUNCTION.search(lines[0]) or _PTX_DATA.search(lines[0])
        name = named[1] if named else lines[0]
        if "{" in lines or "{" not in items.get(name, ()):  # a definition says all that its declaration does
            items[name] = [line.replace(f"{name}_param_", "param_") for line in lines]
    return _self_contained(items, _PTX_NUMBERED)


def host_symbols(assembly: bytes) -> Symbols:
    """What no label names, such as the list of constructors, goes under the name of its section."""
    items: defaultdict[str, list[str]] = defaultdict(list)
    section = owner = ".text"
    function, alignment = None, list[str]()
    for line in map(str.strip, text_of(assembly).splitlines()):
        word, name, *_ = *line.replace(",", " ").split(None, 2), "", ""
        if word in (".section", ".text", ".data", ".bss"):
            kind = _ONE_FOR_EACH_SYMBOL.match(name or word)
            section = kind[0] if kind else name
            owner = function or section
        elif not line or line[0] == "#" or word in (".file", ".ident") or section == ".nv_fatbin":  # that is the PTX
            continue
        elif word in _ABOUT_A_SYMBOL:
            items[name].append(line)
            if word == ".size" and name == function:
                function, owner = None, section
        elif word in (".align", ".p2align"):
            alignment.append(line)
        elif line.endswith(":") and function is None:
            owner = line[:-1]
            if any(said.endswith("function") for said in items[owner]):
                function = owner
            items[owner] += (section, *alignment)
            alignment = []
        else:
            items[owner] += (*alignment, line)
            alignment = []
    return _self_contained(items, _HOST_NUMBERED)


def _self_contained(items: Mapping[str, Sequence[str]], numbered: str) -> Symbols:
    """Number each symbol's labels from 0, and append the numbered constants that it uses."""
    pattern = re.compile(rf"{STRING}|(?:(?<![\w$.])|(?<=\$)(?=\.))({numbered})(?![\w$])")

    def with_its_constants(name: str) -> str:
        numbers, parts = dict[str, int](), [name]

        def renumbered(match: re.Match[str]) -> str:
            if not (label := match[1]):
                return match[0]
            if label in items and label not in numbers:
                parts.append(label)
            return f"<{numbers.setdefault(label, len(numbers))}>"

        return "\n".join([pattern.sub(renumbered, "\n".join(items[part])) for part in parts])

    return {name: with_its_constants(name) for name in items if not re.fullmatch(numbered, name)}
