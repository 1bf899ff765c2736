"""What holds for every event system, on the real packages."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.programs import Programs, packages
from tests.support.receiver import Receiver

PLAY = Path(__file__).with_name("programs") / "play.py"

EVENTS = {
    **{f"Django {way}": "django.order_paid" for way in ("send", "send_robust")},
    **{f"Django {way}": "django.order_paid" for way in ("asend", "asend_robust")},
    **{f"OnCommit {way}": "django.on_commit" for way in ("atomic", "at_once")},
    **{f"Blinker {way}": "blinker.order_paid" for way in ("send", "send_async")},
    "Blinker flask": "blinker.request-started",
    "Pluggy call": "pluggy.order_paid",
    **{f"Pyee {way}": "pyee.order_paid" for way in ("on", "once", "executor", "asyncio", "trio")},
    **{
        f"SQLAlchemy {event}": f"sqlalchemy.{event}"
        for event in ("set", "after_insert", "before_cursor_execute", "before_flush")
    },
    "Celery send": "celery.task_prerun",
    "APScheduler listen": "apscheduler.all_jobs_removed",
    "Logging handle": "logging.warning",
    "HomeMade topics": "Bus.order_paid",
}
ON_OLDER_RELEASES = [
    # The main environment has Django 5.2 and pyee 13, the last for Python 3.11.
    *(
        "Django asend_robust older",
        "OnCommit atomic older",
        "Pyee once older",
        "Pyee asyncio older",
    ),
    *("Django send_robust oldest", "OnCommit atomic oldest", "Pluggy call oldest"),
]


class Played(NamedTuple):
    system: str
    plain: dict
    watched: dict
    stderr: str
    telemetry: Receiver


@pytest.fixture(scope="module", params=[*EVENTS, *ON_OLDER_RELEASES])
def played(request, tmp_path_factory):
    programs, system = Programs(tmp_path_factory.mktemp("play")), request.param.partition(" old")[0]
    if system == request.param:
        programs.use("events")
    elif request.param.endswith("oldest"):
        programs.env["PYTHONPATH"] = packages("events-old")
    flags = {"Logging": ["--enable", "logging"], "HomeMade": ["--bus", "shop:Bus"]}
    command = [PLAY, *system.split()]
    plain = programs.command(programs.interpreter, *command)
    with Receiver() as receiver:
        watched = programs.otelhooks("run", *flags.get(command[1], ()), *command, env=receiver.env)
        yield Played(
            system, *(json.loads(r.stdout) for r in (plain, watched)), watched.stderr, receiver
        )


def line_of(mark):
    lines = enumerate(PLAY.read_text().splitlines(), 1)
    return next(number for number, line in lines if line.endswith(f"# {mark}"))


def test_identity_order_results_errors_and_lifetimes_are_as_without_us(played):
    assert played.watched == played.plain
    assert sorted(played.plain["quick"]["order"]) == ["first", "second"]
    assert not played.plain["kept afterwards"]
    assert "otelhooks: " not in played.stderr


def test_the_planted_subscriber_is_named_with_its_line_and_cause(played):
    planted = [name for name in played.plain["calls"] if name.startswith("planted")]
    assert planted
    for name in planted:
        found = played.telemetry.spans("hook ")
        (span,) = (each for each in found if each.name == f"hook __main__.{name}")
        on_a_loop = name == "planted" and played.system in (
            *("Blinker send_async", "Pyee asyncio", "HomeMade topics"),
        )
        assert span.attributes["otelhooks.slow_at"] == f"{PLAY}:{line_of(name)} in {name}"
        assert span.attributes["otelhooks.cause"] == ("blocking_loop" if on_a_loop else "waiting")
        assert span.attributes["otelhooks.event"] == EVENTS[played.system]
        if played.system != "Pyee executor":  # Its threads don't have the sender's context.
            assert played.telemetry.parent(span).name == "request"


def test_every_call_and_every_event_is_counted(played):
    counted = {}
    for point in played.telemetry.points("otelhooks.handler.duration"):
        counted[point.labels["otelhooks.subscriber"].removeprefix("__main__.")] = point.count
    assert {k: n for k, n in counted.items() if not k.startswith("logging.")} == played.plain[
        "calls"
    ]
    calls = sum(played.plain["calls"].values())
    sent = calls if played.system.startswith("OnCommit") else calls - 1  # One went to two.
    event = {"otelhooks.event": EVENTS[played.system]}
    assert played.telemetry.count("otelhooks.events", event) == sent


def test_only_slow_and_failed_calls_are_exported(played):
    spans = [span for span in played.telemetry.spans() if "planted" not in span.name]
    assert [span.name for span in spans] == ["hook __main__.broken", "request"]
    assert spans[0].failed and spans[0].attributes["error.type"] == "LookupError"
    assert played.telemetry.events() == []
    assert b"private" not in played.telemetry.raw()
