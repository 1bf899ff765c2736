"""The dispatch loop. Every style of subscriber, sync or async, is called from here."""

import asyncio
import types
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from inspect import isawaitable
from typing import Any, TypeVar

from otelhooks.core import loops, probes
from otelhooks.core.answers import take_answer, take_error
from otelhooks.core.context import context_to_carry
from otelhooks.core.emission import FIRED, Emission, HookTimeout, current_emission
from otelhooks.core.interrupts import is_interrupt
from otelhooks.core.results import ALLOW, StepAbortError
from otelhooks.core.subscriptions import Subscription
from otelhooks.core.values import snapshot

T = TypeVar("T")

Wait = Callable[[Awaitable[object], Subscription], Awaitable[object]]
"""How to finish an async subscriber: on the caller's loop, or without one."""


@types.coroutine  # Cheaper to start than `async def`, and it can be run with `for`.
def dispatch(emission: Emission, subscriptions: Iterable[Subscription], wait: Wait) -> Any:
    """Call each subscriber in turn, inside its span, and apply its answer to `emission`."""
    probe = probes.active
    payload, results = emission.payload, emission.results
    # Where this is false, a hook that returns None may have set `cancel` or changed a read-only
    # payload, so `take_answer` has to check.
    none_means_allow = emission.policy is FIRED and not emission.shape.can_cancel
    call = None
    try:
        token = current_emission.set(emission)
        emission.running = True
        for subscription in subscriptions:
            if (emission.stopped or subscription.matcher) and not emission.reaches(subscription):
                continue
            try:
                if probe:
                    call = probe.call(emission, subscription.subscriber)
                if subscription.is_passive:
                    answer = subscription.callback(seen := snapshot(payload))
                else:
                    answer = subscription.callback(payload)
                    if none_means_allow and answer is None:
                        results.append(ALLOW)  # The usual case, without further checks.
                        if call:
                            call.returned()
                        continue
                    seen = payload
                if answer is not None and isawaitable(answer):
                    if call:
                        call.awaits(answer)
                    answer = yield from wait(answer, subscription).__await__()
                result = take_answer(emission, subscription, answer, seen)
            except (Exception, StepAbortError) as error:
                if is_interrupt(error, in_subscriber=True):
                    raise
                ending = take_error(emission, subscription, error)
                if call:
                    call.end(*ending)
            else:
                if call:
                    call.end(result.decision, None, result.reason)
        emission.running = False
        current_emission.reset(token)
    except BaseException:  # Not `finally`, in which an interrupt could land as well.
        if call:
            call.end("cancelled")
        emission.cut_short()
        raise


async def on_this_loop(awaitable: Awaitable[T], subscription: Subscription | None) -> T:
    """Await a subscriber, within its time-out."""
    timeout = subscription.timeout if subscription else None
    if timeout is None:
        return await awaitable
    deadline = loops.now() + timeout
    with suppress(loops.TimedOut):
        answer = await loops.within(timeout, awaitable)
        # A late answer is a time-out too: the subscriber may have blocked the loop, or swallowed
        # the cancellation.
        if loops.now() < deadline:
            return answer
    raise HookTimeout(f"no answer within {timeout:g} s")


async def on_a_new_loop(awaitable: Awaitable[T], subscription: Subscription | None = None) -> T:
    """Block until `awaitable` is done. It never suspends, so `run_now` can drive its caller."""
    # With a loop factory, the Runner leaves the thread's current loop as it was.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(on_this_loop(awaitable, subscription), context=context_to_carry())


def run_now(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise RuntimeError("a coroutine suspended where there is no loop to resume it")
