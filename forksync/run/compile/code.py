"""Compares what nvcc makes of a program against two trees: the PTX kernel by kernel, and the host's assembly."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from forksync.cxx.diff import common_ends, unified
from forksync.run.compile.demangling import demangled

Lines = tuple[str, ...]
# nvcc names a file's private symbols with hashes of its path and of its own process.
_PRIVATE_NAME = re.compile(
    r"(_INTERNAL_|_GLOBAL__N__)[0-9a-f]{8}_(\d+_\w+?_(?:cpp|cu|cc|cxx|c)_)(?:[0-9a-f]{8}(?:_\d+)?)?"
)
_NAME = re.compile(r"(?<![\w.$%])[A-Za-z_$.][\w$.]*")
_NUMBER = re.compile(r"(?<![\w.%])\d+\b")
_PTX_ITEM = re.compile(r"^(?=\.(?:visible|weak|entry|func|global|const|shared|extern|common)\b)", re.MULTILINE)
_PTX_FUNCTION = re.compile(r"\.(entry|func)\s+(?:\.attribute\(.*?\)\s*)?(?:\([^)]*\)\s*)?([\w$]+)")
_PTX_DATA = re.compile(r"([\w$]+)\s*(?:\[\d*\]\s*)*[=;]")
_PTX_LOCAL = re.compile(r"\$L__\w+|\b__local_depot\d+|\bprototype_\d+|(?<=\$)__cuda_local_var_\w+")
_HOST_LOCAL = re.compile(r"\.L\w+")
_HOST_FUNCTION = re.compile(r"\.type\s+([^,]+),\s*[@%]function")
_HOST_DATA = re.compile(r"\.(string|asciz|ascii|byte|value|short|word|hword|long|quad|xword|zero)\b")
# These list every kernel and variable of the program, used or not.
_REGISTRATION = re.compile(r"cudaRegister|cudaEntityRegisterCallback")
_STATIC_CONSTRUCTOR = "_GLOBAL__sub_I"
_SHOWN_LINES = 24


@dataclass(frozen=True)
class CompiledCode:
    functions: dict[str, Lines]
    """Each function's lines, with named constants replaced by their content and labels numbered from 0."""
    kernels: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Difference:
    names: tuple[str, ...] = ()
    """The mangled names of the functions that differ."""
    excerpt: str = ""


def device_code(compressed: bytes) -> CompiledCode:
    functions, data, kernels = {}, {}, set()
    for item in _PTX_ITEM.split(re.sub(r"//.*", "", _text(compressed)))[1:]:
        lines = [
            line for line in map(str.strip, item.splitlines()) if line and not line.startswith((".loc\t", ".file"))
        ]
        if function := _PTX_FUNCTION.search(lines[0]):
            if "{" in lines:
                functions[function[2]] = [line.replace(f"{function[2]}_param_", "param_") for line in lines]
                if function[1] == "entry":
                    kernels |= {function[2]}
        elif variable := _PTX_DATA.search(lines[0]):
            data[variable[1]] = [line.replace(variable[1], "") for line in lines]
    return CompiledCode(
        {name: _resolved(lines, data, _PTX_LOCAL) for name, lines in functions.items()}, frozenset(kernels)
    )


def host_code(compressed: bytes) -> CompiledCode:
    lines = [line for line in map(str.strip, _text(compressed).splitlines()) if line and not line.startswith("#")]
    names = {match[1] for match in map(_HOST_FUNCTION.match, lines) if match}
    functions: dict[str, list[str]] = {}
    data: dict[str, list[str]] = {}
    function: list[str] | None = None
    constant: list[str] = []
    for line in lines:
        if line.endswith(":") and function is None and line[:-1] in names:
            function = functions.setdefault(line[:-1], [])
        elif function is not None and line.startswith(".size"):
            function = None
        elif function is not None:
            if not (line.startswith((".cfi", ".p2align", ".align", ".section", ".loc"))):
                function.append(line)
        elif line.endswith(":"):
            constant = data.setdefault(line[:-1], [])
        elif _HOST_DATA.match(line):
            constant.append(line)
        elif alias := re.fullmatch(r"\.set\s+(\.L\w+),\s*(\.L\w+)(.*)", line):
            data[alias[1]] = [*data.get(alias[2], ()), alias[3]]
    kept = {name: body for name, body in functions.items() if not _REGISTRATION.search(name)}
    return CompiledCode({name: _resolved(body, data, _HOST_LOCAL) for name, body in kept.items()})


def _text(compressed: bytes) -> str:
    return _PRIVATE_NAME.sub(r"\1\2", zlib.decompress(compressed).decode(errors="replace")) if compressed else ""


def _resolved(lines: Sequence[str], data: dict[str, list[str]], local: re.Pattern[str]) -> Lines:
    """Inline the constants and renumber the labels, whose file-wide numbers would all shift if one were added."""
    numbers: dict[str, int] = {}

    def constant(match: re.Match[str]) -> str:
        name, prefix = (match[0][1:], "$") if match[0][1:] in data else (match[0], "")
        if name not in data:
            return match[0]
        # A table of strings holds only their labels.
        content = _NAME.sub(lambda inner: " ".join(data.get(inner[0], [inner[0]])), " ".join(data[name]))
        content = local.sub("label", content)
        return f"{prefix}<{content[:80]} {hashlib.sha256(content.encode()).hexdigest()[:12]}>".replace("\t", " ")

    text = _NAME.sub(constant, "\n".join(lines))
    return tuple(local.sub(lambda match: f"label{numbers.setdefault(match[0], len(numbers))}_", text).split("\n"))


def difference(
    old: CompiledCode, new: CompiledCode, moved_lines: Callable[[], Collection[tuple[int, int]]]
) -> Difference:
    """Compare the functions. `moved_lines` gives the old and new numbers of lines that may show through `__LINE__`."""
    renamed = old.functions.keys() ^ new.functions.keys()
    before, after = (
        {name: _anonymous(lines, renamed) for name, lines in code.functions.items()} for code in (old, new)
    )
    names = [name for name in before if name in after and not _is_same(before[name], after[name], moved_lines)]
    spare = Counter(after[name] for name in after if name not in before)
    for name in (name for name in before if name not in after):
        spare[before[name]] -= 1
        if spare[before[name]] < 0:
            names.append(name)
    # Any other new function matters only if it is called, and then its caller differs.
    names += [name for name in after if name not in before and name.startswith(_STATIC_CONSTRUCTOR)]
    if not names:
        return Difference()
    shown = next((name for name in names if name in before and name in after), None)
    return Difference(tuple(names), "\n".join(_excerpt(before[shown], after[shown])) if shown else "")


def _anonymous(lines: Lines, renamed: Collection[str]) -> Lines:
    """Mask the `renamed` symbols, since a new template parameter changes a function's name but maybe not its code."""
    if not renamed:
        return lines
    return tuple(_NAME.sub(lambda match: "renamed" if match[0] in renamed else match[0], "\n".join(lines)).split("\n"))


def _is_same(old: Lines, new: Lines, moved_lines: Callable[[], Collection[tuple[int, int]]]) -> bool:
    if old == new or len(old) != len(new):
        return old == new
    for before, after in zip(old, new, strict=True):
        if before != after:
            if _NUMBER.split(before) != _NUMBER.split(after):
                return False
            pairs = zip(map(int, _NUMBER.findall(before)), map(int, _NUMBER.findall(after)), strict=True)
            if any(pair[0] != pair[1] and pair not in moved_lines() for pair in pairs):
                return False
    return True


def _excerpt(old: Lines, new: Lines) -> Iterator[str]:
    same = common_ends(old, new)[0]
    window = slice(max(same - 2, 0), same + 200)  # a diff is quadratic, and a kernel is long
    yield f"{len(old):,} lines against base, {len(new):,} against the fork; they first differ at line {same + 1:,}"
    lines = list(unified(old[window], new[window], 2))[1:]
    yield from (" ".join(line[:160].split("\t")) for line in lines[:_SHOWN_LINES])


def readable(names: Sequence[str]) -> list[str]:
    """Demangle the names, drop their parameters, shorten their template arguments and remove duplicates."""
    plain = demangled(names[:40], "--no-params").values()
    return list(dict.fromkeys(_outer_arguments(name)[:200] for name in plain))


def _outer_arguments(name: str) -> str:
    """`a<b<c, d>, e>::f` becomes `a<b…>::f`: a generic kernel is known by its first argument."""
    kept, depth, is_first = [], 0, True
    for part in re.split(r"(operator[<>=-]+|[<>,])", name):
        if part == "<" and not depth:
            is_first = True
        elif depth and part in "<,":
            if is_first and part:
                kept.append("…")
            is_first = is_first and not part
        depth -= part == ">"
        if not depth or (depth == 1 and is_first):
            kept.append(part)
        depth += part == "<"
    return "".join(kept)
