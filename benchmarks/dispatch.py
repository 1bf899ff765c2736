"""Firing an event without telemetry, beside other registries."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import blinker
import pluggy
import pyee
from pyee.asyncio import AsyncIOEventEmitter

from benchmarks.timing import best, compare, per_call, show
from otelhooks import HookRegistry, drain, fire_hook

EVENT = "kanban_task_moved"
MOVE = {"task_id": "t1", "from_status": "todo", "to_status": "doing"}
CALLS = 8000


def ours(subscribers, others=0):
    registry = HookRegistry()
    for event in [EVENT] * subscribers + [f"other.{number}" for number in range(others)]:
        registry.on(event)(lambda event: None)
    return lambda: fire_hook(EVENT, MOVE, registry=registry)


def with_blinker():
    signal = blinker.Signal()
    return lambda: signal.send(None, **MOVE)


def with_pyee(emitter):
    for _ in range(3):
        emitter.on(EVENT, lambda event: None)
    return lambda: emitter.emit(EVENT, MOVE)


def with_pluggy():
    class Spec:
        @pluggy.HookspecMarker("bench")
        def moved(self, task_id, from_status, to_status): ...

    class Plugin:
        @pluggy.HookimplMarker("bench")
        def moved(self, task_id, from_status, to_status): ...

    manager = pluggy.PluginManager("bench")
    manager.add_hookspecs(Spec)
    for _ in range(3):
        manager.register(Plugin())
    return lambda: manager.hook.moved(**MOVE)


def on_a_loop(fire, settle):
    async def main():
        began = time.perf_counter()
        for _ in range(50):
            per_call(fire, 100)
            await settle()
        return (time.perf_counter() - began) / 5000

    return asyncio.run(main())


def async_pyee():
    emitter = AsyncIOEventEmitter()
    for _ in range(3):

        @emitter.on(EVENT)
        async def subscriber(event): ...

    return on_a_loop(lambda: emitter.emit(EVENT, MOVE), emitter.wait_for_complete)


def in_threads(fire):
    began = time.perf_counter()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(per_call, [fire] * 8, [CALLS // 8] * 8))
    return (time.perf_counter() - began) / CALLS


def main():
    three, plugged = ours(3), with_pluggy()
    compare("No subscribers", ours(0), "blinker", with_blinker(), CALLS, must=0.5)
    compare("Three subscribers", three, "pluggy", plugged, CALLS, must=1.0)
    compare("Three subscribers", three, "pyee", with_pyee(pyee.EventEmitter()), CALLS)
    compare("  beside 1,000 subscriptions to other events", ours(3, 1000), "alone", three, CALLS)
    mine, theirs = best(lambda: in_threads(three), lambda: in_threads(plugged))
    show("  from eight threads", mine, "pluggy", theirs)
    mine, theirs = best(lambda: on_a_loop(three, drain), async_pyee)
    show("  on a running loop, until delivered", mine, "pyee's tasks", theirs)


if __name__ == "__main__":
    main()
