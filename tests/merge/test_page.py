"""The weekly page in Chromium, opened as a file, for a fork with several merges ahead of it."""

import json
import re
import shutil
from html.parser import HTMLParser

import pytest
from playwright.sync_api import expect, sync_playwright
from workbench import GIT_ENVIRONMENT, Repo, write_tree

import forksync
from forksync.render.report import html

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium, which .ci/run installs")

MIDDLE = "".join(f"class Parameter{n}, " for n in range(30))
HOSTILE = "</script><img src=x>"
CONSTANTS = "".join(f"constexpr int k{n} = 1;\n" for n in range(60))
SCHEDULER = """#pragma once
namespace lib {
struct Scheduler {
  int next_tile(int group, int tiles_in_group, int tiles_done) {
    int remaining_tiles = tiles_in_group - tiles_done;
    int first_tile = group * tiles_in_group + tiles_done;
    int tile_in_group = first_tile % tiles_in_group;
    int swizzled_tile = tile_in_group ^ (remaining_tiles & 3);
    int row_of_tile = swizzled_tile / 8 + group;
    int column_of_tile = swizzled_tile % 8 + remaining_tiles;
    int linear_index = row_of_tile * 8 + column_of_tile;
    int bounded_index = linear_index < tiles_in_group ? linear_index : 0;
    return bounded_index + first_tile;
  }
};
}
"""
GEMM = "#pragma once\nnamespace lib {{ namespace {} {{\ninline int gemm(int m) {{ return m; }}\n}} }}\n"
FILES = {
    "include/wide.h": f"template <{MIDDLE}class Last> void wide(Last first);\n",
    "include/constants.h": CONSTANTS,
    "include/ref/host.h": GEMM.format("host"),
    "include/ref/device.h": GEMM.format("device"),
    "include/scheduler.h": SCHEDULER,
    "include/late.h": "int late(int value);\n",
    "notes.txt": "one\nsame\ntwo\nthree\nsame\nfour\n",
}
CALLS = "".join(f"inline int call{n}() {{ return lib::host::gemm({n}); }}\n" for n in range(12))
OWN = f"""#pragma once
#include "ref/host.h"
#include "ref/device.h"
namespace lib {{ namespace device {{ inline int other() {{ return gemm(1); }} }} }}
{CALLS}"""


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with pytest.MonkeyPatch.context() as patch:

        def commit(repo, date, files, message="Change", tag=None):
            patch.setenv("GIT_COMMITTER_DATE", f"{date}T12:00:00Z")
            repo.commit(files, message)
            repo.git("tag", tag) if tag else None

        for name, value in (GIT_ENVIRONMENT | {"GIT_COMMITTER_DATE": "2025-01-10T12:00:00Z"}).items():
            patch.setenv(name, value)
        upstream = Repo.create(folder / "upstream", FILES)
        upstream.git("tag", "v1.0.0")
        upstream.git("remote", "add", "origin", "https://me:secret@git.example.com/vendor/lib.git")
        fork = upstream.clone(folder / "fork")
        fork.git("remote", "set-url", "origin", "git@git.example.com:team/lib-xe.git")
        copy = SCHEDULER.replace("Scheduler", "XeScheduler")
        notes = FILES["notes.txt"].replace("three\nsame", f"three\nsame, ours {HOSTILE}")
        own = {"include/own.h": OWN, "include/xe_scheduler.h": copy, "notes.txt": f"first\n{notes}"}
        commit(fork, "2025-01-20", own)
        wide = f'template <class D, {MIDDLE}class Last> void wide(D first, const char* = "{HOSTILE}");\n'
        commit(fork, "2025-02-20", {"include/wide.h": wide, "include/constants.h": CONSTANTS.replace("= 1", "= 2")})
        guarded = SCHEDULER.replace(
            "    int tile_in_group", "    if (tiles_in_group == 0) return -1;\n    int tile_in_group"
        )
        commit(upstream, "2025-02-01", {"include/scheduler.h": guarded}, f"Fix empty groups {HOSTILE}")
        host = GEMM.format("host").replace("int m)", "int m, int n)")
        theirs = FILES["notes.txt"].replace("three\nsame", "three\nsame but theirs")
        commit(upstream, "2025-03-01", {"include/ref/host.h": host, "notes.txt": theirs}, tag="v1.1.0")
        later = {"include/late.h": "int later();\n", "include/wide.h": "int narrow();\n", "tools/new.txt": "new\n"}
        commit(
            upstream, "2025-04-01", later | {"include/constants.h": CONSTANTS.replace("k7 = 1", "k7 = 3")}, tag="v1.2.0"
        )
    return fork, upstream


@pytest.fixture(scope="module")
def result(pair):
    results = [
        {"client": "examples/fine.cu", "status": "identical"},
        {"client": "examples/gemm.cu", "status": "broken", "reason": "no matching function"},
    ]
    folder = write_tree(pair[0].path.parent, {"verify.json": json.dumps({"schema": 1, "results": results})})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORKSYNC_CACHE_DIR", str(folder / "cache"))
        return forksync.report(*pair, verify=[folder / "verify.json"])


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def url(result, tmp_path_factory):
    return (write_tree(tmp_path_factory.mktemp("html"), {"report.html": html.render(result)}) / "report.html").as_uri()


@pytest.fixture
def page(browser, url):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(url)
    yield page
    assert not errors and page.locator("img").count() == 0
    page.close()


def rows(page):
    return page.locator("#list > details")


def named(result, symbol, origin):
    return next(f for f in result.check.findings if f.symbol == symbol and f.origin == origin)


def test_the_page_names_both_projects_and_needs_no_other_file(result, pair):
    text, tags, parser = html.render(result), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(dict(attributes))
    parser.feed(text)
    assert "<b>team/lib-xe</b>, a fork of <b>vendor/lib</b>" in text
    assert str(pair[0].path.parent) not in text and "secret" not in text
    assert all("src" not in attributes and attributes.get("href", "#")[0] == "#" for attributes in tags)


def test_a_finding_has_an_address_that_survives_a_reload(page, url, result):
    for finding in (named(result, "k59", "fork"), named(result, "late", "upstream"), result.merges[-1].to_mend[0]):
        page.goto(f"{url}#finding-{finding.id}")
        page.reload()
        expect(page.locator(f"#finding-{finding.id} dl")).to_be_in_viewport()
    page.goto(f"{url}#findings")
    rows(page).nth(3).locator("summary").click()
    assert page.url.endswith("#" + rows(page).nth(3).get_attribute("id"))
    page.goto(f"{url}#finding-000000")
    expect(page.locator("#tally")).to_contain_text("no finding 000000")


def test_filters_survive_a_reload_and_back(page):
    page.get_by_label("Level").select_option("error")
    errors = page.locator("#tally").inner_text()
    page.get_by_label("Search").press_sequentially("wide ")
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("wide ")
    expect(page.get_by_label("Level")).to_have_value("error")
    assert set(rows(page).locator("summary > code").all_inner_texts()) == {"wide"}
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("")
    expect(page.locator("#tally")).to_have_text(errors)
    page.go_back()
    expect(page.get_by_label("Level")).to_have_value("")


def test_tiles_and_table_cells_lead_to_what_they_count(page, result):
    links = page.eval_on_selector_all("a[href^='#']", "all => all.map(a => [a.hash, a.dataset.count])")
    visit = """async hash => {
        const change = done => { addEventListener("hashchange", done); location.hash = hash; };
        if (location.hash !== hash) await new Promise(change);
        const id = decodeURIComponent(hash.slice(1).split("?")[0]);
        return [document.getElementById(id)?.checkVisibility(), document.getElementById("tally").textContent];
    }"""
    assert sum(count is not None for _, count in links) > 10
    for address, count in links:
        is_shown, tally = page.evaluate(visit, address)
        assert is_shown and count in (None, tally.split()[0]), address
    tiles = page.locator(".tiles").inner_text()
    assert result.advised is not result.merges[-1]
    assert "1 of 1 conflicted file left for a person in a merge of v1.1.0" in " ".join(tiles.split())


def test_upstreams_breaking_changes_are_listed_apart_from_the_forks_edits(page):
    page.locator(".tiles a", has_text="breaking changes upstream").click()
    expect(rows(page).first.locator(".badge")).to_have_text("breaking")
    assert set(rows(page).locator("summary > code").all_inner_texts()) == {"lib::host::gemm", "late", "wide", "k7"}
    assert "the fork's commit" not in page.locator("#list").text_content()
    page.get_by_role("link", name="The fork's edits").click()
    expect(rows(page).first).to_contain_text("the fork's commit")
    assert "upstream's commit" not in page.locator("#list").text_content()


def test_with_to_only_the_changes_up_to_that_target_count(pair):
    limited = forksync.report(*pair, to=["v1.1.0"])
    changed = {finding.symbol for finding in limited.check.findings if finding.origin == "upstream"}
    assert changed == {"lib::host::gemm", "lib::Scheduler::next_tile"}
    assert sum(area.breaking for area in limited.areas) == 1 and "up to v1.1.0" in html.render(limited)


def test_what_the_fork_took_from_beyond_the_target_is_still_taken_early(upstream, fork):
    upstream.commit({"include/a.h": "int a();\n", "include/b.h": "int b();\n"})
    upstream.git("tag", "v1.1.0")
    for repo in (upstream, fork):
        repo.edit("include/lib.h", "= 16", "= 32").commit(message=f"Widen the tile of {repo.path.name}")
    findings = forksync.report(fork, upstream, "v1.0.0", to=["v1.1.0"]).check.findings
    assert [finding.category for finding in findings if finding.symbol == "lib::kTile"] == ["taken-early"]


def test_only_the_tokens_that_differ_are_marked(page, url, result):
    page.goto(f"{url}#findings?q=wide&rule=template_parameter_added")
    expect(rows(page)).to_have_count(1)
    assert "class D," in page.locator("#list pre.after mark").all_inner_texts()
    assert "Parameter" not in "".join(page.locator("#list mark").all_inner_texts())


def test_a_conflict_has_line_numbers_and_marks(page, url):
    page.goto(f"{url}#merge-v1.1.0/notes.txt")
    sides = page.locator("[id='merge-v1.1.0/notes.txt'] pre")
    assert [side.locator("span").first.get_attribute("data-line") for side in sides.all()] == ["5", "6", "5"]
    expect(sides.nth(2).locator("mark")).to_have_text("but theirs")
    expect(sides.nth(1)).to_contain_text(HOSTILE)


def test_every_affected_place_is_shown_and_found_and_is_a_real_use(page, url):
    page.goto(f"{url}#findings?group=upstream&q=own.h:16")
    expect(rows(page)).to_have_count(1)
    assert page.locator("#list .places li").all_inner_texts() == [f"include/own.h:{line}" for line in range(5, 17)]


def test_a_call_of_the_forks_own_copy_is_no_use_of_upstreams_function(upstream, fork):
    copy = "#pragma once\nnamespace lib { inline int twice(int value, int xe = 0) { return value + value; } }\n"
    calls = '#include "xe.h"\nint a = lib::twice(1);\nint b = lib::area(1, 2);\n'
    fork.commit({"backend/xe.h": copy, "backend/use.cpp": calls})
    upstream.edit("include/lib.h", "2 * value", "value * 3").edit("include/lib.h", "width * height", "0").commit()
    touching = forksync.report(fork, upstream).touching
    assert [(change.symbol, change.affected) for change in touching] == [("lib::area", ("backend/use.cpp:3",))]


def test_show_more_keeps_the_keyboards_place(page):
    for shown in (25, 50):
        page.locator("#more").press("Enter")
        expect(rows(page).nth(shown).locator("summary").first).to_be_focused()
    expect(page.locator("#more")).to_be_hidden()
    total = rows(page).count()
    page.reload()
    expect(rows(page)).to_have_count(total)


def test_the_columns_that_matter_fit_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.eval_on_selector_all("details", "all => all.forEach(details => { details.open = true; })")
    too_wide = "all => all.filter(box => box.scrollWidth > box.clientWidth).map(box => box.textContent.slice(0, 80))"
    assert page.eval_on_selector_all("html, .scroll", too_wide) == []
    columns = page.locator("#merges > .scroll th:visible").all_inner_texts()
    assert columns == ["merge to", "files for a person", "semantic conflicts"]


def test_the_page_shows_the_drop_in_trend_the_clients_the_fixes_and_the_copies(page, result):
    assert [(point.identical, point.headers) for point in result.trend] == [(6, 6), (4, 6), (4, 6), (4, 6)]
    expect(page.locator(".tiles")).to_contain_text(re.compile(r"4 of 6\s+headers are a drop-in"))
    expect(page.get_by_role("img", name="Headers that are no drop-in").locator("circle")).to_have_count(4)
    expect(page.locator("#clients tbody tr").first).to_contain_text(re.compile("gemm.cu.*broken", re.S))
    expect(page.locator("#fixes")).to_contain_text(f"Fix empty groups {HOSTILE}")
    expect(page.locator("#copies")).to_contain_text(re.compile(r"xe_scheduler.h.*\+ +if \(tiles_in_group == 0\)", re.S))


def test_a_copied_patch_is_whole(browser, url, result):
    page = browser.new_context(permissions=["clipboard-read"]).new_page()
    page.goto(f"{url}#copy-include/xe_scheduler.h-of-include/scheduler.h")
    page.locator("#copies button.copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == result.twins[0].missed[0].patch


def test_a_patch_names_the_merge_that_it_may_need(page, result):
    assert result.twins[0].missed[0].after_merge == "v1.1.0"
    expect(page.locator("#copies")).to_contain_text("Merge v1.1.0 first")


def test_a_link_to_a_semantic_conflict_keeps_its_tabs_count(page, result):
    page.locator('[id="merge-v1.1.0"]').evaluate("merge => merge.open = true")
    page.locator('[id="merge-v1.1.0"] p.row a').first.click()
    expect(page.locator("#kind")).to_have_value("open")
    expect(page.locator("#groups [aria-current] .quiet")).to_have_text(str(len(result.merges[0].to_mend)))


def test_a_tile_takes_the_focus_along_and_its_tab_counts_the_same(page):
    for index in range(page.locator(".tiles [data-count]").count()):
        tile = page.locator(".tiles [data-count]").nth(index)
        tile.press("Enter")
        expect(page.locator("#findings h2")).to_be_focused()
        expect(page.locator("#groups [aria-current] .quiet")).to_have_text(tile.get_attribute("data-count"))


def test_search_reads_the_code(page):
    page.fill("#q", "parameter17")
    expect(rows(page).first).to_contain_text("wide")


def test_each_merge_shows_its_own_lines_and_a_long_conflict_its_change(upstream, fork, browser, tmp_path):
    text = "".join(f"row {number}\n" for number in range(1, 200))
    upstream.commit({"notes.txt": text})
    fork.git("pull", "--quiet", "upstream", "main")
    fork.edit("include/lib.h", "}\n}\n", "}\n\n\nconstexpr int kNew = 1;\n}\n").commit({"notes.txt": "ours\n"})
    upstream.edit("include/lib.h", "constexpr", "constexpr int kNew = 1;\nconstexpr")
    upstream.commit({"notes.txt": text.replace("row 150", "line 150")})
    upstream.git("tag", "v1.1.0")
    upstream.edit("include/lib.h", "namespace lib", "// One.\n// Two.\nnamespace lib").commit()
    upstream.git("tag", "v1.2.0")
    result, page = forksync.report(fork, upstream), browser.new_page()
    url = (write_tree(tmp_path, {"page.html": html.render(result)}) / "page.html").as_uri()
    (first,), (second,) = (merge.semantic for merge in result.merges)
    assert first.id == second.id and first.line != second.line
    for merge, finding in zip(result.merges, (first, second), strict=True):
        page.goto(f"{url}#finding-{finding.id}?group=merge-{merge.target}")
        expect(rows(page).first).to_contain_text(f"lib.h:{finding.line}")
    expect(page.locator('[id="merge-v1.1.0/notes.txt"] [data-line="150"]')).to_have_text(["row 150", "line 150"])
