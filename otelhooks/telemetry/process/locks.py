"""Releases Python's process-wide locks for the last flush.

A signal can stop a thread while it imports or logs. That thread then waits for the flush, which
imports and logs too, and so each would wait for the other.
"""

import _imp
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress

from otelhooks.core.faults import contained


@contained
def release_held(if_we_survive: ExitStack) -> None:
    """Release those that this thread holds. Closing `if_we_survive` takes them back."""

    def release_fully(release: Callable[[], object], acquire: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # This thread doesn't hold it, or no longer does.
            while True:
                release()
                if_we_survive.callback(acquire)

    release_fully(_imp.release_lock, _imp.acquire_lock)
    handlers = [reference() for reference in vars(logging)["_handlerList"].copy()]
    for lock in (vars(logging)["_lock"], *(getattr(each, "lock", None) for each in handlers)):
        # A plain lock has no owner, so we might release it for another thread.
        if lock is not None and hasattr(lock, "_is_owned"):
            release_fully(lock.release, lock.acquire)
