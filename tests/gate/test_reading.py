"""What the terminal and the comment put first, gather and leave out."""

import io
import json
import random
from dataclasses import replace

import pytest
from results import finding, result, screen
from rich.console import Console
from workbench import run_cli, write_tree

import forksync
from forksync.api.model.coverage import Coverage, DropIn
from forksync.policy.finding import Severity
from forksync.progress import Tracker
from forksync.render.check import page as check_page
from forksync.render.check.formats import Format, Listing, render
from forksync.render.difference import code_lines, marked, text_of
from forksync.render.progress import ProgressBar
from forksync.render.terminal import draw
from forksync.render.terminal.findings import finding_in_full

HEADER = "include/lib.h"
OVERLOADS = [
    finding(
        n,
        rule="parameter_added",
        symbol="lib::gemm",
        message="parameter `fast` was inserted",
        before=f"void gemm(Tile{n} a, int k)",
        after=f"void gemm(Tile{n} a, bool fast, int k)",
    )
    for n in range(14)
]
REMOVALS = [finding(n, rule="function_removed", message=f"overload {n} was removed") for n in range(20, 32)]
BROKEN = finding(40, rule="backend_header_broken", message="it does not compile: no `tile`", path="include/z.h")


def terminal_report(*arguments, **options):
    return draw(check_page.document(*arguments, **options))


def both_formats(checked):
    return screen(terminal_report(checked)), render(checked, Format.MARKDOWN)


def differing(before, after):
    return [[run.text for run in side if run.differs] for side in marked(before, after)]


@pytest.mark.parametrize("shown", both_formats(result(*OVERLOADS, *REMOVALS, BROKEN)), ids=["terminal", "comment"])
def test_one_decision_is_one_item_and_compile_errors_come_first(shown):
    assert shown.count("was inserted") == shown.count("bool fast") == 1
    assert shown.index("does not compile") < shown.index("was inserted") < shown.index("13 more overloads")
    assert OVERLOADS[9].id in shown
    assert all(removal.message in shown for removal in REMOVALS)


def test_every_overload_can_be_listed_and_one_with_another_edit_shows_it():
    other = replace(OVERLOADS[-1], after="void gemm(Tile13 a, bool fast, long k)")
    shown = screen(terminal_report(result(*OVERLOADS[:-1], other), [Listing.ERRORS]))
    assert all(overload.id in shown for overload in OVERLOADS)
    assert shown.count("bool fast") == 2 and "long k" in shown


def test_one_edit_of_several_names_is_one_item_and_other_edits_are_not():
    edits = [("x + 1", "x + 2"), ("y + 1", "y + 2"), ("z + 1", "z + 3")]
    bodies = [finding(n, message="its body changed", before=old, after=new) for n, (old, new) in enumerate(edits)]
    shown = screen(terminal_report(result(*bodies)))
    assert shown.count("its body changed") == 2 and "1 more place" in shown and "lib::f1" in shown


def test_one_parameter_added_to_several_functions_is_one_item_that_keeps_each_message():
    call = replace(OVERLOADS[1], symbol="lib::call", message="parameter `fast` was inserted before `k`")
    for shown in both_formats(result(OVERLOADS[0], call)):
        assert shown.count("bool fast") == 1 and call.message in shown and "lib::call" in shown


def test_only_the_tokens_that_differ_are_marked():
    middle = "class A, " * 40
    before, after = f"template <{middle}class Z> void f(A a)", f"template <class D, {middle}class Z> void f(D a)"
    assert differing(before, after) == [["", "A"], ["class D,", "D"]]
    assert differing("int  a ;", "int a;") == [[], []]


def test_the_sides_shown_always_differ_and_hold_the_first_difference():
    chance, pieces = random.Random(7), ["a", "bb", "(", ")", ",", "\n", "x" * 300, '"' + "s " * 200, '"', "1"]
    for _ in range(300):
        tokens = chance.choices(pieces, k=chance.randrange(1, 60))
        at = chance.randrange(len(tokens) + 1)
        before, after = " ".join(["f", *tokens]), " ".join(["f", *tokens[:at], "NEW", *tokens[at:]])
        for old, new, sign in ((before, after, "+"), (after, before, "-")):
            lines = code_lines(old, new, most=4, width=400)
            assert {mark for mark, line in lines if "NEW" in text_of(line)} == {sign}, (old, new)


def test_code_that_did_not_change_is_shown_once():
    for shown in both_formats(result(finding(1, before="struct Tile", after="struct  Tile"))):
        assert shown.count("Tile") == 1


def test_a_difference_at_the_end_of_a_long_declaration_is_shown(tmp_path):
    parameters = "".join(f"int parameter_with_a_long_name_{n}, " for n in range(200))
    old, new = (write_tree(tmp_path / t, {HEADER: f"void f({parameters}{t}* last);\n"}) for t in ("float", "char"))
    checked = forksync.diff(old, new)
    (found,) = checked.findings
    assert "float* last" in found.before and "char* last" in found.after and len(found.before) < 2000
    for shown in both_formats(checked):
        assert [line.strip()[0] for line in shown.splitlines() if line.endswith("* last)")] == ["-", "+"]
        assert "name_100" not in shown
    assert "parameter_with_a_long_name_1," in screen(finding_in_full(found, whole_code=True))


def test_the_first_screen_has_the_verdict_the_drop_in_figure_and_the_next_command():
    whole = Coverage(2, 2, 9, (), {}, 0)
    checked = replace(result(*REMOVALS), drop_in=DropIn(2, 1, (HEADER,), "users"), coverage=dict.fromkeys("abc", whole))
    lines = screen(terminal_report(checked)).splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["FAIL", "drop-in:", "next:"]
    assert [line for line in lines if "2 of 2 headers" in line] == [line for line in lines if "coverage" in line] != []
    assert not [line for line in lines if line.startswith("not compared")]
    assert "**Next:** `forksync " in "".join(render(checked, Format.MARKDOWN).splitlines()[:7])


def test_coverage_names_a_header_that_a_new_compile_error_hides():
    broken = replace(BROKEN, path="include/bad.h", profiles=("cxx",))
    assert "\nnot compared  include/bad.h" in screen(terminal_report(result(broken)))


def test_the_next_command_names_the_same_trees(upstream, fork):
    fork.edit(HEADER, "2 * value", "3 * value")
    shown = run_cli("check", "--fork", fork, "--upstream", upstream).stdout
    assert f" --fork {fork} --upstream {upstream}  # " in shown.splitlines()[2]


def test_the_bar_counts_the_profiles_and_names_those_left(fork):
    class Watched(Tracker):
        def finish(self, name, of):
            console = Console(file=io.StringIO(), width=100)
            console.print(ProgressBar(self))
            frames.append(console.file.getvalue())
            super().finish(name, of)

    frames, tracker = [], Watched()
    forksync.check(fork.edit(HEADER, "= 16", "= 17"), progress=tracker)
    assert "0 of 2 done" in frames[0] and "left: cxx, other configurations" in frames[0]
    assert tracker.standing() == (2, [])


@pytest.mark.parametrize(("config", "levels"), [("", ["error"]), ('fail_on = "note"', ["error", "note"])])
def test_a_new_baseline_holds_only_what_could_fail_or_warn(fork, config, levels):
    write_tree(fork.edit(HEADER, "= 16;", "= 32; int added();").path, {"forksync.toml": config})
    shown = run_cli("init", "--ci", "none", cwd=fork).stdout
    entries = json.loads((fork.path / "forksync-baseline.json").read_text())["findings"]
    assert [entry["severity"] for entry in entries] == levels
    assert shown.index("forksync fix") < shown.index("The baseline accepts 1 error")
    checked = forksync.check(fork)
    assert checked.passed and Severity.NOTE in {found.severity for found in checked.findings}
