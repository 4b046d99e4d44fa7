"""The manual holds together: its links lead somewhere, its lists are whole, and its configurations load."""

import json
import re

import pytest

from harness import run_postern
from harness.manual import code_blocks
from harness.postern import ROOT

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL, ROOT / "integration/README.md"]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def in_sources(pattern):
    sources = [path for top in ("policy", "proxy") for path in ROOT.glob(f"{top}/**/*.[ch]")
               if path.parent.name != "tests"]
    found = {name for path in sources for name in re.findall(pattern, path.read_text())}
    assert found
    return found


def quoted_in(page):
    return set(re.findall(r"`([^`]+)`", prose(ROOT / page)))


def test_links_and_their_anchors_exist():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page_once():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", prose(ROOT / "README.md"), re.MULTILINE)
    assert sorted(listed) == [page.name for page in MANUAL]


def test_the_manual_stays_short():
    assert sum(len(page.read_text().splitlines()) for page in [ROOT / "README.md", *MANUAL]) <= 3000


def test_every_dev_command_is_described():
    described = re.findall(r"^\| `\./dev (\w+)", prose(ROOT / "docs/architecture.md"), re.MULTILINE)
    assert sorted(described) == sorted(script.stem for script in ROOT.glob("tools/*.sh"))


def test_every_log_event_is_described():
    assert in_sources(r'LOG_LEVEL_[A-Z]+,\s*"([a-z_]+)"') <= quoted_in("docs/operating.md")


def test_every_reason_to_wait_is_described():
    reasons = re.findall(r'ROW\(\w+, "(\w+)"', (ROOT / "policy/runs/waiting.h").read_text())
    assert reasons and set(reasons) <= quoted_in("docs/runs.md")


def test_every_header_of_posterns_is_described():
    assert in_sources(r'"(Postern-[A-Z][\w-]+)') <= quoted_in("docs/routes.md")


def test_the_changelog_names_the_release_and_the_stores_format():
    changelog = (ROOT / "CHANGELOG.md").read_text()
    store_format = re.search(r"STORE_FORMAT = (\d+)", (ROOT / "proxy/store/format/schema.h").read_text())[1]
    latest_release = re.search(r"^## (?!Unreleased$)(\S+)", changelog, re.MULTILINE)[1]
    assert latest_release == run_postern("--version").stdout.split()[1]
    assert re.search(r"Store format: version (\d+)", changelog)[1] == store_format


@pytest.mark.parametrize("page", ["calls", "configuration", "functions", "runs"])
def test_whole_configurations_load(page, tmp_path):
    blocks = [code for language, code in code_blocks(f"docs/{page}.md") if language == "json"]
    assert blocks
    (tmp_path / "crm-secret").write_text("secret")
    for block in blocks:
        assert "connections" in json.loads(block)
        (tmp_path / "postern.json").write_text(block)
        result = run_postern("check", "--config", tmp_path / "postern.json")
        assert result.returncode == 0, result.stderr
