import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from workbench import run_cli, write_tree

from forksync import ForksyncError, cache

pytestmark = pytest.mark.usefixtures("cold_cache")


def names(folder):
    return sorted(item.name for item in folder.iterdir())


def test_a_value_is_computed_once():
    assert [cache.remember("key", int, lambda value=value: value) for value in (1, 2)] == [1, 1]


def test_no_damage_to_an_entry_changes_its_value(cold_cache):
    value = list(range(40))
    cache.store("key", value)
    file = cold_cache / "entries/key"
    whole = file.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert cache.load("key", list[int]) in (None, value)


def test_an_entry_under_another_key_or_of_another_type_is_absent(cold_cache):
    cache.store("key", "text")
    assert cache.load("key", int) is None
    (cold_cache / "entries/key").rename(cold_cache / "entries/other")
    assert cache.load("other", str) is None


def test_a_folder_is_built_once_and_again_when_damaged():
    target, builds = cache.area("sdk") / "one", []

    def build(_=None):
        return cache.folder_once(target, lambda folder: builds.append(write_tree(folder, {"a.h": "int a;"})))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(build, range(4))) == {target}
    assert len(builds) == 1
    (target / "a.h").write_text("int")
    assert (build() / "a.h").read_text() == "int a;"


def test_a_failed_build_leaves_no_folder():
    def fail(folder):
        write_tree(folder, {"half.h": ""})
        raise ForksyncError("no")

    with pytest.raises(ForksyncError):
        cache.folder_once(cache.area("sdk") / "one", fail)
    assert not (cache.area("sdk") / "one").exists()
    assert not list(cache.area("scratch").iterdir())


def test_pruning_drops_what_was_used_least_recently(cold_cache, monkeypatch):
    for age, key in enumerate("abc"):
        cache.store(key, random.Random(age).randbytes(400_000))
        os.utime(cold_cache / "entries" / key, (age, age))
    cache.load("a", bytes)
    monkeypatch.setenv("FORKSYNC_CACHE_LIMIT_MB", "1")
    cache.prune()
    assert names(cold_cache / "entries") == ["a", "c"]


def test_the_command_shows_and_clears_only_what_is_forksync_s(cold_cache):
    write_tree(cold_cache, {"entries/a": b"x" * (1 << 20), "sdk/b/c.h": "", "mine.txt": "keep"})
    assert ["entries", "1.0", "MB"] in [line.split() for line in run_cli("cache", "info").stdout.splitlines()]
    assert run_cli("cache", "clear").stdout.startswith("Freed 1.0 MB")
    assert names(cold_cache) == ["mine.txt", "sdk"]
    run_cli("cache", "clear", "--all")
    assert names(cold_cache) == ["mine.txt"]


def test_an_unusable_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(write_tree(tmp_path, {"file": ""}) / "file"))
    with pytest.raises(ForksyncError, match="Set FORKSYNC_CACHE_DIR"):
        cache.store("key", 1)
