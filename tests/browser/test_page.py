"""The page in real Chromium, against what the recorded program says that it did."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.programs import OTELHOOKS, ROOT, Programs
from tests.support.viewing import viewing

RECORDED = ROOT / "tests" / "released" / "0.1.0" / "recording"
TABS = ["Overview", "Subscribers", "Runs", "Tools and models", "Denials", "Board", "Jobs", "Events"]


class Shop:
    def __init__(self, programs):
        ran = programs.otelhooks("run", "--out", "out", Path(__file__).with_name("shop.py"))
        programs.otelhooks("report", "out", "--html", "report.html")
        self.did, self.file = json.loads(ran.stdout), (programs.folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    programs = Programs(tmp_path_factory.mktemp("shop"))
    shop = Shop(programs)
    with viewing(programs, "out") as shop.url:
        yield shop


@pytest.fixture(params=["url", "file"])
def page(request, shop, visit):
    """The live page, and then the saved one."""
    return visit(getattr(shop, request.param))


def tab(page, name):
    link = page.get_by_role("navigation").get_by_role("link", name=name)
    link.click()
    expect(page.locator("h1")).to_have_text(re.compile(f"^{name}"))


def cell(page, name, title):
    return page.locator("tr", has=page.get_by_role("link", name=name, exact=True)).first.locator(
        f'td[data-label="{title}"]'
    )


def fact(page, name):
    return page.locator(".facts > div", has=page.get_by_text(name, exact=True)).locator("dd")


def names(page):
    return page.locator("table").first.locator("a.name")


def test_the_overview_leads_with_what_needs_attention(page):
    labels = page.locator(".finding > div > .badge").all_inner_texts()
    assert [*dict.fromkeys(labels)][:5] == ["Hung", "Slow", "Denied", "Job failed", "Stuck"]
    page.locator(".finding", has_text="audit took").get_by_role(
        "link", name="Open its trace"
    ).click()
    opened = page.locator("details[open]")
    expect(opened).to_contain_text("hook audit")
    expect(opened.locator("pre")).to_contain_text(re.compile(r"shop.py:\d+ in audit"))


def test_the_figures_are_what_the_program_did(page, shop):
    did = shop.did
    expect(fact(page, "Tokens")).to_have_text(f"{did['tokens_in'] + did['tokens_out']:,}")
    for name, row, column, expected in [
        ("Subscribers", "refund policy", "Calls", did["policy"]),
        ("Subscribers", "refund policy", "Denials", did["denials"]),
        ("Subscribers", "audit", "Calls", did["audit"]),
        ("Runs", "clerk", "Runs", did["runs"]),
        ("Runs", "clerk", "With denials", did["denials"]),
        ("Runs", "clerk", "Tokens in", did["tokens_in"]),
        ("Tools and models", "gpt-4o", "Tokens out", did["tokens_out"]),
        ("Tools and models", "look_up", "Calls", did["look_up"]),
        ("Tools and models", "refund", "Errors", did["failures"]),
        ("Board", "done", "Now there", did["runs"] - 1),
    ]:
        tab(page, name)
        expect(cell(page, row, column)).to_have_text(f"{expected:,}")


def test_every_count_opens_that_many_calls(shop, visit):
    page, counts = visit(shop.url), {}
    titles = ("Calls", "Runs", "Errors", "Denials", "With denials", "Stays", "Now there", "Count")
    for name in TABS[1:]:
        tab(page, name)
        for link in page.locator(
            ",".join(f'[data-label="{t}"] a[href^="#/calls"]' for t in titles)
        ).all():
            counts[link.get_attribute("href")] = int(link.inner_text().replace(",", ""))
    assert len(counts) > 30
    for address, count in counts.items():
        page.goto("about:blank")
        page.goto(f"{shop.url}{address}&rows=1000")
        rows = page.locator(".list tbody tr")
        expect(rows, address).to_have_count(count)
        expect(rows.locator("a.name[href]"), address).to_have_count(count)


def test_the_runs_tab_leads_to_a_denied_run_and_its_reason(page, shop):
    tab(page, "Runs")
    page.get_by_role("link", name="with denials").click()
    runs = page.locator("table").last.locator("a.name")
    expect(runs).to_have_count(shop.did["denials"])
    runs.first.click()
    expect(fact(page, "Tokens out")).to_have_text("67")
    expect(page.locator("summary", has_text="execute_tool refund")).to_contain_text(
        "by refund policy: over the limit"
    )
    assert [part.split()[0] for part in page.locator(".legend li").all_inner_texts()] == [
        "model",
        "tools",
        "hooks",
        "other",
    ]


def test_the_jobs_tab_leads_to_a_failures_error_and_stack(page, shop):
    tab(page, "Jobs")
    page.get_by_role("link", name=f"{shop.did['failures']} failed").click()
    expect(page.locator("section", has_text="How they ended")).to_contain_text("TimeoutError")
    page.locator("table").last.locator("a.name").first.click()
    expect(page.locator("details[open] pre")).to_contain_text("in refund")


def test_the_board_tab_leads_to_the_history_of_the_task_stuck_longest(page):
    tab(page, "Board")
    expect(names(page)).to_have_text(["62"])
    names(page).click()
    expect(page.locator("summary a.name, summary .name")).to_have_text(
        ["created in open", "open → review"]
    )
    expect(page.locator("summary").last).to_contain_text("still there")


def test_search_and_time_narrow_a_view_and_back_undoes_each(shop, visit):
    page = visit(f"{shop.url}#/subscribers")
    page.keyboard.press("/")
    page.keyboard.type("POLICY")
    expect(names(page)).to_have_text(["refund policy"])
    page.get_by_label("Time").select_option("custom")
    page.get_by_label("From").fill("2100-01-01T00:00")
    expect(page.locator("main")).to_contain_text("No subscriber calls match")
    tab(page, "Runs")
    expect(page.locator("main")).to_contain_text("No agents")
    page.go_back()
    page.go_back()
    expect(names(page)).to_have_text(["refund policy"])
    page.go_back()
    expect(names(page)).to_have_count(3)
    page.get_by_label("Search").fill("job-9")
    page.get_by_role("link", name="job job-9").click()
    page.reload()
    expect(page.locator("main")).to_contain_text("TimeoutError")


def test_a_keyboard_sorts_a_table_and_opens_a_span(page):
    tab(page, "Subscribers")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(names(page)).to_have_text(["audit", "goodbye", "refund policy"])
    page.get_by_role("button", name="Denials").press("Enter")
    names(page).first.press("Enter")
    expect(page.locator("h1")).to_have_text("refund policy")
    page.locator("table").last.locator("a.name").first.press("Enter")
    expect(page.locator("details[open] summary")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("details[open]")).to_have_count(2)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_fits_a_phone_in_either_scheme(shop, visit, scheme):
    page = visit(shop.url, color_scheme=scheme, viewport={"width": 390, "height": 800})
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 128) == (scheme == "dark")
    too_wide = (
        "[...document.querySelectorAll('html, .card')].filter(e => e.scrollWidth > e.clientWidth)"
    )
    for name in TABS:
        tab(page, name)
        assert page.evaluate(f"{too_wide}.length") == 0, name
        if name != "Overview":
            page.locator("a.name").last.click()
            expect(page.locator("h1")).not_to_have_text(re.compile(f"^{name}"))
            assert page.evaluate(f"{too_wide}.length") == 0, f"below {name}"


def test_the_page_follows_the_program_and_keeps_its_place(programs, visit):
    source = """
        import otelhooks, sys
        otelhooks.add_hook("a.b", id, name="first")
        otelhooks.add_hook("a.b", id, name="second")
        for line in sys.stdin:
            otelhooks.fire_hook("a.b")
            print(otelhooks.flush())
    """
    with programs.start(*OTELHOOKS, "run", "--out", "out", programs.write(source)) as program:

        def fire():
            print(file=program.stdin, flush=True)
            assert program.stdout.readline() == "True\n"

        fire()
        with viewing(programs, "out") as url:
            page = visit(f"{url}#/subscribers")
            heading = page.get_by_role("button", name="Subscriber")
            heading.dblclick()
            fire()
            expect(cell(page, "first", "Calls")).to_have_text("2")
            expect(heading).to_be_focused()
            expect(names(page)).to_have_text(["second", "first"])
        expect(page.get_by_role("status")).to_have_text("otelhooks view has stopped")


def test_a_list_waits_while_the_keyboard_is_in_it(programs, visit):
    source = """
        import otelhooks, sys
        otelhooks.fire_hook("job_completed", dict(job_id=sys.argv[1], status="failed"))
    """
    record = ("run", "--out", "out", programs.write(source))
    programs.otelhooks(*record, "first")
    with viewing(programs, "out") as url:
        page = visit(f"{url}#/jobs")
        page.locator(".list a").first.press("Tab")
        programs.otelhooks(*record, "second")
        expect(page.get_by_role("link", name="2 failed")).to_be_visible()
        expect(page.locator(":focus")).to_have_text("job first")
        page.keyboard.press("/")
        expect(page.locator(".list tbody tr")).to_have_count(2)


def test_a_search_finds_reasons_error_types_and_ids(page):
    for name, search, found in [
        ("Denials", "the limit", "refund policy"),
        ("Jobs", "serve", "serve"),
    ]:
        tab(page, name)
        page.get_by_label("Search").fill(search)
        expect(page.locator("a.name:visible").first).to_have_text(found)
    tab(page, "Overview")
    page.get_by_label("Search").fill("TimeoutError")
    expect(page.locator(".finding:visible a.name")).to_have_text(["serve", "clerk", "refund"])
    page.get_by_label("Search").fill("62")
    page.keyboard.press("Enter")
    expect(page.locator("a:focus")).to_contain_text("task 62")


def test_the_file_says_what_it_left_out(shop, visit):
    page = visit(shop.file, offline=True)
    expect(page.locator("footer")).to_contain_text(re.compile(r"\d+ traces.*leaves out"))
    page.goto(f"{shop.file}#/trace?id=0")
    expect(page.locator("h1")).to_have_text("Left out")


def test_a_recording_of_the_first_release_opens(programs, visit):
    with viewing(programs, RECORDED) as url:
        page = visit(url)
        expect(page.locator(".finding").first).to_contain_text("34 in owner_of")
        expect(fact(page, "Runs")).to_have_text("8")


@pytest.mark.parametrize(
    "text",
    ["</script><!--<img id=made src=x onerror=alert(1)>$name\"'&amp;", "审核 #1?&=% שלום 🦦"],
)
def test_recorded_text_stays_text(programs, visit, text):
    source = f"""
        import contextlib, otelhooks as oh
        text = {text!r}
        oh.add_hook("before_tool", lambda _: oh.HookResult.deny({text!r}), name=text)
        with oh.operation("agent", name=text), oh.operation("llm", model=text):
            with contextlib.suppress(oh.HookDenied), oh.operation("tool", name=text):
                pass
        oh.fire_hook("kanban_task_created", dict(task_id=text, status=text))
        oh.fire_hook("job_completed", dict(job_id=text, job_name=text, status=text))
    """
    programs.run(source, "--out", "out", "--slow-ms", "0")
    programs.otelhooks("report", "out", "--html", "report.html")
    with viewing(programs, "out") as url:
        for address in (url, (programs.folder / "report.html").as_uri()):
            page = visit(address)
            for name in TABS:
                tab(page, name)
                page.locator("a.name", has_text=text).first.click()
                expect(page.locator("h1")).to_contain_text(text)
                assert page.locator("#made").count() == 0
