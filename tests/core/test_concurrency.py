"""Threads and event loops, each in a real process that exports."""

import pytest

from tests.support.firing import numbers


def test_threads_subscribing_removing_and_firing_at_once(programs, receiver):
    source = """
        import sys, otelhooks
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        for priority in (1, 3):
            otelhooks.add_hook("a.b", lambda e, p=priority: e.extra["seen"].append(p), priority)

        def work(number):
            seen = []
            note = lambda event: seen.append(2) if event.number == number else None
            own = otelhooks.add_hook("a.*", note, 2)
            otelhooks.fire_hook("a.b", {"number": number, "seen": seen})
            otelhooks.remove_hook(own)
            return tuple(seen)

        with ThreadPoolExecutor(8) as pool:
            print(set(pool.map(work, range(1000))))
    """
    result = programs.run(source, "--handler-spans", "slow", env=receiver.env)
    assert result.stdout == "{(1, 2, 3)}\n"
    assert numbers(receiver) == list(range(1000))
    assert receiver.count("otelhooks.events") == 1000


@pytest.mark.parametrize("runner", ["asyncio", "uvloop"])
def test_on_a_loop_order_holds_the_last_act_is_delivered_and_recursion_stops(
    programs, receiver, runner
):
    source = f"""
        import asyncio, otelhooks, {runner}
        heard = []

        @otelhooks.add_hook("a.b")
        async def note(event):
            await asyncio.sleep(0.001)
            heard.append(event.number)

        otelhooks.add_hook("a.echo", lambda event: otelhooks.fire_hook("a.echo") and None)

        async def main():
            otelhooks.fire_hook("a.echo")
            for number in range(50):
                otelhooks.fire_hook("a.b", dict(number=number))
            await asyncio.sleep(0)

        {runner}.run(main())
        print(heard == list(range(50)))
    """
    assert programs.run(source, env=receiver.env).stdout == "True\n"
    assert len(receiver.events("a.echo")) == 17
    assert receiver.dropped() == {("event", "too_deep"): 1}
