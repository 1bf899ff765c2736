import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

from pyee import EventEmitter
from pyee.asyncio import AsyncIOEventEmitter
from pyee.executor import ExecutorEventEmitter

way, handlers = sys.argv[1], []
subscribe, unsubscribe = handlers.append, handlers.remove


def send():
    errors = []

    def emit(emitter):
        for each in handlers:
            (emitter.once if way == "once" else emitter.on)("order_paid", each)
        listeners = emitter.listeners("order_paid")
        emitter._emit_handle_potential_error = lambda _, error: errors.append(error)
        return [(each, None) for each in listeners], emitter.emit("order_paid")

    listeners, handled = EMITTERS.get(way, with_plain)(emit)
    return [*listeners, handled, *errors]


def with_plain(emit):
    return emit(EventEmitter())


def with_executor(emit):
    with ExecutorEventEmitter(ThreadPoolExecutor(1)) as emitter:
        return emit(emitter)


def with_asyncio(emit):
    async def main():
        result = emit(emitter := AsyncIOEventEmitter())
        await emitter.wait_for_complete()
        return result

    return asyncio.run(main())


def with_trio(emit):
    import trio
    from pyee.trio import TrioEventEmitter

    async def main():
        async with TrioEventEmitter() as emitter:
            return emit(emitter)

    return trio.run(main)


EMITTERS = {"executor": with_executor, "asyncio": with_asyncio, "trio": with_trio}
