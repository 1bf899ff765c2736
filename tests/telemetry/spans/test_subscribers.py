import asyncio

import pytest

from otelhooks import HookResult, add_hook, fire_hook
from tests.support.memory import BrokenSampler, Memory


def audit(event):
    pass


def crash(event):
    raise KeyError(event.extra["prompt"])


def test_a_subscribers_span_says_who_and_where(telemetry):
    telemetry.instrument(slow_ms=60_000)
    add_hook("a.b", audit)
    fire_hook("a.b")
    assert telemetry.span(f"hook {__name__}.audit").attributes == {
        "otelhooks.event": "a.b",
        "otelhooks.subscriber": f"{__name__}.audit",
        "otelhooks.outcome": "allow",
        "otelhooks.slow": False,
        "code.function.name": f"{__name__}.audit",
        "code.file.path": __file__,
        "code.line.number": audit.__code__.co_firstlineno,
    }


def test_a_crash_is_an_error_without_its_message_and_a_denial_is_not(telemetry):
    add_hook("a.b", crash)
    add_hook("a.b", lambda _: HookResult.deny("too big"), name="guard")
    fire_hook("a.b", {"prompt": "classified"})
    crashed, denied = telemetry.spans("hook")
    assert (crashed.failed, crashed.attributes["error.type"]) == (True, "KeyError")
    assert "in crash" in crashed.events[0].attributes["exception.stacktrace"]
    assert (denied.failed, denied.outcome) == (False, "deny")
    assert denied.attributes["otelhooks.reason"] == "too big"
    assert b"classified" not in telemetry.raw()


def test_what_a_subscriber_traces_nests_under_it_also_when_delivered_later(telemetry):
    @add_hook("a.b", name="webhook")
    async def webhook(_):
        await asyncio.sleep(0)
        telemetry.tracer.start_span("POST").end()

    async def main():
        with telemetry.tracer.start_as_current_span("request"):
            fire_hook("a.b")

    asyncio.run(main())
    hook = telemetry.parent(telemetry.span("POST"))
    assert (hook.name, telemetry.parent(hook).name) == ("hook webhook", "request")
    assert hook.attributes["otelhooks.queue_wait_ms"] >= 0


@pytest.mark.parametrize(("mode", "spans"), [("all", 2), ("slow", 1), ("off", 0)])
def test_every_call_is_measured_whichever_get_a_span(mode, spans):
    telemetry = Memory().instrument(handler_spans=mode, slow_ms=60_000)
    add_hook("a.b", audit)
    add_hook("a.b", crash)
    fire_hook("a.b")
    assert len(telemetry.spans("hook")) == spans
    assert telemetry.count("otelhooks.handler.duration") == 2


def test_a_duration_links_to_its_span(telemetry):
    add_hook("a.b", audit)
    fire_hook("a.b")
    (point,) = telemetry.points("otelhooks.handler.duration")
    assert point.exemplars[0].span_id == telemetry.span("hook").id


def test_time_in_status_is_measured_between_moves(telemetry):
    fire_hook("kanban_task_created", {"task_id": 1, "status": "todo"})
    fire_hook("kanban_task_moved", {"task_id": 1, "from_status": "todo", "to_status": "done"})
    (point,) = telemetry.points("otelhooks.kanban.time_in_status")
    created, moved = telemetry.events()
    assert point.labels == {"otelhooks.kanban.board": "default", "otelhooks.kanban.status": "todo"}
    assert point.sum == pytest.approx((moved.at - created.at) / 1e9)


def test_a_broken_sdk_is_counted_and_changes_nothing(internal_errors):
    telemetry = Memory(sampler=BrokenSampler()).instrument()
    add_hook("a.b", lambda _: HookResult.deny("no"))
    assert [result.reason for result in fire_hook("a.b")] == ["no"]
    assert internal_errors
    assert telemetry.dropped() == {("error", "internal_error"): len(internal_errors)}
    internal_errors.clear()
