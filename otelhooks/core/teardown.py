"""Set-up and teardown of subscribers that have them."""

import atexit
import os
from asyncio import _get_running_loop
from collections.abc import Callable, Coroutine
from inspect import isawaitable
from typing import Any

from otelhooks.core import background
from otelhooks.core.context import context_to_carry
from otelhooks.core.dispatch import on_a_new_loop, run_now
from otelhooks.core.emission import Emission, Policy
from otelhooks.core.faults import warn
from otelhooks.core.interrupts import let_through
from otelhooks.core.subscriptions import Subscriber, Subscription

_end_at_exit: dict[int, tuple[int, Callable[[], object]]] = {}


class HookLoadError(ValueError):
    """Raised by `load_hook`: the metadata is wrong, the version is unsuitable or set-up failed.

    It is a `ValueError`.
    """


async def set_up(
    name: str, step: Callable[[], Any], on_failure: Callable[[], object], awaited: bool
) -> Any:
    try:
        return await _finish(step(), awaited)
    except BaseException as error:
        on_failure()
        if not isinstance(error, Exception):
            raise
        let_through(error)
        raise HookLoadError(f"Can't load {name}: {type(error).__name__}: {error}") from error


async def tear_down(name: str, owner: object, step: Callable[[], object], awaited: bool) -> None:
    """Run `step` now, or after the events that `owner` has yet to hear on this loop."""
    loop = _get_running_loop()
    if loop is not None and id(owner) in background.waiting(loop):
        last = Subscription("teardown", "*", lambda _: step(), Subscriber.of(step), 0, observe=True)
        background.post(loop, Emission("teardown", {}, Policy()), (last,))
        if awaited:
            await background.drain()
        return
    try:
        await _finish(step(), awaited)
    except Exception as error:
        let_through(error)
        warn("otelhooks: the teardown of %s failed", name, error=error)


def until_exit(owner: object, end: Callable[[], object]) -> None:
    """Have `end` called when this process exits, and not when a forked child does."""
    _end_at_exit[id(owner)] = (os.getpid(), end)


def release(owner: object) -> bool:
    """Cancel `until_exit`. Returns False the second time, so that teardown runs once."""
    return _end_at_exit.pop(id(owner), None) is not None


@atexit.register
def finish() -> None:
    """Deliver pending events, and then tear down the subscribers, which have heard them all."""
    background.finish()
    for pid, end in reversed(list(_end_at_exit.values())):
        if pid == os.getpid():
            end()


async def _finish(result: Any, awaited: bool) -> Any:
    if not isawaitable(result):
        return result
    if awaited:
        return await result
    waiting: Coroutine[Any, Any, Any] = on_a_new_loop(result)
    if _get_running_loop() is None:
        return await waiting
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(context_to_carry().run, run_now, waiting).result()
