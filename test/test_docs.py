import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_test_that_the_conformance_page_names_exists():
    tests = {
        name for path in ROOT.glob("test/**/test_*.py") for name in re.findall(r"def test_(\w+)", path.read_text())
    }
    named = re.findall(r"`(?:test_(\w+)|(\w+(?:_\w+){3,}))`", (ROOT / "docs/conformance.md").read_text())
    assert len(named) > 60
    assert {"".join(groups) for groups in named} - tests == set()
