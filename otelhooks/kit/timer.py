"""Timing a library's own subscriber, which the library goes on calling in its own way."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping
from types import AsyncGeneratorType, CoroutineType
from typing import Any, NamedTuple, Self

from otelhooks.core import probes
from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import Emission
from otelhooks.core.faults import internal_error
from otelhooks.core.probes import LibrarySubscriberCall, Outcome
from otelhooks.core.subscriptions import Subscriber, is_async
from otelhooks.core.text import Private, message_of
from otelhooks.kit.steps import each_step_inside
from otelhooks.operations.lifecycle import meaning_of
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


_ALLOWED = Verdict("allow")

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

    def run(self, function: Any, _: object, args: Any, kwargs: Any) -> Any:
        return Call(self, args, kwargs).run(function)

    def conclude(
        self,
        timer: LibrarySubscriberCall,
        args: Any,
        kwargs: Any,
        result: Any,
        error: BaseException | None,
    ) -> Any:
        """Judge a call that `Probe.token_runner` has made. Returns what the library gets."""
        call = Call(self, args, kwargs).timed_by(timer)
        return call.follow(result) if error is None else call.end(None, error)


def timed(function: Callable[..., Any], timing: Timing, as_async: bool) -> Callable[..., Any]:
    """A stand-in for `function`, sync or async as that is, whose calls get a span and a metric."""
    if not as_async:
        return StandIn(function, timing.run)

    async def arun(*args: Any, **kwargs: Any) -> Any:
        call = Call(timing, args, kwargs)
        return await call.arun(call.begin, function)

    return functools.wraps(function)(arun)


class Call:
    """One call of a library's subscriber. Its clock stops while work that it wraps is running.

    An interrupt may land on any of our lines, those that report the subscriber's own error too. So
    wherever the clock runs, an outer `except` cancels the call if it has not been ended.
    """

    _timer: LibrarySubscriberCall | None = None
    _called_inner = True
    _inner_errors: tuple[BaseException, ...] = ()

    def __init__(self, timing: Timing, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._timing, self._args, self._kwargs = timing, args, kwargs

    def run(self, function: Any) -> Any:
        try:
            try:
                result = self.begin(function)
            except BaseException as error:
                self.end(None, error)
                raise
            return self.follow(result)
        except BaseException:
            self._cancel()
            raise

    async def arun(self, begin: Callable[[Any], Awaitable[Any]], subject: Any) -> Any:
        try:
            try:
                awaitable = begin(subject)
                if self._timer is not None:
                    self._timer.awaits(awaitable)
                result = await awaitable
            except BaseException as error:
                self.end(None, error)
                raise
            self.end(result, None)
            return result
        except BaseException:
            self._cancel()
            raise

    def begin(self, function: Any) -> Any:
        """Start the clock, and call `function`."""
        timing, args, kwargs = self._timing, self._args, self._kwargs
        if (probe := probes.active) is not None:
            self._timer = probe.library_call(timing.emission, timing.subscriber)
            self.timed_by(self._timer)
        if (at := timing.inner) is None:
            return function(*args, **kwargs)
        if isinstance(at, str) and at in kwargs:
            kwargs = {**kwargs, at: self._off_the_clock(kwargs[at])}
        elif isinstance(at, int) and at < len(args):
            args = (*args[:at], self._off_the_clock(args[at]), *args[at + 1 :])
        return function(*args, **kwargs)

    def timed_by(self, timer: LibrarySubscriberCall | None) -> Self:
        self._timer = timer
        if timer is not None:
            timer.enforced, timer.fails_open = self._timing.enforced, self._timing.fails_open
        return self

    def follow(self, result: Any) -> Any:
        """End the call, or go on timing the coroutine or async generator that it has returned."""
        if not isinstance(result, CoroutineType | AsyncGeneratorType):
            self.end(result, None)
            return result
        # The clock waits until `result` is started, which may be much later, or never.
        if self._timer is not None:
            self._timer.step_aside()
            self._timer.awaits(result)
        self._pause()
        if isinstance(result, CoroutineType):
            return self.arun(self._resumed, result)
        return each_step_inside(self._step, result, lambda: self.end(None, None), self._cancel)

    def _resumed(self, coroutine: Awaitable[Any]) -> Awaitable[Any]:
        self._resume()
        return coroutine

    @block
    def _step(self) -> Steps[None]:
        """Time an async generator only while it runs, and not while its consumer does."""
        self._resume()
        error = yield
        self._pause()
        if error is not None:
            self.end(None, None if isinstance(error, StopAsyncIteration) else error)

    def _off_the_clock(self, inner: Any) -> Any:
        """Wrap the handler or stream that middleware is given, to stop the clock while it runs."""
        if not callable(inner):
            return each_step_inside(self._inner_running, aiter(inner))
        self._called_inner = False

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
            self._inner_errors += (error,)

    def _pause(self) -> None:
        if self._timer is not None:
            self._timer.pause()

    def _resume(self) -> None:
        if self._timer is not None:
            self._timer.resume()

    def end(self, result: Any, error: BaseException | None) -> None:
        verdict = self._verdict(result, error)
        if (timer := self._timer) is not None:
            if verdict is _ALLOWED:
                timer.returned()
            else:
                timer.end(verdict.outcome, verdict.error, verdict._private_reason())
        # An error's traceback may hold this object, which must then hold nothing of the program's.
        self._timer, self._args, self._kwargs, self._inner_errors = None, (), {}, ()

    def _cancel(self) -> None:
        if self._timer is not None:
            self._timer.end("cancelled")

    def _verdict(self, result: Any, error: BaseException | None) -> Verdict:
        if error is None:
            if self._called_inner and self._timing.inner is not None:
                return _ALLOWED
        elif isinstance(error, Exception):
            # An error hook may raise the error that it was given, which is no failure of its own.
            given = (*self._args, *self._kwargs.values(), *self._inner_errors)
            if any(error is each for each in given):
                return _ALLOWED
        if (judge := self._timing.judge) is not None:
            try:
                if verdict := judge(result, error):
                    return verdict
            except Exception as fault:  # As `contained` would, without its cost on every call.
                internal_error("the judge of a library's hook", fault)
        if error is None:
            return _ALLOWED if self._called_inner else Verdict("deny")
        if outcome := meaning_of(error, self._timing.control_flow):
            return Verdict(outcome, message_of(error))
        is_crash = isinstance(error, Exception)
        return Verdict("error", error=error) if is_crash else Verdict("cancelled")
