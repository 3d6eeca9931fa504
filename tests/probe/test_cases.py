"""Each case in cases/*.txt is a header before and after, a client that g++ judges, and the level that it deserves.

A case starts with `== TITLE -> LEVEL`. `--` parts old from new, and text before `++` belongs to both. The line that
starts with `>>` is the body of the client, which returns 0 if it gets what base gives. `LIB` is the case's namespace.
"""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from workbench import write_tree

import forksync
from forksync.compare.prover import Prover
from forksync.config import load_config
from forksync.gate.context import Context
from forksync.trees import open_source

WORST_ALLOWED = {
    "error": {"error"},
    "flagged": {"error", "warning"},
    "no-error": {"warning", "note"},
    "silent": {"note"},
}
PRELUDE = "#pragma once\n#include <initializer_list>\n#include <type_traits>\n#include <utility>\n"
CUSTOM = "namespace outside { struct Custom {}; inline int describe(Custom const &) { return 7; } }\n"


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    level: str
    old: str
    new: str
    client: str

    @property
    def breaks(self):
        return self.level in ("error", "flagged")

    def header(self, side):
        return f"{PRELUDE}namespace {self.name} {{\n{getattr(self, side)}}}\n".replace("LIB::", f"{self.name}::")


def read_cases():
    for file in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        matches = re.findall(r"^== (.*) -> (.*)\n((?:(?!>> ).*\n)*)>> (.*)\n", file.read_text(), re.M)
        for number, (title, level, text, client) in enumerate(matches):
            shared, _, text = text.rpartition("++\n")
            old, new = text.split("--\n")
            name = f"{file.stem}{number}"
            yield Case(name, title, level, shared + old, shared + new, client.replace("LIB::", f"{name}::"))


CASES = list(read_cases())


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return [
        write_tree(folder / side, {f"include/{case.name}.h": case.header(side) for case in CASES})
        for side in ("old", "new")
    ]


@pytest.fixture(scope="module")
def findings(trees):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORKSYNC_CACHE_DIR", str(trees[0].parent / "cache"))
        return forksync.diff(*trees).findings


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_level(findings, case):
    own = [finding for finding in findings if finding.path == f"include/{case.name}.h"]
    worst = min((finding.severity for finding in own), key=lambda severity: severity.rank, default="note")
    assert worst in WORST_ALLOWED[case.level], [(f.severity, f.rule, f.symbol, f.message) for f in own]


def test_witnesses_hold_by_themselves(trees, findings):
    config = load_config(open_source(trees[1]))
    prover = Prover(Context().comparer(config), *(open_source(tree).headers(config.headers) for tree in trees))
    witnesses = [finding.witness for finding in findings if finding.witness][::5]
    assert witnesses
    for witness in witnesses:
        assert prover.replay(witness.program, witness.profile, witness.error).shows_break, witness


def works(tree, cases):
    """Whether these clients compile, link with a second source file, and all return 0."""
    includes = "".join(f'#include "{case.name}.h"\n' for case in cases)
    checks = (f"int {case.name}_() {{ using namespace {case.name}; {case.client} }}\n" for case in cases)
    main = f"int main() {{ return {' || '.join(f'{case.name}_()' for case in cases)}; }}\n"
    Path("main.cpp").write_text("#include <stdio.h>\n" + includes + CUSTOM + "".join(checks) + main)
    Path("second.cpp").write_text(includes)
    build = ["g++", "-std=c++17", "-w", f"-I{tree}/include", "main.cpp", "second.cpp", "-o", "client"]
    return all(subprocess.run(command, capture_output=True).returncode == 0 for command in (build, ["./client"]))


needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


@needs_gcc
def test_gcc_accepts_every_client_against_base_and_the_harmless_ones_against_both(trees):
    assert works(trees[0], CASES)
    assert works(trees[1], [case for case in CASES if not case.breaks])


@needs_gcc
@pytest.mark.parametrize("case", [case for case in CASES if case.breaks], ids=lambda case: case.title)
def test_gcc_shows_the_harm(trees, case):
    assert not works(trees[1], [case])
