"""A subscriber that sets something up and later tears it down: a generator or a context manager.

Each half is a call of its own. They may be hours apart, and in different threads.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from otelhooks.kit.subscribers.timer import Timer
from otelhooks.kit.subscribers.users_code import attributes_of
from otelhooks.patching.proxies import Overlay

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.


def in_halves(made: Any, setup: Timer, teardown: Timer) -> Any:
    """An overlay of what such a subscriber has returned, for `contextlib` or a `with` to drive."""
    kind = type(made)
    if kind is GeneratorType:
        return _GeneratorHalves(made, _next=setup, _teardown=teardown)
    if kind is AsyncGeneratorType:
        return _AsyncGeneratorHalves(made, _next=setup, _teardown=teardown)
    if issubclass(kind, AbstractAsyncContextManager):
        return _AsyncManagerHalves(made, _next=setup, _teardown=teardown)
    if issubclass(kind, AbstractContextManager):
        return _ManagerHalves(made, _next=setup, _teardown=teardown)
    return made


class _Halves(Overlay):
    def _take_timer(self) -> Timer:
        timer: Timer = self._next
        vars(self)["_next"] = self._teardown
        return timer

    def _run(self, step: Callable[..., Any], *args: Any) -> Any:
        with self._take_timer().timing(args):
            return step(*args)

    async def _await(self, generator: object, step: Callable[..., Any], *args: Any) -> Any:
        """Stack samples start at `generator`, if any, since Python hides it from what awaits it."""
        with self._take_timer().timing(args) as call:
            awaitable = step(*args)
            call.awaits(generator or awaitable)
            return await awaitable


class _GeneratorHalves(_Halves):
    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return self._run(self._target.__next__)

    def throw(self, *error: Any) -> Any:
        return self._run(self._target.throw, *error)


class _AsyncGeneratorHalves(_Halves):
    def __aiter__(self) -> Any:
        return self

    def __anext__(self) -> Any:
        return self._await(self._target, self._target.__anext__)

    def athrow(self, *error: Any) -> Any:
        return self._await(self._target, self._target.athrow, *error)


class _ManagerHalves(_Halves):
    def __enter__(self) -> Any:
        return self._run(self._target.__enter__)

    def __exit__(self, *error: Any) -> Any:
        return self._run(self._target.__exit__, *error)


class _AsyncManagerHalves(_Halves):
    def __aenter__(self) -> Any:
        return self._await(self._generator(), self._target.__aenter__)

    def __aexit__(self, *error: Any) -> Any:
        return self._await(self._generator(), self._target.__aexit__, *error)

    def _generator(self) -> object:
        """The one behind a manager that `contextlib` has made."""
        found = attributes_of(self._target).get("gen")
        return found if type(found) is AsyncGeneratorType else None
