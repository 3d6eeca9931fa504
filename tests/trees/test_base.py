import pytest
from workbench import Repo, write_tree

from forksync import ForksyncError, check
from forksync.gate.inputs import open_inputs


def release(number, names="abcdef"):
    return {f"include/{name}.h": f"int {name};\nint {name}{number};\n" for name in names}


@pytest.fixture
def upstream(tmp_path):
    """v1, v2 and v3 on main; v2.1 on a release branch."""
    repo = Repo.create(tmp_path / "upstream", release(1))
    repo.git("tag", "v1")
    repo.commit(release(2))
    repo.git("tag", "v2")
    repo.git("switch", "--create", "release/2")
    repo.commit(release(21, "ab"))
    repo.git("tag", "--annotate", "--message", "v2.1", "v2.1")
    repo.git("switch", "main")
    repo.commit(release(3))
    repo.git("tag", "v3")
    return repo


@pytest.fixture
def fork(upstream, tmp_path):
    repo = upstream.clone(tmp_path / "fork", "--origin", "upstream")
    repo.git("reset", "--hard", "v1")
    repo.commit({"include/own.h": "int own;\n"})
    return repo


def test_a_squashed_release_branch_is_found_by_content(fork, upstream):
    fork.commit(release(2) | release(21, "ab") | {"include/f.h": "int f;\nint f2;\nint extra;\n"})
    for named in (upstream, None):
        base = open_inputs(fork, named).base
        assert (base.tag, base.method, base.merge_base) == ("v2.1", "content", upstream.git("rev-parse", "v1"))
        assert "5 of its 6 headers are identical" in base.evidence
        assert "disagrees" in base.evidence


def test_a_cherry_pick_does_not_move_the_base(fork):
    fork.commit(release(2, "abcd"))
    assert open_inputs(fork).base.tag == "v1"


def test_a_merge_that_lost_upstream_s_changes_still_moves_the_base(fork):
    assert open_inputs(fork).base.tag == "v1"
    fork.git("merge", "--strategy=ours", "--no-edit", "v2")
    assert open_inputs(fork).base.tag == "v2"


def test_the_fork_s_own_tags_are_no_base(fork):
    fork.git("tag", "v9-fork")
    assert open_inputs(fork).base.tag == "v1"


def test_a_fork_without_history_has_a_base_too(upstream, tmp_path):
    assert open_inputs(write_tree(tmp_path / "copy", release(2)), upstream).base.tag == "v2"


def test_an_upstream_without_history_is_the_base(fork, tmp_path):
    inputs = open_inputs(fork, write_tree(tmp_path / "copy", release(3)))
    assert (inputs.base.method, inputs.base_tree.digest) == ("upstream", inputs.upstream_tree.digest)


def test_a_base_is_pinned_by_a_ref_a_source_or_the_config(fork, upstream):
    assert open_inputs(fork, upstream, "v2").base.tag == "v2"
    assert open_inputs(fork, upstream, f"{upstream}#v2.1").base.tag == "v2.1"
    assert open_inputs(fork, None, "main").base.tag == "v3"
    fork.commit({"forksync.toml": 'base = "v2"\n'})
    assert (open_inputs(fork).base.tag, open_inputs(fork).base.method) == ("v2", "pinned")
    with pytest.raises(ForksyncError, match="has no ref 'v7'"):
        open_inputs(fork, upstream, "v7")


def test_upstream_comes_from_the_option_then_the_config_then_the_remote(fork, upstream):
    v2, v3 = (upstream.git("rev-parse", tag) for tag in ("v2", "v3"))
    assert open_inputs(fork).upstream.commit == v3
    fork.git("remote", "remove", "upstream")
    with pytest.raises(ForksyncError, match="There is no upstream"):
        open_inputs(fork)
    fork.git("remote", "add", "upstream", "../upstream")
    assert open_inputs(fork).upstream.commit == v3
    fork.commit({"forksync.toml": 'upstream = "../upstream#v2"\n'})
    assert open_inputs(fork).upstream.commit == v2
    assert open_inputs(fork, upstream).upstream.commit == v3


def test_a_shallow_upstream_is_said_to_be_so(fork, upstream, tmp_path):
    shallow = upstream.clone(tmp_path / "shallow", "--depth=1")
    assert "git fetch --unshallow" in open_inputs(fork, shallow).base.evidence


@pytest.mark.parametrize("ref", ["refs/heads/release/1", "refs/remotes/origin/release/1", "refs/heads/stable"])
def test_a_branch_of_the_fork_and_its_tags_are_no_base(fork, ref):
    fork.git("switch", "--detach", "v1")
    fork.git("update-ref", ref, fork.commit({"include/a.h": "int a;\n"}))
    fork.git("tag", "v1.0.1")
    fork.git("switch", "main")
    fork.commit({"include/a.h": "int a;\n"})
    assert open_inputs(fork).base.tag == "v1"


def test_a_fork_that_starts_on_a_release_branch_has_it_as_its_base(fork):
    fork.git("reset", "--hard", "v2.1")
    fork.commit({"include/own.h": "int own;\n"})
    assert open_inputs(fork).base.tag == "v2.1"


@pytest.mark.parametrize("config", ["", 'base = "v2"\n'])
def test_a_change_cannot_move_the_base_back(fork, upstream, config):
    fork.commit(release(2) | release(21, "ab") | {"forksync.toml": ""})
    fork.git("switch", "--create", "change")
    fork.commit(release(2) | {"forksync.toml": config})
    result = check(fork, f"{upstream}#v2.1", since="main")
    assert (result.trees["base"].tag, result.passed) == ("v2.1", False)
    assert {"include/a.h", "include/b.h"} <= {finding.path for finding in result.failing}


def test_a_change_may_move_the_base_from_a_release_branch_to_the_next_release(fork):
    fork.commit(release(2) | release(21, "ab"))
    fork.git("switch", "--create", "change")
    fork.commit(release(3))
    result = check(fork, since="main")
    assert (result.trees["base"].tag, result.passed) == ("v3", True)
