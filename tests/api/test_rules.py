"""Every rule's example gives its finding with the pinned id, and its client shows the harm to a real compiler."""

import re
import tomllib
from pathlib import Path

import pytest
from workbench import write_tree

from forksync.config import load_config
from forksync.gate.context import Context
from forksync.parse.unit import Unit
from forksync.policy.finding import Severity
from forksync.policy.rules import get_rule, rule_ids
from forksync.trees import open_source

PINS = tomllib.loads(Path(__file__).with_name("ids.toml").read_text())["rules"]
RULES = [rule for rule in map(get_rule, rule_ids()) if rule.example.harm != "none"]
PROBES_SHOW_HARM = {
    *("declaration_too_complex", "member_shadowed", "overload_added", "return_type_deduced", "specialisation_overlaps"),
}
"""Warnings whose examples the probes raise to errors."""


def headers(text):
    parts = re.split(r"^// file: (.*)\n", text, flags=re.M)
    files = {"lib.h": parts[0]} | dict(zip(parts[1::2], parts[2::2], strict=True))
    guarded = {
        name: code if "LIB_H\n" in code or "ifndef LIB_D" in code or "LIB_DEBUG" in code else "#pragma once\n" + code
        for name, code in files.items()
    }
    return {f"include/{name}": code + "\n" for name, code in guarded.items()}


def client_errors(folder, config, rule):
    client = rule.example.client
    program = ("" if "LIB_DEBUG" in client or '"tile.h"' in client else '#include "lib.h"\n') + client
    tree = open_source(write_tree(folder, {"include/client.h": program})).tree(config.headers.roots)
    with Context().comparer(config).engine() as engine:
        source = engine.reader.read(tree)
        errors = engine.parser.snapshot(Unit(source, rule.example.profile, ("include/client.h",))).errors
    return [*errors, *source.damage]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_example(rule, tmp_path):
    example = rule.example
    old = write_tree(tmp_path / "old", headers(example.old))
    new = write_tree(tmp_path / "new", headers(example.new) | {"forksync.toml": example.config})
    config = load_config(open_source(new))
    findings = (
        Context().comparer(config).divergence(*(open_source(t).tree(config.headers.roots) for t in (old, new))).findings
    )
    severity = Severity.ERROR if rule.id in PROBES_SHOW_HARM else rule.severity
    ids = [finding.id for finding in findings if (finding.rule, finding.severity) == (rule.id, severity)]
    assert ids and PINS.get(rule.id, ids[0]) in ids
    assert min(finding.severity.rank for finding in findings) == severity.rank
    if example.client:
        assert not client_errors(old, config, rule)
        assert bool(client_errors(new, config, rule)) == (example.harm == "breaks")
