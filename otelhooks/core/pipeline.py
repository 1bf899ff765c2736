"""The one way through for every event: route it, open it, decide, export, deliver and close.

These coroutines suspend only for an emission that is `awaited`. Sync code drives the others with
`run_now`, so that one function serves both.
"""

import sys
from asyncio import AbstractEventLoop, _get_running_loop
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from otelhooks.core import background, loops, probes, tool_ledger, trio_backlog
from otelhooks.core.answers import NeedsLoop, refuse
from otelhooks.core.dispatch import Wait, dispatch, on_a_new_loop, on_this_loop
from otelhooks.core.emission import Emission
from otelhooks.core.faults import count_drop, warn_once
from otelhooks.core.registry import NOBODY, HookRegistry, Route, default
from otelhooks.core.results import Decision
from otelhooks.core.subscriptions import Subscription
from otelhooks.core.text import refusal

MAX_DEPTH = 16
DEEP, MAX_DEEP_EVENTS = 4, 2000
"""A loop that branches would fire millions of events within that depth, so deep ones are counted.

A subscriber that fires many events with no loop stays shallow, and has no limit.
"""

LibraryFirst = Callable[[], Awaitable[Decision | None]]
"""Runs a library's own subscribers ahead of our hooks. It returns their denial, if they deny."""


async def process(
    emission: Emission, registry: HookRegistry, library_first: LibraryFirst | None = None
) -> None:
    """Run one event. The emission then has the `results` and, if its policy asks, a `decision`."""
    if emission.depth and _is_in_a_loop(emission):
        _drop_too_deep(emission)
        return
    route = registry.table.route(emission.name)
    policy = emission.policy
    if policy.skips_guards or policy.skips_observers:
        hooks, observers = _split(route)
        route = NOBODY if policy.skips_guards else hooks
        route += NOBODY if policy.skips_observers else observers
    probe = probes.active
    try:
        try:
            if probe is not None:
                probe.open(emission, bool(route))
            if policy.decides:
                # Observers come last in a route.
                hooks, route = _split(route) if route and route[-1].observe else (route, NOBODY)
                if emission.name == "before_tool" and registry is default:
                    tool = str(emission.target or emission.data.get("tool_name"))
                    tool_ledger.note_asked(tool, emission.data.get("call_id"))
                await _decide(emission, hooks, registry.table.approver, library_first)
        finally:
            if probe is not None and (emission.stopped or not policy.skips_observers):
                probe.export(emission)
        if route:
            await _delivery(emission, route)
        if probe is not None:
            probe.close(emission)
    except BaseException:  # Not `finally`, in which an interrupt could land as well.
        emission.cut_short()
        if probe is not None:
            probe.close(emission)
        raise


async def decision_on(
    question: Emission, registry: HookRegistry, library_first: LibraryFirst | None = None
) -> Decision:
    """Put an emission whose policy `decides` through the pipeline."""
    await process(question, registry, library_first)
    assert question.decision is not None
    return question.decision


def _split(route: Route) -> tuple[Route, Route]:
    """The hooks, and the observers."""
    for at, subscription in enumerate(route):
        if subscription.observe:
            return route[:at], route[at:]
    return route, NOBODY


async def _decide(
    emission: Emission,
    hooks: Route,
    approver: Subscription | None,
    library_first: LibraryFirst | None,
) -> None:
    denial = await library_first() if library_first else None
    emission.build_payload()
    if denial is not None:
        emission.stopped, emission.decision = True, replace(denial, data=emission.payload)
    if hooks:
        wait: Wait = on_a_new_loop
        if emission.awaited and loops.is_running():
            wait = on_this_loop
        elif _get_running_loop() is not None:
            wait = _refuse_to_wait
        for hook in hooks:
            hook.was_asked = hook.was_asked or emission.reaches(hook)
        await dispatch(emission, hooks, wait)
        while emission.asks and not emission.stopped:
            await _put_to_approver(emission, approver, wait)
    if emission.decision is None:
        emission.decision = Decision("allow", emission.payload)
    elif emission.stopped and hasattr(type(emission.payload), "cancel"):
        emission.payload.cancel = True


async def _put_to_approver(emission: Emission, approver: Subscription | None, wait: Wait) -> None:
    """Have the first of the hooks' asks answered."""
    ask = emission.asks[0]
    if approver is None:
        refuse(emission, ask.by, refusal("No approver is set to answer", ask.reason))
        return
    answer: Callable[[], object] = partial(approver.callback, ask)
    if wait is on_this_loop and not approver.is_async:  # It may wait for a person.
        answer = partial(loops.in_a_thread, answer)
    await dispatch(emission, [replace(approver, callback=lambda _: answer())], wait)
    emission.asks = emission.asks[1:]
    if not (emission.asks or emission.stopped):
        emission.decision = replace(ask, decision="allow", by=approver.subscriber.name)


async def _refuse_to_wait(awaitable: Awaitable[object], _: Subscription) -> None:
    getattr(awaitable, "close", lambda: None)()
    raise NeedsLoop(
        "it is async, and sync code can't wait for it on a running event loop; "
        "use adecide, async with operation or an async tool"
    )


def _delivery(emission: Emission, route: Route) -> Awaitable[None]:
    """Calls the subscribers whose answers the emitter does not need in order to go on."""
    emission.build_payload()
    loop = _get_running_loop()
    if loop is not None:
        return _deliver_on_a_loop(loop, emission, route)
    if "trio" in sys.modules and loops.running_trio():
        return _deliver_under_trio(emission, route)
    return dispatch(emission, route, on_a_new_loop)


async def _deliver_on_a_loop(loop: AbstractEventLoop, emission: Emission, route: Route) -> None:
    """Call subscribers now, or later if the emitter can't or needn't wait for them."""
    if emission.policy.in_background:
        background.post(loop, emission, route)
        return

    async def finish_later(awaitable: Awaitable[object], subscription: Subscription) -> None:
        background.post(loop, emission, (replace(subscription, callback=lambda _: awaitable),))

    # A subscriber that has earlier events in the backlog must hear those first.
    behind = background.waiting(loop)
    later = tuple(
        s
        for s in route
        if s.background or (s.is_async and not emission.awaited) or s.identity() in behind
    )
    if later:
        background.post(loop, emission, later)
    now = (s for s in route if s not in later)
    try:
        await dispatch(emission, now, on_this_loop if emission.awaited else finish_later)
    finally:
        if unheard := tuple(now):  # The emitter was cancelled.
            background.post(loop, emission, unheard)


async def _deliver_under_trio(emission: Emission, route: Route) -> None:
    """Sync subscribers run now. Async ones do too if the emitter can wait, and else later."""

    async def finish_later(awaitable: Awaitable[object], subscription: Subscription) -> None:
        trio_backlog.post(emission, (replace(subscription, callback=lambda _: awaitable),))

    later = tuple(s for s in route if s.is_async and (s.background or not emission.awaited))
    now = (s for s in route if s not in later)
    await dispatch(emission, now, on_this_loop if emission.awaited else finish_later)
    if later:
        trio_backlog.post(emission, later)


def _is_in_a_loop(emission: Emission) -> bool:
    outermost = emission.outermost or emission
    outermost.deep_events += emission.depth > DEEP
    return emission.depth > MAX_DEPTH or outermost.deep_events > MAX_DEEP_EVENTS


def _drop_too_deep(emission: Emission) -> None:
    message = "otelhooks: subscribers are firing events in a loop; dropping %s"
    warn_once(("depth", emission.name), message, emission.name)
    count_drop("too_deep")
    if emission.policy.decides:
        emission.build_payload()
        refuse(emission, "otelhooks", "Subscribers are firing events in a loop")
