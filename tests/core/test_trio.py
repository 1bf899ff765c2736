"""Under Trio, async subscribers run on the program's own loop."""

import trio
import trio.testing

import otelhooks
from otelhooks import add_hook, adecide, drain, fire_hook, patch_kanban
from otelhooks.core import background
from tests.support.boards import story


def test_an_async_guard_may_await_and_may_time_out():
    async def guard(call):
        await trio.sleep(call.tool_input["seconds"])

    async def main():
        return [await adecide("before_tool", {"tool_input": {"seconds": s}}) for s in (0, 60)]

    add_hook("before_tool", guard, timeout=1)
    quick, slow = trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))
    assert quick
    assert not slow
    assert "no answer within 1 s" in slow.reason


def test_fired_events_reach_an_async_subscriber_in_order_even_as_the_program_ends(telemetry):
    async def note(event):
        await trio.sleep(0)
        seen.append(event.number)

    async def main():
        fire_hook("a.b", {"number": 0})
        assert seen[:] == []
        assert await drain() is True
        assert seen[:] == [0]
        for number in (1, 2):
            fire_hook("a.b", {"number": number})

    seen = []
    add_hook("a.b", note)
    trio.run(main)
    assert seen == [0, 1, 2]
    assert [span.outcome for span in telemetry.spans("hook ")] == ["allow"] * 3


def test_a_subscriber_that_never_ends_is_given_up_and_counted(telemetry, monkeypatch):
    async def hang(event):
        await trio.sleep_forever()

    async def main():
        fire_hook("a.b")

    monkeypatch.setattr(background, "GRACE", 0.01)
    add_hook("a.b", hang)
    trio.run(main)
    assert telemetry.dropped() == {("delivery", "loop_closed"): 1}


def test_a_store_takes_turns_and_a_move_is_announced_though_its_call_is_cancelled(heard):
    class Store:
        status = "todo"

        async def get_task(self, task_id):
            await trio.sleep(0)
            return self.status

        async def move_task(self, task_id, status, then=lambda: None):
            self.status = status
            then()
            await trio.sleep(0)

    async def main():
        async with trio.open_nursery() as nursery:
            for status in ("a", "b"):
                nursery.start_soon(store.move_task, 1, status)
        with trio.CancelScope() as scope:
            await store.move_task(1, "c", scope.cancel)

    patch = patch_kanban(Store, exclusive=True)
    store = Store()
    trio.run(main)
    patch.undo()
    assert story(heard) in (
        ["moved todo>a", "moved a>b", "moved b>c"],
        ["moved todo>b", "moved b>a", "moved a>c"],
    )


def test_a_cancelled_tool_is_cancelled(heard):
    async def main():
        with trio.move_on_after(0.001) as scope:
            await otelhooks.tool(trio.sleep_forever)()
        return scope.cancelled_caught

    assert trio.run(main) is True
    assert heard[-1].status == "cancelled"
