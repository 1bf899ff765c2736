"""The HTML report, in real Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import ROOT

RECORDED = ROOT / "tests" / "released" / "0.1.0" / "recording"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def open_report(programs):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need chromium on the PATH"
    trouble = []

    def visit(folder, **options):
        programs.otelhooks("report", folder, "--html", "report.html")
        page = browser.new_context(offline=True, **options).new_page()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda sent: sent.is_navigation_request() or trouble.append(sent.url))
        page.goto((programs.folder / "report.html").as_uri())
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield visit
        browser.close()
    assert trouble == []


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def test_it_has_every_view(open_report):
    page = open_report(RECORDED)
    assert "34 in owner_of" in section(page, "What was slow").inner_text()
    assert section(page, "Subscribers").locator(".spread i.slow").count() == 1
    slowest = section(page, "Slowest traces").locator("details").first
    assert slowest.locator("i.slow").get_attribute("title").startswith("hook __main__.notify_owner")
    assert section(page, "Board").locator(".timeline .track i").count() == 28


def test_subscribers_sort_by_any_column(open_report):
    table = section(open_report(RECORDED), "Subscribers")

    def names():
        cells = table.locator("tbody td:first-child").all_inner_texts()
        return [cell.split()[0].removeprefix("__main__.") for cell in cells]

    assert names() == ["notify_owner", "audit", "needs_review"]
    table.get_by_role("button", name="Max").click()
    table.get_by_role("button", name="Denials").click()
    assert names()[0] == "needs_review"
    table.get_by_role("button", name="Subscriber").press("Enter")
    assert names() == ["audit", "needs_review", "notify_owner"]


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_it_fits_a_phone_in_either_scheme(open_report, scheme, dark):
    page = open_report(RECORDED, color_scheme=scheme, viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 128) == dark


def test_recorded_text_stays_text(open_report, programs):
    markup = "</script><!--<b id=made>$data</b>"
    source = f"""
        import otelhooks as oh
        text = {markup!r}
        oh.add_hook("before_tool", lambda _: oh.HookResult.deny(text), name=text)
        oh.decide("before_tool", dict(tool_name=text))
        oh.fire_hook("kanban_task_created", dict(task_id=text, status=text))
        oh.fire_hook("job_completed", dict(job_name=text, status=text))
    """
    programs.run(source, "--out", "out", "--slow-ms", "0")
    page = open_report("out")
    assert page.locator("#made").count() == 0
    for title in ("What was slow", "Subscribers", "Slowest traces", "Denials", "Board", "Jobs"):
        assert markup in section(page, title).inner_text()
