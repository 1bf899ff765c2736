"""Delivery while the emitter waits, as it does for a decision or an operation.

These coroutines suspend only for an emission that is `awaited`, so `run_now` can drive the rest.
"""

import copy
from asyncio import _get_running_loop
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from otelhooks.core import background, probes
from otelhooks.core.dispatch import dispatch, on_a_new_loop, on_this_loop
from otelhooks.core.emission import Emission
from otelhooks.core.faults import warn_once
from otelhooks.core.firing import too_deep
from otelhooks.core.payloads import given
from otelhooks.core.registry import HookRegistry
from otelhooks.core.results import HookResult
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
        background.post(loop, twin, later)

    async def finish_later(awaitable: Awaitable[object], subscription: Subscription) -> None:
        post((replace(subscription, callback=lambda _: awaitable),))

    # Whoever still has earlier events to hear must hear those first.
    behind = background.waiting(loop)
    later = tuple(
        s
        for s in subscriptions
        if s.background or (s.is_async and not emission.awaited) or s.identity() in behind
    )
    if later:
        post(later)
    now = (s for s in subscriptions if s not in later)
    try:
        await dispatch(emission, now, on_this_loop if emission.awaited else finish_later)
    finally:
        if unheard := tuple(now):  # The emitter was cancelled.
            post(unheard)


class Afterwards(Emission):
    """A fact whose emitter reads nothing back. A hook that tries to change it is told so."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.attentive = True

    def enforces(self) -> bool:
        return False

    def build_payload(self) -> None:
        if self.payload is None:
            super().build_payload()
            self._truth = self.payload
            self.payload = snapshot(self._truth)

    def answered(self, hook: Subscription, answer: object) -> HookResult:
        result = super().answered(hook, answer)
        if warn_of_changes(self.payload, given(self._truth), hook.subscriber.name):
            vars(self.payload).update(vars(snapshot(self._truth)))
        return result


def warn_of_changes(payload: Any, fixed: Mapping[str, Any], who: str = "a hook") -> bool:
    """Whether hooks have changed any of the `fixed` fields, which can have no effect."""
    changed = [key for key, value in fixed.items() if _differs(getattr(payload, key, value), value)]
    for key in changed:
        message = "otelhooks: %s changed %s on %s, where it is too late or not supported: ignored"
        warn_once(("fixed", who, key, payload.event_name), message, who, key, payload.event_name)
    return bool(changed)


def _differs(one: object, other: object) -> bool:
    try:
        return one is not other and bool(one != other)
    except Exception:
        return True
