"""One subscriber call, as a span and a measurement."""

import os
import time
from asyncio import _get_running_loop
from functools import lru_cache, partial
from threading import get_ident
from time import perf_counter
from typing import Any, Self

from opentelemetry import context, trace

from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained, internal_error, warn_once
from otelhooks.core.interrupts import is_interrupt
from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber
from otelhooks.core.text import Private
from otelhooks.runtime.process.threads import green_library
from otelhooks.runtime.sdk.spans import unsampling
from otelhooks.settings import Settings
from otelhooks.telemetry import names
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.instruments import Metrics
from otelhooks.telemetry.metrics.totals import MAX_NAMES, SlowCall
from otelhooks.telemetry.privacy import anonymity, sanitise
from otelhooks.telemetry.privacy.capture import Capture
from otelhooks.telemetry.privacy.sanitise import Scalar
from otelhooks.telemetry.slow_calls import stacks
from otelhooks.telemetry.slow_calls.backlog_blame import BacklogBlame
from otelhooks.telemetry.slow_calls.cause import Samples
from otelhooks.telemetry.slow_calls.watcher import Watcher
from otelhooks.telemetry.spans.context import detach
from otelhooks.telemetry.spans.ending import end_span

MIN_STALL = 1.0
"""A call has stalled after ten times `slow_ms`, but never before this many seconds."""
LIVE_CALLS = 20
"""How many calls get a span from their start after a slow one, to catch the next in detail."""

_DENIALS = ("deny", "block")
_OBJECTIONS = (*_DENIALS, "ask")


class CallTiming:
    """The settings, the watcher and the metrics that all subscriber calls share."""

    def __init__(
        self, to: Destinations, settings: Settings, capture: Capture, metrics: Metrics
    ) -> None:
        self.to = to
        self.settings = settings
        mode = settings.handler_spans
        self.modes = {False: "all", True: "slow"} if mode == "auto" else {False: mode, True: mode}
        """Which calls get a span (all, slow or off), by whether their event is frequent."""
        self.shows_stacks = settings.capture != "none"
        self.slow_seconds = settings.slow_ms / 1000
        self.capture = capture
        self.metrics = metrics
        self.watcher = Watcher(self.slow_seconds)
        self.backlog = BacklogBlame(self.slow_seconds)
        self.identity = lru_cache(maxsize=4096)(partial(_identity, settings))
        self.live_calls: dict[Subscriber, int] = {}
        """For each subscriber that was slow lately, how many of its `LIVE_CALLS` are left."""

    def spend_live_call(self, subscriber: Subscriber) -> bool:
        left = self.live_calls.pop(subscriber, 0)
        if left > 1:
            self.live_calls[subscriber] = left - 1
        return left > 0


class SubscriberCall:
    """Times one call, and gives it a span: from the start, or afterwards if it was slow or failed.

    While it runs, the watcher's thread may call `look` to sample its stack.
    """

    enforced = False
    """A denial is obeyed, although the event's policy doesn't say so."""

    # Most calls never set these.
    _paused_seconds = 0.0
    _pauses = 0
    _has_ended = False
    _awaitable: Any = None
    _any_thread = False
    _samples: Samples | None = None
    _stalled_for = 0.0
    _id: str | None = None

    def start(self, shared: CallTiming, emission: Emission, subscriber: Subscriber) -> Self:
        """Start the clock.

        This is no `__init__`, as Python runs signal handlers just after one: we would be left with
        a running call that nobody holds.
        """
        self._shared = shared
        self._emission = emission
        self._subscriber = subscriber
        self._span: trace.Span | None = None
        self._thread = get_ident()
        self._loop = _get_running_loop()
        mode = self._mode = shared.modes[emission.policy.is_frequent]
        try:
            if mode == "all" or (shared.live_calls and shared.spend_live_call(subscriber)):
                self._outside = context.get_current()
                self._span = self._start_span(names.HOOK_SPAN, emission.trace, None)
                if self._span is not None:
                    self._enter(self._span)
            watcher = shared.watcher
            self.started = perf_counter()
            watcher.running.add(self)
            if watcher.is_idle:
                watcher.wake()
                self.started = perf_counter()
            return self
        except BaseException:
            self._clean_up()
            raise

    def awaits(self, awaitable: object) -> None:
        self._awaitable = awaitable

    def returned(self) -> None:
        """A short way to `end("allow")`, for the many calls of which there is nothing to say."""
        seconds, shared, emission = perf_counter() - self.started, self._shared, self._emission
        if self._span or self._pauses or emission.queued_at or seconds >= shared.slow_seconds:
            return self.end("allow")
        try:
            self._has_ended = True
            shared.watcher.running.discard(self)
            shared.metrics.calls.record(seconds, self._subscriber, emission.name, "allow")
        except BaseException as fault:
            self._give_up(fault)
        return None

    def end(
        self, outcome: Outcome, error: BaseException | None = None, reason: str | None = None
    ) -> None:
        if self._has_ended:
            return
        seconds = perf_counter() - self.started
        shared, emission, span, who = self._shared, self._emission, self._span, self._subscriber
        try:
            self._has_ended = True
            shared.watcher.running.discard(self)
            slow = seconds >= shared.slow_seconds and not who.is_approver
            known = self._leave(seconds, outcome)
            if emission.queued_at is not None:
                known |= self._queued(emission.queued_at, seconds)
            is_ignored = outcome in _OBJECTIONS and not (self.enforced or emission.enforces())
            if is_ignored or who.is_dry_run:
                known[names.ENFORCED] = False
            if span is not None or slow or outcome != "allow":
                span = self._finish(seconds, slow, outcome, error, reason, known)
            shared.metrics.calls.record(seconds, who, emission.name, outcome, span=span)
        except BaseException as fault:
            self._give_up(fault)

    def _give_up(self, fault: BaseException) -> None:
        """The call could not be reported in full, because of an interrupt or a fault of ours."""
        self._clean_up()
        if is_interrupt(fault):
            self._shared.metrics.dropped("call", "interrupted", 1)
        internal_error("SubscriberCall.end", fault)

    @contained
    def _clean_up(self) -> None:
        """Undo as much of `start` as is still in effect."""
        self._has_ended = True
        self._shared.watcher.running.discard(self)
        if self._span is not None:
            if trace.get_current_span() is self._span:
                context.attach(self._outside)
            end_span(self._span, self._shared.metrics.dropped)

    def look(self, now: float, seconds: float, process_cpu: float) -> None:
        """Sample the call's stack, and report it if it has stalled."""
        if self._subscriber.is_approver:
            return
        stack, thread = stacks.find(
            self._subscriber, self._thread, self._awaitable, self._any_thread
        )
        if self not in self._shared.watcher.running:
            return  # The call has returned, so that stack was someone else's.
        self._samples = self._samples or Samples()
        if thread is None and self._loop is not None and self._samples.is_stuck(self._loop):
            # It only seems to wait: a task of its own, or someone else's, is blocking the loop.
            stack, thread = stacks.in_callback(self._thread), self._thread
        holds_loop = self._loop is not None and thread == self._thread
        self._samples.add(stack, thread, holds_loop, seconds, process_cpu)
        elapsed = now - self.started
        if elapsed >= max(10 * self._shared.slow_seconds, MIN_STALL, 2 * self._stalled_for):
            why = self._stalled(elapsed)
            message = "otelhooks: %s has been running on %s for %.1f s: %s at %s"
            where = why.get(names.SLOW_AT) or "an unknown line"
            said = (self._subscriber.name, self._emission.name, elapsed, why[names.CAUSE], where)
            warn_once(("stalled", self._subscriber), message, *said)

    def unfinished(self) -> None:
        """Telemetry is shutting down, and this call is still running."""
        elapsed = perf_counter() - self.started
        if elapsed >= self._shared.slow_seconds and not self._subscriber.is_approver:
            self._note_slow(elapsed, self._stalled(elapsed), returned=False)

    def _enter(self, span: trace.Span) -> None:
        self._token = context.attach(trace.set_span_in_context(span, self._outside))

    def _leave(self, seconds: float, outcome: Outcome) -> dict[str, Scalar]:
        """Undo `_enter`. Returns any further attributes for the span."""
        if self._span is not None:
            detach(self._token)
        return {}

    def _stalled(self, elapsed: float) -> dict[str, Scalar]:
        """Export a `stalled` span that says how far the call has got, as its own may never end."""
        self._stalled_for, self._id = elapsed, self._id or os.urandom(8).hex()
        why = self._why()
        above = trace.set_span_in_context(self._span) if self._span else self._emission.trace
        above = above or context.Context()
        if span := self._start_span(names.STALLED_SPAN, above, elapsed, keep=True):
            span.set_attributes({**why, names.SLOW: True})
            end_span(span, self._shared.metrics.dropped)
        return why

    def _queued(self, queued_at: float, seconds: float) -> dict[str, Scalar]:
        wait = max(self.started - queued_at, 0)
        behind = self._shared.backlog.blame(self._subscriber.name, queued_at, self.started, seconds)
        self._shared.metrics.queue_wait.record(wait, self._subscriber, behind)
        found: dict[str, Scalar] = {names.QUEUE_WAIT: round(wait * 1000, 3)}
        if behind is not None:
            found |= {names.CAUSE: names.QUEUED, names.QUEUED_BEHIND: sanitise.name(behind)}
        return found

    def _finish(
        self,
        seconds: float,
        slow: bool,
        outcome: Outcome,
        error: BaseException | None,
        reason: str | None,
        attributes: dict[str, Scalar],
    ) -> trace.Span | None:
        shared, span, ended = self._shared, self._span, time.time_ns()
        if slow:
            attributes.pop(names.CAUSE, None)
            attributes |= self._why()
            self._note_slow(seconds, attributes, returned=True)
            if self._mode == "slow" and len(shared.live_calls) < MAX_NAMES:
                shared.live_calls[self._subscriber] = LIVE_CALLS
        keep = slow or outcome in _DENIALS
        is_hidden = keep and span is not None and not span.get_span_context().trace_flags.sampled
        if is_hidden or (span is None and (self._mode == "slow" or self._id)):
            if span is not None:
                end_span(span, shared.metrics.dropped, ended)
            ago = seconds + self._paused_seconds
            span = self._start_span(names.HOOK_SPAN, self._emission.trace, ago, ended, keep)
        if span is None:
            return None
        attributes |= {names.OUTCOME: outcome, names.SLOW: slow}
        if outcome != "allow":
            reason = reason and Private(reason) if outcome == "ask" else reason
            if (why := shared.capture.reason(reason)) is not None:
                attributes[names.REASON] = why
        if error is not None:
            mark_failed(span, error, shared.capture)
            if self._emission.failed_open:
                attributes[names.FAILED_OPEN] = True
        end_quickly = getattr(type(span), "end_if_untouched", None)  # See `deferred.py`.
        if not (end_quickly and end_quickly(span, attributes, ended)):
            span.set_attributes(attributes)
            end_span(span, shared.metrics.dropped, ended, self._emission.is_outside_the_sdk)
        return span

    def _why(self) -> dict[str, Scalar]:
        why: dict[str, Scalar] = {} if self._id is None else {names.CALL_ID: self._id}
        if found := self._samples and self._samples.finding():
            why[names.CAUSE] = found.cause
            if found.stack and self._shared.shows_stacks:
                why[names.SLOW_AT] = sanitise.text(stacks.place(found.stack))
                why[names.CODE_STACK] = sanitise.text(stacks.text(found.stack))
        return why

    def _note_slow(self, seconds: float, why: dict[str, Scalar], returned: bool) -> None:
        if library := green_library():
            message = "otelhooks: under %s, a slow subscriber is timed but its stack isn't sampled"
            warn_once(library, message, library)
        subscriber = self._subscriber
        location = anonymity.place(subscriber.location(), self._shared.settings)
        who = (sanitise.name(subscriber.name), sanitise.text(location))
        cause, place = (str(why.get(name, "")) for name in (names.CAUSE, names.SLOW_AT))
        self._shared.metrics.totals.slow(who, SlowCall(seconds, cause, place, returned))

    def _start_span(
        self, prefix: str, above: Any, ago: float | None, now: int | None = None, keep: bool = False
    ) -> trace.Span | None:
        """With `keep`, the span is exported even if the sampler has left its trace out."""
        if (tracer := self._shared.to.live_tracer(for_subscriber=not keep)) is None:
            return None
        tracer = unsampling(tracer) if keep else tracer
        name, attributes = self._shared.identity(prefix, self._subscriber, self._emission.name)
        start = None if ago is None else (now or time.time_ns()) - int(ago * 1e9)
        return tracer.start_span(name, above, attributes=attributes, start_time=start)


def _identity(
    settings: Settings, prefix: str, subscriber: Subscriber, event: str
) -> tuple[str, dict[str, Scalar]]:
    name = sanitise.name(subscriber.name)
    attributes: dict[str, Scalar] = {
        names.EVENT: sanitise.name(event),
        names.SUBSCRIBER: name,
        names.CODE_FUNCTION: sanitise.name(subscriber.function),
    }
    if subscriber.file is not None and subscriber.line is not None:
        attributes[names.CODE_FILE] = sanitise.text(anonymity.place(subscriber.file, settings))
        attributes[names.CODE_LINE] = subscriber.line
    if subscriber.plugin is not None:
        attributes[names.PLUGIN_LABEL] = sanitise.name(subscriber.plugin)
        attributes[names.PLUGIN_VERSION] = sanitise.name(subscriber.version)
    return prefix + name, attributes


def mark_failed(span: trace.Span, error: BaseException, capture: Capture) -> None:
    """Mark the span as failed. Unlike `record_exception`, this obeys `capture` for the message."""
    kind = sanitise.type_name(error)
    span.set_attribute(names.ERROR_TYPE, kind)
    span.set_status(trace.StatusCode.ERROR, kind)
    span.add_event("exception", capture.exception(error))
