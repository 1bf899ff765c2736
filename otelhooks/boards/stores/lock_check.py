"""Keeps our reads from deadlocking a store whose lock is held by the very code that called it.

A plain lock doesn't say who holds it. So we wait for it, and if it stays held we don't read. A lock
of an unknown kind can't even be waited for, so another thread tries the getter first. The same goes
for a pool with no connection left, since the caller may hold the last.
"""

import inspect
import operator
import sys
import traceback
from collections.abc import Callable, Hashable
from contextvars import copy_context
from functools import partial
from itertools import compress, starmap
from typing import Any

from otelhooks.boards.libraries import libraries
from otelhooks.boards.stores.lock_search import Place, places_for
from otelhooks.core import loops
from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress
from otelhooks.patching.engine import Missing
from otelhooks.patching.introspect import is_coroutine_function
from otelhooks.runtime.process import threads

PATIENCE = 1.0

_MOST_HALVINGS = 10
_MOST_HALVINGS_OF_A_TRIAL = 4
_MOST_AHEAD = 30
_MOST_STUCK = 30


class LockCheck:
    """What the calls under one patch have learnt of their stores' locks."""

    def __init__(self) -> None:
        self._places: dict[tuple[type, Any], list[Place]] = {}
        self._time_outs: dict[Hashable, int] = {}
        """For each chain of callers, how many times in a row the lock stayed held."""
        self._stuck: list[threads.Wakeup] = []
        """One for each trial that we gave up on, notified when it ends."""

    def places(self, store: object, getter: Any) -> list[Place]:
        key = (type(store), getattr(getter, "__func__", None) or getter.__name__)
        if key not in self._places:
            self._places[key] = contained(places_for)(store, getter) or []
        return self._places[key]

    async def read(
        self, store: object, getter: Any, call: Callable[[], Any], task_id: object, calls: int
    ) -> Any:
        """Make the `call` of `getter`, or raise `Missing` if a lock that it may take stays held.

        `calls` are running.
        """
        places = self.places(store, getter)
        for place in places:
            for lock in place.locks(store, task_id):
                can_wait = not _is_async(lock) or is_coroutine_function(getter)
                if can_wait and not _is_free(lock) and not await self._comes_free(lock, calls):
                    name = place.path[-1]
                    raise Missing(f"its caller holds {name}; name that caller under move or bulk")
        found = (place.unknown_lock(store) for place in places)
        is_reentrant, is_exhausted = libraries().is_a_file_lock, libraries().is_exhausted_pool
        unknown = [x for x in found if x is not None and not (is_reentrant(x) and x.is_locked)]
        may_wait = unknown or any(is_exhausted(p.path[-1], p.value(store)) for p in places)
        if may_wait and is_coroutine_function(getter):
            if not all(map(_is_async, unknown)):
                raise Missing("its async getter takes a blocking lock, which could hang the loop")
            with suppress(loops.TimedOut):
                return await loops.within(PATIENCE * min(calls, _MOST_AHEAD), call())
        elif not may_wait or self._returns_elsewhere(call):
            result = call()
            return await result if inspect.isawaitable(result) else result
        wanted = "a lock" if unknown else "a pool's connection"
        raise Missing(
            f"its getter waits for {wanted}; name the caller that holds it under move or bulk"
        )

    def _returns_elsewhere(self, call: Callable[[], Any]) -> bool:
        """Whether the call ends in another thread, which shows that ours doesn't hold its lock.

        Its result is of no use: a getter may depend on its thread, as some connections do.
        """

        def trial() -> None:
            with suppress(Exception):
                call()
            ended.notify()

        ended, callers = threads.Wakeup(), _callers()
        self._stuck = [each for each in self._stuck if not each.wait(0)]
        if len(self._stuck) >= _MOST_STUCK or not threads.start(partial(copy_context().run, trial)):
            return False
        time_outs = self._time_outs.pop(callers, 0)
        if ended.wait(PATIENCE * 0.5**time_outs):
            return True
        self._stuck.append(ended)
        self._time_outs[callers] = min(time_outs + 1, _MOST_HALVINGS_OF_A_TRIAL)
        return False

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
        # Some async semaphores have a `value` in place of `locked`.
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
