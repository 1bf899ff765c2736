"""Telemetry never changes the program."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

import otelhooks as oh
from otelhooks.core import faults
from tests.support.memory import BrokenSampler, Memory


class Hostile:
    def __str__(self):
        raise RuntimeError

    __repr__ = object.__repr__


def abort(event):
    raise oh.StepAbortError


ACTS = {
    "allow": lambda event: None,
    "deny": lambda event: oh.HookResult.deny("\ud800"),
    "block": lambda event: oh.HookResult.block(),
    "ask": lambda event: oh.HookResult.ask("well?"),
    "rewrite": lambda event: event.tool_input.update(value="rewritten"),
    "crash": lambda event: 1 / 0,
    "nonsense": lambda event: 7,
    "abort": abort,
    "nest": lambda event: bool(oh.decide("a.b")),
}
HOOKS = st.tuples(
    st.sampled_from(["before_tool", "after_tool", "agent.tool_error"]),
    st.sampled_from(sorted(ACTS)),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
VALUES = st.sampled_from([1, 0, 2**70, "\ud800", float("inf"), Hostile(), [[[]]]])


def run(hooks, value, approves):
    registry, log = oh.HookRegistry(), []
    oh.set_approver(lambda ask: approves, registry=registry)
    for number, (event, act, is_async, observe, fail_open) in enumerate(hooks):

        def plain(payload, number=number, act=act):
            log.append(number)
            return ACTS[act](payload)

        async def waiting(payload, plain=plain):
            await asyncio.sleep(0)
            return plain(payload)

        callback = waiting if is_async else plain
        registry.on(event, name=str(number), observe=observe, fail_open=fail_open)(callback)

    def work(value):
        return 1 / value if value == 0 else value

    async def awork(value):
        return work(value)

    def data():
        return {"tool_input": {"value": value}}

    def decide():
        decision = oh.decide("before_tool", data(), registry=registry)
        return decision.decision, decision.by, decision.reason, decision.data.tool_input

    def trigger():
        event = oh.StepToolCallEvent(**data())
        asyncio.run(oh.MatcherFactory.trigger_event(event, registry=registry))
        return event.cancel, event.arguments

    for emit in (
        lambda: oh.fire_hook("before_tool", data(), registry=registry),
        lambda: oh.tool(work, registry=registry)(value),
        lambda: asyncio.run(oh.tool(awork, registry=registry)(value)),
        decide,
        trigger,
    ):
        try:
            log.append(emit())
        except (Exception, oh.StepAbortError) as error:
            log.append((type(error), str(error)))
    return log


@settings(max_examples=60)
@given(st.lists(HOOKS, max_size=5), VALUES, st.booleans())
def test_results_decisions_and_exceptions_are_the_same(internal_errors, hooks, value, approves):
    faults._warned.clear()  # A repeated internal error is only logged at debug level.
    oh.uninstrument()
    off = run(hooks, value, approves)

    working = Memory().instrument(capture="content")
    assert run(hooks, value, approves) == off
    assert len(working.spans("execute_tool")) == 2
    assert internal_errors == []

    Memory(sampler=BrokenSampler()).instrument(redact=lambda *_: 1 / 0)
    assert run(hooks, value, approves) == off
    assert internal_errors
    internal_errors.clear()
