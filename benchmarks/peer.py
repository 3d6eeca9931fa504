"""Runs abicheck and forksync side by side.

python benchmarks/peer.py examples --abicheck VENV/bin/abicheck
python benchmarks/peer.py header --abicheck VENV/bin/abicheck --frontend clang [--old SRC] [--new SRC] [--keep FOLDER]

clang++, castxml and g++ must be on PATH. Every run starts a new process with an empty cache.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from forksync.config import load_config
from forksync.parse.sdk import sdk_folders
from forksync.policy.rules import get_rule, rule_ids
from forksync.progress import silent
from forksync.trees import open_source

RESPELLINGS = Path(__file__).parents[1] / "tests/api/cases/respellings.txt"
SIDES = ("old", "new")
LEVELS = {"breaking": "error", "api_break": "error", "risk": "warning"}
# What abicheck says of any token library, whatever the headers hold.
ABOUT_THE_TOKEN = ("exported_not_public", "source_surface_dso_mismatch")


@dataclass(frozen=True)
class Case:
    name: str
    label: str
    """`break`, `risk` or `harmless`."""
    files: tuple[Mapping[str, str], ...]


@dataclass(frozen=True)
class Run:
    findings: tuple[tuple[str, str, str], ...] | None
    """Level, kind and symbol. None if the tool gave no report."""
    wall: float
    cpu: float
    peak: int

    @property
    def worst(self) -> str:
        if self.findings is None:
            return "failed"
        return next((level for level in ("error", "warning") if any(one[0] == level for one in self.findings)), "quiet")


def cases() -> Iterator[Case]:
    """Those in plain C++ that need no configuration."""
    labels = {"error": "break", "warning": "risk", "note": "harmless"}
    for rule in map(get_rule, rule_ids()):
        example = rule.example
        # Some notes are about changes that a program can see, so they are neither breaks nor harmless.
        unlabelled = rule.severity == "note" and (example.harm == "breaks" or rule.id == "version_changed")
        if example.harm != "none" and not example.config and not unlabelled:
            yield Case(rule.id, labels[rule.severity], (_headers(example.old), _headers(example.new)))
    standard = "#include <cstddef>\n#include <cstdint>\n#include <type_traits>\n"
    for title, text in re.findall(r"^== (.*) -> .*\n((?:(?!== ).*\n)*)", RESPELLINGS.read_text(encoding="utf-8"), re.M):
        shared, _, text = text.rpartition("++\n")
        prelude = f"#pragma once\n{standard if 'std::' in shared + text else ''}"
        if not re.search("__(host|device|global|shared)__", shared + text):
            sides = (f"{prelude}namespace lib {{\n{shared}{side}}}\n" for side in text.split("--\n"))
            yield Case(title, "harmless", tuple({"lib.h": side} for side in sides))


def _headers(text: str) -> dict[str, str]:
    parts = re.split(r"^// file: (.*)\n", text, flags=re.M)
    files = {"lib.h": parts[0]} | dict(zip(parts[1::2], parts[2::2], strict=True))
    guarded = re.compile(r"LIB_H\n|LIB_DEBUG|ifndef LIB_D")  # these examples are about their guards
    return {name: f"{code}\n" if guarded.search(code) else f"#pragma once\n{code}\n" for name, code in files.items()}


def measured(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> tuple[float, float, int]:
    """Wall seconds, CPU seconds, and the peak of the resident bytes of the process and all its children."""
    with tempfile.TemporaryDirectory() as cache, (folder / "log.txt").open("a") as log:
        settings = {**os.environ, **environment, "FORKSYNC_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, env=settings, stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
            time.sleep(0.05)
        usage = ended[2]
        return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024)


def run_forksync(folder: Path, options: Sequence[str], environment: Mapping[str, str]) -> Run:
    report = folder / "forksync.json"
    command = [sys.executable, "-m", "forksync", "diff", *SIDES, "--format=json", f"--output={report}", *options]
    cost = measured(command, folder, environment)
    if not report.exists():
        return Run(None, *cost)
    found = json.loads(report.read_text(encoding="utf-8"))["findings"]
    return Run(tuple((one["severity"], one["rule"], one["symbol"]) for one in found), *cost)


def build_token(side: Path, headers: Sequence[str], flags: Sequence[str]) -> None:
    """A library with the debug information of every type, and its compile command. Building it is not timed."""
    includes = "".join(f'#include "{name}"\n' for name in headers)
    (side / "token.cpp").write_text(f"{includes}int token() {{ return 0; }}\n", encoding="utf-8")
    arguments = [*flags, f"-I{side / 'include'}", "token.cpp"]
    entry = {"directory": str(side), "file": "token.cpp", "arguments": ["clang++", "-c", *arguments]}
    (side / "compile_commands.json").write_text(json.dumps([entry]), encoding="utf-8")
    command = ["g++", "-g", "-fno-eliminate-unused-debug-types", "-w", "-shared", "-fPIC", "-olibtoken.so", *arguments]
    subprocess.run(command, cwd=side, capture_output=True, check=False)


def run_abicheck(program: str, frontend: str, folder: Path, standard: str, options: Sequence[str]) -> Run:
    report = folder / f"abicheck-{frontend}.json"
    settings = f"compile:\n  frontend: {frontend}\n  std: {standard}\n"
    (folder / "abicheck.yml").write_text(settings, encoding="utf-8")
    command = [program, "compare", *(f"{side}/libtoken.so" for side in SIDES), "--depth=source", "--contract=all"]
    command += [f"--sources={side}={side}" for side in SIDES]
    cost = measured([*command, "--config=abicheck.yml", f"--output=json={report}", *options], folder, {})
    found = json.loads(report.read_text(encoding="utf-8")).get("changes") if report.exists() else None
    if found is None:
        return Run(None, *cost)
    kept = (one for one in found if one["kind"] not in ABOUT_THE_TOKEN)
    return Run(tuple((LEVELS.get(one["severity"], "note"), one["kind"], one["symbol"]) for one in kept), *cost)


def compare_case(case: Case, program: str, frontends: Sequence[str], folder: Path) -> dict[str, Run]:
    standard = (
        "c++20" if any(re.search(r"\b(requires|concept)\b", one.get("lib.h", "")) for one in case.files) else "c++17"
    )
    for side, files in zip(SIDES, case.files, strict=True):
        for name, code in files.items():
            (folder / side / "include" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / side / "include" / name).write_text(code, encoding="utf-8")
        build_token(folder / side, list(files), [f"-std={standard}"])
    (folder / "forksync.toml").write_text(f'[profile.cxx]\nflags = ["-xc++", "-std={standard}"]\n', encoding="utf-8")
    runs = {"forksync": run_forksync(folder, ["--config=forksync.toml"], {})}
    headers = [f"--header={side}={side}/include" for side in SIDES]
    return runs | {f"abicheck {one}": run_abicheck(program, one, folder, standard, headers) for one in frontends}


def examples(options: argparse.Namespace, folder: Path) -> None:
    results: list[tuple[Case, dict[str, Run]]] = []
    for number, case in enumerate(one for one in cases() if re.search(options.only, one.name)):
        runs = compare_case(case, options.abicheck, options.frontend or ("clang", "castxml"), folder / str(number))
        results.append((case, runs))
        verdicts = "; ".join(f"{tool} {run.worst}" for tool, run in runs.items())
        print(f"{number} {case.label} {case.name}: {verdicts}", flush=True)
    for tool in results[0][1]:
        print(f"\n{tool}: {cost_of([runs[tool] for _, runs in results])}")
        for label in ("break", "risk", "harmless"):
            tally = Counter(runs[tool].worst for case, runs in results if case.label == label)
            print(
                f"  {tally.total()} {label}: {', '.join(f'{count} {worst}' for worst, count in sorted(tally.items()))}"
            )


def header(options: argparse.Namespace, folder: Path) -> None:
    """Both tools get the header and what it includes, and nothing else of the library."""
    config = load_config(open_source(options.new))
    sdk = [str(one) for one in sdk_folders("cuda", config.sdk["cuda"], silent)]
    flags = ["-std=c++17", *(f"-isystem{one}" for one in sdk)]
    for side, source in zip(SIDES, (options.old, options.new), strict=True):
        whole = folder / f"whole-{side}"
        open_source(source).tree(("include",)).write_to(whole)
        command = ["g++", "-xc++", "-MM", "-Iinclude", *flags, f"include/{options.header}"]
        listed = subprocess.run(command, cwd=whole, capture_output=True, text=True, check=True).stdout.split()
        for path in (one for one in listed if one.startswith("include/")):
            (folder / side / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(whole / path, folder / side / path)
        build_token(folder / side, [options.header], flags)
    (folder / "forksync.toml").write_text('preset = "cutlass-sycl"\n', encoding="utf-8")
    runs = {
        "forksync": run_forksync(
            folder, ["--config=forksync.toml", "--profile=cuda-host"], {"FORKSYNC_SDK_CUDA": os.pathsep.join(sdk)}
        )
    }
    places = [f"--header={side}={side}/include/{options.header}" for side in SIDES]
    places += [*(f"--include={side}={side}/include" for side in SIDES), *(f"--include={one}" for one in sdk)]
    for frontend in options.frontend or ("clang",):
        runs[f"abicheck {frontend}"] = run_abicheck(options.abicheck, frontend, folder, "c++17", places)
    for tool, run in runs.items():
        print(f"\n{tool}: {run.worst}; {cost_of([run])}")
        for (level, kind), count in sorted(Counter(one[:2] for one in run.findings or ()).items()):
            print(f"  {count:5} {level} {kind}")


def cost_of(runs: Sequence[Run]) -> str:
    wall, cpu = sum(one.wall for one in runs), sum(one.cpu for one in runs)
    return f"{wall:.0f} s, {cpu:.0f} s of CPU, {max(one.peak for one in runs) / 1e6:.0f} MB at the peak"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("examples", "header"))
    parser.add_argument("--abicheck", required=True, help="the program, in a virtual environment of its own")
    parser.add_argument("--frontend", action="append", choices=("clang", "castxml"))
    parser.add_argument("--only", default="", help="a regular expression that chooses examples by name")
    parser.add_argument("--old", default="pypi:nvidia-cutlass==3.8.0.0")
    parser.add_argument("--new", default="pypi:nvidia-cutlass==4.2.0.0")
    parser.add_argument("--header", default="cute/tensor.hpp")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the inputs, reports and logs")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists, and its reports could pass for new ones. Name a new folder.")
    if missing := [name for name in (options.abicheck, "clang++", "castxml", "g++") if not shutil.which(name)]:
        parser.error(f"cannot find {', '.join(missing)}")
    options.abicheck = str(Path(shutil.which(options.abicheck) or "").absolute())
    with tempfile.TemporaryDirectory() as scratch:
        {"examples": examples, "header": header}[options.job](options, (options.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
