"""Files as editors and other systems save them give the clean result."""

import pytest
from workbench import LIBRARY, Repo, write_tree

import forksync

OLD = LIBRARY.replace("namespace lib {", "// Café.\n#define LIB_SUM(a, b) \\\n  ((a) + (b))\nnamespace lib {")
NEW = OLD.replace("16", "32").replace("2 * value", "3 * value")
CONFIG = '# Café.\n[[waiver]]\nsymbol = "lib::twice"\nreason = "Café"\n'
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
}
each_way = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)


def findings(tmp_path, old, new, path="include/lib.h"):
    return forksync.diff(write_tree(tmp_path / "öld", {path: old}), write_tree(tmp_path / "n ew", {path: new})).findings


@each_way
def test_headers(tmp_path, save):
    clean = findings(tmp_path, OLD, NEW)
    assert [(found.symbol, found.line) for found in clean] == [("lib::kTile", 6), ("lib::twice", 8)]
    assert findings(tmp_path, OLD, save(NEW)) == findings(tmp_path, save(OLD), NEW) == clean
    assert findings(tmp_path, OLD, save(OLD)) == ()


@each_way
def test_committed_headers_configs_and_baselines(tmp_path, save):
    fork = Repo.create(tmp_path / "up", {"include/lib.h": OLD}).clone(tmp_path / "fork", "--origin", "upstream")
    fork.commit({"include/lib.h": NEW, "forksync.toml": CONFIG})
    forksync.baseline(fork)
    fork.commit()
    clean = forksync.check(fork, since="HEAD").findings
    assert [found.status for found in clean] == ["baselined", "waived"]
    names = ("include/lib.h", "forksync.toml", "forksync-baseline.json")
    fork.commit({name: save((fork.path / name).read_text(encoding="utf-8")) for name in names})
    for source in (fork, f"{fork}#HEAD"):
        assert forksync.check(source, since="HEAD~").findings == clean


def test_paths_with_spaces_and_accents(tmp_path, monkeypatch):
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / "ca ché"))
    path = "include/sub dir/bibliothèque 1.h"
    found = findings(tmp_path, OLD, NEW, path)
    assert [(each.symbol, each.path) for each in found] == [("lib::kTile", path), ("lib::twice", path)]
