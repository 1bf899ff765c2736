"""Asking hooks from a worker thread, and from another task, on behalf of the caller."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from otelhooks.core import loops
from otelhooks.core.dispatch import run_now
from otelhooks.kit.tools import ToolCall
from otelhooks.operations import current

T = TypeVar("T")


def on_callers_loop(
    loop: asyncio.AbstractEventLoop | None, step: Callable[[bool], Coroutine[Any, Any, T]]
) -> T:
    """Run `step(awaited)`, such as a tool call's `start`, from a thread that `loop` is awaiting.

    An async guard may use what belongs to that loop. With no guard, the step runs in this thread.
    """
    if loop is None or not loop.is_running() or loops.is_running() or not ToolCall.is_guarded():
        return run_now(step(False))
    return asyncio.run_coroutine_threadsafe(step(True), loop).result()


def carried_operation() -> Callable[[], AbstractContextManager[None]]:
    """Returns what makes the operation that is current here current in another task."""
    scope = current.scope()
    return nullcontext if scope is None else scope.entered
