"""What a merge does to Python code: names and keys that it repeats, and modules that can no longer be imported."""

import ast
import json
import posixpath
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.clients.consumers.python_package import package_files
from forksync.python_text import parsed
from forksync.run.process import execute
from forksync.trees import Source
from forksync.trees.tree import Reading

_IMPORT_EACH = """\
import importlib, json, sys, traceback
report, folders, modules = sys.argv[1], *map(json.loads, sys.argv[2:])
sys.path[:0], sys.argv, failures = folders, sys.argv[:1], {}
for module in modules:
    try:
        importlib.import_module(module)
    except BaseException as error:
        frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        failures[module] = f"{type(error).__name__}: {error}", absent, frames
with open(report, "w") as file:
    json.dump(failures, file)
"""


def repeats(text: str) -> dict[str, int]:
    """Map a sentence for each key, enumerator or definition that stands twice to the line of the second."""
    if (module := parsed(text)) is None:
        return {}
    found: dict[str, int] = {}
    for node in ast.walk(module):
        seen: dict[str, str] = {}
        for what, value, line in _entries(node):
            if seen.setdefault(what, value) != value:
                found[f"{what} stands twice"] = line
    return found


def _entries(node: ast.AST) -> Iterator[tuple[str, str, int]]:
    """Yield what the node must have only once, each with a text that differs if a second would matter."""
    if isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                yield f"the key `{ast.unparse(key)}`", ast.unparse(value), key.lineno
    if not isinstance(node, ast.Module | ast.ClassDef):
        return
    is_enum = isinstance(node, ast.ClassDef) and any(
        ast.unparse(base).endswith(("Enum", "Flag")) for base in node.bases
    )
    owner = f"{node.name}." if isinstance(node, ast.ClassDef) else ""
    for item in node.body:
        if isinstance(item, ast.FunctionDef | ast.ClassDef) and not item.decorator_list:
            yield f"the definition of `{owner}{item.name}`", ast.unparse(item), item.lineno
        elif is_enum and isinstance(item, ast.Assign):
            name = ast.unparse(item.targets[0])
            yield f"the enumerator `{owner}{name}`", str(item.lineno), item.lineno
            if isinstance(item.value, ast.Constant):
                yield f"the value {item.value.value!r} in `{owner[:-1]}`", name, item.lineno


@dataclass(frozen=True)
class ImportFailure:
    path: str
    line: int
    message: str
    is_the_machines: bool
    """Whether only a package from outside the tree is missing."""


def import_failures(source: Source, packages: Sequence[str], limit: float) -> dict[str, ImportFailure | None]:
    """Import every module of the packages in another process. Those that can be imported map to None."""
    files = {_module(folder, path): path for folder in packages for path in package_files(source, folder).blobs}
    modules = sorted(name for name in files if all(map(str.isidentifier, name.split("."))) and "__main__" not in name)
    with cache.scratch() as scratch:
        root, report = scratch / "tree", scratch / "report.json"
        source.files(packages, lambda path: True, Reading.LENIENT).write_to(root)
        folders = [str((root / folder).parent) for folder in packages]
        command = [
            sys.executable,
            "-I",
            "-B",
            "-c",
            _IMPORT_EACH,
            str(report),
            json.dumps(folders),
            json.dumps(modules),
        ]
        outcome = execute(command, limit=limit, cwd=scratch)
        if not report.is_file():
            return {name: ImportFailure(files[name], 1, f"Python {outcome.ending}", False) for name in modules}
        results: dict[str, ImportFailure | None] = dict.fromkeys(modules)
        for name, (message, absent, frames) in json.loads(report.read_bytes()).items():
            inside = [(file.removeprefix(f"{root}/"), line) for file, line in frames if file.startswith(f"{root}/")]
            path, line = inside[-1] if inside else (files[name], 1)
            is_outside = bool(absent) and absent.partition(".")[0] not in map(posixpath.basename, packages)
            results[name] = ImportFailure(path, line, message.replace(f"{root}/", ""), is_outside)
    return results


def _module(folder: str, path: str) -> str:
    inside = posixpath.relpath(path, posixpath.dirname(folder) or ".")
    return inside.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
