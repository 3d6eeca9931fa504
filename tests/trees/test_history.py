from workbench import write_tree

from forksync.gate.inputs import open_inputs
from forksync.trees.history import Blamed, History

PATH = "include/lib.h"
TILE, AREA, TWICE = (Blamed(PATH, ((PATH, line, line),)) for line in (3, 4, 5))


def commits(fork, *causes, upstream=None):
    inputs = open_inputs(fork, upstream)
    history = History(inputs.fork.repository, inputs.fork.commit, inputs.base.merge_base, inputs.fork_tree, ["include"])
    return [trace.commit for trace in history.trace(causes)]


def test_each_line_has_its_commit_and_a_span_its_newest(fork):
    tile = fork.edit(PATH, "16", "32").commit()
    area = fork.edit(PATH, "width * height", "height * width").commit()
    fork.edit(PATH, "constexpr int", "  constexpr  int").commit(message="Reformat")
    causes = (TILE, AREA, TWICE, Blamed(PATH, ((PATH, 3, 5),)))
    assert commits(fork, *causes) == commits(fork, *causes) == [tile, area, None, area]


def test_an_amended_commit_is_not_remembered(fork):
    assert commits(fork.edit(PATH, "16", "32"), TILE) == [None]
    first = fork.commit()
    assert commits(fork, TILE) == [first]
    fork.git("commit", "--amend", "--message", "Other words")
    assert commits(fork, TILE) == [fork.git("rev-parse", "HEAD")] != [first]


def test_uncommitted_edits_shift_lines_and_have_no_commit(fork):
    area = fork.edit(PATH, "width * height", "height * width").commit()
    fork.edit(PATH, "kTile = 16;", "kTile = 32;\nint added;")
    assert commits(fork, TILE, AREA, TWICE) == [None, None, area]


def test_deleted_text_and_deleted_files_have_their_commit(fork):
    fork.commit({"include/own.h": "int own;\n"})
    text = fork.edit(PATH, "inline int twice(int value) { return 2 * value; }\n", "").commit()
    file = fork.commit({"include/own.h": None})
    fork.edit(PATH, "width * height", "height * width").commit()
    gone = Blamed(PATH, ((PATH, 4, 5),), deleted=("int twice(int)", "twice"))
    assert commits(fork, gone, Blamed("include/own.h")) == [text, file]


def test_a_merge_is_named_only_for_what_it_did_itself(fork, upstream):
    tile = fork.edit(PATH, "16", "32").commit()
    upstream.edit(PATH, "2 * value; }\n", "value + value; }\nint lost();\n").commit()
    fork.git("pull", "--no-rebase", "--no-commit", "upstream", "main")
    merge = fork.edit(PATH, "value + value", "value - value").edit(PATH, "int lost();\n", "").commit()
    assert commits(fork, TILE, TWICE, Blamed(PATH, deleted=("lost",))) == [tile, merge, merge]


def test_a_shallow_clone_names_no_commit_beyond_its_depth(fork, upstream, tmp_path):
    fork.edit(PATH, "16", "32").commit()
    fork.commit({"README": "x"})
    area = fork.edit(PATH, "width * height", "height * width").commit()
    shallow = fork.clone(tmp_path / "shallow", "--depth=2")
    assert commits(shallow, TILE, AREA, upstream=upstream) == [None, area]


def test_a_partial_clone_gives_the_same_commits(fork, upstream, tmp_path, cold_cache):
    tile = fork.edit(PATH, "16", "32").commit()
    area = fork.edit(PATH, "width * height", "height * width").commit()
    fork.git("config", "uploadpack.allowFilter", "true")
    partial = fork.clone(tmp_path / "partial", "--filter=blob:none")
    assert commits(partial, TILE, AREA, upstream=upstream) == [tile, area]


def test_odd_names_and_the_user_s_git_settings_do_no_harm(fork, tmp_path):
    path = "include/é *.h"
    added = fork.commit({path: "int a;\n", ".gitattributes": "* diff=own\n"})
    script = write_tree(tmp_path, {"script": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / "script"
    script.chmod(0o755)
    settings = {"diff.own.textconv": script, "log.showRoot": "false", "log.decorate": "full", "log.follow": "true"}
    for key, value in settings.items():
        fork.git("config", key, value)
    assert commits(fork, Blamed(path, ((path, 1, 1),))) == [added]
    assert not (tmp_path / "ran").exists()


def test_no_revision_is_ignored_whatever_the_repository_configures(fork):
    tile = fork.edit(PATH, "16", "32").commit()
    write_tree(fork.path, {".git-blame-ignore-revs": f"{tile}\n"})
    for name in (".git-blame-ignore-revs", "missing"):
        fork.git("config", "blame.ignoreRevsFile", name)
        assert commits(fork, TILE) == [tile]
        tile = fork.edit(PATH, "32", "320").commit()
