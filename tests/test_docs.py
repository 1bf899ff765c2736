"""Each Python example runs as a program, and prints the `text` block that follows it."""

import re

import pytest

from otelhooks import settings
from otelhooks.telemetry import names
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(language):
    block = re.compile(rf"^```{language}\n(.*?)^```\n(?:```text\n(.*?)^```)?", re.M | re.S)
    return [
        pytest.param(*match.groups(""), id=f"{page.name}-{number}")
        for page in PAGES
        for number, match in enumerate(block.finditer(page.read_text()), 1)
    ]


@pytest.mark.parametrize(("source", "output"), examples("python"))
def test_a_python_example_prints_what_the_page_shows(programs, source, output):
    assert programs.python(source).stdout == output


@pytest.mark.parametrize(("source", "_"), examples("toml"))
def test_a_settings_example_is_accepted(programs, monkeypatch, source, _):
    monkeypatch.chdir(programs.folder)
    programs.write(source, "otelhooks.toml")
    assert settings.load() != settings.Settings()


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings. A repeated one gets a number."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        title = re.sub(r"\]\(.*?\)", "", heading)
        found.append(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))
    return [f"{a}-{n}" if (n := found[:i].count(a)) else a for i, a in enumerate(found)]


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", re.sub("`.*?`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_every_telemetry_name_is_listed():
    page = (ROOT / "docs/reference/telemetry.md").read_text()
    public = [value for key, value in vars(names).items() if re.fullmatch("[A-Z][A-Z_]+", key)]
    exported = [getattr(value, "name", value) for value in public]
    assert [name for name in exported if f"`{name}" not in page] == []


def test_every_setting_is_listed():
    page = (ROOT / "docs/reference/settings.md").read_text()
    assert [name for name in settings.PARSERS if f"`{name}`" not in page] == []


def test_the_architecture_page_names_only_files_that_exist():
    page = (ROOT / "docs/reference/architecture.md").read_text()
    named = re.findall(r"[\w/]*\w+\.py\b|(?:\w+/)+(?=[`,\s])", page)
    absent = [p for p in named if not ((ROOT / p).exists() or any(ROOT.glob(f"otelhooks/**/{p}")))]
    assert absent == []
    assert len(named) > 50
