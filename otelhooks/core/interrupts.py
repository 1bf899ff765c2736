"""Telling an interrupt from a failure of the code that it lands in.

An interrupt is an exception that comes from outside the running code. A signal handler raises it,
as for a job's time-out, or another thread sends it. It is the program's own, and can land on any
line of ours. So wherever we swallow exceptions, we `let_through` these first.
"""

import _signal  # type: ignore[import-not-found]
import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator
from itertools import pairwise
from opcode import opmap
from types import CodeType, FrameType, TracebackType
from typing import Any

_RAISING = {opmap.get(name) for name in ("RAISE_VARARGS", "RERAISE", "SEND", "YIELD_VALUE")}
"""The instructions of `raise`, and those of `await` and `yield`, which pass an exception on."""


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

    A subscriber may put a time limit on itself, with a handler that it removes afterwards. That is
    its own failure, so `in_subscriber` only a handler that is still set counts.
    """
    if error is None or (step := error.__traceback__) is None:
        return False
    if isinstance(error, KeyboardInterrupt):  # Python's own handler has no frame.
        return True
    frames = []
    while step.tb_next is not None:
        step = step.tb_next
        frames.append(step.tb_frame)
    if _was_sent_by_a_thread(error, step):
        return True
    if not frames:
        return False
    handlers = signal_handlers()
    return any(
        frame.f_code in handlers or (not in_subscriber and _was_given_a_signal(frame))
        for frame in frames
    )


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
        is_interrupted = is_interrupted or _was_given_a_signal(newest)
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


def _was_given_a_signal(frame: FrameType) -> bool:
    """Whether `frame` is that of a handler, even one that has since removed itself.

    Python calls a handler with the signal's number and the frame that it has interrupted.
    """
    names, rest, _, values = inspect.getargvalues(frame)
    more = values.get(rest or "")
    given = [*map(values.get, names), *(more if type(more) is tuple else ())]
    return any(type(a) is int and type(b) is FrameType for a, b in pairwise(given))


def _was_sent_by_a_thread(error: BaseException, origin: TracebackType) -> bool:
    """Whether `error` came by `PyThreadState_SetAsyncExc`, as rq's time-out does without signals.

    It then starts at no `raise` statement, and is what its class gives for no arguments. Errors of
    C code start there too, but are the standard library's or have a message.
    """
    kind = type(error)
    if kind.__module__.partition(".")[0] in sys.stdlib_module_names:
        return False
    if origin.tb_frame.f_code.co_code[origin.tb_lasti] in _RAISING:
        return False
    try:
        return kind().args == error.args
    except TypeError:
        return False
