"""`forksync report`: lag, costs, the trend, its formats and its workflow."""

import datetime
import functools
import hashlib
import json
import re
from dataclasses import replace

import pytest
from workbench import GIT_ENVIRONMENT, LIBRARY, Repo, run_cli, write_tree

import forksync
from forksync.merge.outcome import Conflict
from forksync.merge.report.result import advise
from forksync.render.report.page import markdown

HEADER = "include/lib.h"
HOSTILE = "<img src=x onerror=alert(1)>[bold]@all.txt"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A fork that squashed the patch release v1.1.1 in, and has a tag of its own."""
    folder = tmp_path_factory.mktemp("pair")
    with pytest.MonkeyPatch.context() as patch:

        def on(date):
            for name, value in (GIT_ENVIRONMENT | {"GIT_COMMITTER_DATE": f"{date}T12:00:00Z"}).items():
                patch.setenv(name, value)

        def release(date, name, files):
            on(date)
            upstream.commit(files)
            upstream.git("tag", "--annotate", "--message", name, name)

        on("2025-01-10")
        upstream = Repo.create(folder / "upstream", {HEADER: LIBRARY, "demo/a.cu": "1\n", HOSTILE: "1\n"})
        upstream.git("tag", "v1.0.0")
        fork = upstream.clone(folder / "fork")
        on("2025-01-20")
        own = '#pragma once\n#include "lib.h"\nnamespace xe { int two = lib::twice(2); } // </script><img src=x>\n'
        fork.commit({"demo/a.cu": None, HOSTILE: "ours\n", "include/own.h": own})
        release("2025-02-10", "v1.1.0", {"include/b.h": "int b();\n"})
        upstream.git("switch", "--create", "release/1.1")
        release("2025-02-20", "v1.1.1", {"include/b.h": "int b();\nint fixed();\n"})
        upstream.git("switch", "main")
        on("2025-03-05")
        waiver = '[[waiver]]\nrule = "function_removed"\nreason = "{}"\nexpires = {}\n'
        soon = datetime.date.today() + datetime.timedelta(days=9)
        config = waiver.format("soon", soon) + waiver.format("late", "2999-01-01")
        fork.commit(
            {"include/b.h": "int b();\nint fixed();\n", HEADER: LIBRARY.replace("16", "8"), "forksync.toml": config}
        )
        fork.git("tag", "v9.0.0")
        release("2025-03-10", "v1.2.0", {"include/b.h": "int b();\nint fixed();\nint c();\n", "demo/a.cu": "2\n"})
        release("2025-03-20", "v1.2.1", {"include/d.h": "int d();\n"})
        release("2025-04-01", "v1.3.0-rc1", {"include/e.h": "int e();\n"})
        release("2025-04-10", "v1.3.0", {HOSTILE: "</pre><img src=x>\n"})
        on("2025-04-21")
        upstream.commit(
            {HEADER: LIBRARY.replace("twice(int value)", 'twice(int value, int more, const char* = "</script><img>")')}
        )
    return fork, upstream


report_once = functools.cache(forksync.report)


@pytest.fixture
def result(pair):
    return report_once(*pair)


def contents(repo):
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in repo.path.rglob("*") if file.is_file()}


def test_the_json_gives_lag_and_each_merges_cost_and_no_repository_changes(pair):
    fork, upstream = pair
    before = contents(fork), contents(upstream)
    run = run_cli("report", "--upstream", upstream, "--format", "json", cwd=fork)
    assert (run.status, (contents(fork), contents(upstream))) == (0, before)
    report = run.json
    assert report["trees"]["base"]["tag"] == "v1.1.1"
    assert report["lag"] == {"commits": 5, "days": 60, "releases": ["v1.2.0", "v1.3.0"], "patch_releases": ["v1.2.1"]}
    assert {merge["target"]: {c["path"]: c["resolver"] for c in merge["conflicts"]} for merge in report["merges"]} == {
        "v1.2.0": {"demo/a.cu": "dropped"},
        "v1.3.0": {"demo/a.cu": "dropped", HOSTILE: None},
        "main": {"demo/a.cu": "dropped", HOSTILE: None},
    }
    assert [[finding["path"] for finding in merge["semantic"]] for merge in report["merges"]] == [
        [],
        [],
        ["include/own.h"],
    ]
    assert "not instantiated with DPC++" in report["merges"][0]["not_checked"][0]
    assert report["recommendation"]["command"] == "forksync sync --to v1.2.0"
    assert [(f["symbol"], f["affected"]) for f in report["upstream_changes"]["touching"]] == [
        ("lib::twice", ["include/own.h:3"])
    ]
    assert [finding["symbol"] for finding in report["divergence"]["findings"]] == ["lib::kTile"]
    assert [waiver["reason"] for waiver in report["expiring_waivers"]] == ["soon"]


def test_the_trend_follows_the_base_through_a_squash(result):
    assert [(str(p.date), p.base_tag, p.lag_commits, p.edited_headers, p.changed_lines) for p in result.trend] == [
        ("2025-01-31", "v1.0.0", 0, 0, 0),
        ("2025-02-28", "v1.0.0", 1, 0, 0),
        ("2025-03-31", "v1.1.1", 2, 1, 2),
        ("2025-04-21", "v1.1.1", 5, 1, 2),
    ]


@pytest.mark.parametrize("layout", ["bare", "one repository", "partial"])
def test_every_layout_of_clones_gives_the_same_merges(pair, result, tmp_path, layout):
    if layout == "one repository":
        fork, upstream = pair[0].clone(tmp_path / "both"), None
        fork.git("remote", "add", "--fetch", "--tags", "upstream", pair[1].path)
    else:
        fork, upstream = (repo.clone(tmp_path / f"{repo.path.name}.git", "--bare") for repo in pair)
    if layout == "partial":
        upstream.git("config", "uploadpack.allowFilter", "true")
        upstream = upstream.clone(tmp_path / "partial", "--bare", "--filter=blob:none")
    other = forksync.report(fork, upstream)
    assert (other.lag, other.merges, other.trend) == (result.lag, result.merges, result.trend)


def test_to_chooses_the_merges(pair):
    assert [merge.target for merge in forksync.report(*pair, to=["v1.2.1", "HEAD"]).merges] == ["v1.2.1", "HEAD"]


def test_upstream_may_be_named_at_an_older_release(pair):
    fork, upstream = pair
    assert forksync.report(fork, f"{upstream}#v1.2.0").lag.releases == ("v1.2.0",)
    assert [merge.target for merge in forksync.report(fork, f"{upstream}#v1.1.1", to=["v1.2.0"]).merges] == ["v1.2.0"]


def test_a_fork_that_is_up_to_date_gets_a_report_in_every_format(upstream, fork, tmp_path):
    run = run_cli("report", *(f"--also={name}={tmp_path}/{name}" for name in ("json", "html", "markdown")), cwd=fork)
    assert (run.status, json.loads((tmp_path / "json").read_text())["merges"]) == (0, [])
    for text in (run.stdout, (tmp_path / "html").read_text(), (tmp_path / "markdown").read_text()):
        assert "The fork is up to date with upstream" in text


def test_the_advice_is_the_newest_release_that_costs_about_the_least(result):
    def merge(commits, files, is_release=True):
        left = (Conflict(path="f", resolver=None, cause="content", explanation=""),) * files
        return replace(result.merges[0], commits=commits, conflicts=left, is_release=is_release)

    assert advise([merge(1, 8), merge(2, 10), merge(3, 11), merge(4, 8, is_release=False)]).commits == 2


def test_kernel_results_are_shown(pair, tmp_path):
    kernels = {
        "schema": 1,
        "results": [{"kernel": "gemm", "target": "sycl-cpu", "status": "failed", "reason": "wrong"}],
    }
    write_tree(tmp_path, {"kernels.json": json.dumps(kernels)})
    run = run_cli("report", "--upstream", pair[1], "--kernels", tmp_path / "kernels.json", cwd=pair[0])
    assert re.search(r"gemm +sycl-cpu +failed +wrong", run.stdout)
    assert HOSTILE in run.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--to", "v7"), "has no ref 'v7'"),
        (("--to", "v1.1.0"), "older than the fork's base"),
        (("--kernels", "absent.json"), "Cannot read absent.json"),
        (("--verify", "plain/include/lib.h"), "Give a file that `forksync verify"),
        (("--also", "pdf=x"), "The formats are"),
        (("--upstream", "plain"), "has no git history"),
    ],
)
def test_bad_input_is_refused(pair, tmp_path, options, cause):
    write_tree(tmp_path / "plain", {HEADER: LIBRARY})
    run = run_cli("report", "--fork", pair[0], "--upstream", pair[1], *options)
    assert run.status == 2
    assert cause in run.stderr


def test_markdown_fits_an_issue_and_counts_what_it_leaves_out(result):
    many = tuple(
        Conflict(path=f"{'é' * 150}/{n}", resolver=None, cause="content", explanation="x" * 99) for n in range(900)
    )
    page = markdown(replace(result, merges=tuple(replace(m, conflicts=many) for m in result.merges * 3)))
    assert len(page.encode()) < 65_536
    assert "more rows left out" in page
    assert f"`{HOSTILE}`" in markdown(result)
