"""Among 50 subscribers and 10,000 events, the one at fault is named, with its line and cause."""

import textwrap
import time

import pytest

from tests.support.programs import OTELHOOKS

CROWD = """
    import asyncio, threading, time
    from otelhooks import add_hook, drain, fire_hook

    for number in range(49):
        add_hook("task.moved", lambda event: None, name=f"bystander{number}")

    def fire_all():
        for number in range(10_000):
            fire_hook("task.moved", {"number": number})

    async def fire_all_on_a_loop():
        for number in range(10_000):
            fire_hook("task.moved", {"number": number})
            await drain()

    def fetch():
        private = "private"
        time.sleep(0.9)  # sleeps

    async def fetch_async():
        await asyncio.sleep(0.9)  # awaits

    def crunch():
        until = time.monotonic() + 0.9
        while time.monotonic() < until: pass  # computes

    def hang():
        threading.Event().wait()  # hangs
"""

CULPRIT = """
    @add_hook("task.moved")
    {kind} culprit(event):
        if event.extra["number"] == 9_999:
            {act}
    {run}
"""
ON_A_LOOP = "asyncio.run(fire_all_on_a_loop())"
SLOW_MODE = ("--out", "out", "--handler-spans", "slow")


def program(**parts):
    return textwrap.dedent(CROWD) + textwrap.dedent(CULPRIT).format(**parts)


def line_of(mark):
    return next(n for n, line in enumerate(CROWD.splitlines(), 1) if line.endswith(f"# {mark}"))


@pytest.mark.fault
@pytest.mark.parametrize(
    ("kind", "act", "run", "cause", "function", "mark"),
    [
        ("def", "fetch()", "fire_all()", "waiting", "fetch", "sleeps"),
        ("def", "crunch()", "fire_all()", "computing", "crunch", "computes"),
        ("async def", "await fetch_async()", "fire_all()", "waiting", "fetch_async", "awaits"),
        ("async def", "await fetch_async()", ON_A_LOOP, "waiting", "fetch_async", "awaits"),
        ("async def", "fetch()", ON_A_LOOP, "blocking_loop", "fetch", "sleeps"),
    ],
)
def test_one_stall_is_named_first(programs, report, kind, act, run, cause, function, mark):
    summary = programs.run(program(kind=kind, act=act, run=run), *SLOW_MODE).stderr
    subscribers = report()["subscribers"]
    first, place = subscribers[0], f"app.py:{line_of(mark)} in {function}"
    assert (first["name"], first["cause"]) == ("__main__.culprit", cause)
    assert first["slow_at"].endswith(place) and place in summary
    assert [frame["function"] for frame in first["stack"]][:2] == ["culprit", function]
    assert [(row["calls"], row["estimated"]) for row in subscribers] == [(10_000, True)] * 50
    assert all(b"private" not in file.read_bytes() for file in programs.folder.glob("out/*"))


@pytest.mark.fault
@pytest.mark.parametrize(("act", "cause"), [("crunch()", "computing"), ("fetch()", "waiting")])
def test_the_cause_holds_on_a_cpu_that_other_processes_crowd(programs, report, act, cause):
    run = """
import os, subprocess
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
others = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(3)]
fire_hook("task.moved", {"number": 9_999})
for other in others:
    other.kill()
"""
    programs.run(program(kind="def", act=act, run=run), *SLOW_MODE)
    assert report()["subscribers"][0]["cause"] == cause


def wait_until_recorded(folder, text):
    """Nothing announces a write to the recording, so this watches for a whole line with `text`."""
    deadline = time.monotonic() + 60
    while not any(b"\n" in file.read_bytes().partition(text)[2] for file in folder.glob("*")):
        assert time.monotonic() < deadline, "it was never recorded"
        time.sleep(0.05)


@pytest.mark.fault
def test_one_that_never_returns_is_reported_while_it_hangs(programs, report):
    script = programs.write(program(kind="def", act="hang()", run="fire_all()"))
    place = f"app.py:{line_of('hangs')} in hang"
    with programs.start(*OTELHOOKS, "run", *SLOW_MODE, script) as process:
        try:
            warning = process.stderr.readline()
            wait_until_recorded(programs.folder / "out", b"stalled __main__.culprit")
            first = report()["subscribers"][0]
        finally:
            process.kill()
    assert "__main__.culprit has been running" in warning and place in warning
    assert (first["name"], first["cause"]) == ("__main__.culprit", "waiting")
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
    assert (hog["cause"], victim["cause"], victim["queued_behind"]) == ("waiting", "queued", "hog")
    assert "victim sat in the queue" in programs.otelhooks("report", "out").stdout


def test_a_loop_that_is_blocked_by_a_task_that_it_awaits(programs, report):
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
    assert (row["cause"], row["slow_at"][-19:]) == ("blocking_loop", "app.py:5 in blocker")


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
