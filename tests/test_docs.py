import re
import runpy
from collections import Counter

import msgspec
from workbench import PROJECT

from forksync.config import model


def test_the_rule_reference_is_current():
    generator = runpy.run_path(str(PROJECT / "docs" / "generate_rules.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run python docs/generate_rules.py"


def test_every_config_key_is_described():
    text = "".join((PROJECT / "docs" / name).read_text() for name in ("configuration.md", "gate.md"))
    tables = (model.Config, model.Headers, model.Api, model.Sdk, model.Profile, model.SeverityOverride, model.Waiver)
    keys = {field.name for table in tables for field in msgspec.structs.fields(table)}
    assert not {key for key in keys if not re.search(rf"[`\[]{key}[`\].]", text)}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    for page in (PROJECT / "README.md", PROJECT / "CHANGELOG.md", *(PROJECT / "docs").glob("*.md")):
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
        for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, name, anchor)


def test_the_messages_on_the_troubleshooting_page_are_real():
    source = "".join(file.read_text(encoding="utf-8") for file in (PROJECT / "forksync").rglob("*.py"))
    rows = re.findall(r"^\| (`[^|]*`) \|", (PROJECT / "docs/troubleshooting.md").read_text(encoding="utf-8"), re.M)
    messages = [message for row in rows for message in row.strip("`").split("`, `")]
    assert len(messages) > 10 and not [message for message in messages if message not in source]


def test_a_public_class_name_has_one_meaning():
    sources = (file.read_text() for file in (PROJECT / "forksync").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class ([A-Z]\w*)", source, re.MULTILINE))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_the_files_that_the_development_page_names_exist():
    named = re.findall(r"`([\w/]+/\w+\.py)`", (PROJECT / "docs" / "development.md").read_text())
    assert named and not [
        name for name in named if not any((PROJECT / top / name).exists() for top in ("forksync", "."))
    ]
