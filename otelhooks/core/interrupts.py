"""Telling an interrupt from a failure of the code that it lands in.

An interrupt is an exception that comes from outside the running code. A signal handler raises it,
as for a job's time-out, or another thread sends it. It is the program's own, and can land on any
line of ours. So wherever we swallow exceptions, we `let_through` these first.
"""

import _signal  # type: ignore[import-not-found]
import contextlib
import functools
import inspect
from collections.abc import Iterator
from itertools import pairwise
from opcode import opmap
from types import CodeType, FrameType
from typing import Any

_RAISING = {opmap.get(name) for name in ("RAISE_VARARGS", "RERAISE", "SEND", "YIELD_VALUE")}
"""The instructions of `raise`, and those of `await` and `yield`, which pass an exception on."""
_SENT_BY_THREADS = ("JobTimeoutException", "TimeoutException")
"""What rq and stopit send by `PyThreadState_SetAsyncExc`. It leaves no frame to know it by."""
_SETS_AN_ALARM = {"alarm", "setitimer"}


def let_through(error: BaseException) -> None:
    """Raise `error` again if it is an interrupt. Call it first in an `except` block."""
    if is_interrupt(error):
        raise error


class suppress(contextlib.suppress):
    """`contextlib.suppress`, except that it lets an interrupt through."""

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        return bool(super().__exit__(kind, error, traceback) and not is_interrupt(error))


def is_interrupt(error: BaseException | None, *, in_subscriber: bool = False) -> bool:
    """Whether `error` came from a signal handler, or from another thread.

    A subscriber may put a time limit on itself, which is its own failure. So `in_subscriber`, a
    handler counts only if it is still set, and the subscriber has set no alarm.
    """
    if error is None or (step := error.__traceback__) is None:
        return False
    if isinstance(error, KeyboardInterrupt):  # Python's own handler has no frame.
        return True
    while step.tb_next is not None:
        step = step.tb_next
        if _is_of_a_handler(step.tb_frame, must_be_set=in_subscriber):
            return True
        if in_subscriber and not _SETS_AN_ALARM.isdisjoint(step.tb_frame.f_code.co_names):
            return False
    is_raised = step.tb_frame.f_code.co_code[step.tb_lasti] in _RAISING
    return not is_raised and type(error).__name__ in _SENT_BY_THREADS


def cancel_finalizer(value: object) -> None:
    """Call this once `value.__del__` has nothing left to do.

    Python drops an exception that lands in a finalizer. A signal that comes while objects are being
    freed waits for the next Python code, and so lands in one surprisingly often.
    """
    kind: type = type(value)
    value.__class__ = _without_finalizer(kind)


@functools.cache
def _without_finalizer(kind: type) -> type:
    if getattr(kind, "__del__", tuple) is tuple:
        return kind
    # Any built-in that takes no arguments will do, since it runs no Python code.
    return type(kind.__name__, (kind,), {"__del__": tuple, "__module__": kind.__module__})


def interrupted_frames(newest: FrameType | None) -> Iterator[FrameType]:
    """The frames of a stack that wait for a signal handler to return."""
    is_interrupted = False
    while newest is not None:
        if is_interrupted:
            yield newest
        is_interrupted = is_interrupted or _is_of_a_handler(newest)
        newest = newest.f_back


def signal_handlers() -> set[CodeType | None]:
    """The code of each handler that is set."""
    return {_code_of(_signal.getsignal(number)) for number in range(1, _signal.NSIG)}


def _code_of(handler: Any) -> CodeType | None:
    while isinstance(handler, functools.partial):
        handler = handler.func
    if not callable(handler):
        return None
    code = getattr(handler, "__code__", None)
    return code or getattr(type(handler).__call__, "__code__", None)


def _is_of_a_handler(frame: FrameType, must_be_set: bool = False) -> bool:
    """Python calls a handler with the signal's number and the frame that it has interrupted.

    Its code alone doesn't tell, since it may share a decorator with other functions.
    """
    names, rest, _, values = inspect.getargvalues(frame)
    more = values.get(rest or "")
    given = [*map(values.get, names), *(more if type(more) is tuple else ())]
    if any(type(b) is FrameType and isinstance(a, int) for a, b in pairwise(given)):
        return not must_be_set or frame.f_code in signal_handlers()
    has_deleted_some = any(name not in values for name in (*names, rest) if name)
    return (has_deleted_some or FrameType in map(type, given)) and frame.f_code in signal_handlers()
