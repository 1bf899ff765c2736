"""The line that is blamed, the subscriber that adds up, and a check with nothing to check."""

import re
import time

import pytest

import otelhooks
from otelhooks.telemetry.slow_calls.places import Places

LIBRARY = "/srv/venv/lib/python3.9/site-packages/orm/db.py:9 in execute"


@pytest.mark.parametrize(
    ("calls", "usual"),
    [
        ([("a.py:1", "computing", 9)] + [("a.py:2", "waiting", 1)] * 2, ("a.py:2", "waiting")),
        ([("a.py:1", "waiting", 1)] + [(LIBRARY, "waiting", 9)] * 2, ("a.py:1", "waiting")),
        ([(LIBRARY, "waiting", 1)] + [("", "", 9)] * 2, (LIBRARY, "waiting")),
        ([("a.py:1", "waiting", 1), ("a.py:2", "waiting", 2)], ("a.py:2", "waiting")),
    ],
    ids=["most calls", "the user's code", "any line", "the longer of two"],
)
def test_the_line_is_chosen_from_all_the_slow_calls(calls, usual):
    places = Places()
    for call in calls:
        places.add(*call)
    assert places.usual() == usual


def test_the_summary_and_the_report_agree_on_the_usual_line_across_processes(programs, report):
    source = """\
        import os, time, otelhooks

        @otelhooks.add_hook("a.b")
        def notify(event):
            if event.extra["is_first"]:
                time.sleep(0.6)
            else:
                time.sleep(0.2)

        is_parent = bool(os.fork())
        for _ in range(1 if is_parent else 2):
            otelhooks.fire_hook("a.b", {"is_first": is_parent})
        is_parent and os.wait()
    """
    assert "waiting at app.py:8 in notify" in programs.run(source, "--out", "out").stderr
    (row,) = report()["subscribers"]
    assert row["slow_at"].endswith("app.py:8 in notify") and row["stack"][0]["line"] == 8
    assert row["max"] >= 0.6


def test_a_quick_subscriber_that_adds_up_is_named(programs, report):
    source = """
        import time, otelhooks

        otelhooks.add_hook("a.b", lambda event: time.sleep(0.002), name="drip")
        otelhooks.add_hook("a.b", lambda event: None, name="idle")
        for _ in range(300):
            otelhooks.fire_hook("a.b")
    """
    flags = ["--out", "out", "--handler-spans", "slow", "--slow-ms", "500"]
    summary = programs.run(source, *flags).stderr
    assert 0 < int(re.search(r"(\d+)% .* 300 .* drip", summary)[1]) <= 100
    assert "idle" not in summary
    assert report()["seconds"] >= report()["subscribers"][0]["total"] >= 0.6


def test_a_limit_fails_when_there_were_no_calls(programs):
    programs.run("import otelhooks; otelhooks.fire_hook('a.b')", "--out", "out")
    programs.otelhooks("report", "out")
    refusal = programs.otelhooks("report", "out", "--fail-over", "1s", status=1)
    assert "no subscriber calls" in refusal.stderr


def test_a_subscriber_is_traced_for_twenty_calls_after_each_slow_one(telemetry):
    telemetry.instrument(handler_spans="slow", slow_ms=200)
    otelhooks.add_hook("a.b", lambda event: time.sleep(event.extra["seconds"]))
    for seconds in [0] * 50 + [0.2] + [0] * 50 + [0.2] + [0] * 5 + [0.2] + [0] * 50:
        otelhooks.fire_hook("a.b", {"seconds": seconds})
    slow = [span.attributes["otelhooks.slow"] for span in telemetry.spans("hook ")]
    assert slow == [True, *[False] * 20, True, *[False] * 5, True, *[False] * 20]
