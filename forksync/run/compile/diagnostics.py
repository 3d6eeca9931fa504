"""Reads what clang, GCC and nvcc print."""

import posixpath
import re
from collections.abc import Iterable

from forksync.api.model.diagnostics import Diagnostic

_LOCATED = re.compile(
    r"(?P<path>[^\s:][^:]*?)(?::(?P<line>\d+)(?::\d+)?|\((?P<nvcc>\d+)\)): "
    r"(?P<kind>(?:fatal |catastrophic )?error|note)(?: #[\w-]+)?: (?P<text>.*)"
)
_NVCC_CONTEXT = re.compile(r"\s+.*instantiation of .* at line (?P<line>\d+) of (?P<path>.+)")
_GCC_CONTEXT = re.compile(
    r"(?:In file included from|\s+from) (?P<path>[^:]+):(?P<line>\d+)(?::\d+)?[,:]"
    r"|(?P<at>[^\s:][^:]*):(?P<on>\d+):\d+: +required .*"
)
_HEADER = re.compile(r"^\.+ (.+)\n", re.MULTILINE)
_GUARD_ADVICE = re.compile(r"^Multiple include guards may be useful for:\n(?:[^:(\n]*/[^:(\n]*\n)*", re.MULTILINE)
_NOT_FOUND = re.compile(r"'(.+)' file not found|(\S+): No such file or directory|cannot open source file \"(.+)\"")
# DPC++ also says this of every function whose body had an error.
_FOLLOW_ON_ERROR = "cannot call an undefined function"
_QUOTED_SOURCE = re.compile(r"^ .*", re.MULTILINE)
_EXHAUSTED = re.compile(
    r"^.*(No space left on device|Disk quota exceeded|[Oo]ut of memory|Cannot allocate memory|"
    r"unable to execute command: Killed|Killed signal terminated|died due to signal 9|^Killed).*",
    re.MULTILINE,
)
# DPC++ names a missing ahead-of-time compiler only in a warning, which -w silences.
_AOT_NOT_STARTED = "llvm-foreach: No such file or directory"
_AOT_TOOLS = {"error: gen compiler command failed": "ocloc", "error: x86_64 compiler command failed": "opencl-aot"}


def split_headers(output: str) -> tuple[list[str], str]:
    """The files that `-H` listed, and the rest of the output."""
    return _HEADER.findall(output), _GUARD_ADVICE.sub("", _HEADER.sub("", output))


def errors(output: str) -> list[Diagnostic]:
    """Parse the distinct errors. One that lies in a system header is moved to the tree's line that led to it."""
    found: list[tuple[str, list[tuple[str, int]], list[tuple[str, int]]]] = []
    before: list[tuple[str, int]] = []
    for line in output.splitlines():
        if context := _GCC_CONTEXT.fullmatch(line):
            before.append((posixpath.normpath(context["path"] or context["at"]), int(context["line"] or context["on"])))
        elif located := _LOCATED.fullmatch(line) or _NVCC_CONTEXT.fullmatch(line):
            fields = located.groupdict()
            place = posixpath.normpath(fields["path"]), int(fields["line"] or fields["nvcc"])
            if fields.get("kind", "note") != "note":
                found.append((fields["text"].strip(), [place], before))
            elif found:
                found[-1][1].append(place)
            before = []
    listed = [_placed(*error) for error in found]
    causes = [error for error in listed if _FOLLOW_ON_ERROR not in error.message]
    return distinct(causes or listed)


def distinct(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The first error with each place and message, whatever led to it."""
    first: dict[tuple[str, int, str], Diagnostic] = {}
    for error in found:
        first.setdefault((error.path, error.line, error.message), error)
    return list(first.values())


def _placed(message: str, places: list[tuple[str, int]], before: list[tuple[str, int]]) -> Diagnostic:
    """Locate an error in the tree. `places` are its own and its notes'; `before` is the context printed ahead of it."""
    in_tree = [place for place in (*places, *before) if Diagnostic(*place, "").in_tree]
    own = next((place for place in places if place in in_tree), places[0]) if places[0][0][0] == "/" else places[0]
    return Diagnostic(*own, message, tuple(place for place in dict.fromkeys(in_tree) if place != own))


def missing_headers(output: str) -> list[str]:
    matches = (_NOT_FOUND.search(error.message) for error in errors(output))
    return [next(filter(None, match.groups())) for match in matches if match]


def exhaustion(output: str) -> str | None:
    """The line which says that the machine ran out of disk or memory."""
    match = _EXHAUSTED.search(_QUOTED_SOURCE.sub("", output))
    return match[0].strip() if match else None


def missing_aot_tool(output: str) -> str | None:
    """The ahead-of-time compiler that DPC++ could not start."""
    failed = (tool for message, tool in _AOT_TOOLS.items() if message in output)
    return next(failed, None) if _AOT_NOT_STARTED in output else None


def gist(output: str) -> str:
    """The one line that best says what went wrong, in output with no located error."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    telling = re.compile(r"undefined reference|cannot find|\berror\b|\bfatal\b|what\(\)|assert", re.IGNORECASE)
    return next((line for line in lines if telling.search(line)), lines[-1] if lines else "")[:400]


def excerpt(output: str, limit: int = 8000) -> str:
    """Both ends of a long output. Template instantiations make single lines of many kilobytes."""
    text = "\n".join(line if len(line) <= 500 else line[:500] + " …" for line in output.strip().splitlines())
    if len(text) <= limit:
        return text
    return f"{text[: limit * 3 // 4]}\n[{len(text) - limit} characters left out]\n{text[-(limit // 4) :]}"
