"""Amrita's own matchers: each is timed, and its control flow is read as a decision."""

import functools
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any

from otelhooks.kit import (
    Decision,
    LibraryEvent,
    Overlay,
    Private,
    Seam,
    Subscribers,
    Verdict,
    holding,
)

_matchers = Subscribers(
    "amrita",
    control_flow={"PassException": "allow", "CancelException": "block", "StepAbortError": "deny"},
)
_CANCELLED = Private("cancel was set", "cancel was set")

_triggering: ContextVar["Trigger | None"] = ContextVar("otelhooks.amrita", default=None)


class Trigger:
    """One call of `trigger_event`, and what its matchers have decided so far."""

    def __init__(self, event: Any, ours: LibraryEvent, propagated: Any) -> None:
        self.raised: BaseException | None = None
        self.denial: Decision | None = None
        self._event, self._ours, self._propagated = event, ours, tuple(propagated)
        self._aborted = False

    async def run_matchers(self, trigger: Callable[[], Awaitable[None]]) -> None:
        try:
            with holding(_triggering, self):
                await trigger()
        except BaseException as error:
            if not self._aborted:
                raise
            self.raised = error  # It is raised again once our observers have heard the event.
        self.denial = self._denial()

    def timed(self, handler: Any) -> Any:
        was_cancelled = self._is_cancelled()

        @functools.wraps(handler)
        # Amrita awaits every handler, even one that doesn't look async.
        async def awaited(**kwargs: Any) -> Any:
            return await handler(**kwargs)

        def judge(_: Any, error: BaseException | None) -> Verdict | None:
            if error is not None:
                return self._judge_exception(error)
            has_cancelled = self._is_cancelled() and not was_cancelled
            return Verdict("deny", _CANCELLED) if has_cancelled else None

        return _matchers.timed(self._ours, awaited, judge, subscriber=handler)

    def _judge_exception(self, error: BaseException) -> Verdict:
        """An exception that the emitter lets through blocks the event. Its class is no secret."""
        verdict = _matchers.verdict_on(error)
        if verdict.outcome in ("error", "cancelled") and isinstance(error, self._propagated):
            verdict, self._aborted = Verdict("block"), True
        elif verdict.outcome == "deny":
            self._aborted = True
        return Verdict(verdict.outcome, Private(error, type(error).__name__), verdict.error)

    def _denial(self) -> Decision | None:
        if self._aborted:
            return self._ours.denials[-1]
        if not self._is_cancelled():  # A later matcher may have taken a cancellation back.
            return None
        cancellations = [each for each in self._ours.denials if each.decision == "deny"]
        return cancellations[-1] if cancellations else Decision("deny", None, _CANCELLED)

    def _is_cancelled(self) -> bool:
        return bool(getattr(self._event, "cancel", False))


class _TimedMatchers:
    """Amrita's live list of matchers, as `_simple_run` uses it, with each function timed."""

    def __init__(self, matchers: list[Any], trigger: Trigger) -> None:
        self._matchers, self._trigger = matchers, trigger

    def __iter__(self) -> Iterator[Any]:
        for each in self._matchers:
            yield Overlay(each, function=self._trigger.timed(each.function), original=each)

    def remove(self, expired: Any) -> None:
        self._matchers.remove(expired.original)


async def _simple_run(wrapped: Any, factory: Any, args: Any, kwargs: Any) -> Any:
    if args and (trigger := _triggering.get()):
        args = (_TimedMatchers(args[0], trigger), *args[1:])
    return await wrapped(*args, **kwargs)


SEAMS = [Seam("amrita_sense.hook.matcher:MatcherFactory", "_simple_run", _simple_run)]
