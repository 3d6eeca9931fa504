import zipfile

import pytest
from workbench import LIBRARY, Repo, write_tree

from forksync import ForksyncError, cache
from forksync.trees import open_source
from forksync.trees import tree as limits
from forksync.trees.repository import without_credentials

ROOTS = ["include"]
FILES = {"include/lib.h": LIBRARY, "include/sub dir/é.hpp": "int e;\n", "include/notes.md": "x", "src/main.h": "y"}
HEADERS = ["include/lib.h", "include/sub dir/é.hpp"]


def wheel(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def test_every_kind_of_source_gives_the_same_tree(tmp_path):
    repo = Repo.create(tmp_path / "repo", FILES)
    bare = repo.clone(tmp_path / "bare.git", "--bare")
    packed = wheel(tmp_path / "lib.whl", {f"lib/source/{path}": text for path, text in FILES.items()})
    names = [write_tree(tmp_path / "plain", FILES), repo, f"{repo}#main", bare, f"{repo.path.as_uri()}#main", packed]
    trees = [open_source(name).tree(ROOTS) for name in names]
    assert len({tree.digest for tree in trees}) == 1
    for tree in trees:
        assert tree.read(tree.blobs) == {path: FILES[path] for path in HEADERS}


def test_the_working_tree_is_found_from_a_subfolder_with_its_edits(fork, monkeypatch):
    monkeypatch.chdir(fork.path / "include")
    assert not open_source(None).tree(ROOTS).dirty
    write_tree(fork.path, {"include/new.h": "int n;\n", "include/built.h": "int b;\n", ".gitignore": "built.h\n"})
    tree = open_source(None).tree(ROOTS)
    assert (list(tree.blobs), tree.dirty) == (["include/lib.h", "include/new.h"], True)


@pytest.mark.parametrize("data", [b"int a;\r\n", b"\xef\xbb\xbfint a;\n", b"int a; // caf\xe9\n"])
def test_a_committed_file_in_another_encoding_is_no_edit(tmp_path, data):
    repo = Repo.create(tmp_path / "repo", {"include/a.h": data})
    tree = open_source(repo).tree(ROOTS)
    assert not tree.dirty
    assert tree.text("include/a.h") in ("int a;\n", "int a; // café\n")
    write_tree(repo.path, {"include/a.h": data + b"int b;"})
    assert open_source(repo).tree(ROOTS).dirty


def test_a_url_is_fetched_again_on_each_use(upstream):
    url = f"{upstream.path.as_uri()}#main"
    open_source(url)
    commit = upstream.commit({"include/more.h": "int m;\n"})
    assert open_source(url).commit == open_source(upstream.path.as_uri()).commit == commit


def test_a_partial_clone_brings_the_headers_it_lacks(upstream, tmp_path):
    upstream.git("config", "uploadpack.allowFilter", "true")
    upstream.commit({"include/lib.h": "int later;\n"})
    clone = upstream.clone(tmp_path / "partial", "--filter=blob:none")
    assert "?" in clone.git("rev-list", "--objects", "--missing=print", "--all")
    assert open_source(f"{clone}#v1.0.0").tree(ROOTS).text("include/lib.h") == LIBRARY


def test_a_sparse_checkout_is_not_taken_for_a_removal(fork):
    fork.commit({"include/deep/a.h": "int a;\n"})
    fork.git("sparse-checkout", "set", "include/other")
    with pytest.raises(ForksyncError, match="git sparse-checkout disable"):
        open_source(fork).tree(ROOTS)


@pytest.mark.parametrize(
    ("src", "message"),
    [
        ("nowhere", "is not a directory"),
        ("", "is not a directory"),
        ("upstream#nothing", "has no ref 'nothing'"),
        ("upstream#", "is not a git ref"),
        ("pypi:no-version", "NAME==VERSION"),
    ],
)
def test_a_bad_source_is_named(upstream, src, message):
    with pytest.raises(ForksyncError, match=message):
        open_source(src)


def test_a_tree_without_headers_is_refused(tmp_path):
    with pytest.raises(ForksyncError, match="has no headers under include"):
        open_source(write_tree(tmp_path / "empty", {"README": "x"})).tree(ROOTS)


def test_refs_and_urls_are_never_options(upstream, tmp_path):
    proof = tmp_path / "ran"
    for src in (
        f"{upstream}#--output={proof}",
        f"{upstream.path.as_uri()}#--upload-pack=touch {proof}",
        f"--upload-pack=touch {proof}#main",
        f"ext::touch {proof}#main",
        f"pypi:--log={proof}==1",
    ):
        with pytest.raises(ForksyncError, match=r"not a git ref|not a directory|does not name a wheel"):
            open_source(src)
    assert not proof.exists()


@pytest.mark.parametrize("suffix", ["", "#HEAD"])
def test_links_are_followed_inside_the_tree_only(fork, tmp_path, suffix):
    (fork.path / "include/alias.h").symlink_to("lib.h")
    (fork.path / "include/loop").symlink_to(".")
    fork.commit()
    tree = open_source(f"{fork}{suffix}").tree(ROOTS)
    assert (tree.text("include/alias.h"), tree.dirty) == (LIBRARY, False)
    write_tree(tmp_path, {"private.h": "int private_value;\n"})
    (fork.path / "include/out.h").symlink_to("../../private.h")
    fork.commit()
    with pytest.raises(ForksyncError, match=r"include/out\.h .* leads out of the tree"):
        open_source(f"{fork}{suffix}").tree(ROOTS)


@pytest.mark.parametrize("member", ["../include/a.h", "/include/a.h", "lib/include/../../../a.h"])
def test_an_archive_member_cannot_lead_out(tmp_path, member):
    with pytest.raises(ForksyncError, match="leads out of the tree"):
        open_source(wheel(tmp_path / "bad.whl", {"lib/include/ok.h": "", member: ""}))


def test_a_damaged_wheel_is_named(tmp_path):
    (tmp_path / "cut.whl").write_bytes(wheel(tmp_path / "ok.whl", FILES).read_bytes()[:60])
    with pytest.raises(ForksyncError, match="not a readable wheel"):
        open_source(tmp_path / "cut.whl")


@pytest.mark.parametrize(("limit", "message"), [("MAX_FILE_BYTES", "MiB a file"), ("MAX_FILES", "header files")])
def test_limits_hold_for_every_kind_of_source(tmp_path, monkeypatch, limit, message):
    repo = Repo.create(tmp_path / "repo", FILES)
    monkeypatch.setattr(limits, limit, 1)
    for src in (repo, f"{repo}#main", wheel(tmp_path / "lib.whl", FILES)):
        with pytest.raises(ForksyncError, match=message):
            open_source(src).tree(ROOTS).text("include/lib.h")


def test_a_repository_s_own_commands_are_not_run(fork, tmp_path):
    script = write_tree(tmp_path, {"script": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / "script"
    script.chmod(0o755)
    write_tree(fork.path, {".gitattributes": "* filter=own diff=own\n", "include/lib.h": "int edited;\n"})
    for key in ("core.fsmonitor", "filter.own.clean", "diff.own.textconv"):
        fork.git("config", key, script)
    assert open_source(fork).tree(ROOTS).dirty
    assert not (tmp_path / "ran").exists()


def test_credentials_stay_out_of_labels():
    assert without_credentials("https://me:word@host.invalid/a.git#main") == "https://host.invalid/a.git#main"


def test_a_relative_ref_of_a_url(upstream):
    first = upstream.git("rev-parse", "HEAD")
    upstream.commit()
    assert open_source(f"{upstream.path.as_uri()}#HEAD~1").commit == first


def test_a_mirror_works_under_the_defaults_that_git_plans(upstream, tmp_path, monkeypatch):
    settings = write_tree(tmp_path, {"gitconfig": "[safe]\nbareRepository = explicit\n"}) / "gitconfig"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    newer = Repo.create(tmp_path / "sha256", FILES)
    # An earlier release left this behind, and it can never fetch.
    upstream.git("init", "--bare", cache.area("repos") / cache.digest(upstream.path.as_uri()))
    assert [len(open_source(repo.path.as_uri()).commit) for repo in (upstream, newer)] == [40, 64]
    assert list(open_source(newer.path.as_uri()).tree(ROOTS).blobs) == HEADERS
