"""The baseline, waivers, and a change's own edits to them."""

import datetime
import json
from dataclasses import replace

import pytest
from workbench import LIBRARY, run_cli, write_tree

import forksync
from forksync import ForksyncError
from forksync.policy import baseline as baselines
from forksync.policy.finding import Category
from forksync.policy.notice import notice
from forksync.policy.result import KernelOutcome

PATH, BASELINE, CONFIG = "include/lib.h", "forksync-baseline.json", "forksync.toml"
AREA = "inline int area(int width, int height) { return width * height; }\n"


@pytest.fixture
def fork(fork):
    """It has two errors: lib::kTile and lib::area."""
    fork.edit(PATH, "kTile = 16", "kTile = 32").edit(PATH, AREA, "").commit()
    return fork


def statuses(result):
    return {f.symbol: f.status.value for f in result.findings if f.category != "policy"}


def notices(result):
    return [(f.rule, f.severity.value, f.status.value) for f in result.findings if f.category == "policy"]


def waive(fork, keys):
    write_tree(fork.path, {CONFIG: f'# Ours.\n[[waiver]]\nreason = "On purpose"\n{keys}\n'})
    return fork


def test_a_baseline_accepts_today_s_findings_wherever_they_move(fork):
    assert run_cli("baseline", cwd=fork).stdout.endswith("2 errors, 0 warnings: 2 added, 0 dropped.\n")
    recorded = (fork.path / BASELINE).read_text()
    assert [entry["symbol"] for entry in json.loads(recorded)["findings"]] == ["lib::area", "lib::kTile"]
    result = forksync.check(fork.edit(PATH, "constexpr int", "\n\nconstexpr\nint"))
    assert (statuses(result), notices(result)) == ({"lib::kTile": "baselined", "lib::area": "baselined"}, [])
    forksync.baseline(fork)
    assert (fork.path / BASELINE).read_text() == recorded
    assert not forksync.check(fork, use_baseline=False).passed
    assert [f.symbol for f in forksync.check(fork.edit(PATH, "= 32", "= 64")).failing] == ["lib::kTile"]


def test_recording_again_keeps_comments_and_line_ends(fork):
    file = forksync.baseline(fork).path
    document = json.loads(file.read_text())
    document["comment"], document["findings"][1]["comment"] = "Goal: empty", "Xe tiles are wider, café"
    file.write_bytes(json.dumps(document, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    forksync.baseline(fork.edit(PATH, "= 32", "= 64"))
    again = json.loads(file.read_bytes())
    assert (again["comment"], again["findings"][1]["comment"]) == ("Goal: empty", "Xe tiles are wider, café")
    assert file.read_bytes().count(b"\r\n") == file.read_bytes().count(b"\n")
    assert forksync.check(fork).passed


def test_a_stale_entry_is_reported_and_pruning_accepts_nothing(fork):
    file = forksync.baseline(fork).path
    fork.edit(PATH, "= 32", "= 16").edit(PATH, "int twice(int value)", "int twice(int value, int more)")
    (stale,) = (f for f in forksync.check(fork).findings if f.rule == "baseline_stale")
    assert "lib::kTile" in file.read_text().splitlines()[stale.line - 1]
    assert [entry.symbol for entry in forksync.baseline(fork, prune=True).entries] == ["lib::area"]
    result = forksync.check(fork)
    assert (notices(result), [f.symbol for f in result.failing]) == ([], ["lib::twice"])


def test_a_stale_entry_does_not_let_its_fault_back_in(fork):
    forksync.baseline(fork)
    mended = fork.edit(PATH, "= 32", "= 16").commit()
    assert [f.symbol for f in forksync.check(fork.edit(PATH, "= 16", "= 32"), since=mended).failing] == ["lib::kTile"]


def test_a_run_of_one_profile_leaves_the_others_entries_alone(fork):
    config = 'profiles = ["cxx", "wide"]\n[profile.wide]\ndefines = ["WIDE"]\n'
    fork.commit({CONFIG: config, PATH: LIBRARY.replace(AREA, f"#ifndef WIDE\n{AREA}#endif\n")})
    recorded = forksync.baseline(fork).entries
    assert "lib::area" in {entry.symbol for entry in recorded}
    assert notices(forksync.check(fork, profiles=["cxx"])) == []
    assert forksync.baseline(fork, profiles=["cxx"]).entries == recorded


@pytest.mark.parametrize(
    ("target", "status", "is_stale"),
    [
        ("cuda", "passed", True),
        ("cuda", "built-only", False),
        ("cuda", "skipped", False),
        ("sycl-cpu", "passed", False),
    ],
)
def test_a_kernel_s_entry_is_stale_only_once_its_target_ran(target, status, is_stale):
    failure = notice("kernel_failed", "gemm", symbol="gemm", path=PATH, line=1, message="")
    ran = [KernelOutcome("gemm", "cuda", "GPU", "failed", "")]
    recorded = baselines.record([replace(failure, category=Category.LEAKED)], "base", None, (), ran)
    assert bool(baselines.stale(recorded, [], {}, [KernelOutcome("gemm", target, None, status, "")])) is is_stale


def test_a_fork_that_is_no_folder_has_its_baseline_in_the_current_one(fork, upstream, tmp_path):
    assert forksync.baseline(f"{fork}#main", upstream).path == tmp_path / BASELINE
    assert forksync.check(f"{fork}#main", upstream).passed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("<<<<<<< ours\n{}\n", "conflict markers"),
        ('{"version": 2}', "Upgrade forksync"),
        ('{"version": 1, "base": "", "findings": [{"id": 3}]}', "findings"),
        ("[]", "Expected `object`"),
    ],
)
def test_a_damaged_baseline_is_neither_believed_nor_overwritten(fork, text, message):
    write_tree(fork.path, {BASELINE: text})
    for command in (forksync.check, forksync.baseline):
        with pytest.raises(ForksyncError, match=message):
            command(fork)
    assert (fork.path / BASELINE).read_text() == text


@pytest.mark.parametrize(
    ("keys", "waived"),
    [
        ('symbol = "lib::area"', {"lib::area"}),
        ('symbol = "lib::*"', {"lib::area", "lib::kTile"}),
        ('path = "include/"', {"lib::area", "lib::kTile"}),
        ('path = "*.h"\nrule = "function_*"', {"lib::area"}),
        ('symbol = "lib::area"\nexpires = 2999-01-01\nowner = "@team"', {"lib::area"}),
        ('symbol = "lib::are[a]"', set()),
        ('path = "incl"', set()),
    ],
)
def test_a_waiver_covers_what_all_its_keys_match(fork, keys, waived):
    result = forksync.check(waive(fork, keys))
    assert {f.symbol: f.waiver for f in result.findings if f.status == "waived"} == dict.fromkeys(waived, "On purpose")
    assert notices(result) == ([] if waived else [("waiver_stale", "note", "new")])


def test_an_expired_waiver_no_longer_applies_and_fails_no_unrelated_change(fork):
    waive(fork, 'symbol = "lib::area"\nexpires = 2999-01-01')
    assert [entry.symbol for entry in forksync.baseline(fork).entries] == ["lib::kTile"]
    fork.edit(CONFIG, "2999", "2020").commit()
    result = forksync.check(fork)
    assert [f.symbol for f in result.failing] == ["lib::area"]
    assert [(f.path, f.line) for f in result.findings if f.rule == "waiver_expired"] == [(CONFIG, 2)]
    unrelated = forksync.check(fork, since="HEAD", fail_on="warning")
    assert (unrelated.passed, notices(unrelated)) == (True, [("waiver_expired", "warning", "existing")])


def test_a_waiver_of_an_unknown_rule_is_an_error(fork):
    with pytest.raises(ForksyncError, match="Did you mean 'function_removed'"):
        forksync.check(waive(fork, 'rule = "function_remove"'))


@pytest.mark.parametrize(
    "config",
    [
        'fail_on = "never"',
        '[[waiver]]\nrule = "*"\nreason = "All"',
        '[[severity]]\nlevel = "off"',
    ],
)
def test_a_change_may_waive_but_cannot_weaken_the_gate_or_hide_that(fork, config):
    write_tree(fork.path, {CONFIG: config})
    result = forksync.check(fork, since="HEAD~")
    assert (result.passed, notices(result)) == ("waiver" in config, [("policy_edited", "warning", "new")])


def test_a_change_s_own_baseline_applies_and_is_reported(fork):
    forksync.baseline(fork)
    result = forksync.check(fork, since="HEAD~")
    assert (result.passed, notices(result)) == (True, [("policy_edited", "warning", "new")])
    fork.commit()
    forksync.baseline(fork.edit(PATH, "= 32", "= 16"), prune=True)
    assert notices(forksync.check(fork, since="HEAD")) == [("policy_edited", "note", "new")]


def test_a_comment_is_no_edit_and_a_broken_config_can_be_mended(fork):
    waive(fork, 'symbol = "lib::area"').commit()
    assert notices(forksync.check(fork.edit(CONFIG, "# Ours.", "# Other words.\n"), since="HEAD")) == []
    for broken in ("not toml", '[[severity]]\nrule = "no_such_rule"\nlevel = "off"'):
        fork.commit({CONFIG: broken, BASELINE: "not json"})
        write_tree(fork.path, {CONFIG: "", BASELINE: None})
        assert forksync.check(fork, since="HEAD").passed


@pytest.mark.parametrize(
    "config",
    [
        b"# Keep me.\r\nfail_on = 'error' # And me.",
        b"# Keep me.\nwaiver = [] # And me.\n",
        b"# Keep me. # And me.\n[api]\n",
    ],
)
def test_waive_accepts_one_finding_and_keeps_the_comments(fork, config):
    write_tree(fork.path, {CONFIG: config})
    (tile,) = (f for f in forksync.check(fork).findings if f.symbol == "lib::kTile")
    assert run_cli("waive", tile.id[:8], "--reason", 'Xe "needs"\nit', "--expires", "2999-01-01", cwd=fork).status == 0
    assert statuses(forksync.check(fork)) == {"lib::kTile": "waived", "lib::area": "new"}
    forksync.waive(tile.id, "Still", fork=fork, expires=datetime.date(2998, 1, 1))
    written = (fork.path / CONFIG).read_bytes()
    assert [written.count(text) for text in (b"# Keep me.", b"# And me.", b"reason", b"2998-01-01")] == [1, 1, 1, 1]
    assert written.count(b"\r\n") == (written.count(b"\n") if b"\r" in config else 0)
    assert statuses(forksync.check(fork.edit(PATH, "= 32", "= 64")))["lib::kTile"] == "new"


def test_waive_needs_a_reason(fork):
    with pytest.raises(ForksyncError, match="empty reason"):
        forksync.waive(forksync.check(fork).findings[0].id, " ", fork=fork)
    assert not (fork.path / CONFIG).exists()
