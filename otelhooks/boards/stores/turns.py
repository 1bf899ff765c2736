"""For `exclusive = true`: the calls under one patch take turns.

Whoever has the turn may be waiting for the store's own lock, which the next caller holds. So if no
call has ended for `PATIENCE`, the next goes ahead without its turn.
"""

import threading
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from otelhooks.core import loops
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.kit.interrupt_safe import always, release_if_held

T = TypeVar("T")

PATIENCE = 2.0


class Turns:
    """One lock for threads, and one for the tasks of each loop."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._ended = 0
        self._of_threads = threading.RLock()
        self._of_tasks: WeakKeyDictionary[object, Any] = WeakKeyDictionary()

    def take(self, call: Callable[[], T]) -> T:
        lock: Any = self._of_threads
        if lock._is_owned():
            return call()

        def wait_and_call() -> T:
            ended = -1
            while ended != self._ended:
                ended = self._ended
                if lock.acquire(timeout=PATIENCE):
                    return call()
            self._warn()
            return call()

        def release() -> None:
            self._ended += lock._is_owned()
            release_if_held(lock)

        return always(wait_and_call, release)

    async def await_and_take(self, call: Callable[[], Awaitable[T]]) -> T:
        lock, ended = self._of_tasks.setdefault(loops.identity(), loops.new_lock()), -1
        while ended != self._ended:
            ended = self._ended
            if await _acquire(lock):
                try:
                    return await call()
                finally:
                    self._ended += 1
                    lock.release()
        self._warn()
        return await call()

    def _warn(self) -> None:
        message = "otelhooks: a call of %s has had its turn for %g s, so the next goes ahead"
        warn_once(self._source, message, self._source, PATIENCE)


async def _acquire(lock: Any) -> bool:
    with suppress(loops.TimedOut):
        await loops.within(PATIENCE, lock.acquire())
        return True
    return False
