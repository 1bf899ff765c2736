"""Ways in which a guard could seem to protect something that it does not."""

import asyncio
import functools
import time
from contextlib import suppress
from dataclasses import dataclass

import pytest

import otelhooks as oh


def disguised(function):
    return functools.wraps(function)(lambda *args: function(*args))


def secrets():
    yield "secret"


async def secret():
    return "secret"


def test_results_are_guarded_though_a_decorator_hides_the_kind_of_function():
    oh.add_hook("agent.tool_chunk", lambda event: setattr(event, "chunk", "[x]"))
    oh.add_hook("after_tool", lambda call: setattr(call, "result", "[x]"), matcher="secret$")

    async def main():
        return await oh.tool(disguised(secret))()

    assert (list(oh.tool(disguised(secrets))()), asyncio.run(main())) == (["[x]"], "[x]")


def test_a_stream_that_is_never_started_still_ends(heard):
    oh.tool(disguised(secrets))()
    assert heard[-1].status == "cancelled"


def test_a_rewrite_that_comes_too_late_is_loud_and_observers_get_the_truth(heard, warnings_logged):
    oh.add_hook("after_tool", lambda call: setattr(call, "result", "[x]"))
    assert list(oh.tool(secrets)()) == ["secret"] == [heard[-1].result]
    assert "too late" in warnings_logged()[0]


def test_a_rewritten_extra_has_one_value():
    oh.add_hook("a.b", lambda event: setattr(event, "amount", 100))
    data = oh.decide("a.b", {"amount": 5000}).data
    assert data.amount == data.extra["amount"] == data.to_dict()["amount"] == 100


@pytest.mark.parametrize(("observe", "end"), [(False, "on_error"), (True, "after_tool")])
def test_cancellation_after_the_work_still_gives_one_end(observe, end, heard):
    async def cancel(_):
        asyncio.current_task().cancel()
        await asyncio.Event().wait()

    oh.add_hook("after_tool", cancel, priority=1, observe=observe)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(oh.tool(secret)())
    assert [e.event_name for e in heard if e.event_name in ("on_error", "after_tool")] == [end]


def test_an_answer_after_the_time_out_does_not_count():
    async def swallows(_):
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    async def blocks(_):
        time.sleep(0.002)

    for guard in (swallows, blocks):
        oh.add_hook(f"a.{guard.__name__}", guard, timeout=0.001)
        assert isinstance(oh.decide(f"a.{guard.__name__}").error, TimeoutError)


def test_answers_that_count_for_nothing_are_logged(warnings_logged):
    oh.add_hook("a.b", lambda _: "denied", fail_open=True)
    oh.add_hook("a.b", lambda _: oh.HookResult.deny("no"), observe=True)
    assert oh.decide("a.b")
    assert len(warnings_logged()) == 2


def test_questions_aborts_and_arguments_are_not_exported(telemetry):
    def abort(_):
        raise oh.StepAbortError("private")

    oh.add_hook("a.ask", lambda _: oh.HookResult.ask("private?"))
    oh.add_hook("a.abort", abort)
    for approver in (None, lambda _: True, lambda _: False):
        oh.set_approver(approver)
        assert "private" in oh.decide("a.ask", {"sql": "private"}).reason
    oh.decide("a.abort")
    with oh.operation("tool", path="private") as call:
        call.set(rows="private")
    assert b"private" not in telemetry.raw()
    assert b"Not approved" in telemetry.raw()


def test_an_observer_cannot_reach_into_a_slotted_event():
    @dataclass(slots=True)
    class Basket(oh.BaseEvent):
        items: list

        def get_event_type(self):
            return "a.b"

    oh.add_hook("a.b", lambda event: event.items.clear(), observe=True)
    basket = Basket([1])
    asyncio.run(oh.MatcherFactory.trigger_event(basket))
    assert basket.items == [1]


def test_a_tool_is_otherwise_the_function_that_it_was(heard):
    with pytest.raises(StopIteration):
        oh.tool(lambda cls: next(iter(cls)))([])
    assert heard[0].tool_input == {"cls": []}


def test_only_a_step_that_was_given_a_call_id_hands_it_on(heard):
    work = oh.tool(lambda: None, name="work")
    with oh.operation("tool", call_id="outer"), oh.operation("step"):
        work()
    with oh.operation("step", call_id="given"):
        work()
    inner, given = (e.call_id for e in heard if e.event_name == "after_tool" and e.tool_name)
    assert (inner != "outer", given) == (True, "given")
