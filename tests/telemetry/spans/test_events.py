import pytest
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import otelhooks
from otelhooks import add_hook, fire_hook
from tests.support.memory import Memory


def test_an_event_goes_on_the_current_span(telemetry):
    with telemetry.tracer.start_as_current_span("request"):
        fire_hook("kanban_task_moved", {"task_id": "t", "to_status": "done"})
    event = telemetry.event("kanban_task_moved")
    assert event.via == "span"
    assert telemetry.parent(event).name == "request"
    assert event.attributes == {
        "otelhooks.event": "kanban_task_moved",
        "otelhooks.source": "program",
        "otelhooks.data.task_id": "t",
        "otelhooks.data.to_status": "done",
    }


def test_with_no_span_and_no_subscriber_it_is_a_log_record(telemetry):
    fire_hook("a.b")
    assert telemetry.event("a.b").via == "log"
    assert telemetry.spans() == []
    assert telemetry.event("a.b").at > 1.7e18


def test_with_no_parent_an_event_and_its_subscribers_share_a_trace(telemetry):
    add_hook("a.b", len)
    add_hook("a.b", id)
    fire_hook("a.b")
    emit = telemetry.span("emit a.b")
    assert telemetry.event("a.b").span_id == emit.id
    assert [span.parent for span in telemetry.spans("hook")] == [emit.id, emit.id]


def test_an_unsampled_trace_still_gets_its_events_as_logs():
    telemetry = Memory(sampler=ALWAYS_OFF).instrument()
    with telemetry.tracer.start_as_current_span("request"):
        fire_hook("a.b")
    assert telemetry.event("a.b").via == "log"


@pytest.mark.parametrize(
    ("mode", "places"), [("span", ["span"]), ("log", ["log"]), ("both", ["log", "span"])]
)
def test_the_events_setting_picks_the_place(mode, places):
    telemetry = Memory().instrument(events=mode)
    fire_hook("a.b")
    assert sorted(event.via for event in telemetry.events()) == places


def test_a_crowded_span_keeps_the_applications_events_and_loses_none_of_ours(telemetry):
    with telemetry.tracer.start_as_current_span("request") as span:
        for n in range(300):
            fire_hook("a.b", {"n": n})
        span.add_event("theirs")
    assert [event.data["n"] for event in telemetry.events()] == list(range(300))
    assert telemetry.span("request").events[-1].name == "theirs"


def test_events_that_the_application_evicts_are_sent_again(telemetry):
    with telemetry.tracer.start_as_current_span("request") as span:
        for n in range(10):
            fire_hook("a.b", {"n": n})
        for _ in range(124):
            span.add_event("theirs")
    otelhooks.shutdown()
    assert [event.data["n"] for event in telemetry.events()] == list(range(10))


def test_instrumenting_twice_doubles_nothing_and_uninstrument_stops(telemetry, heard):
    telemetry.instrument()
    fire_hook("a.b")
    otelhooks.uninstrument()
    fire_hook("a.b")
    assert len(heard) == 2
    assert len(telemetry.events()) == 1
    assert telemetry.count("otelhooks.events") == 1


def test_disable_leaves_events_and_subscribers_unexported_but_working(heard):
    telemetry = Memory().instrument(disable=["noisy.*", "builtins.list.append"])
    fire_hook("noisy.tick")
    fire_hook("a.b")
    assert [event.name for event in telemetry.events()] == ["a.b"]
    assert len(heard) == 2
    assert telemetry.spans("hook") == []
