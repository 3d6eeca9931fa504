"""The example of each rule that gives an error is proved, unless no compiler can show its harm."""

import re

import pytest
from workbench import write_tree

import forksync
from forksync.policy.rules import get_rule, rule_ids

# These harm a program when it is linked or run.
UNPROVABLE = {
    "extern_template_added",
    "inline_lost",
    "launch_bounds_changed",
    "memory_space_changed",
    "standard_name_taken",
}
RULES = [rule for rule in map(get_rule, rule_ids()) if rule.severity == "error" and rule.example.harm != "none"]
_SPILLS = re.compile("#|// file|<<<<|inline namespace")
APART = [rule for rule in RULES if rule.example.config or _SPILLS.search(rule.example.old + rule.example.new)]
APART.append(get_rule("standard_name_taken"))  # its name must be global


def headers(text):
    parts = re.split(r"^// file: (.*)\n", text, flags=re.M)
    files = {"lib.h": parts[0]} | dict(zip(parts[1::2], parts[2::2], strict=True))
    return {f"include/{name}": "#pragma once\n" * ("LIB_H\n" not in code) + f"{code}\n" for name, code in files.items()}


def assert_proof(rule, findings):
    proofs = {finding.proof for finding in findings if finding.rule == rule.id}
    if rule.id == "wrapper_mismatch":  # the function's result shows it; the finding on the name has no program
        assert proofs == {"proved", "unproved"}
    else:
        assert proofs == {"unproved" if rule.id in UNPROVABLE else "proved"}


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    """The examples that need no preprocessor, in finding pair of trees."""
    folder = tmp_path_factory.mktemp("examples")
    rules = [rule for rule in RULES if rule not in APART]
    trees = [
        write_tree(
            folder / side,
            {
                f"include/{r.id}.h": f"#pragma once\nnamespace {r.id} {{\n{getattr(r.example, side)}\n}}\n"
                for r in rules
            },
        )
        for side in ("old", "new")
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORKSYNC_CACHE_DIR", str(folder / "cache"))
        return forksync.diff(*trees, prove=True).findings


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule not in APART], ids=lambda rule: rule.id)
def test_declarations(rule, together):
    assert_proof(rule, [finding for finding in together if finding.path == f"include/{rule.id}.h"])


@pytest.mark.parametrize("rule", APART, ids=lambda rule: rule.id)
def test_headers_and_macros(rule, tmp_path):
    old = write_tree(tmp_path / "old", headers(rule.example.old))
    new = write_tree(tmp_path / "new", headers(rule.example.new) | {"forksync.toml": rule.example.config})
    assert_proof(rule, forksync.diff(old, new, prove=True).findings)


def test_a_macro_s_body_and_a_conversion_s_type_are_spelt_as_written(tmp_path):
    header = """#pragma once
#define LIB_HALF(value) ((value) + 64 >> {shift})
template <class T> struct Box {{}};
template <class T> struct Wrapper {{ {explicit} operator Box<Box<T>>() const; }};
"""
    config = '[[severity]]\nrule = "macro_*"\nlevel = "error"\n'
    old = write_tree(tmp_path / "old", {"include/lib.h": header.format(shift=1, explicit="")})
    new = {"include/lib.h": header.format(shift=2, explicit="explicit"), "forksync.toml": config}
    findings = forksync.diff(old, write_tree(tmp_path / "new", new), prove=True).findings
    assert {finding.rule: finding.proof for finding in findings} == {
        "macro_value_changed": "proved",
        "explicit_added": "proved",
    }
