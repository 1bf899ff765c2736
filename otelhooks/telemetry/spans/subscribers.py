"""One subscriber call, as a span and a measurement."""

import os
import threading
import time
from asyncio import AbstractEventLoop, _get_running_loop
from collections.abc import Callable
from time import perf_counter
from typing import Any
from weakref import ref

from opentelemetry import context, trace

from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained, internal_error, warn_once
from otelhooks.core.interrupts import is_interrupt
from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber
from otelhooks.core.text import Private
from otelhooks.telemetry import names
from otelhooks.telemetry.privacy import sanitise
from otelhooks.telemetry.privacy.sanitise import Scalar
from otelhooks.telemetry.slow_calls import inside, stacks
from otelhooks.telemetry.slow_calls.cause import Samples
from otelhooks.telemetry.slow_calls.evidence import Evidence
from otelhooks.telemetry.slow_calls.queries import QueryCount
from otelhooks.telemetry.spans.call_timing import CallTiming
from otelhooks.telemetry.spans.context import below_while, detach
from otelhooks.telemetry.spans.ending import end_span, mark_failed

MIN_STALL = 1.0
"""A call has stalled after ten times `slow_ms`, but never before this many seconds."""

_DENIALS = ("deny", "block")
_OBJECTIONS = (*_DENIALS, "ask")
_WENT_AHEAD = "otelhooks: the guard %s crashed on %s, and the library went ahead without it"


class SubscriberCall:
    """Times one call, and gives it a span: from the start, or afterwards if it was slow or failed.

    It implements `core.probes.Clock`. While it runs, the watcher's thread may call `look` to sample
    its stack.
    """

    _shared: CallTiming
    _emission: Emission
    _subscriber: Subscriber
    _of_library: bool
    _is_plain: bool
    """It has no span, is not paused, and did not wait in a backlog."""
    _was_plain: bool
    """The same, before the pause."""
    _thread: int
    _loop: AbstractEventLoop | None
    started: float
    key: "inside.Key | None" = None
    """Where it is in the watcher's `running`, while its clock runs."""

    # Most calls never set these.
    _span: trace.Span | None = None
    _outside: context.Context
    _token: Any = None
    _undo: Callable[[bool], bool] | None = None
    _paused_seconds = 0.0
    _pauses = 0
    _has_ended = False
    _awaitable: Any = None
    _evidence: Evidence | None = None
    _weak: "ref[SubscriberCall] | None" = None
    """Set once it shares its thread, as on an event loop. Then it is found by its context."""

    @staticmethod
    def start(
        shared: CallTiming, emission: Emission, subscriber: Subscriber, of_library: bool = False
    ) -> "SubscriberCall | None":
        """Start the clock of a new call. This is `Probe.call`.

        It is no `__init__`, as Python runs signal handlers just after one: we would be left with
        a running call that nobody holds.
        """
        call: SubscriberCall = SubscriberCall()
        call._shared = shared
        call._emission = emission
        call._subscriber = subscriber
        call._of_library = of_library
        call._is_plain = of_library or emission.queued_at is None
        try:
            enabled = shared.enabled
            is_known = emission.name in enabled and subscriber.name in enabled
            if not (is_known or shared.is_enabled(emission.name, subscriber.name)):
                return None
            # Not imported by name: gevent replaces it with one that tells greenlets apart.
            call._thread = thread = threading.get_ident()
            call._loop = loop = _get_running_loop()
            watcher = shared.watcher
            running = watcher.running
            key: inside.Key = thread if loop is None else call._enter()
            while key in running:
                key = running[key]
            call.key = key
            mode = shared.frequent_mode if emission.policy.is_frequent else shared.mode
            if mode == "all" or (shared.live_calls and shared.spend_live_call(subscriber)):
                call._enter_a_span()
            call.started = perf_counter()
            running[key] = call
            if watcher.is_idle:
                shared.wake_the_watcher()
                call.started = perf_counter()
            return call
        except BaseException as fault:
            call._clean_up()
            internal_error("SubscriberCall.start", fault)
        return None

    def _enter(self) -> inside.Key:
        weak = self._weak = self._weak or ref(self)
        inside.enter(weak)
        return weak

    def _enter_a_span(self) -> None:
        self._is_plain, self._outside = False, context.get_current()
        emission = self._emission
        span = self._span = self._shared.start_span(
            names.HOOK_SPAN, self._subscriber, emission.name, emission.trace
        )
        if span is None:
            return
        if self._of_library:
            # A tracing callback may make a span of its own current, and mean that to last. So ours
            # steps aside without undoing what the subscriber has attached.
            self._undo = below_while(span, lambda: self._undo is not None)
        else:
            self._token = context.attach(trace.set_span_in_context(span, self._outside))

    def awaits(self, awaitable: object) -> None:
        self._awaitable = awaitable
        if awaitable is not None and self._weak is None and not self._has_ended:
            self.move_to_the_context()

    def move_to_the_context(self) -> None:
        """It can't be found from its thread any more, and nor can the calls inside it."""
        running = self._shared.watcher.running
        was_running = running.pop(self.key, None)
        self.key = self._enter()
        if was_running:
            running[self.key] = self
        if inner := running.get(self):
            inner.move_to_the_context()

    @property
    def subscriber(self) -> Subscriber:
        return self._subscriber

    def _seen(self) -> Evidence:
        """Several threads may ask at once, and all get the same one."""
        return self._evidence or vars(self).setdefault(
            "_evidence", Evidence(self._shared.shows_stacks)
        )

    def query_count(self) -> QueryCount:
        self._is_plain = self._was_plain = False
        return self._seen().queries

    def span_ended(self, ids: trace.SpanContext, nanoseconds: int) -> None:
        """A span of that length has ended inside the call. It may have begun before."""
        if self._span is None and nanoseconds / 1e9 <= perf_counter() - self.started:
            self._seen().inner_spans.add(ids, nanoseconds)

    def step_aside(self) -> None:
        undo, self._undo = self._undo, None
        try:
            if undo is not None:
                undo(False)
        except Exception as fault:
            internal_error("SubscriberCall.step_aside", fault)

    def pause(self) -> None:
        """Pauses may overlap, as when middleware calls its handler twice at once."""
        if not self._pauses:
            self._paused_at = perf_counter()
            self._is_plain, self._was_plain = False, self._is_plain
            running = self._shared.watcher.running
            running.pop(self.key, None)
            self.key = None  # Another call may take its place meanwhile.
            if self._weak is not None:
                inside.leave(self._weak)
            elif self in running:
                running[self].move_to_the_context()
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if not (self._pauses or self._has_ended):
            self._skip_the_pause()
            self._is_plain = self._was_plain
            watcher = self._shared.watcher
            running = watcher.running
            key: inside.Key
            if (weak := self._weak) is not None:
                inside.enter(key := weak)
            elif _get_running_loop() is not None:
                key = self._enter()
            else:
                key = threading.get_ident()  # A generator's steps may each run on another thread.
                while key in running:
                    key = running[key]
            self.key = key
            running[key] = self
            if watcher.is_idle:
                watcher.wake()

    def _skip_the_pause(self) -> None:
        """Move `started` on by the pause, so that the time since then is the subscriber's own."""
        paused_at, self._paused_at = self._paused_at, perf_counter()
        seconds = self._paused_at - paused_at
        self.started += seconds
        self._paused_seconds += seconds

    def returned(self) -> None:
        """A short way to `end("allow")`, for the many calls of which there is nothing to say."""
        seconds = perf_counter() - self.started
        shared = self._shared
        if not self._is_plain or seconds >= shared.slow_seconds:
            return self.end("allow")
        try:
            self._has_ended = True
            shared.watcher.running.pop(self.key, None)
            if self._weak is not None:
                inside.leave(self._weak)
            shared.metrics.calls.record(seconds, self._subscriber, self._emission.name, "allow")
        except BaseException as fault:
            self._give_up(fault)
        return None

    def end(
        self,
        outcome: Outcome,
        error: BaseException | None = None,
        reason: str | None = None,
        *,
        enforced: bool = False,
        fails_open: bool = False,
    ) -> None:
        if self._has_ended:
            return
        if self._pauses:
            self._skip_the_pause()
        seconds = perf_counter() - self.started
        shared, emission, span, who = self._shared, self._emission, self._span, self._subscriber
        try:
            self._has_ended = True
            shared.watcher.running.pop(self.key, None)
            if self._weak is not None:
                inside.leave(self._weak)
            if self._token is not None:
                detach(self._token)
            elif self._undo is not None:
                self.step_aside()
            slow = seconds >= shared.slow_seconds and not who.is_approver
            known: dict[str, Scalar] = {}
            if self._paused_seconds:
                known[names.OWN_MS] = round(seconds * 1000, 3)
            if emission.queued_at is not None:
                known |= self._queued(emission.queued_at, seconds)
            if self._evidence is not None:
                for place, count in self._evidence.queries.by_line().items():
                    shared.metrics.queries.record(count, who, place)
            is_ignored = outcome in _OBJECTIONS and not (enforced or emission.enforces())
            if is_ignored or who.is_dry_run:
                known[names.ENFORCED] = False
            if fails_open and outcome == "error":
                known[names.FAILED_OPEN] = True
                warn_once(who, _WENT_AHEAD, who.name, emission.name)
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
        if self._is_running():
            self._shared.watcher.running.pop(self.key, None)
        if self._weak is not None:
            inside.leave(self._weak)
        if self._span is not None:
            if trace.get_current_span() is self._span:
                context.attach(self._outside)
            end_span(self._span, self._shared.metrics.dropped)

    def _is_running(self) -> bool:
        return self._shared.watcher.running.get(self.key) is self

    def look(self, now: float, seconds: float, process_cpu: float) -> None:
        """Sample the call's stack, and report it if it has stalled.

        `seconds` and `process_cpu` have passed since the watcher last woke.
        """
        if self._subscriber.is_approver:
            return
        helpers = inside.threads_working_for(self)
        stack, thread = stacks.find(
            self._subscriber, self._thread, self._awaitable, self._of_library, helpers=helpers
        )
        if not self._is_running():
            return  # The call has returned, so that stack was someone else's.
        seen = self._seen()
        samples = seen.samples = seen.samples or Samples()
        if thread is None and self._loop is not None and samples.is_stuck(self._loop):
            # It only seems to wait: a task of its own, or someone else's, is blocking the loop.
            stack, thread = stacks.in_callback(self._thread), self._thread
        holds_loop = self._loop is not None and thread == self._thread
        theirs = map(stacks.in_callback, helpers)
        samples.add(stack, thread, holds_loop, seconds, process_cpu, seen.queries, theirs)
        elapsed = now - self.started
        if elapsed >= max(10 * self._shared.slow_seconds, MIN_STALL, 2 * seen.stalled_for):
            why = self._stalled(elapsed)
            message = "otelhooks: %s has been running on %s for %.1f s: %s at %s"
            where = why.get(names.SLOW_AT) or "an unknown line"
            said = (self._subscriber.name, self._emission.name, elapsed, why[names.CAUSE], where)
            warn_once(("stalled", self._subscriber), message, *said)

    def unfinished(self) -> None:
        """Telemetry is shutting down, and this call is still running."""
        elapsed = perf_counter() - self.started
        if elapsed >= self._shared.slow_seconds and not self._subscriber.is_approver:
            call = self._seen().summed(elapsed, self._stalled(elapsed), returned=False)
            self._shared.note_slow(self._subscriber, call)

    def _stalled(self, elapsed: float) -> dict[str, Scalar]:
        """Export a `stalled` span that says how far the call has got, as its own may never end."""
        seen = self._seen()
        seen.stalled_for, seen.id = elapsed, seen.id or os.urandom(8).hex()
        why, who = seen.why(elapsed), (self._subscriber, self._emission.name)
        above = trace.set_span_in_context(self._span) if self._span else self._emission.trace
        above, start = above or context.Context(), time.time_ns() - int(elapsed * 1e9)
        if span := self._shared.start_span(names.STALLED_SPAN, *who, above, start, keep=True):
            span.set_attributes({**why, **seen.queries.attributes(), names.SLOW: True})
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
        emission, who = self._emission, self._subscriber
        mode, seen = shared.mode_of(emission), self._evidence
        if slow:
            seen = self._seen()
            attributes.pop(names.CAUSE, None)
            attributes |= seen.why(seconds)
            shared.note_slow(who, seen.summed(seconds, attributes, returned=True))
            if mode == "slow" and not emission.policy.keeps_current_span:
                shared.follow(who)
        keep = slow or outcome in _DENIALS
        is_hidden = keep and span is not None and not span.get_span_context().trace_flags.sampled
        if is_hidden or (span is None and (mode == "slow" or (seen and seen.id))):
            if span is not None:
                end_span(span, shared.metrics.dropped, ended)
            start = ended - int((seconds + self._paused_seconds) * 1e9)
            span = shared.start_span(
                names.HOOK_SPAN, who, emission.name, emission.trace, start, keep
            )
        if span is None:
            return None
        attributes |= {names.OUTCOME: outcome, names.SLOW: slow}
        if seen is not None:
            attributes |= seen.queries.attributes()
            seen.inner_spans.link_from(span)
        if outcome != "allow":
            reason = reason and Private(reason) if outcome == "ask" else reason
            if (why := shared.capture.reason(reason)) is not None:
                attributes[names.REASON] = why
        if error is not None:
            mark_failed(span, error, shared.capture)
            if emission.failed_open:
                attributes[names.FAILED_OPEN] = True
        end_quickly = getattr(type(span), "end_if_untouched", None)  # See `deferred.py`.
        if not (end_quickly and end_quickly(span, attributes, ended)):
            span.set_attributes(attributes)
            end_span(span, shared.metrics.dropped, ended, emission.is_outside_the_sdk)
        return span
