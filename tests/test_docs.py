import re
from pathlib import Path
from runpy import run_path
from typing import get_args

import pytest

from stepfold.engine import events, reasons

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_generated_pages_are_up_to_date():
    pages = run_path(ROOT / "docs" / "generate.py")["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text() != text]
    assert stale == [], "run `make docs`"


def test_every_event_and_reason_is_documented():
    text = (ROOT / "docs" / "events.md").read_text()
    kinds = [*get_args(events.Event), *reasons.Reason.__subclasses__()]
    assert [kind.__name__ for kind in kinds if f"`{kind.__name__}`" not in text] == []


def test_the_readme_lists_every_page():
    text = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in text] == []


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    headings = re.findall(r"(?m)^#+ (.+)", prose)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
    assert [link for link in links if is_broken(link)] == []


def test_the_tests_that_the_guarantees_cite_exist():
    cited = re.findall(r"`([\w/]+/test_\w+\.py)`", (ROOT / "docs" / "guarantees.md").read_text())
    assert cited
    assert [name for name in cited if not (ROOT / "tests" / name).exists()] == []
