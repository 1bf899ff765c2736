"""One event on its way through the pipeline, and the policy that says how to treat it."""

import copy
from collections.abc import Mapping
from contextvars import ContextVar
from time import time_ns
from typing import Any, Literal, NamedTuple, Self

from otelhooks.core import events, payloads
from otelhooks.core.results import Decision, HookResult
from otelhooks.core.subscriptions import Subscription
from otelhooks.core.values import snapshot

PROGRAM = "program"
"""The source of events that the program fires itself. Any other source names a library."""


current_emission: ContextVar["Emission | None"] = ContextVar("otelhooks.emission", default=None)
"""The event whose subscribers are being called."""

current_operation: ContextVar[Any] = ContextVar("otelhooks.operation", default=None)
"""The operation in progress. `operations/current.py` sets it, and the core only calls it."""


def run_ids() -> Mapping[str, str]:
    """The `run_id`, `call_id` and so on of the operation that the caller is inside."""
    operation = current_operation.get()
    return {} if operation is None else operation.ids()


class Policy(NamedTuple):
    """What an emitter expects of the pipeline. It is fixed when the event is made."""

    decides: bool = False
    """The hooks, and then the approver, reach a decision. Only then is the event exported."""

    denial: Literal["enforced", "sets_cancel", "returned", "ignored"] = "ignored"
    """What comes of a denial: the emitter obeys it, reads it from the payload's `cancel`, hands it
    to its own caller, or never learns of it. A denial that can stop nothing gets a warning."""

    fails_closed: bool = False
    """A hook that crashes denies, unless it was added with `fail_open`."""

    propagates: tuple[type[BaseException], ...] = ()
    """Exceptions of hooks that stop the chain, and are kept for the emitter to raise."""

    skips_guards: bool = False
    """Call no guards: they have answered already, at another seam of the same call."""

    skips_observers: bool = False
    """Call no observers, as another seam tells them. Export the event only if a guard denies."""

    in_background: bool = False
    """On a running event loop, the emitter carries on and all subscribers run later."""

    read_only: bool = False
    """It is too late to change the payload. A hook's change is undone, with a warning."""

    programs_own_data: bool = False
    """The program chose these fields itself, so their short strings may be exported."""

    heard_elsewhere: bool = False
    """A library's own subscribers hear it too, and their spans need a parent."""

    is_frequent: bool = False
    """The event is as frequent as tokens. By default, only slow or failed calls get a span."""

    keeps_current_span: bool = False
    """Its subscribers often annotate the current span, as web hooks do the request's. So even
    after a slow call, ours does not take its place."""

    measured_elsewhere: bool = False
    """The event ends a job whose span has already recorded the duration."""


FIRED = Policy(denial="returned", in_background=True, programs_own_data=True)
"""The policy of `fire_hook`."""

QUESTION = Policy(decides=True, denial="enforced", fails_closed=True)
"""The policy of `decide`, and of both ends of an operation."""

NOTICE = Policy(read_only=True)
"""For what an operation or a library reports when it can no longer be changed."""

CHANGE = Policy(in_background=True)
"""For the events of task boards and job queues."""


class HookTimeout(TimeoutError):
    """A subscriber ran past its `timeout`."""


class Emission:
    """One event on its way to its subscribers, with their answers so far."""

    # Class-level defaults: most events never change these, and `__init__` is quicker without them.
    original: Any = None
    """For a read-only event, the payload as it was before any hook saw it."""
    decision: Decision | None = None
    asks: tuple[Decision, ...] = ()
    """The hooks' questions that the approver has yet to answer."""
    raised: BaseException | None = None
    """What a hook raised, if the policy propagates it."""
    failed_open = False
    """The latest subscriber to raise was a guard with `fail_open`, so the event went on."""
    queued_at: float | None = None
    """When it joined a loop's backlog, by `time.perf_counter`."""
    trace: Any = None
    """Where the probe keeps the parent of the subscribers' spans."""
    is_outside_the_sdk = False
    """The probe has checked that the event was not fired from inside a call of the SDK."""
    parent: "Emission | None" = None
    """The event whose subscriber fired this one."""
    outermost: "Emission | None" = None
    depth = 0
    deep_events = 0
    """For an outermost event, how many deeply nested events it has caused."""

    def __init__(
        self,
        name: str,
        data: Mapping[str, Any],
        policy: Policy,
        target: str | None = None,
        source: str = PROGRAM,
        at: int | None = None,
        awaited: bool = False,
    ) -> None:
        """`awaited` says that the emitter is a coroutine, which can wait for async subscribers."""
        shape = self.shape = events.SHAPES.get(name) or events.shape_of(name)
        self.name = name
        self.data = self._in_run(data) if shape.of_agents else data
        self.policy = policy
        self.target = target
        self.source = source
        self.at = at or time_ns()
        self.awaited = awaited
        self.payload: Any = None
        self.results: list[HookResult] = []
        self.running = False
        self.stopped = False
        """A hook has denied, so only observers are still called."""
        # A task that a subscriber started inherits the context, but is nested only while it waits.
        if (parent := current_emission.get()) is not None and parent.running:
            self.parent, self.outermost = parent, parent.outermost or parent
            self.depth = parent.depth + 1

    def replace_data(self, data: Mapping[str, Any]) -> None:
        """Replace the event's data. It has no effect on a payload that is built already."""
        self.data = self._in_run(data) if self.shape.of_agents else data

    def build_payload(self) -> None:
        """Build the payload, once. Callers put this off until there is a subscriber to read it."""
        if self.payload is None:
            self.payload = self.shape.build(self.data, self.at)
            if self.policy.read_only:
                self.original, self.payload = self.payload, snapshot(self.payload)

    def final_data(self) -> Mapping[str, Any]:
        """The fields to export. Those of a decision are as the hooks left them."""
        was_rewritable = self.policy.decides and self.payload is not None
        return payloads.fields_of(self.payload) if was_rewritable else self.data

    def for_later(self) -> Self:
        """A copy that the emitter's later changes to its data can't reach."""
        later = copy.copy(self)
        later.payload, later.data, later.results = snapshot(self.payload), dict(self.data), []
        return later

    def cut_short(self) -> None:
        """Make the parent the current event again, after an exception has ended the dispatch."""
        self.running = False
        if current_emission.get() is self:
            current_emission.set(self.parent)

    def reaches(self, subscription: Subscription) -> bool:
        """Whether to call this subscriber, given its matcher and any denial so far."""
        if self.stopped and not subscription.observe:
            return False
        target = self.data.get("tool_name") if self.target is None else self.target
        matcher = subscription.matcher
        return matcher is None or target is None or bool(matcher.match(str(target)))

    def enforces(self) -> bool:
        """Whether a denial can have any effect."""
        match self.policy.denial:
            case "sets_cancel":
                return self.raised is not None or hasattr(self.payload, "cancel")
            # Whoever fires a `before_*` event probably wants a guard, and should use `decide`.
            case "returned":
                return self.queued_at is None and not self.name.startswith("before_")
        return self.policy.denial == "enforced"

    def _in_run(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """`data` with the current run's ids added, and each alias under its field's name."""
        if not self.shape.aliases.isdisjoint(data):
            data = payloads.canonical(self.shape.payload_class, data)
        return {**run_ids(), **data}
