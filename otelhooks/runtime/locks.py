"""Releases the locks of `import` and `logging.getLogger` for the last flush.

A signal can stop a thread while it holds one. That thread then waits for the flush, which needs
both to make its first request, and so would run out of time.

A log handler's lock stays held. Another thread could repeat a half-done write or rollover.
"""

import _imp
import logging
from contextlib import ExitStack

from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress


@contained
def release_held(if_we_survive: ExitStack) -> None:
    """Release those that this thread holds. Closing `if_we_survive` takes them back."""
    of_loggers = vars(logging)["_lock"]
    for release, acquire in (
        (_imp.release_lock, _imp.acquire_lock),
        (of_loggers.release, of_loggers.acquire),
    ):
        with suppress(RuntimeError):  # This thread doesn't hold it, or no longer does.
            while True:  # It may hold it several times over.
                release()
                if_we_survive.callback(acquire)
