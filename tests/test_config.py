import datetime
import re

import pytest
from workbench import write_tree

from forksync import ForksyncError
from forksync.config import load_config
from forksync.trees import open_source

WAIVER = '# café\nfail_on = "warning"\n[[waiver]]\nsymbol = "lib::*"\nreason = "déjà vu"\nexpires = 2031-02-03\n'


def load(tmp_path, text=None, header="include/lib.h"):
    files = {header: "int a;\n"} | ({} if text is None else {"forksync.toml": text})
    return load_config(open_source(write_tree(tmp_path / "tree", files)))


@pytest.mark.parametrize(
    ("header", "preset", "roots", "profile"),
    [
        ("include/cutlass/cutlass.h", "cutlass-sycl", ("include", "tools/util/include", "applications"), "cuda-host"),
        ("include/lib.h", "none", ("include",), "cxx"),
        ("lib.h", "none", (".",), "cxx"),
    ],
)
def test_the_tree_chooses_the_defaults(tmp_path, header, preset, roots, profile):
    config = load(tmp_path, header=header)
    assert (config.preset, config.headers.roots, config.profiles[0]) == (preset, roots, profile)


def test_a_config_is_laid_over_its_preset_key_by_key(tmp_path):
    config = load(tmp_path, '[profile.cuda-host]\ndefines = ["A=1"]\n', "include/cutlass/cutlass.h")
    assert (config.profile["cuda-host"].defines, config.profile["cuda-host"].sdk) == (("A=1",), "cuda")


@pytest.mark.parametrize(
    "data",
    [
        WAIVER.replace("\n", "\r\n").encode(),
        WAIVER.encode("utf-8-sig"),
        WAIVER.encode("utf-16"),
        WAIVER.encode("latin-1"),
        WAIVER.rstrip().encode(),
    ],
)
def test_a_config_reads_alike_however_it_was_saved(tmp_path, data):
    config = load(tmp_path, data)
    assert config == load(tmp_path, WAIVER)
    assert (config.waiver[0].reason, config.waiver[0].expires) == ("déjà vu", datetime.date(2031, 2, 3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fail_on =", "not valid TOML"),
        ('failon = "error"', "unknown key 'failon'. Did you mean 'fail_on'?"),
        ('[profile.cxx]\nflag = ["-O2"]', "Did you mean 'flags'?"),
        ('fail_on = "sometimes"', "in `fail_on`. The values are: error, warning, note, never"),
        ("version = 2", "Upgrade forksync"),
        ('preset = "../none"', "there is no preset"),
        ('profiles = ["cxxx"]', "Did you mean 'cxx'?"),
        ("profiles = []", "nothing would be compared"),
        ('[[waiver]]\nsymbol = "a"', "missing required field `reason`"),
        ('[[waiver]]\nsymbol = "a"\nreason = " "', "empty reason"),
        ('[[waiver]]\nreason = "all"', "would match everything"),
        ('[headers]\nroots = ["../other"]', "not inside the tree"),
        ('[headers]\ninclude_dirs = ["/other"]', "not inside the tree"),
        ('baseline = "../b.json"', "not inside the tree"),
        ('baseline = ".git/b.json"', "cannot be kept in .git"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, message):
    with pytest.raises(ForksyncError, match=re.escape(message)):
        load(tmp_path, text)


@pytest.mark.parametrize(
    "flag",
    ["-fplugin=./p.so", "-Xclang", "@flags.txt", "-Wp,-MD,out", "-o/tmp/out", "-I/", "-include../x.h", "--config=x"],
)
def test_a_flag_cannot_load_code_or_name_files(tmp_path, flag):
    with pytest.raises(ForksyncError, match="not allowed"):
        load(tmp_path, f'[profile.cxx]\nflags = ["{flag}"]')


def test_a_missing_config_file_is_named(tmp_path, upstream):
    with pytest.raises(ForksyncError, match=r"Cannot read .*other\.toml"):
        load_config(open_source(upstream), tmp_path / "other.toml")
