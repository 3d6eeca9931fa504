"""What `fix` takes, prints and writes."""

import json
import subprocess

import pytest
from workbench import FORKSYNC, LIBRARY, run_cli

import forksync
from forksync.gate import fix as command

OLD = {"a.h": "int a(int);", "b.h": "int b(int);"}
NEW = {"a.h": "int a(int, int);", "b.h": "int b(int, int);"}


def test_the_patch_is_on_standard_output_and_nothing_is_written(pair):
    run = run_cli("fix", *pair.write(OLD, NEW).arguments)
    assert run.status == 0
    assert "The patch fixes 2 findings: 2 headers, 8 lines added" in run.stderr
    assert pair.text("a.h") == NEW["a.h"]
    pair.apply(run.stdout)
    assert pair.check().passed


def test_json_names_the_findings_and_only_a_named_one_is_fixed(pair):
    (finding,) = (found for found in pair.write(OLD, NEW).check().failing if found.symbol == "b")
    document = run_cli("fix", finding.id[:8], *pair.arguments, "--format", "json", "--write").json
    assert document["fixes"] == [
        {"findings": [finding.id], "paths": ["include/b.h"], "strategy": "both-versions", "for_backend": []}
    ]
    assert (document["schema"], document["left"], document["written"]) == (1, [], True)
    assert [found.symbol for found in pair.check().failing] == ["a"]


def test_an_unknown_id_is_an_error(pair):
    run = run_cli("fix", "0123456789", *pair.write(OLD, NEW).arguments)
    assert run.status == 2
    assert "has no finding 0123456789" in run.stderr


def test_what_is_left_gives_status_1(pair):
    run = run_cli("fix", *pair.write("int a();", "int a();\nint b = typo;").arguments)
    assert (run.status, run.stdout) == (1, "")
    assert "Left for a person: 1" in run.stderr


def test_a_waived_difference_stays(pair):
    (finding,) = (found for found in pair.write(OLD, NEW).check().failing if found.symbol == "a")
    with (pair.fork / "forksync.toml").open("a") as config:
        config.write(f'[[waiver]]\nid = "{finding.id}"\nreason = "meant"\n')
    assert [change.path for change in pair.fix(everything=True).changes] == ["include/b.h"]


def test_since_takes_only_what_the_change_adds(fork, upstream):
    config = 'profiles = ["cxx", "xe"]\nprofile.xe = { against = "cxx", defines = ["XE"] }\n'
    start = fork.commit({"forksync.toml": config, "include/lib.h": LIBRARY.replace("16", "32")})
    fork.edit("include/lib.h", "2 * value", "3 * value").commit()
    patch = forksync.fix(fork=fork, since=start).patch
    assert "+inline int twice(int value) { return 2 * value; }" in patch
    assert "kTile = 16" not in patch


def test_since_gives_the_backend_what_a_new_guard_hides(fork):
    start = fork.commit(
        {"forksync.toml": 'profiles = ["cxx", "xe"]\nprofile.xe = { against = "cxx", defines = ["XE"] }\n'}
    )
    fork.edit(
        "include/lib.h", "constexpr int kTile = 16;", "#ifdef XE\nint own();\n#else\nconstexpr int kTile = 16;\n#endif"
    )
    result = forksync.fix(fork=fork, since=start, write=True)
    assert "#ifdef XE\nint own();\n#endif\nconstexpr int kTile = 16;\n" in (fork.path / "include/lib.h").read_text()
    assert "compiles `constexpr int kTile = 16;` under another condition" in result.for_backend[0]


def test_without_a_backend_bases_text_comes_back(fork):
    fork.edit("include/lib.h", "16", "32")
    forksync.fix(fork=fork, write=True)
    assert fork.git("status", "--porcelain") == ""


def test_a_file_that_changed_meanwhile_stops_the_writing(pair):
    def edit(step):
        if step.startswith("Checking the result"):
            (pair.fork / "include/b.h").write_text("mine")

    with pytest.raises(forksync.ForksyncError, match=r"include/b\.h has changed"):
        pair.write(OLD, NEW).fix(write=True, progress=edit)
    assert (pair.text("a.h"), pair.text("b.h")) == (NEW["a.h"], "mine")


def test_a_failed_write_is_undone(pair, monkeypatch):
    def write(path, content, real=command.write_atomically):
        if path.name == "b.h":
            raise forksync.ForksyncError("The disk is full.")
        real(path, content)

    monkeypatch.setattr(command, "write_atomically", write)
    with pytest.raises(forksync.ForksyncError, match="full"):
        pair.write(OLD, NEW).fix(write=True)
    assert pair.text("a.h") == NEW["a.h"]


def test_write_needs_a_folder(fork):
    with pytest.raises(forksync.ForksyncError, match="--write needs a folder"):
        forksync.fix(fork=f"{fork.path}#HEAD", write=True)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("latin-1"),
        lambda text: text.rstrip().encode(),
    ],
    ids=["crlf", "bom", "latin-1", "no final newline"],
)
def test_a_file_stays_as_it_was_saved(pair, saved):
    head, name = "#pragma once\nstruct S {};\n::S s(); // caf\xe9\n", "odd name \xe9.h"
    pair.write({name: f"{head}int a(int);"[13:]}, {name: saved(f"{head}int a();\n")})
    patch = subprocess.run([*FORKSYNC, "fix", *pair.arguments], capture_output=True, check=True).stdout
    pair.apply(patch.decode(errors="surrogateescape"))
    assert (pair.fork / "include" / name).read_bytes() == saved(
        f"{head}#if defined(XE)\nint a();\n#else\nint a(int);\n#endif\n"
    )


def test_a_check_says_what_can_be_fixed_and_offers_the_patch(pair, tmp_path):
    pair.write(OLD | {"c.h": "int c();"}, NEW | {"c.h": "int c();"})
    assert [found.fixable for found in pair.check().failing] == [True, True]
    assert "forksync fix --fork" in run_cli("check", *pair.arguments).stdout
    comment = run_cli("check", *pair.arguments, "--format", "markdown", "--also", "sarif=out.sarif").stdout
    assert f"```diff\n{pair.fix().patch}```" in comment
    assert "proved patch" not in run_cli("check", *pair.arguments, "--format", "markdown", "--no-patch").stdout
    for result in json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]:
        (change,) = result["fixes"][0]["artifactChanges"]
        file = pair.fork / change["artifactLocation"]["uri"]
        lines = file.read_text().splitlines(keepends=True)
        for edit in reversed(change["replacements"]):
            region = edit["deletedRegion"]
            lines[region["startLine"] - 1 : region["endLine"] - 1] = [edit["insertedContent"]["text"]]
        file.write_text("".join(lines))
    assert pair.check().passed
