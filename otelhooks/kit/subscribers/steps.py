"""Coroutines and generators that pass for a subscriber's, and tell the timer of each step."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from otelhooks.core.interrupts import cancel_finalizer
from otelhooks.operations.streams import async_yield_from
from otelhooks.patching.proxies import Overlay

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

Step = Callable[[], AbstractContextManager[object]]


def awaited_by(follow: Callable[..., Any], coroutine: Any) -> Any:
    """The coroutine `follow(take)`, under the name of `coroutine`, which `take()` returns."""
    ours = follow(_Unstarted(coroutine).take)
    ours.__name__ = getattr(coroutine, "__name__", ours.__name__)
    ours.__qualname__ = getattr(coroutine, "__qualname__", ours.__qualname__)
    return ours


class _Unstarted:
    """Closes the subscriber's coroutine if it is never taken.

    If ours is cancelled before it starts, Python would warn that this one was never awaited.
    """

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self._coroutine = coroutine

    def take(self) -> Coroutine[Any, Any, Any]:
        cancel_finalizer(self)
        return self._coroutine

    def __del__(self) -> None:
        if hasattr(self, "_coroutine"):  # An interrupt may have cut `__init__` short.
            self._coroutine.close()


class SteppedGenerator(Overlay):
    """An overlay of a generator, which runs each step as `take_step(method, value)`."""

    def __init__(
        self,
        generator: Generator[Any, Any, Any],
        take_step: Callable[[Callable[[Any], Any], Any], Any],
        on_close: Callable[[], object],
    ) -> None:
        super().__init__(generator, _take_step=take_step, _on_close=on_close)

    def __iter__(self) -> "SteppedGenerator":
        return self

    def __next__(self) -> Any:
        return self._take_step(self._target.send, None)

    def send(self, value: object) -> Any:
        return self._take_step(self._target.send, value)

    def throw(self, *error: Any) -> Any:
        return self._take_step(lambda given: self._target.throw(*given), error)

    def close(self) -> Any:
        result = self._target.close()
        self._on_close()
        return result


def each_step_inside(
    step: Step,
    source: Any,
    on_close: Callable[[], object] = lambda: None,
    on_exception: Callable[[], object] = lambda: None,
) -> AsyncGenerator[Any, Any]:
    """An async generator that passes on all of `source`, which may be any async iterator.

    `on_exception` is called outside the block, so it also hears of an interrupt in `step` itself.
    """

    async def start() -> _Stepped:
        return _Stepped(step, source, on_close, on_exception)

    return async_yield_from(start)()


class _Stepped(NamedTuple):
    step: Step
    source: Any
    on_close: Callable[[], object]
    on_exception: Callable[[], object]

    def asend(self, value: object) -> Any:
        if value is None:
            return self._inside(anext, self.source)
        return self._inside(self.source.asend, value)

    def athrow(self, error: BaseException) -> Any:
        return self._inside(self.source.athrow, error)

    async def aclose(self) -> None:
        if hasattr(self.source, "aclose"):
            await self._inside(self.source.aclose)
        self.on_close()

    async def _inside(self, method: Callable[..., Any], *args: object) -> Any:
        try:
            with self.step():
                return await method(*args)
        except BaseException:
            self.on_exception()
            raise
