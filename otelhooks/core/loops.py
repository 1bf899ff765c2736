"""The little that we need of an event loop, whether it is asyncio's or Trio's."""

import asyncio
import sys
from asyncio import _get_running_loop
from collections.abc import Awaitable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, TypeVar

T = TypeVar("T")


class TimedOut(Exception):
    """Raised by `within`. It is no `TimeoutError`, since the awaited code may raise its own."""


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
    """Something that stands for the running loop, and can be referred to weakly."""
    trio = running_trio()
    return trio.lowlevel.current_root_task() if trio else asyncio.get_running_loop()


def now() -> float:
    trio = running_trio()
    return float(trio.current_time()) if trio else asyncio.get_running_loop().time()


def new_lock() -> Any:
    return (running_trio() or asyncio).Lock()


async def sleep(seconds: float) -> None:
    await (running_trio() or asyncio).sleep(seconds)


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
