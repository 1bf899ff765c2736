import asyncio
from dataclasses import dataclass

import pytest

import otelhooks as oh


def trigger(event, *exceptions):
    asyncio.run(oh.MatcherFactory.trigger_event(event, exception_ignored=exceptions))
    return event


def raising(error):
    def handler(event):
        raise error

    return handler


@dataclass(slots=True)
class Order(oh.BaseEvent):
    total: int = 1

    def get_event_type(self):
        return "shop.order"


def test_handlers_change_one_object_in_priority_order(telemetry):
    oh.on_event("shop.order", 20)(lambda order: setattr(order, "total", order.total * 10))
    oh.on_event("shop.order", 10).handle()(lambda order: setattr(order, "total", order.total + 1))
    oh.on_event("shop.order", 15)(raising(KeyError()))
    assert trigger(Order()).total == 20
    assert telemetry.event("shop.order").data == {"total": 20}


@pytest.mark.parametrize(("error", "outcome"), [(oh.StepAbortError, "deny"), (KeyError, "block")])
def test_aborts_and_listed_exceptions_propagate_as_decisions(error, outcome, heard, telemetry):
    oh.on_event("shop.order")(raising(error()))
    with pytest.raises(error):
        trigger(Order(), LookupError)
    span = telemetry.spans("hook ")[0]
    assert span.outcome == outcome
    assert span.failed is False
    assert len(heard) == 1


def test_an_abort_denies_under_decide_and_is_contained_under_fire_hook():
    oh.on_event("shop.order")(raising(oh.StepAbortError("closed")))
    decision = oh.decide("shop.order")
    assert decision.decision == "deny"
    assert decision.reason == "closed"
    assert decision.error is None
    assert [result.decision for result in oh.fire_hook("shop.order")] == ["deny"]


@pytest.mark.parametrize(
    "guard", [lambda call: False, lambda call: oh.HookResult.ask("ok?"), raising(KeyError())]
)
def test_a_guards_denial_or_crash_cancels_a_tool_call(guard):
    oh.add_hook("before_tool", guard)
    assert trigger(oh.StepToolCallEvent(tool_name="rm")).cancel


def test_setting_cancel_stops_a_decorated_tool():
    @oh.on_event("agent.tool_call")
    def cancel(event):
        event.cancel = isinstance(event, oh.StepToolCallEvent)

    with pytest.raises(oh.HookDenied):
        oh.tool(lambda: pytest.fail("it ran"))()


def test_a_denial_that_cannot_be_enforced_warns_once(warnings_logged, telemetry):
    oh.on_precompletion(lambda event: False)
    for _ in range(2):
        trigger(oh.PreCompletionEvent(prompt="hi"))
    (warning,) = warnings_logged()
    assert "the denial is ignored" in warning
    assert [s.attributes["otelhooks.enforced"] for s in telemetry.spans("hook ")] == [False] * 2


def test_the_pipeline_events_are_the_llm_events():
    oh.on_precompletion()(lambda event: setattr(event, "prompt", "new"))
    oh.add_hook("after_llm", lambda event: setattr(event, "response", event.response * 2))
    assert oh.decide("before_llm", {"prompt": "old"}).data.prompt == "new"
    assert trigger(oh.CompletionEvent(model_response="ab")).model_response == "abab"


@pytest.mark.parametrize(
    ("cls", "event_type", "field"),
    [
        (oh.StepIntroEvent, "agent.step_intro", "override_phase"),
        (oh.StepLeaveEvent, "agent.step_leave", "override_verb"),
        (oh.StepIterationEvent, "agent.step_iteration", "end_step"),
        (oh.StepToolCallEvent, "agent.tool_call", "arguments"),
        (oh.StepToolReturnEvent, "agent.tool_return", "result"),
    ],
)
def test_step_events_are_built_from_the_state_and_read_back(cls, event_type, field):
    oh.on_event(event_type)(lambda event: setattr(event, field, {"step": event.step}))
    event = trigger(cls.constructor(oh.AgentRunState(run_id="r1", step=3)))
    assert event.get_event_type() == event_type
    assert event.run_id == "r1"
    assert getattr(event, field) == {"step": 3}


def test_mistakes_are_type_errors():
    with pytest.raises(TypeError, match="string or a HookEvent, not the class StepIntroEvent"):
        oh.on_event(oh.StepIntroEvent)
    with pytest.raises(TypeError, match="instance of BaseEvent"):
        trigger(oh.StepIntroEvent)
    with pytest.raises(TypeError, match="constructor"):
        type("Half", (Order, oh.ConstructableEvent), {})()
