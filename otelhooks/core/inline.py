"""Delivery while the emitter waits, as it does for a decision or an operation.

These coroutines suspend only for an emission that is `awaited`, so `run_now` can drive the rest.
"""

import copy
from asyncio import _get_running_loop
from collections.abc import Awaitable, Sequence
from dataclasses import replace

from otelhooks.core import delivery, probes
from otelhooks.core.dispatch import dispatch, on_a_new_loop, on_this_loop
from otelhooks.core.emission import Emission
from otelhooks.core.firing import too_deep
from otelhooks.core.registry import HookRegistry
from otelhooks.core.snapshots import snapshot
from otelhooks.core.subscriptions import Subscription


async def tell(emission: Emission, registry: HookRegistry) -> None:
    """Announce a fact."""
    if too_deep(emission):
        return
    subscriptions = registry._route(emission.name)
    probe = probes.active
    if probe is not None:
        probe.open(emission, bool(subscriptions))
        probe.export(emission)
    try:
        await inform(emission, subscriptions)
    finally:
        if probe is not None:
            probe.close(emission)


async def inform(emission: Emission, subscriptions: Sequence[Subscription]) -> None:
    """Call those who have no say: now where that can be done, else from the loop's backlog."""
    if not subscriptions:
        return
    emission.build_payload()
    loop = _get_running_loop()
    if loop is None:
        await dispatch(emission, subscriptions, on_a_new_loop)
        return

    def post(later: tuple[Subscription, ...]) -> None:
        twin = copy.copy(emission)
        twin.payload = snapshot(emission.payload)
        delivery.post(loop, twin, later)

    async def finish_later(awaitable: Awaitable[object], subscription: Subscription) -> None:
        post((replace(subscription, callback=lambda _: awaitable),))

    # Whoever still has earlier events to hear must hear those first.
    behind = delivery.waiting(loop)
    later = tuple(
        s
        for s in subscriptions
        if s.background or (s.is_async and not emission.awaited) or s.identity() in behind
    )
    if later:
        post(later)
    now = [s for s in subscriptions if s not in later]
    await dispatch(emission, now, on_this_loop if emission.awaited else finish_later)
