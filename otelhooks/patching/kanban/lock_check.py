"""Keeps our reads from deadlocking a store whose lock is held by the very code that called it."""

import asyncio
import inspect
import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from otelhooks.patching.engine import Missing

PATIENCE = 1.0

_LOCKS = (type(threading.Lock()), asyncio.Lock)
_known_to_be_held: set[tuple[type, str, str]] = set()


async def wait_until_readable(store: object, reader: Any, method: str) -> None:
    """Wait for the store's locks that `reader` may take, and raise `Missing` if one stays held.

    A plain lock doesn't say who holds it, so one that stays held is taken to be our caller's.
    """
    for name, lock in list(getattr(store, "__dict__", {}).items()):
        if isinstance(lock, _LOCKS) and lock.locked() and _may_take(type(store), reader, name):
            case = (type(store), method, name)
            if case in _known_to_be_held or not await _comes_free(lock):
                _known_to_be_held.add(case)
                raise Missing(f"its caller holds {name}; name that caller under move or bulk")


async def _comes_free(lock: Any) -> bool:
    if isinstance(lock, asyncio.Lock):
        try:
            await asyncio.wait_for(lock.acquire(), PATIENCE)
        except TimeoutError:
            return False
    elif not lock.acquire(timeout=PATIENCE):
        return False
    lock.release()
    return True


def _may_take(store_class: type, reader: Any, lock_name: str) -> bool:
    return lock_name in _names_used(store_class, getattr(reader, "__func__", reader))


@lru_cache(maxsize=256)
def _names_used(store_class: type, function: Any) -> frozenset[str]:
    """The names that `function`, its decorators and the methods that it calls refer to."""
    names: set[str] = set()
    unread = [function]
    while unread:
        new = set(_own_names(unread.pop())) - names
        names |= new
        unread += [inspect.getattr_static(store_class, name, None) for name in new]
    return frozenset(names)


def _own_names(function: Any) -> Iterator[str]:
    while function is not None:
        yield from getattr(getattr(function, "__code__", None), "co_names", ())
        function = getattr(function, "__wrapped__", None)
