"""Each case in cases/*.txt is a header before and after, and the findings that it must give.

A case starts with `== TITLE -> EXPECTED`. `--` parts old from new; text before `++` belongs to both. EXPECTED is
`nothing`, `notes`, `no-error`, or the rules of the errors and warnings, each with an optional `@symbol`.
"""

import re
from pathlib import Path

import pytest
from workbench import write_tree

from forksync.config import load_config
from forksync.gate.context import Context
from forksync.trees import open_source

PRELUDE = "#pragma once\n#include <cstddef>\n#include <cstdint>\n#include <type_traits>\n"
CONFIG = """
[profile.cxx]
flags = ["-xcuda", "-std=c++20", "--cuda-host-only"]
defines = ["__host__=__attribute__((host))", "__device__=__attribute__((device))",
           "__global__=__attribute__((global))", "__shared__=__attribute__((shared))"]
[headers]
alone = "none"
"""


def read_cases():
    for file in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        for title, expected, text in re.findall(r"^== (.*) -> (.*)\n((?:(?!== ).*\n)*)", file.read_text(), re.M):
            shared, _, text = text.rpartition("++\n")
            old, new = text.split("--\n")
            yield f"{file.stem}: {title}", expected, shared + old, shared + new


CASES = list(read_cases())


@pytest.fixture(scope="module")
def divergence(tmp_path_factory):
    """All cases in one pair of trees, each in a header and a namespace of its own."""
    folder = tmp_path_factory.mktemp("cases")
    trees = []
    for side in (2, 3):
        files = {
            f"include/c{number}.h": f"{PRELUDE}namespace c{number} {{\n{case[side]}}}\n".replace("LIB_", f"C{number}_")
            for number, case in enumerate(CASES)
        }
        trees.append(open_source(write_tree(folder / str(side), files | {"forksync.toml": CONFIG})))
    config = load_config(trees[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORKSYNC_CACHE_DIR", str(folder / "cache"))
        return Context().comparer(config).divergence(*(tree.tree(config.headers.roots) for tree in trees))


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case[0] for case in CASES])
def test_case(divergence, number):
    path, expected = f"include/c{number}.h", CASES[number][1]
    findings = [finding for finding in divergence.findings if finding.path == path]
    serious = [finding for finding in findings if finding.severity != "note"]
    seen = [(finding.rule, finding.symbol, finding.message) for finding in findings]
    if "broken" not in CASES[number][0]:
        assert divergence.coverage["cxx"].reasons.get(path) is None
    if expected == "nothing":
        assert not seen
    elif expected == "notes":
        assert seen and not serious
    elif expected == "no-error":
        assert {finding.severity for finding in serious} == {"warning"}, seen
    else:
        wanted = [item.partition("@") for item in expected.split(", ")]
        assert sorted(finding.rule for finding in serious) == sorted(rule for rule, _, _ in wanted), seen
        for rule, _, symbol in wanted:
            assert not symbol or any(
                finding.rule == rule and finding.symbol == f"c{number}::{symbol}" for finding in findings
            ), seen
