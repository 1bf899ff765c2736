import asyncio
import signal
from contextlib import closing
from contextvars import ContextVar

import pytest
import trio

from otelhooks import add_hook, drain, fire_hook
from otelhooks.core import background
from tests.support.interrupting import Alarm, at_each_line, raise_alarm
from tests.support.memory import Memory


def test_on_a_loop_subscribers_run_later_in_order_on_the_payload_as_it_was():
    seen, who = [], ContextVar("who")

    @add_hook("a.b")
    async def subscriber(event):
        await asyncio.sleep(0)
        seen.append((who.get(), event.extra["items"]))

    async def main():
        items = []
        for n in range(3):
            who.set(n)
            items.append(n)
            assert fire_hook("a.b", {"items": items}) == []
        assert seen == []
        assert await drain(5)

    asyncio.run(main())
    assert seen == [(0, [0]), (1, [0, 1]), (2, [0, 1, 2])]


def test_the_last_act_of_asyncio_run_is_delivered_even_mid_await():
    seen = []

    async def main():
        started = asyncio.Event()

        @add_hook("a.b")
        async def webhook(event):
            started.set()
            await asyncio.to_thread(int)
            seen.append(event.extra["n"])

        fire_hook("a.b", {"n": 0})
        await started.wait()
        for n in range(1, 20):
            fire_hook("a.b", {"n": n})

    asyncio.run(main())
    assert seen == list(range(20))


def test_what_a_task_fires_as_the_loop_cancels_it_is_delivered(heard):
    async def worker():
        try:
            await asyncio.Event().wait()
        finally:
            fire_hook("worker.stopped")

    async def main():
        main.task = asyncio.create_task(worker())
        await asyncio.sleep(0)

    asyncio.run(main())
    assert [event.event_name for event in heard] == ["worker.stopped"]


def test_drain_says_when_it_ran_out_of_time():
    async def main():
        release = asyncio.Event()
        add_hook("a.b", lambda _: release.wait())
        fire_hook("a.b")
        early = await drain(0.01)
        release.set()
        return early, await drain(5)

    assert asyncio.run(main()) == (False, True)


def test_a_subscriber_that_never_ends_holds_up_the_loop_only_for_the_grace(telemetry, monkeypatch):
    monkeypatch.setattr(background, "GRACE", 0.01)
    add_hook("a.b", lambda _: asyncio.Event().wait())

    async def main():
        for _ in range(3):
            fire_hook("a.b")

    asyncio.run(main())
    assert telemetry.dropped() == {("delivery", "loop_closed"): 2, ("delivery", "cancelled"): 1}


def test_past_the_backlog_deliveries_are_dropped_and_counted(telemetry, heard, monkeypatch):
    monkeypatch.setattr(background, "MAX_BACKLOG", 10)

    async def main():
        for _ in range(15):
            fire_hook("a.b")

    asyncio.run(main())
    assert len(heard) == 10
    assert len(telemetry.events()) == 15
    assert telemetry.dropped() == {("delivery", "backlog_full"): 5}


def test_a_subscribers_timeout_does_not_stop_later_deliveries(heard):
    @add_hook("a.b", timeout=0.01)
    async def hangs(_):
        await asyncio.Event().wait()

    async def main():
        fire_hook("a.b")
        fire_hook("a.c")
        return await drain(5)

    assert asyncio.run(main())
    assert [event.event_name for event in heard] == ["a.b", "a.c"]


def test_a_loop_that_is_never_shut_down_delivers_at_exit(programs):
    result = programs.python("""
        import asyncio, otelhooks
        otelhooks.add_hook("a.b", lambda event: print("heard"))
        loop = asyncio.new_event_loop()
        loop.call_soon(lambda: (otelhooks.fire_hook("a.b"), loop.stop()))
        loop.run_forever()
    """)
    assert result.stdout == "heard\n"
    assert result.stderr == ""


def test_a_matcher_sees_the_tool_as_it_was_when_the_emitter_reuses_its_dict():
    seen, data = [], {}
    add_hook("a.b", lambda event: seen.append(event.tool_name), matcher="first")

    async def main():
        for data["tool_name"] in ("first", "second"):
            fire_hook("a.b", data)

    asyncio.run(main())
    assert seen == ["first"]


@pytest.mark.parametrize(
    "run", [lambda main: asyncio.run(main()), trio.run], ids=["asyncio", "trio"]
)
def test_a_backlog_is_bounded_in_bytes_and_takes_more_once_it_has_room(telemetry, run):
    page, seen = "x" * (background.MAX_BYTES // 4), []

    @add_hook("a.b")
    async def note(event):
        seen.append(event.n)

    async def main():
        for n in range(20):
            fire_hook("a.b", {"n": n, "pages": [{"text": page}]})
            if n == 9:
                await drain()

    run(main)
    assert seen == [*range(5), *range(10, 15)]
    assert telemetry.dropped() == {("delivery", "backlog_full"): 10}


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_an_interrupt_on_any_line_of_the_worker_leaves_the_loop_and_the_rest_is_delivered():
    seen, loop = [], asyncio.new_event_loop()

    @add_hook("a.b")
    async def note(event):
        await asyncio.sleep(0)
        seen.append(event.n)

    def fire():
        for n in range(3):
            fire_hook("a.b", {"n": n})

    def alarm_in_our_task(*args):
        was_raised.append(asyncio.current_task(loop) is not None)
        if was_raised[-1]:
            raise_alarm(*args)

    def work():
        seen.clear()
        loop.call_soon(fire)
        for _ in range(12):
            loop.call_soon(loop.stop)
            loop.run_forever()

    was_raised = []
    with closing(loop):
        work()
        for line, alarm in at_each_line(work, alarm_in_our_task):
            assert (alarm is not None) == was_raised[-1], line
            for _ in range(12):
                loop.call_soon(loop.stop)
                loop.run_forever()
            assert len(seen) >= 2, line
    assert any(was_raised)


@pytest.mark.parametrize("library", [asyncio, trio])
@pytest.mark.parametrize("kind", [Alarm, KeyboardInterrupt])
def test_the_program_gets_an_interrupt_that_lands_in_a_subscriber(library, kind):
    seen, telemetry = [], Memory().instrument(disable=["a.b"])

    def handler(number, frame):
        raise kind

    @add_hook("a.b")
    async def note(event):
        if event.n == 1:
            signal.raise_signal(signal.SIGUSR1)
        seen.append(event.n)

    async def main():
        for n in range(3):
            fire_hook("a.b", {"n": n})
        await library.sleep(30)

    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(kind):
            trio.run(main) if library is trio else asyncio.run(main())
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert seen == [0, 2]
    assert telemetry.dropped() == {("delivery", "cancelled"): 1}
