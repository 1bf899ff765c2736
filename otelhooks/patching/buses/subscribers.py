"""Timing a library's own subscriber, which the library goes on calling in its own way."""

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from otelhooks.core import probes
from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.core.probes import LibrarySubscriberCall, Outcome
from otelhooks.core.subscriptions import Subscriber, is_async
from otelhooks.core.text import Private, message_of
from otelhooks.operations.wrapped_call import meaning_of
from otelhooks.patching.buses.steps import each_step_inside
from otelhooks.patching.proxies import StandIn


class Verdict(NamedTuple):
    """How one call of a library's subscriber is recorded."""

    outcome: Outcome
    reason: str | None = None
    error: BaseException | None = None

    def __repr__(self) -> str:
        return f"Verdict(outcome={self.outcome!r}, reason={self._private_reason()!r})"

    def _private_reason(self) -> Private | None:
        """Most frameworks give the reason to the model, so only its `public` part is exported."""
        reason = self.reason
        return reason if reason is None or isinstance(reason, Private) else Private(reason)


Judge = Callable[[Any, BaseException | None], Verdict | None]
"""Gets what a subscriber returned and what it raised, and knows the library's ways of saying no.

If it returns None, returning counts as `allow` and raising as `error`. It is not asked about a
result that middleware only passes on.
"""


class Timing(NamedTuple):
    """How the calls of one subscriber are timed and judged."""

    emission: Emission
    subscriber: Subscriber
    judge: Judge | None = None
    enforced: bool = True
    fails_open: bool = False
    inner: str | int | None = None
    """For middleware, the name or position of the argument that runs the next handler."""
    control_flow: Mapping[str, Outcome] = {}

    def start(self) -> LibrarySubscriberCall | None:
        probe = probes.active
        return probe.library_call(self.emission, self.subscriber) if probe else None


def timed(function: Callable[..., Any], timing: Timing, as_async: bool) -> Callable[..., Any]:
    """A stand-in for `function`, sync or async as that is, whose calls get a span and a metric."""

    def run(_: object, __: object, args: Any, kwargs: Any) -> Any:
        call = Call(timing, timing.start(), args, kwargs)
        return call.follow(call.make(function, args, kwargs))

    async def arun(*args: Any, **kwargs: Any) -> Any:
        call = Call(timing, timing.start(), args, kwargs)
        return await call.finish(call.make(function, args, kwargs))

    return functools.wraps(function)(arun) if as_async else StandIn(function, run)


class Call:
    """One call of a library's subscriber. Its clock stops while work that it wraps is running."""

    def __init__(
        self, timing: Timing, timer: LibrarySubscriberCall | None, args: Any, kwargs: Any
    ) -> None:
        self._timing, self._timer = timing, timer
        self._called_inner = timing.inner is None
        # An error hook may re-raise the error that it was given, which is no failure of its own.
        self._passed_on_errors: list[BaseException] = [
            each for each in (*args, *kwargs.values()) if isinstance(each, Exception)
        ]
        if timer is not None:
            timer.enforced, timer.fails_open = timing.enforced, timing.fails_open

    def make(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        at = self._timing.inner
        with self._ending_on_error():
            if isinstance(at, str) and at in kwargs:
                kwargs = {**kwargs, at: self._off_the_clock(kwargs[at])}
            elif isinstance(at, int) and at < len(args):
                args = (*args[:at], self._off_the_clock(args[at]), *args[at + 1 :])
            else:
                self._called_inner = True
            return function(*args, **kwargs)

    def follow(self, result: Any) -> Any:
        """End the call, or go on timing the coroutine or async generator that it has returned."""
        if not (inspect.iscoroutine(result) or inspect.isasyncgen(result)):
            self.end(result, None)
            return result
        if self._timer is not None:
            self._timer.step_aside()
        return self.finish(result) if inspect.iscoroutine(result) else self._in_steps(result)

    async def finish(self, awaitable: Awaitable[Any]) -> Any:
        if self._timer is not None:
            self._timer.awaits(awaitable)
        with self._ending_on_error():
            result = await awaitable
        self.end(result, None)
        return result

    @block
    def _ending_on_error(self) -> Steps[None]:
        if (error := (yield)) is not None:
            self.end(None, error)

    def _in_steps(self, generator: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, Any]:
        """Time an async generator only while it runs, and not while its consumer does."""
        if self._timer is not None:
            self._timer.awaits(generator)
        self._pause()

        @block
        def step() -> Steps[None]:
            self._resume()
            error = yield
            self._pause()
            if error is not None:
                self.end(None, None if isinstance(error, StopAsyncIteration) else error)

        return each_step_inside(step, generator, on_close=lambda: self.end(None, None))

    def _off_the_clock(self, inner: Any) -> Any:
        """Wrap the handler or stream that middleware is given, to stop the clock while it runs."""
        if not callable(inner):
            self._called_inner = True
            return each_step_inside(self._inner_running, aiter(inner))

        async def finish(awaitable: Awaitable[Any]) -> Any:
            with self._inner_running():
                return await awaitable

        def call_inner(*args: Any, **kwargs: Any) -> Any:
            with self._inner_running():
                result = inner(*args, **kwargs)
            if inspect.isasyncgen(result):
                return each_step_inside(self._inner_running, result)
            return finish(result) if inspect.iscoroutine(result) else result

        async def acall_inner(*args: Any, **kwargs: Any) -> Any:
            return await finish(inner(*args, **kwargs))

        return functools.wraps(inner)(acall_inner if is_async(inner) else call_inner)

    @block
    def _inner_running(self) -> Steps[None]:
        self._called_inner = True
        self._pause()
        error = yield
        self._resume()
        if error is not None:
            self._passed_on_errors.append(error)

    def _pause(self) -> None:
        if self._timer is not None:
            self._timer.pause()

    def _resume(self) -> None:
        if self._timer is not None:
            self._timer.resume()

    def end(self, result: Any, error: BaseException | None) -> None:
        timer, self._timer = self._timer, None
        verdict = self._verdict(result, error)
        self._passed_on_errors.clear()
        if timer is not None:
            timer.end(verdict.outcome, verdict.error, verdict._private_reason())

    def _verdict(self, result: Any, error: BaseException | None) -> Verdict:
        if isinstance(error, Exception) and any(error is each for each in self._passed_on_errors):
            return Verdict("allow")
        if error is None and self._called_inner and self._timing.inner is not None:
            return Verdict("allow")
        judge = self._timing.judge
        if judge is not None and (verdict := contained(judge)(result, error)):
            return verdict
        if outcome := meaning_of(error, self._timing.control_flow):
            return Verdict(outcome, message_of(error))
        if error is not None:
            is_crash = isinstance(error, Exception)
            return Verdict("error", error=error) if is_crash else Verdict("cancelled")
        return Verdict("allow" if self._called_inner else "deny")
