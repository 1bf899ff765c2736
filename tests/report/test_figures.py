"""Figures that are easy to get wrong."""

import re

import pytest

from otelhooks.report.index.database import Index
from otelhooks.report.pages.addresses import Address
from otelhooks.report.pages.pieces import tables
from otelhooks.report.views import recording
from otelhooks.report.views.comparison import SubscriberTiming, changes
from otelhooks.report.views.subscribers import subscribers
from tests.report.recorded import Recorded
from tests.support.otlp_lines import emitted, hook, span, write

GUARDS = """
    from contextlib import suppress
    from otelhooks import HookDenied, HookResult, add_hook, operation
    add_hook("before_tool", lambda call: HookResult.ask("sure?"), name="asks", matcher="a")
    add_hook("before_tool", lambda call: {}["x"], name="crashes", matcher="b")
    add_hook("before_tool", lambda call: HookResult.deny("no"), name="denies", matcher="t")
    add_hook("before_tool", lambda call: False, name="on trial", dry_run=True, priority=1)
    for name in ["a", "b", *(f"t{n}" for n in range(7))]:
        with suppress(HookDenied), operation("tool", name=name):
            pass
"""


def moved(task, at, old, new):
    return emitted("kanban_task_moved", at, task_id=task, from_status=old, to_status=new)


def created(task, at):
    return emitted("kanban_task_created", at, task_id=task, status="todo")


@pytest.mark.parametrize(
    "flags", ["", "--events both", "--handler-spans slow", "--handler-spans off"]
)
def test_the_tables_agree_on_denials(programs, report, flags):
    programs.run(GUARDS, "--out", "out", *flags.split())
    found, expected = report(), {"asks": 1, "crashes": 1, "denies": 7, "on trial": 9}
    assert {row["name"]: row["denials"] for row in found["subscribers"]} == expected
    assert sorted((row["by"], row["count"]) for row in found["denials"]) == sorted(expected.items())
    assert [row["by"] for row in found["denials"] if not row["enforced"]] == ["on trial"]
    assert [f"t{n}" for n in range(7)] in [row["tools"] for row in found["denials"]]
    assert sum(row["denials"] for row in found["tools"]) == 9


def test_no_call_in_a_trace_is_longer_than_the_maximum(programs, report):
    programs.run(GUARDS, "--out", "out")
    recorded = Recorded(programs.folder / "out")
    for row in report()["subscribers"]:
        spans = recorded.spans(f"hook {row['name']}")
        assert row["max"] >= max(span.end - span.start for span in spans) / 1e9


def test_a_long_trace_keeps_its_longest_spans_and_its_rare_ones(programs, file):
    root = span("the run", 0, 1400)
    denials = [
        hook("guard", 1000 + n / 2, 1000.3 + n / 2, root, outcome="deny") for n in range(700)
    ]
    crash = hook("crash", 1399, 1399.001, root, outcome="error")
    write(file, *denials, span("the model", 0, 1000, parent=root), crash, root)
    title, lead, *lines = programs.otelhooks("show", "out", root["traceId"]).stdout.splitlines()
    assert title == "the run" and "1.4 s and 703 spans" in lead
    assert sum("the model" in line or "hook crash" in line for line in lines) == 2
    assert "403 short spans" in lines[-1]


def test_a_hang_leads_the_findings_and_none_is_left_out_in_silence(programs, file):
    stall = hook("hangs", 0, 1400, slow=True, cause="waiting", **{"call.id": "1"})
    steady = [hook(f"steady{n}", at, at + 900, slow=True) for n in range(7) for at in (0, 1000)]
    write(file, *steady, {**stall, "name": "stalled hangs"})
    text = programs.otelhooks("report", "out").stdout
    found = re.findall(r"(\w+) (?:had not returned|took up to)", text)
    assert found[0] == "hangs"
    assert len(found) == 8
    text = programs.otelhooks("report", "out", "--top", "2").stdout
    assert "hangs had not returned" in text and "And 5 more that were slow" in text


def test_a_task_is_stuck_when_it_has_stayed_far_longer_than_others(programs, file, figures):
    write(file, created("stuck", 0), moved("stuck", 10, "todo", "review"))
    for n in range(70):
        write(file, created(n, 50 * n), moved(n, 50 * n + 10, "todo", "review"))
        write(file, moved(n, 50 * n + 40, "review", "shipped"))
    write(file, created("new", 3500), created("last", 3600))
    waiting = [(row["task"], row["seconds"], row["stuck"]) for row in figures()["waiting"]]
    assert waiting == [("stuck", 3.59, True), ("new", 0.1, False), ("last", 0, False)]
    assert "stuck  in review  stuck" in programs.otelhooks("report", "out").stdout


def test_a_task_that_has_ended_in_any_way_is_not_waiting(file, figures):
    for n, status in enumerate(["SUCCESS", "FAILURE", "CANCELED", "Crashed", "resolved", "PAUSED"]):
        write(file, created(n, 0), moved(n, 10, "todo", status))
    write(file, created("last", 9000))
    assert [row["status"] for row in figures()["waiting"]] == ["PAUSED", "todo"]


def test_a_move_that_was_not_seen_makes_no_stay(file, figures):
    write(file, created(1, 0), moved(1, 9000, "review", "done"))
    rows = {row["status"]: (row["count"], row["now_there"]) for row in figures()["statuses"]}
    assert rows == {"todo": (0, 0), "done": (0, 1)}


def test_a_task_that_is_created_and_moved_in_one_instant_has_moved(file, figures):
    write(file, moved(1, 0, "todo", "done"), created(1, 0), created(2, 9000))
    assert [row["task"] for row in figures()["waiting"]] == ["2"]


def test_a_second_run_into_one_folder_invents_no_stays(programs, report):
    source = """
        from otelhooks import fire_hook
        fire_hook("kanban_task_created", dict(task_id=1, status="todo"))
        fire_hook("kanban_task_moved", dict(task_id=1, from_status="todo", to_status="done"))
    """
    for name in ("monday.py", "tuesday.py"):
        programs.otelhooks("run", "--out", "out", programs.write(source, name))
    found = report()
    rows = {row["status"]: (row["count"], row["now_there"]) for row in found["statuses"]}
    assert rows == {"todo": (2, 0), "done": (0, 1)}
    assert [program["name"] for program in found["programs"]] == ["monday", "tuesday"]
    assert re.search(r"\d{4}-\d\d-\d\d .* monday", programs.otelhooks("report", "out").stdout)
    assert "2 tasks have had this id" in programs.otelhooks("show", "out", "1").stdout


@pytest.mark.parametrize(
    ("before", "after", "is_slower"),
    [
        (
            SubscriberTiming(100, 0.0003, 0.00001),
            SubscriberTiming(100, 0.003, 0.0001),
            False,
        ),  # Microseconds.
        (
            SubscriberTiming(10, 0.0001, 0.00001),
            SubscriberTiming(10, 0.0501, 0.05),
            False,
        ),  # One pause.
        (
            SubscriberTiming(100, 0.501, 0.5),
            SubscriberTiming(20, 0.5002, 0.5),
            False,
        ),  # One call warms up.
        (SubscriberTiming(100, 0.501, 0.5), SubscriberTiming(100, 0.2, 0.002), True),
        (
            SubscriberTiming(10, 0.0001, 0.00001),
            SubscriberTiming(10, 0.6001, 0.3),
            True,
        ),  # Slow now and then.
        (
            SubscriberTiming(10, 0.0001, 0.00001),
            SubscriberTiming(10, 3.0001, 3, has_hung=True),
            True,
        ),
        (SubscriberTiming(10, 0.1, 0.01), SubscriberTiming(10, 0.115, 0.0115), False),
        (SubscriberTiming(10, 0.1, 0.01), SubscriberTiming(10, 0.13, 0.013), True),
        (
            SubscriberTiming(10, 0.1, 0.01),
            SubscriberTiming(1000, 10, 0.01),
            False,
        ),  # Only called more often.
        (SubscriberTiming(), SubscriberTiming(1, 5, 5), False),
    ],
)
def test_a_change_counts_as_slower_only_past_the_share_and_the_noise(before, after, is_slower):
    (change,) = changes({"h": before}, {"h": after})
    assert change.is_slower(0.2) == is_slower


def test_fail_slower_fails_on_a_slower_subscriber_or_with_nothing_to_compare(programs):
    for folder, name, ms in (("quick", "h", 10), ("slow", "h", 20), ("other", "x", 10)):
        write(programs.folder / folder / "a.jsonl", *(hook(name, n, n + ms) for n in range(5)))

    def compare(now, before, status):
        flags = ("--against", before, "--fail-slower", "20%")
        return programs.otelhooks("report", now, *flags, status=status)

    assert compare("slow", "quick", 1).stderr == "otelhooks: h went from 10 ms to 20 ms a call\n"
    assert re.search(r"20 ms +10 ms +-50% +h", compare("quick", "slow", 0).stdout)
    assert "nothing to check" in compare("other", "quick", 1).stderr


def test_a_guard_of_ours_that_fails_open_is_named(programs, report):
    source = """
        import otelhooks
        otelhooks.add_hook("before_tool", lambda call: 1 / 0, name="lax", fail_open=True)
        otelhooks.add_hook("before_tool", lambda call: 1 / 0, name="watches", observe=True)
        assert otelhooks.decide("before_tool")
    """
    programs.run(source, "--out", "out")
    found = {row["name"]: row["failed_open"] for row in report()["subscribers"]}
    assert found == {"lax": 1, "watches": 0}
    assert "the call went ahead unguarded" in programs.otelhooks("report", "out").stdout


def test_jobs_past_the_metrics_cap_count_once(programs, report):
    source = """
        import otelhooks
        for n in range(2010):
            otelhooks.fire_hook("job_completed", dict(job_name=f"j{n}", duration_ms=1))
    """
    programs.run(source, "--out", "out")
    assert sum(job["run"]["count"] for job in report()["jobs"]) == 2010


def test_a_programs_own_window_holds_all_that_its_metrics_counted(programs, file):
    source = """
        import otelhooks
        otelhooks.add_hook("a.b", id)
        for n in range(50):
            otelhooks.fire_hook("a.b")
            n % 10 or otelhooks.flush()
    """
    for _ in range(2):
        programs.run(source, "--out", "out", "--handler-spans", "off")
    with Index(file.parent).up_to_date() as snapshot:
        rows = tables.programs(recording.programs(snapshot)).rows
        windows = [snapshot.during(Address(row[0][0].to).window) for row in rows]
        assert [subscribers(window)[0].spread.count for window in windows] == [50, 50]
