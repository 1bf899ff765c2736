"""Keeps our reads from deadlocking a store whose lock is held by the very code that called it.

A plain lock doesn't say who holds it. So we wait for it, and if it stays held we don't read.
"""

import operator
import sys
import traceback
from collections.abc import Hashable
from itertools import compress, starmap
from typing import Any

from otelhooks.core import loops
from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress
from otelhooks.patching.engine import Missing
from otelhooks.patching.introspect import is_coroutine_function
from otelhooks.patching.kanban.stores.lock_search import Place, places_for

PATIENCE = 1.0

_MOST_HALVINGS = 10
_MOST_AHEAD = 30


class LockCheck:
    """What the calls under one patch have learnt of their stores' locks."""

    def __init__(self) -> None:
        self._places: dict[tuple[type, Any], list[Place]] = {}
        self._time_outs: dict[Hashable, int] = {}
        """For each chain of callers, how many times in a row the lock stayed held."""

    async def wait_until_readable(
        self, store: object, getter: Any, task_id: object, calls: int
    ) -> None:
        """Raises `Missing` if a lock that `getter` may take stays held. `calls` are running."""
        key = (type(store), getattr(getter, "__func__", None) or getter.__name__)
        if key not in self._places:
            self._places[key] = contained(places_for)(store, getter) or []
        for place in self._places[key]:
            for lock in place.locks(store, task_id):
                can_wait = not _is_async(lock) or is_coroutine_function(getter)
                if can_wait and not _is_free(lock) and not await self._comes_free(lock, calls):
                    name = place.path[-1]
                    raise Missing(f"its caller holds {name}; name that caller under move or bulk")

    async def _comes_free(self, lock: Any, calls: int) -> bool:
        """Wait for the lock, and say whether it came free.

        Each time-out halves the next wait, so a caller that holds the lock itself is soon not
        delayed.
        """
        if type(lock).__module__ == "_thread" and len(sys._current_frames()) == 1:
            return False  # There is nobody else who could release it.
        callers = _callers()
        time_outs = self._time_outs.pop(callers, 0)
        # A semaphore is there to make calls queue, so we allow for those that may be ahead.
        ahead = min(calls, _MOST_AHEAD) if "Semaphore" in type(lock).__name__ else 1
        if await _wait_for(lock, PATIENCE * ahead * 0.5**time_outs):
            return True
        self._time_outs[callers] = min(time_outs + 1, _MOST_HALVINGS)
        return False


def _is_free(lock: Any) -> bool:
    if _is_async(lock):
        # Trio's and AnyIO's semaphores have a `value` in place of `locked`.
        return not lock.locked() if hasattr(lock, "locked") else getattr(lock, "value", 1) > 0
    return _take_and_release(lock, False)


async def _wait_for(lock: Any, seconds: float) -> bool:
    if not _is_async(lock):
        return _take_and_release(lock, True, seconds)
    with suppress(loops.TimedOut):
        await loops.within(seconds, lock.acquire())
        lock.release()
        return True
    return False


def _take_and_release(lock: Any, *how: object) -> bool:
    """C code calls both, so no signal handler can run in between, with the program's lock held."""
    releases = compress([lock.release], starmap(lock.acquire, [how]))
    return bool([*map(operator.call, releases)])


def _is_async(lock: Any) -> bool:
    return hasattr(lock, "__aenter__")


def _callers() -> Hashable:
    return hash(tuple((f.f_code, line) for f, line in traceback.walk_stack(sys._getframe())))
