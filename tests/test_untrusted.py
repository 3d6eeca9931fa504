"""A pull request's tree and config can neither run code nor read files beyond the tree."""

import pytest
from workbench import LIBRARY, run_cli, write_tree

PATH = "include/lib.h"
PRIVATE = "private_0451"


@pytest.fixture
def private(tmp_path):
    """A file beside the trees that would show in a report, as a declaration or in a compiler's message."""
    return write_tree(tmp_path / "private", {"notes.h": f"int {PRIVATE}();\n#error {PRIVATE}\n"}) / "notes.h"


@pytest.mark.parametrize(
    "text",
    [
        '#include "{file}"',
        "#include <{file}>",
        '#include "' + "../" * 20 + '{file}"',
        "#include <" + "../" * 20 + "{file}>",
        '#define FILE_NAME "{file}"\n#include FILE_NAME',
        'constexpr char text[] = {{\n#embed "{file}"\n}};\n'
        "struct Text {{ constexpr auto data() const {{ return text; }}\n"
        "constexpr int size() const {{ return 20; }} }};\n"
        "static_assert(false, Text{{}});",
    ],
)
def test_an_include_cannot_bring_an_outside_file_into_a_report(fork, private, text):
    write_tree(fork.path, {PATH: f"{LIBRARY}{text.format(file=private)}\n"})
    run = run_cli("check", "--format", "json", cwd=fork)
    assert run.status == 1
    assert PRIVATE not in run.stdout + run.stderr


def test_a_config_cannot_make_an_outside_folder_readable(fork, private):
    config = f'[sdk.own]\ninclude = ["{private.parent}"]\n[profile.cxx]\nsdk = "own"\n'
    write_tree(fork.path, {PATH: f"{LIBRARY}#include <notes.h>\n", "forksync.toml": config})
    run = run_cli("check", "--format", "json", cwd=fork)
    assert run.status != 0
    assert PRIVATE not in run.stdout + run.stderr


@pytest.mark.parametrize("name", ["forksync.toml", "forksync-baseline.json"])
def test_a_baseline_that_links_outside_is_neither_read_nor_written(fork, private, name):
    (fork.path / name).symlink_to(private)
    before = private.read_text()
    for command in ("check", "baseline"):
        run = run_cli(command, cwd=fork)
        assert (run.status, "leads out of the tree" in run.stderr, PRIVATE in run.stderr) == (2, True, False)
    assert private.read_text() == before


def test_nothing_in_the_tree_is_run(fork, tmp_path, cold_cache):
    python, shell = f"open({str(tmp_path / 'ran')!r}, 'w')", f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    modules = ("forksync/__init__.py", "clang/__init__.py", "msgspec.py", "git.py", "sitecustomize.py", "setup.py")
    fork.edit(PATH, "16", "32").commit(dict.fromkeys(modules, python))
    hooks = [f".git/hooks/{name}" for name in ("post-index-change", "reference-transaction", "post-checkout")]
    write_tree(fork.path, dict.fromkeys(hooks, shell))
    for hook in hooks:
        (fork.path / hook).chmod(0o755)
    before = {file: file.read_bytes() for file in fork.path.rglob("*") if file.is_file()}
    assert run_cli("check", "--since", "HEAD~", cwd=fork).status == 1
    assert not (tmp_path / "ran").exists()
    assert {file: file.read_bytes() for file in fork.path.rglob("*") if file.is_file()} == before


def test_a_file_s_name_cannot_write_code_into_the_parse(fork, private):
    name = f'include/a.h"\n#include "{str(private).replace("/", "_")}"\n#error injected_text\n#include "b.h'
    write_tree(fork.path, {name: "int a();\n", "include/a.h": "", "include/b.h": ""})
    run = run_cli("check", "--format", "json", cwd=fork)
    assert "Traceback" not in run.stderr
    assert run.status == 2 or PATH not in run.json["coverage"]["cxx"]["not_compared"]
