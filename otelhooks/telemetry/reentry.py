"""Putting off our calls of the SDK while this thread is already inside it.

A signal handler or a finalizer may fire an event at any moment, also while the code that it
interrupts holds one of the SDK's locks. Those are not re-entrant, so we would wait for ever.

Unlike the waiting room, this is decided for each call, by its stack, once the providers exist.
"""

import os
import sys
from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from types import FrameType
from typing import Any

from otelhooks.core.faults import contained, count_drop
from otelhooks.core.interrupts import let_through
from otelhooks.core.unpatched import at_fork

MAX_PUT_OFF = 10_000

_SDK = os.path.join("opentelemetry", "sdk", "")
_put_off: deque[Callable[[], object]] = deque()
at_fork(after_in_child=_put_off.clear)


def when_safe(work: Callable[..., object], *args: Any) -> None:
    """Do `work` now, or put it off if the caller has interrupted the SDK."""
    if is_inside_the_sdk():
        put_off(work, *args)
        return
    work(*args)
    catch_up()


def is_inside_the_sdk(ours: int = 1) -> bool:
    """We look at the stack, since a flag would miss the program's own calls of the SDK.

    It is quicker if told how many of the nearest callers are `ours`.
    """
    try:
        frame: FrameType | None = sys._getframe(ours + 1)
    except ValueError as error:  # There are no others: C code has called us, as `atexit` does.
        let_through(error)
        return False
    while frame is not None and _SDK not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None


def put_off(work: Callable[..., object], *args: Any) -> None:
    """Do `work` in the caller's context, after our next call of the SDK or at the next flush."""
    if len(_put_off) < MAX_PUT_OFF:
        _put_off.append(partial(copy_context().run, contained(work), *args))
    else:
        count_drop("reentered")


def catch_up(is_last_chance: bool = False) -> None:
    """Do what was put off, if that is safe now. At the last chance, count what is left."""
    if not _put_off:
        return
    is_safe = not is_inside_the_sdk()
    # No more than there are now, since each piece of work may put off another.
    for _ in range(len(_put_off) if is_safe or is_last_chance else 0):
        try:
            work = _put_off.popleft()
        except IndexError:  # Another thread has taken it.
            return
        work() if is_safe else count_drop("reentered")
