"""One event on its way through the pipeline."""

from collections.abc import Mapping
from contextvars import ContextVar
from time import time_ns
from typing import Any

from otelhooks.core import events, payloads
from otelhooks.core.faults import warn_once
from otelhooks.core.probes import Outcome
from otelhooks.core.results import ALLOW, Decision, HookResult, StepAbortError
from otelhooks.core.subscriptions import Subscription
from otelhooks.core.text import Private
from otelhooks.operations import current

PROGRAM = "program"
"""The source of events that the program fires itself. Any other source names a library."""

Ending = tuple[Outcome, BaseException | None, str | None]
"""How a call that raised is to be recorded: its outcome, its error and its reason."""

dispatching: ContextVar["Emission | None"] = ContextVar("otelhooks.dispatching", default=None)


class HookTimeout(TimeoutError):
    """A subscriber ran past its `timeout`."""


class Emission:
    """A fact. Hooks' answers are collected, and a subscriber that fails is only logged."""

    __slots__ = (
        *("at", "attentive", "data", "depth", "name", "payload", "results", "running", "shape"),
        *("source", "stopped", "target", "__dict__"),
    )

    trace: Any = None
    """Belongs to the probe."""
    queued_at: float | None = None
    """When it joined a loop's backlog, by `time.perf_counter`."""
    decision: Decision | None = None
    decides = False
    measured = False
    """Whether the span of the job that it ends has already recorded its duration."""
    heard_elsewhere = False
    """Whether a library's own subscribers will hear it too."""
    awaited = False
    """Whether the emitter is a coroutine that can wait for async subscribers."""

    def __init__(
        self,
        name: str,
        data: Mapping[str, Any],
        target: str | None = None,
        source: str = PROGRAM,
        at: int | None = None,
    ) -> None:
        shape = self.shape = events.SHAPES.get(name) or events.shape_of(name)
        if shape.of_agents:
            data = {**current.ids(), **payloads.canonical(shape.payload_class, data)}
        self.name = name
        self.data = data
        self.target = target
        self.source = source
        self.at = at or time_ns()
        self.results: list[HookResult] = []
        self.payload: Any = None
        self.running = self.stopped = False
        self.attentive = shape.cancellable
        """Whether a hook that returns None may still have said something, through the payload."""
        # A task that a subscriber started inherits the context, but is nested only while it waits.
        parent = dispatching.get()
        self.depth: int = parent.depth + 1 if parent is not None and parent.running else 0

    @property
    def fired(self) -> bool:
        """Whether the program itself handed this data to `fire_hook`."""
        return type(self) is Emission and self.source == PROGRAM

    def build_payload(self) -> None:
        if self.payload is None:
            self.payload = self.shape.build(self.data, self.at)

    def reaches(self, subscription: Subscription) -> bool:
        if self.stopped and not subscription.observe:
            return False
        target = self.data.get("tool_name") if self.target is None else self.target
        matcher = subscription.matcher
        return matcher is None or target is None or bool(matcher.match(str(target)))

    def enforces(self) -> bool:
        """Whether a denial can have any effect. `fire_hook` at least hands it to its caller."""
        handed_back = self.source == PROGRAM and self.queued_at is None
        return handed_back and not self.name.startswith("before_")

    def answered(self, hook: Subscription, answer: object) -> HookResult:
        """Take what a hook returned."""
        result = self.read(answer)
        if result is None:
            return ALLOW
        self.results.append(result)
        if result is not ALLOW:
            self.take(hook, result)
        return result

    def watched(self, observer: Subscription, answer: object) -> HookResult:
        """Take what an observer returned, which counts for nothing."""
        if isinstance(answer, HookResult) and not answer.is_allowed():
            message = "otelhooks: %s is an observer, so its denial of %s is ignored"
            warn_once(
                ("observer", observer.subscriber), message, observer.subscriber.name, self.name
            )
        return ALLOW

    def failed(self, subscription: Subscription, error: BaseException) -> Ending:
        """Take what a subscriber raised."""
        if isinstance(error, StepAbortError) and not subscription.observe:
            reason = Private(str(error) or "StepAbortError", "StepAbortError")
            self.answered(subscription, HookResult.deny(reason))
            return "deny", None, reason
        name = subscription.subscriber.name
        message = "otelhooks: subscriber %s failed on %s"
        warn_once(("failed", subscription.subscriber), message, name, self.name, error=error)
        return "timeout" if isinstance(error, HookTimeout) else "error", error, None

    def read(self, answer: object) -> HookResult | None:
        """`answer` as a result, or None if it is none."""
        if isinstance(answer, HookResult) and answer.is_denied():
            return answer
        if self.is_cancelled():
            return HookResult.deny("cancel was set")
        if answer is None or answer is True:
            return ALLOW
        if answer is False:
            return HookResult.deny("Denied by a hook")
        return answer if isinstance(answer, HookResult) else None

    def is_cancelled(self) -> bool:
        return self.shape.cancellable and bool(getattr(self.payload, "cancel", False))

    def take(self, hook: Subscription, result: HookResult) -> None:
        if result.modified_input:
            modify = getattr(type(self.payload), "_modify", payloads.update)
            modify(self.payload, result.modified_input)
        self.stopped |= result.is_denied()
        if not result.is_allowed() and not self.enforces() and not self.decides:
            warn_unenforced(hook.subscriber.name, self.name)


def warn_unenforced(subscriber: str, event: str) -> None:
    message = "otelhooks: %s denied %s, but that can't be stopped from here: the denial is ignored"
    warn_once(("unenforced", subscriber, event), message, subscriber, event)
