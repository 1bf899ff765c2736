"""The one timer for a library's own subscribers, which the library goes on calling in its own way.

`Timer.call` is the short way, for a sync subscriber that simply returns. All else is a `TimedCall`.
An interrupt may land on any of our lines, those that report the subscriber's own error too. So
wherever a clock runs, an outer `except` cancels the call if it has not been ended.
"""

import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, Literal, NamedTuple

from otelhooks.core import probes
from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import Emission
from otelhooks.core.faults import internal_error
from otelhooks.core.probes import Clock, Outcome
from otelhooks.core.results import Decision
from otelhooks.core.subscriptions import Subscriber, is_async
from otelhooks.core.text import Private, message_of
from otelhooks.kit.subscribers.steps import SteppedGenerator, awaited_by, each_step_inside
from otelhooks.operations.lifecycle import meaning_of
from otelhooks.patching.proxies import without_overlay

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.


class Verdict(NamedTuple):
    """How one call of a library's subscriber is recorded."""

    outcome: Outcome
    reason: str | None = None
    error: BaseException | None = None

    def __repr__(self) -> str:
        return f"Verdict(outcome={self.outcome!r}, reason={_private(self.reason)!r})"


_ALLOWED = Verdict("allow")

Judge = Callable[[Any, BaseException | None], Verdict | None]
"""Gets what a subscriber returned and what it raised, and knows the library's ways of saying no.

If it returns None, returning counts as `allow` and raising as `usual_verdict` says. It is not asked
about a result that middleware only passes on.
"""

Later = Callable[[Any, Callable[[Any, BaseException | None], None]], bool]
"""Gets a subscriber's result and `end`. If the result stands for work that goes on, such as a
`Deferred`, it arranges for `end(value, error)` to be called when that is done, and returns True."""

Kind = Literal["sync", "async", "generator"]


def usual_verdict(error: BaseException, control_flow: Mapping[str, Outcome]) -> Verdict:
    """What it means that a subscriber has raised `error`, unless a judge says otherwise."""
    if outcome := meaning_of(error, control_flow):
        return Verdict(outcome, message_of(error))
    return Verdict("error", error=error) if isinstance(error, Exception) else Verdict("cancelled")


def _private(reason: str | None) -> Private | None:
    """Most frameworks give the reason to the model, so only its `public` part is exported."""
    return reason if reason is None or isinstance(reason, Private) else Private(reason)


class TimerOptions(NamedTuple):
    """What is unusual about one subscriber. Most are keywords of `Subscribers.timed`."""

    kind: Kind = "sync"
    judge: Judge | None = None
    inner: str | int | None = None
    enforced: bool = True
    fails_open: bool = False
    nests: bool = True
    alone: bool = False
    denials: list[Decision] | None = None
    """Where to note each call that denies or blocks."""
    is_adapter: bool = False
    """The function is the library's, so it keeps any overlay that a seam passes to it."""
    later: Later | None = None


@dataclass(slots=True)
class Timer:
    """How the calls of one subscriber are timed and judged."""

    emission: Emission
    subscriber: Subscriber
    control_flow: Mapping[str, Outcome]
    uncounted: list[Emission] | None = None
    """For an event system: the event, until the first of its subscribers to start counts it."""
    options: TimerOptions = TimerOptions()  # noqa: RUF009

    def call(self, function: Any, _: object, args: Any, kwargs: Any) -> Any:
        """A stand-in's wrapper, for a sync subscriber with no options.

        It does inline what `TimedCall` would, since this runs for each receiver and each token.
        """
        clock = None
        try:
            try:
                if (probe := probes.active) is not None:
                    if self.uncounted:
                        self.uncounted.clear()
                        probe.count(self.emission)
                    clock = probe.call(self.emission, self.subscriber, True)
                result = function(*args, **kwargs)
            except BaseException as error:
                TimedCall(self, args, kwargs).started_with(clock).end(None, error)
                raise
            if result is not None and type(result) in (CoroutineType, AsyncGeneratorType):
                return TimedCall(self, args, kwargs).started_with(clock).follow(result)
            if clock is not None:
                clock.returned()
            return result
        except BaseException:
            if clock is not None:
                clock.end("cancelled")
            raise

    def run(self, function: Any, _: object, args: Any, kwargs: Any) -> Any:
        """A stand-in's wrapper, for any subscriber."""
        return TimedCall(self, args, kwargs).run(function)

    @block
    def timing(self, args: tuple[Any, ...] = ()) -> Steps["TimedCall"]:
        """The block is one call. An error that is among its `args` only passes through."""
        call = TimedCall(self, args, {})
        try:
            call.resume()
            error = yield call
            call.end(None, error)
        except BaseException:  # An interrupt has landed here, or has abandoned this generator.
            call.cancel()
            raise


class _Running(threading.local):
    call: "TimedCall | None" = None
    """The call that `nested` would pause."""


_running = _Running()
_NOTHING_TO_PAUSE = nullcontext()


def nested() -> AbstractContextManager[object]:
    """A block whose time does not belong to the subscriber that is timed `alone`, if one runs."""
    return _NOTHING_TO_PAUSE if _running.call is None else _without(_running.call)


@block
def _without(call: "TimedCall") -> Steps[None]:
    _running.call = None
    call.pause()
    yield
    call.resume()
    _running.call = call


class TimedCall:
    """One call of a library's subscriber. Its clock stops while work that it wraps is running."""

    _clock: Clock | None = None
    _has_started = False
    _has_ended = False
    _called_inner = True
    _inner_errors: tuple[BaseException, ...] = ()

    def __init__(self, timer: Timer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._timer, self._options = timer, timer.options
        self._args, self._kwargs = args, kwargs

    def started_with(self, clock: Clock | None) -> "TimedCall":
        self._clock, self._has_started = clock, True
        return self

    def run(self, function: Any) -> Any:
        """The clock of an async or generator function waits for its first step."""
        try:
            try:
                args, kwargs = self._arguments()
                if self._options.kind == "sync":
                    self.resume()
                result = self._own_work(function, *args, **kwargs)
            except BaseException as error:
                self.end(None, error)
                raise
            return self.follow(result)
        except BaseException:
            self.cancel()
            raise

    def _arguments(self) -> tuple[list[Any], dict[str, Any]]:
        if (at := self._options.inner) is None and not self._options.is_adapter:
            # A method that runs on an overlay may pass `self`. The subscriber gets the real object.
            named = {name: without_overlay(value) for name, value in self._kwargs.items()}
            return list(map(without_overlay, self._args)), named
        args, kwargs = list(self._args), dict(self._kwargs)
        if isinstance(at, str) and at in kwargs:
            kwargs[at] = self._off_the_clock(kwargs[at])
        elif isinstance(at, int) and at < len(args):
            args[at] = self._off_the_clock(args[at])
        return args, kwargs

    def _own_work(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not self._options.alone:
            return function(*args, **kwargs)
        outer = _running.call
        try:
            _running.call = self
            result = function(*args, **kwargs)
            _running.call = outer
            return result
        except BaseException:  # Not `finally`, in which an interrupt could land as well.
            _running.call = outer
            raise

    def follow(self, result: Any) -> Any:
        """End the call, or go on timing the coroutine, generator or work that it has returned."""
        kind, returned = self._options.kind, type(result)
        if returned is CoroutineType or (kind == "async" and issubclass(returned, Coroutine)):
            self._suspend(result)
            return awaited_by(self._await, result)
        if returned is GeneratorType and kind == "generator":
            return SteppedGenerator(result, self._take_step, self._closed)
        # An event system never reads what a subscriber returns, and may give it to the program.
        if returned is AsyncGeneratorType and self._timer.uncounted is None:
            self._suspend(result)
            return each_step_inside(self._async_step, result, self._closed, self.cancel)
        if result is not None and self._ends_later(result):
            # Its span must not stay the current one, but its clock runs on.
            self._suspend(None)
            self.resume()
        else:
            self.end(result, None)
        return result

    def _ends_later(self, result: Any) -> bool:
        try:
            return self._options.later is not None and self._options.later(result, self.end)
        except Exception as fault:  # As `contained` would, without its cost on every call.
            internal_error("the `later` of a library's hook", fault)
            return False

    def awaits(self, awaitable: object) -> None:
        """Stack samples start there while the call is suspended."""
        if self._clock is not None:
            self._clock.awaits(awaitable)

    def _suspend(self, rest: object) -> None:
        """The call goes on in `rest`, which may be started much later, or never."""
        if self._clock is not None:
            self._clock.step_aside()
            self._clock.awaits(rest)
            self._clock.pause()

    async def _await(self, coroutine: Callable[[], Awaitable[Any]]) -> Any:
        try:
            try:
                awaitable = coroutine()
                self.resume()
                if self._clock is not None:
                    self._clock.awaits(awaitable)
                    if not self._options.nests:
                        self._clock.step_aside()
                result = await awaitable
            except BaseException as error:
                self.end(None, error)
                raise
            self.end(result, None)
            return result
        except BaseException:
            self.cancel()
            raise

    def _take_step(self, step: Callable[[Any], Any], value: object) -> Any:
        """Time a generator only while it runs, and not while its consumer does."""
        try:
            try:
                self.resume()
                yielded = self._own_work(step, value)
            except StopIteration as stop:
                self.end(stop.value, None)
                raise
            except BaseException as error:
                self.end(None, error)
                raise
            self._suspend(None)
            return yielded
        except BaseException:
            self.cancel()
            raise

    @block
    def _async_step(self) -> Steps[None]:
        self.resume()
        error = yield
        self.pause()
        if error is not None:
            self.end(None, None if isinstance(error, StopAsyncIteration) else error)

    def _closed(self) -> None:
        self.end(None, None)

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
        self.pause()
        error = yield
        self.resume()
        if error is not None:
            self._inner_errors += (error,)

    def resume(self) -> None:
        """Start the clock, or let it run again after a `pause`."""
        if self._has_started:
            if self._clock is not None:
                self._clock.resume()
            return
        self._has_started, timer = True, self._timer
        if (probe := probes.active) is not None:
            if timer.uncounted:
                timer.uncounted.clear()
                probe.count(timer.emission)
            self._clock = probe.call(timer.emission, timer.subscriber, True)

    def pause(self) -> None:
        if self._clock is not None:
            self._clock.pause()

    def end(self, result: Any, error: BaseException | None) -> None:
        if self._has_ended:
            return
        if not self._has_started:  # Such as an async function that got the wrong arguments.
            self.resume()
        options, verdict = self._options, self._verdict(result, error)
        if verdict is not _ALLOWED:
            outcome, reason = verdict.outcome, _private(verdict.reason)
            if options.denials is not None and outcome in ("deny", "block"):
                options.denials.append(Decision(outcome, None, reason, self._timer.subscriber.name))
            if self._clock is not None:
                how = {"enforced": options.enforced, "fails_open": options.fails_open}
                self._clock.end(outcome, verdict.error, reason, **how)
        elif self._clock is not None:
            self._clock.returned()
        # An error's traceback may hold this object, which must then hold nothing of the program's.
        self._clock, self._args, self._kwargs, self._inner_errors = None, (), {}, ()
        self._has_ended = True

    def cancel(self) -> None:
        if self._clock is not None:
            self._clock.end("cancelled")

    def _verdict(self, result: Any, error: BaseException | None) -> Verdict:
        if error is None:
            if self._called_inner and self._options.inner is not None:
                return _ALLOWED
        elif isinstance(error, Exception) or self._timer.uncounted is not None:
            # An error hook may raise the error that it was given, which is no failure of its own.
            # In an event system that holds for a cancellation too, or each teardown would get a
            # span whenever a client hangs up.
            given = (*self._args, *self._kwargs.values(), *self._inner_errors)
            if any(error is each for each in given):
                return _ALLOWED
        if self._options.judge is not None:
            try:
                if verdict := self._options.judge(result, error):
                    return verdict
            except Exception as fault:  # As `contained` would, without its cost on every call.
                internal_error("the judge of a library's hook", fault)
        if error is not None:
            return usual_verdict(error, self._timer.control_flow)
        return _ALLOWED if self._called_inner else Verdict("deny")
