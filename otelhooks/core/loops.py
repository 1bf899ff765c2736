"""The little that we need of an event loop, whether it is asyncio's or Trio's."""

import asyncio
import sys
import threading
from asyncio import _get_running_loop
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from inspect import isawaitable
from typing import Any, TypeVar

from otelhooks.core.context import context_to_carry
from otelhooks.core.interrupts import suppress

T = TypeVar("T")


class TimedOut(Exception):
    """Raised by `within`. Not a `TimeoutError`, since the awaited code may raise one of those."""


def running_trio() -> Any:
    """The `trio` module, if one of its tasks is what runs now."""
    trio = sys.modules.get("trio")
    if trio is not None and _get_running_loop() is None:
        with suppress(RuntimeError, AttributeError):  # It may be half imported.
            trio.lowlevel.current_task()
            return trio
    return None


def is_running() -> bool:
    """Whether blocking this thread would hold up a loop."""
    return _get_running_loop() is not None or running_trio() is not None


def current_task() -> object:
    if (loop := _get_running_loop()) is not None:
        return asyncio.current_task(loop)
    trio = running_trio()
    return trio and trio.lowlevel.current_task()


def identity() -> object:
    """A key that identifies the running loop, and can be referred to weakly."""
    trio = running_trio()
    return trio.lowlevel.current_root_task() if trio else asyncio.get_running_loop()


def now() -> float:
    trio = running_trio()
    return float(trio.current_time()) if trio else asyncio.get_running_loop().time()


def new_lock() -> Any:
    return (running_trio() or asyncio).Lock()


async def sleep(seconds: float) -> None:
    await (running_trio() or asyncio).sleep(seconds)


async def in_a_thread(function: Callable[[], Any]) -> Any:
    """Call a function that may block for long, and await its result if that is awaitable.

    It gets a daemon thread of its own. In the loop's pool, a few such calls would starve the
    program's, and the last would keep the process from ending.
    """
    if trio := running_trio():
        unlimited = trio.CapacityLimiter(1)
        result = await trio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=unlimited)
    else:
        future: Future[Any] = Future()
        run = context_to_carry().run
        threading.Thread(target=run, args=(_fulfil, future, function), daemon=True).start()
        result = await asyncio.wrap_future(future)
    return await result if isawaitable(result) else result


def _fulfil(future: Future[Any], function: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except StopIteration as error:  # asyncio refuses to pass it on, and would wait for ever.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)


async def within(seconds: float, awaitable: Awaitable[T]) -> T:
    """Await `awaitable`. After `seconds`, cancel it and raise `TimedOut`."""
    if trio := running_trio():
        with trio.move_on_after(seconds):
            return await awaitable
        raise TimedOut
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            return await awaitable
    except TimeoutError:
        if not limit.expired():
            raise
    raise TimedOut


def is_cancellation(error: BaseException) -> bool:
    trio = running_trio()
    return isinstance(error, trio.Cancelled if trio else asyncio.CancelledError)


def cleaning_up(seconds: float) -> AbstractContextManager[object]:
    """Lets a cancelled task await for a moment more. asyncio always does; Trio must be told."""
    trio = running_trio()
    if trio is None:
        return nullcontext()
    scope: AbstractContextManager[object] = trio.CancelScope(deadline=now() + seconds, shield=True)
    return scope
