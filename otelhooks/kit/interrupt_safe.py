"""Cleaning up after a call, even if an interrupt lands in the clean-up itself.

`finally` and `with` don't do that: an exception on their first line skips the rest. These helpers
then run the clean-up again, so it must do no harm the second time.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, TypeVar

from otelhooks.core.interrupts import is_interrupt

P = ParamSpec("P")
T = TypeVar("T")


def always(call: Callable[[], T], clean_up: Callable[[], object]) -> T:
    """Make the call and then clean up, however the call ends."""
    try:
        try:
            return call()
        finally:
            clean_up()
    except BaseException:
        clean_up()
        raise


def despite_an_interrupt(step: Callable[[], object]) -> None:
    """Take a step that must not be left half done."""
    try:
        step()
    except BaseException:
        step()
        raise


def followed_by(
    call: Callable[[], T], then: Callable[[], object], if_unsure: Callable[[], object]
) -> T:
    """Make the call, and `then` if it returns.

    An interrupt or a cancellation leaves it unknown whether the call took effect. Then `if_unsure`
    is called.
    """
    returned: list[T] = []
    try:
        returned.append(call())
        then()
        return returned[0]
    except BaseException as error:
        if returned:
            then()
        elif cuts_short(error):
            if_unsure()
        raise


def cuts_short(error: BaseException) -> bool:
    """Whether `error` stopped a call from outside, as a time-out or a cancellation does."""
    return not isinstance(error, Exception) or is_interrupt(error)


def with_value(variable: ContextVar[Any], value: object, call: Callable[[], T]) -> T:
    """Give a context variable this value for the length of the call."""

    def set_and_call() -> T:
        variable.set(value)
        return call()

    return always(set_and_call, functools.partial(variable.set, variable.get()))


def locked(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], T]:
    """Run a method under its object's `_lock`, which is an `RLock`."""

    @functools.wraps(method)
    def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        lock = self._lock
        if lock._is_owned():
            return method(self, *args, **kwargs)
        try:
            with lock:
                return method(self, *args, **kwargs)
        except BaseException:
            release_if_held(lock)
            raise

    return run


def release_if_held(lock: Any) -> None:
    if lock._is_owned():
        lock.release()
