"""`fire_hook`: it has happened. Best effort, and never an error for the caller."""

from asyncio import _get_running_loop
from collections.abc import Mapping
from typing import Any

from otelhooks.core import delivery, events, probes
from otelhooks.core.dispatch import dispatch, on_a_new_loop, run_now
from otelhooks.core.emission import Emission
from otelhooks.core.faults import count_drop, warn_once
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import HookResult
from otelhooks.core.snapshots import snapshot

MAX_DEPTH = 16


def fire_hook(
    event: str,
    data: Mapping[str, Any] | None = None,
    *,
    target: str | None = None,
    registry: HookRegistry | None = None,
) -> list[HookResult]:
    """Announce that something has happened, and return the hooks' answers.

    With no event loop running, subscribers have run when this returns. On a running loop it
    returns `[]` at once, and they run later, in firing order, on the payload as it is now.
    A bad event, a bad payload or a subscriber that raises is logged, never raised.
    """
    name = events.lookup(event)
    if name is None:
        key = event if isinstance(event, str) else type(event)
        warn_once(("unknown", key), "otelhooks: nothing was fired. %s", _Unknown(event))
        return []
    if data is not None and type(data) is not dict and not isinstance(data, Mapping):
        message = "otelhooks: %s was not fired: its data is a %s, not a mapping"
        warn_once(("data", name), message, name, type(data).__name__)
        return []
    try:
        if probes.active is None and not (registry or default)._route(name):
            return []
        emission = Emission(name, data or {}, target)
        emission.fired = True
        return fire(emission, registry)
    except Exception as error:
        warn_once(("payload", name), "otelhooks: %s could not be delivered", name, error=error)
        count_drop("bad_payload")
        return []


def fire(emission: Emission, registry: HookRegistry | None = None) -> list[HookResult]:
    if too_deep(emission):
        return []
    subscriptions = (registry or default)._route(emission.name)
    probe = probes.active
    if probe is not None:
        probe.open(emission, bool(subscriptions))
        probe.export(emission)
    try:
        if not subscriptions:
            return []
        emission.build_payload()
        loop = _get_running_loop()
        if loop is None:
            run_now(dispatch(emission, subscriptions, on_a_new_loop))
            return emission.results
        emission.payload = snapshot(emission.payload)
        delivery.post(loop, emission, subscriptions)
        return []
    finally:
        if probe is not None:
            probe.close(emission)


def too_deep(emission: Emission) -> bool:
    if emission.depth <= MAX_DEPTH:
        return False
    message = "otelhooks: subscribers nested events more than %d deep; dropping %s"
    warn_once(("depth", emission.name), message, MAX_DEPTH, emission.name)
    count_drop("too_deep")
    return True


class _Unknown:
    """Puts off the search for "did you mean" until the message is really logged."""

    def __init__(self, event: object) -> None:
        self._event = event

    def __str__(self) -> str:
        return events.unknown(self._event)
