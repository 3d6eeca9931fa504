"""The trial merge of whole trees: dropped paths, renames, and wrappers for new code."""

import pytest
from workbench import Repo

from forksync import ForksyncError
from forksync.config import load_config
from forksync.merge.trial.base import Ancestry
from forksync.merge.trial.merger import Merger
from forksync.merge.trial.store import open_store
from forksync.trees import open_source

LICENCE = "".join(f"# Copyright and licence, clause {number} of many.\n" for number in range(30))
WRAPPERS = '[wrappers]\n"Lane()" = "threadIdx.x"\n"Block()" = "blockIdx.x"\nbarrier = "__barrier"\n'
PORTABLE = "inline int Lane() { return threadIdx.x; }\ninline void barrier() { __barrier(); }\n"


@pytest.fixture
def trial(tmp_path):
    """Merges, and returns the trial, each conflict's resolver and the merged files."""

    def run(base, fork, upstream, config=""):
        repo = Repo.create(tmp_path / "repo", {"include/lib.h": "int lib();\n", "forksync.toml": config, **base})
        start, theirs = repo.git("rev-parse", "HEAD"), repo.commit(upstream)
        repo.git("switch", "--quiet", "--detach", start)
        ours, source = repo.commit(fork), open_source(repo)
        with open_store(source.repository) as store:
            result = Merger(store, load_config(source), Ancestry(ours, start)).merge(theirs, "v2")
            entries = store.files(result.tree)
            blobs = store.repository.objects(entry.blob for entry in entries.values())
        files = {path: blobs[entry.blob].decode("latin-1") for path, entry in entries.items()}
        del files["forksync.toml"], files["include/lib.h"]
        return result, {conflict.path: conflict.resolver for conflict in result.conflicts}, files

    return run


def test_what_the_fork_dropped_stays_dropped(trial):
    base = {"demo/a.cu": "a\n", "demo/moved.cu": "m\n" * 9, "test/cuda.cu": "c\n", "test/kept.cu": "k\n"}
    fork = dict.fromkeys(["demo/a.cu", "demo/moved.cu", "test/cuda.cu"])
    upstream = {"demo/a.cu": "A\n", "demo/deep/new.cu": "n\n", "test/cuda.cu": "C\n", "test/new.cu": "t\n"}
    result, resolvers, files = trial(base, fork, upstream | {"demo/moved.cu": None, "other/moved.cu": "m\n" * 9})
    assert resolvers == dict.fromkeys(["demo/a.cu", "other/moved.cu", "test/cuda.cu"], "dropped")
    assert [item.path for item in result.adjustments] == ["demo/deep/new.cu"]
    assert set(files) == {"test/kept.cu", "test/new.cu"}


def test_a_dropped_file_that_upstream_promotes_to_a_header_is_taken(trial):
    upstream = {"demo/tile.h": None, "include/tile.h": "int tile();\n"}
    _, resolvers, files = trial({"demo/tile.h": "int tile();\n"}, {"demo/tile.h": None}, upstream)
    assert (list(files), list(resolvers)) == (["include/tile.h"], ["include/tile.h"])
    assert None not in resolvers.values()


def test_patterns_keep_new_files_out_only_where_the_fork_kept_none(trial):
    base = {"demo/01/a": "a", "demo/own": "o", "test/sm80": "t"}
    upstream = {"demo/02/b": "b", "test/sm90": "u", "bench/sm90": "v", "dsl/x": "x"}
    config = '[merge]\ndropped = ["dsl/"]\ndropped_if_gone = ["demo/[0-9]*", "test/sm*", "bench/*"]\n'
    assert set(trial(base, {"demo/01/a": None}, upstream, config)[2]) == {
        "demo/own",
        "test/sm80",
        "test/sm90",
        "bench/sm90",
    }


def test_a_resolver_that_is_not_listed_does_not_act(trial):
    result, resolvers, _ = trial({"a/b": "1\n"}, {"a/b": None}, {"a/b": "2\n"}, '[merge]\nresolvers = ["copyright"]\n')
    assert (resolvers, set(result.stages["a/b"])) == ({"a/b": None}, {1, 3})


def test_a_misspelt_resolver_is_refused(trial):
    with pytest.raises(ForksyncError, match="Did you mean 'copyright'"):
        trial({}, {}, {}, '[merge]\nresolvers = ["copyrigth"]\n')


def test_files_that_share_only_a_licence_are_no_rename(trial):
    ours = LICENCE + "add(xe_gemm)\n"
    base = {"cuda/list.txt": LICENCE + "build(hopper)\n"}
    upstream = {"cuda/list.txt": LICENCE + "build(blackwell)\n", "cuda/new.cu": "new\n"}
    _, resolvers, files = trial(base, {"cuda/list.txt": None, "xe/list.txt": ours}, upstream)
    assert resolvers == {"xe/list.txt": "imagined-rename", "cuda/new.cu": "imagined-rename"}
    assert files == {"xe/list.txt": ours}


def test_a_real_rename_gets_upstreams_edit_and_a_person_places_the_new_file(trial):
    text = LICENCE + "".join(f"line {number}\n" for number in range(20))
    fork = {"old/a.txt": None, "new/a.txt": text + "ours\n"}
    upstream = {"old/a.txt": text.replace("line 3", "theirs"), "old/b.txt": "b\n"}
    result, resolvers, files = trial({"old/a.txt": text}, fork, upstream)
    assert files["new/a.txt"] == text.replace("line 3", "theirs") + "ours\n"
    assert resolvers == {"old/b.txt": None}
    assert "it may belong at new/b.txt" in result.conflicts[0].explanation


@pytest.mark.parametrize(
    ("base", "fork", "upstream", "cause"),
    [
        ({"f": b"\0a"}, {"f": b"\0b"}, {"f": b"\0c"}, "content"),
        ({}, {"f": "a\n"}, {"f": "b\n"}, "added-by-both"),
        ({}, {"f": "a\n"}, {"f/inner": "b\n"}, "other"),
        ({"f": "a\n"}, {"f": "b\n"}, {"f": None}, "deleted-by-upstream"),
        ({"f": "a\n"}, {"f": None, "g": "a\n"}, {"f": None, "h": "a\n"}, "rename"),
    ],
)
def test_conflicts_of_structure_are_left_with_their_cause(trial, base, fork, upstream, cause):
    result, resolvers, _ = trial(base, fork, upstream)
    assert {(conflict.cause, conflict.resolver) for conflict in result.conflicts} == {(cause, None)}
    assert result.stages.keys() == resolvers.keys()


def test_a_file_that_makes_way_for_a_folder_is_named_after_its_side(trial):
    assert trial({}, {"f": "a\n"}, {"f/inner": "b\n"})[1] == {"f~fork": None}


def test_new_code_gets_the_wrappers_that_it_can_see(trial):
    kernel = '#include "port.h"\nint own = threadIdx.x;\n\n\n'
    upstream = {
        "include/kernel.h": kernel + "int a = threadIdx.x + blockIdx.x;\n",
        "include/new.h": "#include <kernel.h>\nvoid f() { __barrier(); __barrier(1); }\n",
        "include/apart.h": "int b = threadIdx.x;\n",
        "demo/new.cu": '#include "port.h"\nint c = threadIdx.x;\n',
    }
    result, _, files = trial(
        {"include/kernel.h": kernel, "include/port.h": ""}, {"include/port.h": PORTABLE}, upstream, WRAPPERS
    )
    assert files == upstream | {
        "include/port.h": PORTABLE,
        "include/kernel.h": kernel + "int a = Lane() + blockIdx.x;\n",
        "include/new.h": "#include <kernel.h>\nvoid f() { barrier(); __barrier(1); }\n",
    }
    assert [(one.path, one.line) for one in result.adjustments] == [("include/kernel.h", 5), ("include/new.h", 2)]
    assert [item.path for item in result.left_raw] == ["include/apart.h", "include/new.h"]


def test_a_file_that_the_fork_only_wrapped_goes_when_upstream_deletes_it(trial):
    fork = {"include/k.h": "int a = Lane();\n", "include/port.h": PORTABLE}
    _, resolvers, files = trial({"include/k.h": "int a = threadIdx.x;\n"}, fork, {"include/k.h": None}, WRAPPERS)
    assert (resolvers, list(files)) == ({"include/k.h": "wrappers"}, ["include/port.h"])


def test_odd_paths_and_encodings_come_through_unchanged(trial):
    path, text = "include/à b.h", b"// Copyright %d Caf\xe9\r\n%bint a;"
    sides = (text % (2024, b""), text % (2024, b"// Copyright 2025 Us\r\n"), text % (2026, b""))
    _, resolvers, files = trial(*({path: side} for side in sides))
    assert resolvers == {path: "copyright"}
    assert files[path].encode("latin-1") == text % (2026, b"// Copyright 2025 Us\r\n")
