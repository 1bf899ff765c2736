"""One event on its way through the pipeline."""

import time
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from otelhooks.core import events, payloads
from otelhooks.core.faults import warn_once
from otelhooks.core.probes import Outcome
from otelhooks.core.results import HookResult
from otelhooks.core.subscriptions import Subscription

PROGRAM = "program"
"""The source of events that the program fires itself. Any other source names a library."""

dispatching: ContextVar["Emission | None"] = ContextVar("otelhooks.dispatching", default=None)

_ALLOW = HookResult.allow()


class HookTimeout(TimeoutError):
    """A subscriber ran past its `timeout`."""


class Emission:
    """A fact. Hooks' answers are collected, and a subscriber that fails is only logged."""

    payload: Any = None
    trace: Any = None
    """Belongs to the probe."""
    queued_at: float | None = None
    """When it joined a loop's backlog, by `time.perf_counter`."""
    running = False
    stopped = False

    def __init__(
        self,
        name: str,
        data: Mapping[str, Any],
        target: str | None = None,
        source: str = PROGRAM,
        at: int | None = None,
    ) -> None:
        self.name = name
        self.data = data
        self.target = data.get("tool_name") if target is None else target
        self.source = source
        self.at = at or time.time_ns()
        self.results: list[HookResult] = []
        # A task that a subscriber started inherits the context, but is nested only while it waits.
        parent = dispatching.get()
        self.depth: int = parent.depth + 1 if parent is not None and parent.running else 0

    def build_payload(self) -> None:
        payload_class = events.PAYLOAD_CLASSES.get(self.name, payloads.HookInput)
        self.payload = payloads.build(payload_class, self.name, self.data, self.at)

    def answered(self, hook: Subscription, answer: object) -> HookResult:
        """Take what a hook returned."""
        if answer is None or answer is True:
            self.results.append(_ALLOW)
            return _ALLOW
        result = HookResult.deny("Denied by a hook") if answer is False else answer
        if not isinstance(result, HookResult):
            return _ALLOW
        if result.modified_input:
            payloads.update(self.payload, result.modified_input)
        self.results.append(result)
        if result.is_denied():
            self.stopped = True
            if self.source != PROGRAM or self.queued_at is not None:
                warn_unenforced(hook.subscriber.name, self.name)
        return result

    def failed(self, subscription: Subscription, error: BaseException) -> Outcome:
        """Take what a subscriber raised."""
        name = subscription.subscriber.name
        message = "otelhooks: subscriber %s failed on %s"
        warn_once(("failed", subscription.subscriber), message, name, self.name, error=error)
        return "timeout" if isinstance(error, HookTimeout) else "error"


def warn_unenforced(subscriber: str, event: str) -> None:
    message = "otelhooks: %s denied %s, but that can't be stopped from here: the denial is ignored"
    warn_once(("unenforced", subscriber, event), message, subscriber, event)
