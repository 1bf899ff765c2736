"""Timing a subscriber's coroutine, from when it starts. That may be much later, or never."""

from collections.abc import Coroutine
from typing import Any

from otelhooks.core.interrupts import cancel_finalizer
from otelhooks.kit.systems.own_time import Fail, Start

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.


def followed(
    coroutine: Any, start: Start, fail: Fail, nests: bool = True
) -> Coroutine[Any, Any, Any]:
    """A coroutine of the same name, which awaits `coroutine`.

    Unless it `nests`, its span is never the current one.
    """
    ours: Any = _follow(_Held(coroutine), start, fail, nests)
    ours.__name__, ours.__qualname__ = coroutine.__name__, coroutine.__qualname__
    return ours  # type: ignore[no-any-return]


class _Held:
    """Closes the subscriber's coroutine when dropped.

    If our wrapper is cancelled before it starts, Python would warn that this was never awaited.
    """

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self.coroutine = coroutine

    def __del__(self) -> None:
        if hasattr(self, "coroutine"):  # An interrupt may have cut `__init__` short.
            self.coroutine.close()


async def _follow(held: _Held, start: Start, fail: Fail, nests: bool) -> Any:
    timer = None
    cancel_finalizer(held)
    try:
        try:
            if (timer := start()) is None:
                return await held.coroutine
            timer.awaits(held.coroutine)
            if not nests:
                timer.step_aside()
            result = await held.coroutine
        except BaseException as error:
            if timer is not None:
                fail(timer, error)
            raise
        timer.returned()
        return result
    except BaseException:  # An interrupt may have landed in our own lines.
        if timer is not None:
            timer.end("cancelled")
        raise
