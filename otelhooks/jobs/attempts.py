"""Making the call that runs a job, sync or async, so that the job ends whatever happens."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from contextvars import copy_context
from inspect import isawaitable
from typing import Any

from otelhooks.core.context import put_back
from otelhooks.core.interrupts import is_interrupt
from otelhooks.kit.interrupt_safe import always

Running = Callable[[], AbstractContextManager[None]]
"""Makes the block in which the job's code runs."""
Ended = Callable[[Any, BaseException | None], object]
"""Gets the call's result and its exception."""


def call_and_end(call: Callable[[], Any], running: Running, ended: Ended) -> Any:
    """Make the call. If it is async, return a coroutine that awaits it and then calls `ended`.

    A `with` block could not do this, since an interrupt on the first line of its exit skips it.
    """
    before, results = copy_context(), list[Any]()

    def run() -> Any:
        with running():
            return call()

    def clean_up() -> None:
        put_back(before)  # Also after a return, since the queue may have caught the interrupt.
        if not results:
            ended(None, sys.exception())
        elif not _is_yet_to_run(results[0]):
            ended(results[0], None)

    always(lambda: results.append(run()), clean_up)
    result = results[0]
    return await_and_end(result, running, ended) if _is_yet_to_run(result) else result


async def await_and_end(awaitable: Awaitable[Any], running: Running, ended: Ended) -> Any:
    before = copy_context()
    try:
        with running():
            result = await awaitable
        ended(result, None)
    except BaseException as error:
        if is_interrupt(error):
            put_back(before)
        ended(None, error)
        raise
    return result


def _is_yet_to_run(result: object) -> bool:
    """A future is not: it runs whether or not it is awaited."""
    return isawaitable(result) and not hasattr(result, "add_done_callback")
