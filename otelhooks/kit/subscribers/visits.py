"""Times a stack of middleware, so that each moment of a request belongs to one layer at most.

A request makes a `Visit` to each layer. Whenever control passes to another layer, or to the view,
the clock of the visit that it leaves is paused. A context variable says which visit that is.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar, Token
from functools import partial
from types import CoroutineType
from typing import Any

from otelhooks.core import probes
from otelhooks.core.interrupts import let_through
from otelhooks.core.probes import Clock
from otelhooks.kit.subscribers.steps import awaited_by
from otelhooks.kit.subscribers.timer import TimedCall, Timer

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

MAX_ERRORS = 16
"""How many a visit keeps. A layer that polls `receive` has a time-out at each poll, for hours."""


class Layer:
    """One layer of a stack. One with no timer, such as the view, only pauses the others."""

    outer: "Layer | None" = None
    """The next timed layer outwards. A layer that has none counts the requests."""

    def __init__(self, timer: Timer | None = None, inner: "Layer | None" = None) -> None:
        self.timer, self.inner = timer, inner
        self.by_request: dict[int, Visit] = {}
        while timer is not None and inner is not None and inner.outer is None:
            inner.outer, inner = self, inner.inner

    def call(self, function: Any, _: object, args: Any, kwargs: Any) -> Any:
        """A stand-in's wrapper, for a layer that takes a request and returns a response."""
        outer, visit, request = current(), Visit(self), id(args[0] if args else None)
        if outer is NOBODY and self.outer is not None:
            # It may have passed the request to a thread, which has none of its context.
            outer = self.outer.by_request.get(request, outer)
        token = None
        try:
            try:
                outer.leave()
                token = _current.set(visit)
                self.by_request[request] = visit
                visit.start()
                result = function(*args, **kwargs)
            except BaseException as error:
                outer.note(error, is_own=False)
                visit.end(error)
                raise
            else:
                if type(result) is CoroutineType:
                    visit.leave()
                    return awaited_by(partial(visit.turn, is_main=True), result)
                visit.end(None)
                return result
            finally:
                self.by_request.pop(request, None)
                _reset(token)
                outer.enter()
        except BaseException:  # An interrupt may have cut any of that short.
            visit.cancel()
            self.by_request.pop(request, None)
            _reset(token)
            raise


class Visit:
    """One request's time in one layer."""

    _clock: Clock | None = None
    _has_started = False
    _busy = 1
    """How many tasks or threads are in the layer's own code. The clock runs while there is one."""
    _errors: tuple[tuple[BaseException, bool], ...] = ()
    """The last errors to cross the layer's edge, and whether each came from the layer itself."""
    _awaitable: object = None

    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    def start(self) -> None:
        self._has_started = True
        if (timer := self.layer.timer) is not None and (probe := probes.active) is not None:
            if self.layer.outer is None:
                probe.count(timer.emission)
            self._clock = probe.call(timer.emission, timer.subscriber, True)

    def leave(self) -> None:
        if (clock := self._clock) is not None:
            self._busy -= 1
            if self._busy == 0:
                clock.step_aside()  # The view's current span is as it would be without us.
                clock.pause()

    def enter(self) -> None:
        if (clock := self._clock) is not None:
            self._busy += 1
            if self._busy == 1:
                clock.resume()

    async def turn(
        self, function: Callable[..., Awaitable[Any]], /, *args: Any, is_main: bool = False
    ) -> Any:
        """Await `function(*args)` on this visit's clock, while the current visit's is paused.

        The visit ends when its main turn does. Others come in between, from `call_back`.
        """
        outer, token = current(), None
        try:
            try:
                outer.leave()
                token = _current.set(self)
                if self._has_started:
                    self.enter()
                else:
                    self.start()
                awaitable = function(*args)
                if self._clock is not None:
                    self._awaitable = awaitable if is_main else self._awaitable
                    self._clock.awaits(awaitable)
                result = await awaitable
            except BaseException as error:
                outer.note(error, is_own=False)
                if is_main:
                    self.end(error)
                else:
                    self.note(error, is_own=True)
                raise
            else:
                if is_main:
                    self.end(None)
                return result
            finally:
                if not is_main and self._clock is not None:
                    self._clock.awaits(self._awaitable)
                    self.leave()
                _reset(token)
                outer.enter()
        except BaseException:  # An interrupt may have cut any of that short.
            if is_main:
                self.cancel()
            _reset(token)
            raise

    def call_back(self, function: Any, _: object, args: Any, kwargs: Any) -> Awaitable[Any]:
        """A stand-in's wrapper, for an async function that this layer has given to an inner one."""
        return self.turn(partial(function, **kwargs) if kwargs else function, *args)

    def note(self, error: BaseException, is_own: bool) -> None:
        if self._clock is not None:
            self._errors = (*self._errors[1 - MAX_ERRORS :], (error, is_own))

    def end(self, error: BaseException | None) -> None:
        if (clock := self._clock) is None or (timer := self.layer.timer) is None:
            return
        if error is None or not self._is_own(error):
            clock.returned()
        else:
            TimedCall(timer, (), {}).started_with(clock).end(None, error)
        # A task that the request has started keeps this visit, which must then keep nothing.
        self._clock, self._errors, self._awaitable = None, (), None

    def cancel(self) -> None:
        if self._clock is not None:
            self._clock.end("cancelled")
            self._clock, self._errors, self._awaitable = None, (), None

    def _is_own(self, error: BaseException) -> bool:
        """An error that only passes through, even in a task group, is no failure of this layer."""
        for seen, is_own in self._errors:
            if seen is error:
                return is_own
        if isinstance(error, BaseExceptionGroup):
            return any(map(self._is_own, error.exceptions))
        return True


NOBODY = Visit(Layer())
"""The server's time, before the first layer."""
NOBODY.start()

_current: ContextVar[Visit] = ContextVar("otelhooks_layer", default=NOBODY)
current = _current.get


def _reset(token: Token[Visit] | None) -> None:
    try:
        if token is not None:
            _current.reset(token)
    except (RuntimeError, ValueError) as error:
        # It is reset already, or the collector is closing an abandoned coroutine somewhere else.
        let_through(error)
