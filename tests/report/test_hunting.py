"""Among 50 subscribers and 10,000 events, the one at fault is named, with its line and cause."""

import time
from pathlib import Path

import pytest

from tests.support.programs import OTELHOOKS

CROWD = Path(__file__).with_name("programs") / "crowd.py"
RUN_CROWD = ("run", "--out", "out", "--handler-spans", "slow", CROWD)


def line_of(mark):
    lines = enumerate(CROWD.read_text().splitlines(), 1)
    return next(number for number, line in lines if line.endswith(f"# {mark}"))


@pytest.mark.fault
@pytest.mark.parametrize(
    ("style", "function", "driver", "cause", "mark"),
    [
        ("sync", "fetch", "fire_all", "waiting", "sleeps"),
        ("sync", "crunch", "fire_all", "computing", "computes"),
        ("awaits", "fetch_async", "fire_all", "waiting", "awaits"),
        ("awaits", "fetch_async", "fire_all_on_a_loop", "waiting", "awaits"),
        ("blocks", "fetch", "fire_all_on_a_loop", "blocking_loop", "sleeps"),
    ],
)
def test_one_stall_is_named_first(programs, report, style, function, driver, cause, mark):
    summary = programs.otelhooks(*RUN_CROWD, style, function, driver).stderr
    subscribers = report()["subscribers"]
    first, place = subscribers[0], f"crowd.py:{line_of(mark)} in {function}"
    assert first["name"] == "__main__.culprit"
    assert first["cause"] == cause
    assert first["slow_at"].endswith(place) and place in summary
    assert [frame["function"] for frame in first["stack"]][:2] == ["culprit", function]
    assert [(row["calls"], row["estimated"]) for row in subscribers] == [(10_000, True)] * 50
    assert all(b"private" not in file.read_bytes() for file in programs.folder.glob("out/*"))


@pytest.mark.fault
@pytest.mark.parametrize(("act", "cause"), [("crunch", "computing"), ("fetch", "waiting")])
def test_the_cause_holds_on_a_cpu_that_other_processes_crowd(programs, report, act, cause):
    programs.otelhooks(*RUN_CROWD, "sync", act, "fire_the_last_on_a_busy_cpu")
    assert report()["subscribers"][0]["cause"] == cause


def wait_until_recorded(folder, text):
    """Nothing announces a write to the recording, so this watches for a whole line with `text`."""
    deadline = time.monotonic() + 60
    while not any(b"\n" in file.read_bytes().partition(text)[2] for file in folder.glob("*")):
        assert time.monotonic() < deadline, "it was never recorded"
        time.sleep(0.05)


@pytest.mark.fault
def test_one_that_never_returns_is_reported_while_it_hangs(programs, report):
    place = f"crowd.py:{line_of('hangs')} in hang"
    with programs.start(*OTELHOOKS, *RUN_CROWD, "sync", "hang", "fire_all") as process:
        try:
            warning = process.stderr.readline()
            wait_until_recorded(programs.folder / "out", b"stalled __main__.culprit")
            first = report()["subscribers"][0]
        finally:
            process.kill()
    assert "__main__.culprit has been running" in warning and place in warning
    assert first["name"] == "__main__.culprit"
    assert first["cause"] == "waiting"
    assert first["never_returned"]
    assert first["slow_at"].endswith(place)


@pytest.mark.parametrize("mode", ["all", "slow"])
def test_a_victim_of_the_queue_is_told_apart_from_its_cause(programs, report, mode):
    source = """
        import asyncio
        from otelhooks import add_hook, fire_hook

        add_hook("a.first", lambda event: asyncio.sleep(0.3), name="hog")
        add_hook("a.second", lambda event: None, name="victim")

        async def main():
            fire_hook("a.first")
            fire_hook("a.second")

        asyncio.run(main())
    """
    programs.run(source, "--out", "out", "--handler-spans", mode)
    hog, victim = report()["subscribers"]
    assert hog["cause"] == "waiting"
    assert victim["cause"] == "queued"
    assert victim["queued_behind"] == "hog"
    assert "victim sat in the queue" in programs.otelhooks("report", "out").stdout


def test_an_awaited_task_that_blocks_the_loop_is_named_with_its_line(programs, report):
    source = """
        import asyncio, time, otelhooks

        async def blocker():
            time.sleep(0.6)

        async def gathers(event):
            await asyncio.gather(blocker())

        otelhooks.add_hook("a.b", gathers)
        asyncio.run(otelhooks.adecide("a.b"))
    """
    programs.run(source, "--out", "out")
    (row,) = report()["subscribers"]
    assert row["cause"] == "blocking_loop"
    assert row["slow_at"][-19:] == "app.py:5 in blocker"


def test_a_hang_fails_the_limit_even_with_spans_off(programs):
    source = """
        import otelhooks, threading, time
        started = threading.Event()
        otelhooks.add_hook("a.b", lambda event: started.set() or threading.Event().wait())
        threading.Thread(target=otelhooks.fire_hook, args=["a.b"], daemon=True).start()
        started.wait()
    """
    programs.run(source, "--out", "out", "--handler-spans", "off", "--slow-ms", "0")
    result = programs.otelhooks("report", "out", "--fail-over", "0ms", status=1)
    assert "had not returned" in result.stdout
