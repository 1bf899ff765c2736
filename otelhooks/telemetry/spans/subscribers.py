"""One subscriber call, as a span and a measurement."""

import os
import threading
import time
from asyncio import AbstractEventLoop, _get_running_loop
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from time import perf_counter
from typing import Any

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
from otelhooks.telemetry.slow_calls import inside, stacks
from otelhooks.telemetry.slow_calls.backlog_blame import BacklogBlame
from otelhooks.telemetry.slow_calls.cause import Samples
from otelhooks.telemetry.slow_calls.explanation import Details, Queries
from otelhooks.telemetry.slow_calls.queries import QueryCount
from otelhooks.telemetry.slow_calls.watcher import Watcher
from otelhooks.telemetry.spans.context import below_while, detach
from otelhooks.telemetry.spans.ending import end_span
from otelhooks.telemetry.spans.links import InnerSpans

MIN_STALL = 1.0
"""A call has stalled after ten times `slow_ms`, but never before this many seconds."""
LIVE_CALLS = 20
"""How many calls get a span from their start after a slow one, to catch the next in detail."""

_DENIALS = ("deny", "block")
_OBJECTIONS = (*_DENIALS, "ask")
_WENT_AHEAD = "otelhooks: the guard %s crashed on %s, and the library went ahead without it"


class CallTiming:
    """The settings, the watcher and the metrics that all subscriber calls share."""

    follows_slow_calls = True
    """Whether a slow call is followed by `LIVE_CALLS`, whose spans are current while they run."""

    def __init__(
        self,
        to: Destinations,
        settings: Settings,
        capture: Capture,
        metrics: Metrics,
        disabled: Mapping[str, bool],
    ) -> None:
        self.to = to
        self._disabled = disabled
        self.enabled: set[str] = set()
        """The names that `is_enabled` has let through. To look here first is quicker."""
        self.settings = settings
        mode = settings.handler_spans
        self.mode = "all" if mode == "auto" else mode
        """Which calls get a span: all, slow or off."""
        self.frequent_mode = "slow" if mode == "auto" else mode
        """The same, for the calls of a frequent event."""
        self.shows_stacks = settings.capture != "none"
        self.slow_seconds = settings.slow_ms / 1000
        self.capture = capture
        self.metrics = metrics
        self.watcher = Watcher(self.slow_seconds)
        self.backlog = BacklogBlame(self.slow_seconds)
        self.identity = lru_cache(maxsize=4096)(partial(_identity, settings))
        self.live_calls: dict[Subscriber, int] = {}
        """For each subscriber that was slow lately, how many of its `LIVE_CALLS` are left."""

    def wake_the_watcher(self) -> None:
        self.to.provider("traces")  # If there is a new one, we hear its spans end from now on.
        self.watcher.wake()

    def mode_of(self, emission: Emission) -> str:
        return self.frequent_mode if emission.policy.is_frequent else self.mode

    def is_enabled(self, event: str, subscriber: str) -> bool:
        if self._disabled[event] or self._disabled[subscriber]:
            return False
        if len(self.enabled) < MAX_NAMES:
            self.enabled |= {event, subscriber}
        return True

    def spend_live_call(self, subscriber: Subscriber) -> bool:
        left = self.live_calls.pop(subscriber, 0)
        if left > 1:
            self.live_calls[subscriber] = left - 1
        return left > 0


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
    own_thread: int | None
    """The thread that runs nothing but this call. If None, the call is found by its context."""

    # Most calls never set these.
    _span: trace.Span | None = None
    _outside: context.Context
    _token: Any = None
    _undo: Callable[[bool], bool] | None = None
    _paused_seconds = 0.0
    _pauses = 0
    _has_ended = False
    _awaitable: Any = None
    _samples: Samples | None = None
    _stalled_for = 0.0
    _id: str | None = None
    _queries: QueryCount | None = None
    _inner_spans: InnerSpans | None = None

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
            call._thread = call.own_thread = threading.get_ident()
            call._loop = loop = _get_running_loop()
            if loop is not None:
                call.own_thread = None
                inside.enter(call)
            mode = shared.frequent_mode if emission.policy.is_frequent else shared.mode
            if mode == "all" or (shared.live_calls and shared.spend_live_call(subscriber)):
                call._enter_a_span()
            watcher = shared.watcher
            call.started = perf_counter()
            watcher.running.add(call)
            if watcher.is_idle:
                shared.wake_the_watcher()
                call.started = perf_counter()
            return call
        except BaseException as fault:
            call._clean_up()
            internal_error("SubscriberCall.start", fault)
        return None

    def _enter_a_span(self) -> None:
        self._is_plain, self._outside = False, context.get_current()
        span = self._span = self._start_span(names.HOOK_SPAN, self._emission.trace, None)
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
        if awaitable is not None and self.own_thread is not None:
            self.own_thread = None
            inside.enter(self)

    @property
    def subscriber(self) -> Subscriber:
        return self._subscriber

    def query_count(self) -> QueryCount:
        """Several threads may ask at once, and all get the same one."""
        self._is_plain = self._was_plain = False
        return self._queries or vars(self).setdefault(
            "_queries", QueryCount(self._shared.shows_stacks)
        )

    def span_ended(self, ids: trace.SpanContext, nanoseconds: int) -> None:
        """A span of that length has ended inside the call. It may have begun before."""
        if self._span is None and nanoseconds / 1e9 <= perf_counter() - self.started:
            vars(self).setdefault("_inner_spans", InnerSpans()).add(ids, nanoseconds)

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
            self._shared.watcher.running.discard(self)
            if self.own_thread is None:
                inside.leave(self)
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if not (self._pauses or self._has_ended):
            self._skip_the_pause()
            self._is_plain = self._was_plain
            if self.own_thread is None or _get_running_loop() is not None:
                self.own_thread = None
                inside.enter(self)
            else:  # A generator's steps may each run on another thread.
                self.own_thread = threading.get_ident()
            watcher = self._shared.watcher
            watcher.running.add(self)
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
            shared.watcher.running.discard(self)
            if self.own_thread is None:
                inside.leave(self)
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
            shared.watcher.running.discard(self)
            if self.own_thread is None:
                inside.leave(self)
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
            if self._queries is not None:
                for place, count in self._queries.by_line().items():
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
        self._shared.watcher.running.discard(self)
        inside.leave(self)
        if self._span is not None:
            if trace.get_current_span() is self._span:
                context.attach(self._outside)
            end_span(self._span, self._shared.metrics.dropped)

    def look(self, now: float, seconds: float, process_cpu: float) -> None:
        """Sample the call's stack, and report it if it has stalled."""
        if self._subscriber.is_approver:
            return
        stack, thread = stacks.find(
            self._subscriber,
            self._thread,
            self._awaitable,
            self._of_library,
            helpers=inside.threads_working_for(self),
        )
        if self not in self._shared.watcher.running:
            return  # The call has returned, so that stack was someone else's.
        self._samples = self._samples or Samples()
        if thread is None and self._loop is not None and self._samples.is_stuck(self._loop):
            # It only seems to wait: a task of its own, or someone else's, is blocking the loop.
            stack, thread = stacks.in_callback(self._thread), self._thread
        holds_loop = self._loop is not None and thread == self._thread
        helpers = map(stacks.in_callback, inside.threads_working_for(self))
        self._samples.add(stack, thread, holds_loop, seconds, process_cpu, self._queries, helpers)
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

    def _stalled(self, elapsed: float) -> dict[str, Scalar]:
        """Export a `stalled` span that says how far the call has got, as its own may never end."""
        self._stalled_for, self._id = elapsed, self._id or os.urandom(8).hex()
        why = self._why(elapsed)
        above = trace.set_span_in_context(self._span) if self._span else self._emission.trace
        above = above or context.Context()
        if span := self._start_span(names.STALLED_SPAN, above, elapsed, keep=True):
            queries = self._queries.attributes() if self._queries else {}
            span.set_attributes({**why, **queries, names.SLOW: True})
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
        mode = shared.mode_of(self._emission)
        if slow:
            attributes.pop(names.CAUSE, None)
            attributes |= self._why(seconds)
            self._note_slow(seconds, attributes, returned=True)
            follows = shared.follows_slow_calls and not self._emission.policy.keeps_current_span
            if mode == "slow" and follows and len(shared.live_calls) < MAX_NAMES:
                shared.live_calls[self._subscriber] = LIVE_CALLS
        keep = slow or outcome in _DENIALS
        is_hidden = keep and span is not None and not span.get_span_context().trace_flags.sampled
        if is_hidden or (span is None and (mode == "slow" or self._id)):
            if span is not None:
                end_span(span, shared.metrics.dropped, ended)
            ago = seconds + self._paused_seconds
            span = self._start_span(names.HOOK_SPAN, self._emission.trace, ago, ended, keep)
        if span is None:
            return None
        attributes |= {names.OUTCOME: outcome, names.SLOW: slow}
        if self._queries is not None:
            attributes |= self._queries.attributes()
        if self._inner_spans is not None:
            self._inner_spans.link_from(span)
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

    def _why(self, seconds: float) -> dict[str, Scalar]:
        why: dict[str, Scalar] = {} if self._id is None else {names.CALL_ID: self._id}
        if found := self._samples and self._samples.finding():
            why[names.CAUSE] = found.cause
            if found.waited_on:
                why[names.WAITED_ON] = found.waited_on
            if found.stack and self._shared.shows_stacks:
                why[names.SLOW_AT] = sanitise.text(stacks.place(found.stack))
                why[names.CODE_STACK] = sanitise.text(stacks.text(found.stack))
        elif self._queries is not None and self._queries.may_explain(seconds):
            # Quick queries in a row can keep the GIL from the watcher, which then has no sample.
            why |= {names.CAUSE: names.WAITING, names.WAITED_ON: names.DATABASE}
        return why

    def _note_slow(self, seconds: float, why: dict[str, Scalar], returned: bool) -> None:
        if library := green_library():
            message = "otelhooks: under %s, a slow subscriber is timed but its stack isn't sampled"
            warn_once(library, message, library)
        subscriber = self._subscriber
        location = anonymity.place(subscriber.location(), self._shared.settings)
        who = (sanitise.name(subscriber.name), sanitise.text(location))
        cause, place = (str(why.get(name, "")) for name in (names.CAUSE, names.SLOW_AT))
        queries = self._queries.summed() if self._queries else Queries()
        details = Details(str(why.get(names.WAITED_ON, "")), queries)
        self._shared.metrics.totals.slow(who, SlowCall(seconds, cause, place, returned, details))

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
