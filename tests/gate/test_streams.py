"""Standard output and error: unusable ones never change a verdict, and neither carries a tree's CI commands."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from workbench import FORKSYNC, run_cli, write_tree

from forksync.cli.output import Destination

PATH = "include/lib.h"
COMMANDS = "::error::a ##[error]b ##vso[task.complete]c section_start:1:d "
IS_COMMAND = re.compile(r"^\s*::|##\[|##vso\[|section_start:\d", re.MULTILINE)


def in_shell(arguments: str, cwd) -> subprocess.CompletedProcess:
    return subprocess.run(f"{shlex.join(FORKSYNC)} {arguments}", shell=True, cwd=cwd, capture_output=True, text=True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&- <&-"])
def test_an_unusable_standard_error_changes_no_status(fork, redirection):
    passing = in_shell(f"check --format json {redirection}", fork)
    assert (passing.returncode, json.loads(passing.stdout)["passed"]) == (0, True)
    assert in_shell(f"check {redirection}", fork.edit(PATH, "= 16", "= 32")).returncode == 1
    for mistake in ("check --since nothing", "check --no-such-flag"):
        refused = in_shell(f"{mistake} {redirection}", fork)
        assert (refused.returncode, refused.stdout) == (2, "")


def test_a_closed_standard_output_matters_only_if_the_report_goes_there(fork):
    lost = in_shell("check >&-", fork)
    assert lost.returncode == 2 and "Cannot write to standard output" in lost.stderr
    assert in_shell("check --output ../report.txt >&-", fork).returncode == 0


def test_no_format_carries_a_command_from_the_config_or_the_tree(fork, tmp_path):
    fork.edit(PATH, "= 16", "= 32").edit(PATH, "return 2 * value;", f'return "{COMMANDS}"[value];')
    write_tree(fork.path, {"forksync.toml": f'[[waiver]]\nsymbol = "lib::kTile"\nreason = "{COMMANDS * 9}"\n'})
    formats = ("json", "markdown", "sarif", "junit", "gitlab")
    run = run_cli("check", "--list=all", *(f"--also={name}={tmp_path}/{name}" for name in formats), cwd=fork)
    written = {name: (tmp_path / name).read_text() for name in formats}
    waived = next(finding for finding in json.loads(written["json"])["findings"] if finding["waiver"])
    assert waived["waiver"] == COMMANDS * 9
    assert COMMANDS in "".join(ElementTree.fromstring(written["junit"].encode()).itertext())
    explained = run_cli("explain", waived["id"], cwd=fork).stdout
    assert "task.complete" in run.stdout and "task.complete" in explained
    assert [text for text in (run.stdout, explained, *written.values()) if IS_COMMAND.search(text)] == []


def test_no_error_message_carries_a_command(fork):
    write_tree(fork.path, {"forksync.toml": f'upstream = "nowhere\\n{COMMANDS}\\r{COMMANDS}"\n'})
    for run in (run_cli("check", cwd=fork), run_cli("diff", "a", "b", f"\n{COMMANDS}")):
        assert run.status == 2 and "task.complete" in run.stderr
        assert not IS_COMMAND.search(run.stderr)


@pytest.mark.parametrize(
    ("format", "text", "written"),
    [
        ("terminal", "a\n \u00a0\u200b::x::\r::y::", "a\n \u00a0\u200b\\::x::\r\\::y::"),
        ("terminal", "std::vector name##_table[0] section_start::value", None),
        ("github", "::error::##vso[a]", "::error::##vso\\[a]"),
        ("html", "<pre>\n::a ##[b]", "<pre>\n&#58;:a ##&#91;b]"),
    ],
)
def test_only_markers_are_escaped(tmp_path, format, text, written):
    Destination(format, tmp_path / "page").write(text)
    assert (tmp_path / "page").read_bytes().decode() == f"{written or text}\n"


@pytest.mark.parametrize("use", ["sys.argv[1:] = ['check']; forksync.cli.main()", "forksync.check"])
def test_an_unsupported_system_is_refused_before_any_posix_module_is_needed(use):
    absent = "sys.modules.update(dict.fromkeys(['resource', 'fcntl', 'pwd', 'termios']))"
    script = f"import sys, sysconfig\n{absent}\nimport forksync.cli\n"
    script += "sysconfig.get_config_vars(); sys.platform = 'cygwin'\n"  # sysconfig finds its data by the platform
    script += f"try:\n  {use}\nexcept forksync.ForksyncError as error:\n  print(error, file=sys.stderr); sys.exit(2)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2 and "runs on Linux and macOS" in done.stderr and "Traceback" not in done.stderr
