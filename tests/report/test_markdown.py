"""`report --markdown`, as GitHub's own parser renders it."""

import os
import re
import sys
from html import unescape
from pathlib import Path

import cmarkgfm
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from otelhooks.core.text import printable
from otelhooks.report.render.markdown import MAX_BYTES
from otelhooks.report.render.markup import Markdown, as_text
from tests.support.otlp_lines import hook, write
from tests.support.programs import ROOT

RECORDED = ROOT / "tests" / "released" / "0.1.0" / "recording"
AWKWARD = (
    "a|b \\| `c` ``` <img src=x> </details> __main__ *d* @octocat #12 GH-3 :tada: $x$ &amp; "
    "[e](f) www.example.com a@example.com ~3 4~\n# g"
)


def rendered(markdown):
    """Raw HTML is let through, as it is on GitHub."""
    options = cmarkgfm.Options.CMARK_OPT_UNSAFE
    return cmarkgfm.github_flavored_markdown_to_html(markdown, options)


def tags(html):
    return set(re.findall(r"<(\w+)", html))


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


def what_github_would_act_on(html):
    """Mentions, references, emoji and formulas, which it looks for outside code."""
    outside = words(re.sub(r"<code>.*?</code>", "code", html, flags=re.S))
    return re.findall(r"[@#$]|GH-\d|(?<!\d):\w+:", outside)


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*AWKWARD.split(" "), *"\\|`()1.-+~_:>=! \t"])).map("".join))
@example(AWKWARD)
@example("1. a")
@example("- a")
def test_any_text_stays_text_in_a_line_a_cell_and_a_listing(text):
    text = text[:200]
    out = Markdown(max_rows=5)
    out.line(text)
    out.table(["n", "name"], [["1", text]])
    with out.item(f"x {as_text(text)}"), out.folded("Stack"):
        out.listing([text])
    html, said = rendered(str(out)), printable(text)
    assert words(html) == " ".join(f"{said} name n {said} 1 x {said} Stack {said}".split())
    table = {"table", "thead", "tbody", "tr", "th", "td"}
    assert tags(html) <= {"p", "code", "pre", "ul", "li", "details", "summary", *table}
    assert not what_github_would_act_on(html)


def test_a_recorded_name_and_reason_stay_text(programs):
    source = f"""
        import otelhooks as oh
        oh.add_hook("a.b", lambda _: oh.HookResult.deny({AWKWARD!r}), name={AWKWARD!r})
        oh.decide("a.b")
    """
    programs.run(source, "--out", "out")
    flags = ("--markdown", "--fail-over", "0ms", "--ignore", "@nobody")
    html = rendered(programs.otelhooks("report", "out", *flags, status=1).stdout)
    assert words(html).count(printable(AWKWARD)[:70]) >= 4
    assert not tags(html) & {"a", "img", "em", "del", "h1"}
    assert html.count("<details>") == html.count("</details>")
    assert not what_github_would_act_on(html)


def test_the_verdict_comes_first_and_then_the_slow_line_its_advice_and_the_denials(programs):
    flags = ("report", RECORDED, "--fail-over", "100ms")
    result = programs.otelhooks(*flags, "--markdown", status=1)
    as_text_report = programs.otelhooks(*flags, status=1)
    assert result.stderr == as_text_report.stderr
    text = words(rendered(result.stdout))
    assert text.startswith("otelhooks: ❌ failed --fail-over 100ms failed: __main__.notify_owner")
    assert "needs_review on before_tool (move): it has not been reviewed (2 denials)" in text
    # The whole finding, with its stack and its advice, in the text report's words.
    (finding,) = (part for part in as_text_report.stdout.split("\n\n") if "took up to" in part)
    assert [line for line in finding.splitlines() if " ".join(line.split()) not in text] == []


def test_an_ignored_subscriber_is_marked_and_the_check_passes(programs):
    flags = ("--markdown", "--fail-over", "100ms", "--ignore", "*.notify_owner")
    text = words(rendered(programs.otelhooks("report", RECORDED, *flags).stdout))
    assert text.startswith("otelhooks: ✅ passed")
    assert "Slow, ignored: __main__.notify_owner" in text


def test_what_adds_up_and_what_failed_are_listed(programs, file):
    write(file, *(hook("quick", n * 10, n * 10 + 9) for n in range(30)))
    write(file, hook("broken", 0, 1, outcome="error"))
    text = words(rendered(programs.otelhooks("report", "out", "--markdown").stdout))
    assert "Adds up: quick took 270 ms" in text and "Hook failed: broken failed 1 time" in text


def test_a_small_change_that_adds_up_is_listed_though_the_check_passes(programs):
    for folder, time in (("before", 0.1), ("out", 0.6)):
        calls = [hook(name, 0, time) for name in ["often"] * 300 + ["seldom"] * 3]
        write(programs.folder / folder / "a.jsonl", *calls)
    flags = ("--markdown", "--against", "before", "--fail-slower", "5%")
    html = rendered(programs.otelhooks("report", "out", *flags).stdout)
    slower = words(html.split("<h3>")[1])
    assert slower.startswith("Slower") and "often" in slower and "seldom" not in slower


@pytest.mark.parametrize("name", ["shop.receiver", "é| `" * 500], ids=["short", "long"])
def test_a_huge_report_fits_in_a_comment_with_every_section(programs, name):
    for folder, time in (("before", 10), ("out", 200)):
        calls = (hook(f"{n}{name}", 0, time, outcome="error") for n in range(400))
        write(programs.folder / folder / "a.jsonl", *calls)
    flags = ("--markdown", "--top", "1000", "--against", "before", "--fail-slower", "5%")
    markdown = programs.otelhooks("report", "out", *flags, status=1).stdout
    assert len(markdown.encode()) <= MAX_BYTES < 65_536
    html = rendered(markdown)
    assert re.findall("<h3>(.*)</h3>", html) == [
        "Slower than before",
        "Quick, but adds up",
        "Errors and denials",
    ]
    assert html.count("<table>") == 3 and html.count("<details>") == html.count("</details>")


def test_a_document_that_is_still_too_long_loses_whole_blocks_and_says_so():
    out = Markdown(max_rows=5)
    out.line("first")
    with out.folded("More"):
        out.line("word " * 50)
    assert out.within(100) == "first\n\nThe rest is left out, to fit in a comment.\n"


@pytest.mark.parametrize(("pause", "status", "says"), [(0.2, 1, "❌"), (0, 0, "✅")])
def test_the_manuals_workflow_fails_only_a_slower_pull_request(programs, pause, status, says):
    page = (ROOT / "docs/how-to/reports.md").read_text()
    workflow = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    *recording, comparing = (s["run"] for s in workflow["jobs"]["compare"]["steps"] if "run" in s)
    source = """
        import otelhooks, time
        def test_order():
            otelhooks.add_hook("order.paid", lambda _: time.sleep({}), name="shop.mail")
            for _ in range(3):
                otelhooks.fire_hook("order.paid")
    """
    git = ("git", "-c", "user.name=A", "-c", "user.email=a@example.com")
    programs.command(*git, "init")
    for seconds in (0.03, pause):
        programs.command(*git, "add", programs.write(source.format(seconds), "test_shop.py"))
        programs.command(*git, "commit", "-m", "Change the pause")
    # Everything is installed already.
    (programs.folder / programs.write("#!/bin/sh\n", "bin/pip")).chmod(0o755)
    summary = programs.folder / "summary.md"
    programs.env |= {
        "PATH": f"{programs.folder}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "GITHUB_SHA": programs.command(*git, "rev-parse", "HEAD").stdout.strip(),
        "GITHUB_STEP_SUMMARY": str(summary),
        "RUNNER_TEMP": str(programs.folder / "home"),
    }
    for step in recording:
        programs.command("bash", "-e", "-c", step)
    programs.command("bash", "-e", "-c", comparing, status=status)
    text = words(rendered(summary.read_text()))
    assert text.startswith(f"otelhooks: {says}")
    assert ("shop.mail went from" in text) == bool(status)
