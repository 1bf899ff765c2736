import re

from tests.support.programs import ROOT


def test_the_index_links_every_page():
    index = ROOT / "docs" / "README.md"
    linked = {index.parent / link for link in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(index.parent.rglob("*.md")) - linked == {index}
