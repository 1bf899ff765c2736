"""Subscribers that contain other work, as pluggy's do. Their clock stops while that work runs."""

import threading
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from types import GeneratorType
from typing import Any

from otelhooks.core.blocks import Steps, block
from otelhooks.core.probes import LibrarySubscriberCall

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

Start = Callable[[], LibrarySubscriberCall | None]
Fail = Callable[[LibrarySubscriberCall, BaseException], None]


class _Running(threading.local):
    timer: LibrarySubscriberCall | None = None


_running = _Running()
_NOTHING_TO_PAUSE = nullcontext()


def nested() -> AbstractContextManager[object]:
    """A block whose time does not belong to the subscriber that is running, if one is."""
    return _NOTHING_TO_PAUSE if _running.timer is None else _paused(_running.timer)


@block
def _paused(timer: LibrarySubscriberCall) -> Steps[None]:
    _running.timer = None
    timer.pause()
    yield
    timer.resume()
    _running.timer = timer


def call(start: Start, fail: Fail, function: Any, _: object, args: Any, kwargs: Any) -> Any:
    """Time a call of `function`, less any `nested` blocks in it."""
    timer, outer = None, _running.timer
    try:
        try:
            if (timer := start()) is None:
                return function(*args, **kwargs)
            _running.timer = timer
            result = function(*args, **kwargs)
        except BaseException as error:
            if timer is not None:
                fail(timer, error)
            raise
        _running.timer = outer
        timer.returned()
        return result
    except BaseException:  # An interrupt may have landed in our own lines.
        _running.timer = outer
        if timer is not None:
            timer.end("cancelled")
        raise


def around(start: Start, fail: Fail, function: Any, _: object, args: Any, kwargs: Any) -> Any:
    """Time the generator that `function` returns, less the time for which it is suspended."""
    result = function(*args, **kwargs)
    timer = start() if type(result) is GeneratorType else None
    return result if timer is None else _TimedGenerator(result, timer, fail)


class _TimedGenerator:
    """Passes for a generator, and times it only while it runs."""

    def __init__(
        self, generator: Generator[Any, Any, Any], timer: LibrarySubscriberCall, fail: Fail
    ) -> None:
        self._generator, self._timer, self._fail = generator, timer, fail

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)

    def __next__(self) -> Any:
        return self._run(self._generator.send, None)

    def send(self, value: object) -> Any:
        self._timer.resume()
        return self._run(self._generator.send, value)

    def throw(self, error: BaseException) -> Any:
        self._timer.resume()
        return self._run(self._generator.throw, error)

    def _run(self, step: Callable[[Any], Any], value: object) -> Any:
        timer = self._timer
        outer = _running.timer
        try:
            _running.timer = timer
            yielded = step(value)
            _running.timer = outer
            timer.step_aside()
            timer.pause()
            return yielded
        except BaseException as error:
            _running.timer = outer
            timer.returned() if isinstance(error, StopIteration) else self._fail(timer, error)
            raise
