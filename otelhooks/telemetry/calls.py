"""One subscriber call, as a span and a measurement."""

import time

from opentelemetry import context, trace

from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber
from otelhooks.core.text import Private
from otelhooks.settings import Settings
from otelhooks.telemetry import names, sanitise
from otelhooks.telemetry.capture import Capture
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics import Metrics
from otelhooks.telemetry.sanitise import Scalar
from otelhooks.telemetry.tally import MAX_NAMES, tally


class CallTracing:
    """What all calls share."""

    def __init__(
        self, to: Destinations, settings: Settings, capture: Capture, metrics: Metrics
    ) -> None:
        self.to = to
        self.mode = settings.handler_spans
        self.slow_seconds = settings.slow_ms / 1000
        self.capture = capture
        self.metrics = metrics
        self.once_slow: set[Subscriber] = set()


class Call:
    __slots__ = ("_context", "_emission", "_shared", "_span", "_start", "_subscriber", "_token")

    def __init__(self, shared: CallTracing, emission: Emission, subscriber: Subscriber) -> None:
        self._shared = shared
        self._emission = emission
        self._subscriber = subscriber
        self._context: context.Context | None = emission.trace
        self._span: trace.Span | None = None
        if (shared.mode == "all" or subscriber in shared.once_slow) and shared.to.traces():
            self._span = self._start_span(time.perf_counter(), None)
            self._token = context.attach(trace.set_span_in_context(self._span))
        self._start = time.perf_counter()

    @contained
    def end(
        self, outcome: Outcome, error: BaseException | None = None, reason: str | None = None
    ) -> None:
        seconds = time.perf_counter() - self._start
        shared, subscriber, span = self._shared, self._subscriber, self._span
        slow = seconds >= shared.slow_seconds
        if span is not None:
            context.detach(self._token)
        tally.call(subscriber, outcome, seconds, slow)
        if shared.mode == "slow" and (slow or outcome != "allow") and shared.to.traces():
            span = span or self._start_span(self._start, time.time_ns() - int(seconds * 1e9))
            if slow and len(shared.once_slow) < MAX_NAMES:
                shared.once_slow.add(subscriber)
        if span is not None:
            ended = time.time_ns()
            if span.is_recording():
                span.set_attributes({names.OUTCOME: outcome, names.SLOW: slow})
                reason = reason and Private(reason) if outcome == "ask" else reason
                if outcome != "allow" and (why := shared.capture.reason(reason)) is not None:
                    span.set_attribute(names.REASON, why)
                if outcome in ("deny", "block", "ask") and not self._emission.enforces():
                    span.set_attribute(names.ENFORCED, False)
                if error is not None:
                    mark_failed(span, error, shared.capture)
            span.end(ended)
        shared.metrics.call(subscriber.name, self._emission.name, outcome, seconds, self._context)

    def _start_span(self, started: float, start_time: int | None) -> trace.Span:
        subscriber, emission = self._subscriber, self._emission
        name = sanitise.name(subscriber.name)
        attributes: dict[str, Scalar] = {
            names.EVENT: sanitise.name(emission.name),
            names.SUBSCRIBER: name,
            names.CODE_FUNCTION: sanitise.name(subscriber.function),
        }
        if subscriber.file is not None and subscriber.line is not None:
            attributes[names.CODE_FILE] = sanitise.text(subscriber.file)
            attributes[names.CODE_LINE] = subscriber.line
        if subscriber.plugin is not None:
            attributes[names.PLUGIN_LABEL] = sanitise.name(subscriber.plugin)
            attributes[names.PLUGIN_VERSION] = sanitise.name(subscriber.version)
        if emission.queued_at is not None:
            attributes[names.QUEUE_WAIT] = round((started - emission.queued_at) * 1000, 3)
        span = self._shared.to.tracer.start_span(
            names.HOOK_SPAN + name, self._context, attributes=attributes, start_time=start_time
        )
        self._context = trace.set_span_in_context(span, self._context)
        return span


def mark_failed(span: trace.Span, error: BaseException, capture: Capture) -> None:
    """Unlike `record_exception`, this keeps the message in unless the user lets it out."""
    kind = sanitise.type_name(error)
    span.set_attribute(names.ERROR_TYPE, kind)
    span.set_status(trace.StatusCode.ERROR, kind)
    span.add_event("exception", capture.exception(error))
