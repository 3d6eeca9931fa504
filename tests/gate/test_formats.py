"""Every format on results made for the purpose: ordinary, hostile and huge."""

import gzip
import json
import os
import random
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from results import finding, result, screen

from forksync.policy.finding import Category, Origin, Severity, Status, Witness
from forksync.policy.rules import get_rule
from forksync.render import explain, text
from forksync.render.check import page as check_page
from forksync.render.check import sarif
from forksync.render.check.formats import Format, Listing, render
from forksync.render.terminal import draw
from forksync.render.terminal.rows import grid

HOSTILE = "a<img src=x>|`b``` [l](http://x.invalid) @team #12 [red]\x1b[2J\u202e\n::error::forged\r%0A ]]> {0}\\"


MIXED = result(
    finding(1),
    finding(2, status=Status.EXISTING),
    finding(3, status=Status.BASELINED),
    finding(4, status=Status.WAIVED, waiver="On purpose"),
    finding(5, Severity.WARNING, path="include/sub dir/é.h"),
    finding(6, Severity.NOTE),
    finding(7, Severity.NOTE, origin=Origin.UPSTREAM, category=Category.LAG, impact=Severity.ERROR),
    mended=(finding(8),),
)
WORDS = dict.fromkeys(("symbol", "path", "message", "before", "after", "mend", "waiver"), HOSTILE)
ATTACKED = result(*(finding(n, **WORDS, affected=(HOSTILE,) * 5, include_chain=(HOSTILE,) * 2) for n in range(12)))
HUGE = result(*(finding(n, Severity.WARNING if n >= 30 else Severity.ERROR, after="é" * 9000) for n in range(3000)))


class Page(HTMLParser):
    """Markdown as a browser would get it."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data.replace("\u200b", "")


def terminal_report(*arguments, **options):
    return draw(check_page.document(*arguments, **options))


def test_the_first_screen_has_the_verdict_the_trees_and_the_worst_finding():
    lines = screen(terminal_report(HUGE)).splitlines()
    assert lines[0].split() == ["FAIL", "30", "errors,", "2,970", "warnings"]
    first = "\n".join(lines[:24])
    for words in ("1 of its 2 headers are identical", "1 not compared", "include/lib.h:1", "- int f0();", "Put it"):
        assert words in first
    assert len(lines) < 220
    assert "and 2,960 more" in "\n".join(lines)


@pytest.mark.parametrize(
    ("listing", "words"),
    [
        (Listing.KNOWN, "lib::f3"),
        (Listing.NOTES, "lib::f6"),
        (Listing.LAG, "lib::f7"),
        (Listing.PARITY, "gemm"),
        (Listing.COVERAGE, "does not compile"),
    ],
)
def test_what_is_rolled_up_can_be_listed(listing, words):
    rolled_up = screen(terminal_report(MIXED))
    assert words not in rolled_up
    assert f"--list {listing}" in rolled_up
    assert words in screen(terminal_report(MIXED, [listing]))
    assert words in screen(terminal_report(MIXED, [Listing.ALL]))


def test_long_text_wraps_beside_its_label_and_loses_nothing():
    words = "short words " * 30 + "x" * 300 + " end"
    lines = screen(grid([("name", words)])).splitlines()
    assert max(map(len, lines)) == 120 and all(line.startswith(" " * 6) for line in lines[1:])
    assert "".join("".join(lines).split()) == "name" + "".join(words.split())


def test_a_tree_cannot_drive_the_terminal():
    shown = screen(terminal_report(ATTACKED, [Listing.ALL]))
    assert "[red]" in shown
    assert not {"\x1b", "\u202e", "\r"} & set(shown)


def test_explain_prints_the_witness():
    proved = finding(1, witness=Witness("int main() {\n  lib::f1();\n}", "cxx", "no member named 'f1'"))
    shown = screen(explain.finding_page(proved, get_rule(proved.rule)))
    assert "  int main() {\n    lib::f1();\n  }\n" in shown
    assert "no member named 'f1'" in shown


def test_json_has_the_contract_s_fields_and_no_location():
    output = render(MIXED, Format.JSON)
    document = json.loads(output)
    contract = "id rule severity origin status symbol path line profiles message before after commit"
    assert document["findings"][0].keys() >= set(contract.split())
    assert document["coverage"]["cxx"].keys() >= {"headers", "parsed", "declarations", "not_compared"}
    assert (document["schema"], document["passed"], document["trees"]["base"]["method"]) == (1, False, "content")
    assert document["summary"]["error"] == {"new": 1, "existing": 1, "baselined": 1, "waived": 1}
    assert "/home/me" not in output
    assert "blame" not in output


def test_markdown_shows_the_finding_and_how_to_waive_it():
    shown = Page(render(MIXED, Format.MARKDOWN)).text
    assert "forksync failed: 1 new error, 1 new warning; 1 existing, 1 baselined, 1 waived; 1 fixed" in shown
    for words in ("include/lib.h:2: lib::f1 is gone.", "- int f1();", "Put it back.", "waive 000000000001", "lib::f8"):
        assert words in shown


def test_markup_in_names_stays_text():
    page = Page(render(ATTACKED, Format.MARKDOWN))
    own = "h2 h3 p code pre ul li strong details summary table thead tbody tr th td"
    assert page.tags.issubset(own.split())
    assert page.text.count("<img src=x>") >= 12


def test_escaped_text_reads_as_it_was_written():
    pieces = [*"`*_[]()<>|~\\&#@!:/-+=$ a1.", "```", "&amp;", "<b>", "www.", "://"]
    chance = random.Random(4)
    for _ in range(400):
        words = text.one_line("x" + "".join(chance.choices(pieces, k=8)))
        for markdown in (text.escape(words), text.code(words), f"|h|\n|-|\n|{text.code(words, cell=True)}|"):
            assert Page(markdown).text.strip().removeprefix("h").strip() == words
        assert Page(text.prose(words)).tags <= {"p", "code"}


def test_markdown_fits_a_comment_and_counts_what_it_leaves_out():
    page = render(HUGE, Format.MARKDOWN)
    assert len(page.encode()) < 65_536
    shown = page.count("\n### ") + page.count("| `include/lib.h:")
    assert f"{3000 - shown:,} more rows left out" in page


def test_annotations_are_escaped_and_counted():
    lines = render(ATTACKED, Format.GITHUB).splitlines()
    assert [line.split()[0] for line in lines] == ["::error"] * 10 + ["::notice"]
    assert "2 more findings left out" in lines[-1]
    properties, message = lines[0].removeprefix("::error ").split("::", 1)
    assert [pair.split("=")[0] for pair in properties.split(",")] == ["file", "line", "title"]
    assert "%250A" in message
    long = render(result(finding(1, message="é" * 9000)), Format.GITHUB)
    assert len(long.splitlines()[0].split("::", 2)[2]) == 4096


def test_only_new_findings_are_annotated():
    heads = [line.split("::")[1] for line in render(MIXED, Format.GITHUB).splitlines()]
    assert heads == [
        "error file=include/lib.h,line=2,title=fork_api_broken%3A lib%3A%3Af1",
        "warning file=include/sub dir/é.h,line=6,title=fork_api_broken%3A lib%3A%3Af5",
        "notice title=forksync",
    ]


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="needs SARIF_SCHEMA, which .ci/run sets")
@pytest.mark.parametrize("checked", [MIXED, ATTACKED, result()])
def test_sarif_is_valid(checked):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text(encoding="utf-8"))
    jsonschema.validate(json.loads(render(checked, Format.SARIF)), schema)


def test_sarif_and_gitlab_hold_what_is_open():
    (run,) = json.loads(render(MIXED, Format.SARIF))["runs"]
    ids = [found["partialFingerprints"]["forksyncId/v1"] for found in run["results"]]
    assert all("primaryLocationLineHash" not in entry["partialFingerprints"] for entry in run["results"])
    assert [int(each, 16) for each in ids] == [1, 5, 2]
    assert run["results"][1]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].endswith("dir/%C3%A9.h")
    assert all(
        run["tool"]["driver"]["rules"][0][key]["text"] for key in ("help", "shortDescription", "fullDescription")
    )
    issues = json.loads(render(MIXED, Format.GITLAB))
    assert [issue["fingerprint"] for issue in issues] == ids
    assert issues[0] == {
        "description": "`lib::f1` is gone.",
        "check_name": "fork_api_broken",
        "fingerprint": ids[0],
        "severity": "critical",
        "location": {"path": "include/lib.h", "lines": {"begin": 2}},
    }


@pytest.mark.parametrize(("limit", "value"), [("MAX_RESULTS", 40), ("MAX_GZIPPED_BYTES", 6000)])
def test_sarif_keeps_the_worst_within_its_limits(monkeypatch, limit, value):
    monkeypatch.setattr(sarif, limit, value)
    output = render(replace(HUGE, findings=HUGE.findings[:300]), Format.SARIF)
    (run,) = json.loads(output)["runs"]
    assert 0 < len(run["results"]) == 300 - run["properties"]["leftOut"] <= sarif.MAX_RESULTS
    assert len(gzip.compress(output.encode())) <= sarif.MAX_GZIPPED_BYTES
    assert run["results"][0]["level"] == "error"


@pytest.mark.parametrize(
    ("checked", "failures"), [(MIXED, 1), (replace(MIXED, fail_on="note"), 3), (ATTACKED, 12), (result(), 0)]
)
def test_junit_fails_exactly_what_the_gate_fails(checked, failures):
    (suite,) = ElementTree.fromstring(render(checked, Format.JUNIT).encode())
    assert len(suite.findall("*/failure")) == int(suite.get("failures")) == failures
    assert len(suite.findall("*/skipped")) == int(suite.get("skipped"))
    assert len(suite) == int(suite.get("tests")) > 0
