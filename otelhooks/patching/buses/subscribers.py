"""Timing a library's own subscriber, which the library goes on calling in its own way."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from otelhooks.core import probes
from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.core.probes import Outcome, SubscriberCall
from otelhooks.core.subscriptions import Subscriber, is_async


class Verdict(NamedTuple):
    """How one call of a library's subscriber is recorded."""

    outcome: Outcome
    reason: str | None = None
    error: BaseException | None = None

    def __repr__(self) -> str:
        return f"Verdict(outcome={self.outcome!r}, reason={self.reason!r})"


Judge = Callable[[Any, BaseException | None], Verdict | None]
"""Gets what a subscriber returned and what it raised, and knows the library's ways of saying no.

If it returns None, returning counts as `allow` and raising as `error`.
"""


def timed(
    function: Callable[..., Any],
    emission: Emission,
    subscriber: Subscriber,
    judge: Judge,
    enforced: bool,
) -> Callable[..., Any]:
    """A stand-in for `function`, sync or async as that is, whose calls get a span and a metric."""

    def end(call: SubscriberCall | None, result: Any, error: BaseException | None) -> None:
        verdict = contained(judge)(result, error) or _usual_verdict(error)
        if call is not None:
            call.end(verdict.outcome, verdict.error, verdict.reason, enforced)

    def run(*args: Any, **kwargs: Any) -> Any:
        call = _begin(emission, subscriber)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            end(call, None, error)
            raise
        end(call, result, None)
        return result

    async def arun(*args: Any, **kwargs: Any) -> Any:
        call = _begin(emission, subscriber)
        try:
            result = await function(*args, **kwargs)
        except BaseException as error:
            end(call, None, error)
            raise
        end(call, result, None)
        return result

    return functools.wraps(function)(arun if is_async(function) else run)


def _begin(emission: Emission, subscriber: Subscriber) -> SubscriberCall | None:
    call = probes.active.call(emission, subscriber) if probes.active else None
    if call is not None:
        # If it turns out slow, the sampler looks for it in this task and in every thread.
        task = asyncio._get_running_loop() and asyncio.current_task()
        call.awaits(task and task.get_coro(), any_thread=True)
    return call


def _usual_verdict(error: BaseException | None) -> Verdict:
    if isinstance(error, Exception):
        return Verdict("error", error=error)
    return Verdict("allow" if error is None else "cancelled")
