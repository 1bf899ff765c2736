"""Finds each event a place: on a span, in a log record, or on a short span of its own."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from opentelemetry import trace
from opentelemetry.context import Context

from otelhooks.runtime.sdk.logs import logs_api
from otelhooks.runtime.sdk.spans import event_limit, unsampling
from otelhooks.runtime.sdk.waiting_room import context_of, waiting_room
from otelhooks.telemetry import names, reentry
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.privacy.sanitise import Scalar
from otelhooks.telemetry.spans.ending import count_as_lost, our_events_on, stopped_while_ending

MAX_TEXT_ON_SPAN = 256_000
_FIRST_SWEEP = 64
_INFO = logs_api.SeverityNumber.INFO


class ExportedEvent(NamedTuple):
    """An event as it will be exported. It is `resent` if the endpoint refused it as a log."""

    event: str
    attributes: dict[str, Scalar]
    at: int
    resent: bool = False

    def __repr__(self) -> str:
        return f"ExportedEvent({self.event!r})"


@dataclass
class _EventsOnSpan:
    """The events that we put on one span. We keep them until it ends, in case it evicts some."""

    span: Any
    most: int
    """A full span silently evicts its oldest events, so we leave half to the application."""
    records: list[ExportedEvent] = field(default_factory=list)
    size: int = 0


class EventPlacer:
    """Puts each event where the `events` setting says, and elsewhere if it would be lost there."""

    def __init__(
        self, to: Destinations, mode: str, dropped: Callable[[str, str, int], None]
    ) -> None:
        self._to = to
        self._mode = mode
        self._dropped = dropped
        self.reset_after_fork()
        self._forked_at = 0

    def reset_after_fork(self) -> None:
        """In a forked child: the inherited spans are the parent's to export, so not ours to use."""
        self._on_spans: dict[int, _EventsOnSpan] = {}
        self._sweep_at = _FIRST_SWEEP
        self._forked_at = time.time_ns()

    def take_over(self, earlier: Self) -> None:
        self._on_spans, self._forked_at = earlier._on_spans, earlier._forked_at

    def record(self, record: ExportedEvent, context: Context | None, is_safe: bool = False) -> None:
        """`is_safe` says that the caller is known to be outside the SDK."""
        if waiting_room.is_open and self._to.provider("traces") is None:
            ids = trace.get_current_span(context).get_span_context()
            waiting_room.add("event", self.record, record, context_of(ids))
        elif not is_safe and reentry.is_inside_the_sdk():
            reentry.put_off(self._place, record, context, False)
        else:
            self._place(record, context, True)
            reentry.catch_up()

    def _place(self, record: ExportedEvent, context: Context | None, may_use_span: bool) -> None:
        """An event that was put off avoids the current span, whose lock may be held for good."""
        mode = self._mode
        if mode in ("log", "both") and not self._in_log(record, context) and self._to.any():
            self._dropped("event", "no_log_pipeline", 1)
        if mode == "log":
            return
        if not (may_use_span and self._on_span(record, trace.get_current_span(context))):
            self._elsewhere(record, context)

    def refused(self, record: ExportedEvent, context: Context) -> None:
        """The endpoint did not take this log record."""
        self._on_new_span_or_lost(record._replace(resent=True), context)

    def finish(self, open_spans_are_lost: bool) -> None:
        """Resend the events that spans have evicted and, if `open_spans_are_lost`, still hold."""
        reentry.catch_up(is_last_chance=True)
        self.sweep()
        if not open_spans_are_lost:
            return
        for span in stopped_while_ending():
            count_as_lost(span, self._dropped)
        on_spans, self._on_spans = self._on_spans, {}
        for placed in on_spans.values():
            for record in placed.records:
                self._elsewhere(record, trace.set_span_in_context(placed.span))

    def _elsewhere(self, record: ExportedEvent, context: Context | None) -> None:
        """Export an event that the current span can't take: as a log, or on a span of its own."""
        may_log = self._mode == "auto"
        if may_log and self._to.logs_may_be_refused() and self._on_new_span(record, context):
            return
        if not (may_log and self._in_log(record, context)):
            self._on_new_span_or_lost(record, context)

    def _on_span(self, record: ExportedEvent, span: Any) -> bool:
        if not (span.is_recording() and span.get_span_context().trace_flags.sampled):
            return False
        if (getattr(span, "start_time", None) or self._forked_at) < self._forked_at:
            return False
        size = 0
        for value in record.attributes.values():
            size += len(value) if type(value) is str else 0
        placed = self._on_spans.get(id(span)) or self._on_spans.setdefault(
            id(span), _EventsOnSpan(span, event_limit(span) // 2)
        )
        taken = max(len(placed.records), len(getattr(span, "events", ())))
        if taken >= placed.most or placed.size + size > MAX_TEXT_ON_SPAN:
            return False
        span.add_event(names.EVENT_PREFIX + record.event, record.attributes, record.at)
        placed.records.append(record)
        placed.size += size
        if len(self._on_spans) >= self._sweep_at:
            self.sweep()
        return True

    def _in_log(self, record: ExportedEvent, context: Context | None) -> bool:
        if (logger := self._to.live_logger()) is None:
            return False
        event, attributes, at, _ = record
        logger.emit(
            logs_api.LogRecord(
                timestamp=at,
                context=context,
                severity_number=_INFO,
                severity_text="INFO",
                event_name=names.EVENT_PREFIX + event,
                body=event,
                attributes=attributes,
            )
        )
        return True

    def _on_new_span_or_lost(self, record: ExportedEvent, context: Context | None) -> None:
        if not self._to.traces():
            if self._to.provider("traces") is not None:
                self._dropped("event", "shutdown", 1)
            elif self._to.any():
                self._dropped("event", "no_trace_pipeline", 1)
        elif not self._on_new_span(record, context):
            self._dropped("event", "unsampled", 1)

    def _on_new_span(self, record: ExportedEvent, context: Context | None) -> bool:
        tracer = self._to.tracer
        if record.attributes.get(names.DECISION) in ("deny", "block"):
            tracer = unsampling(tracer)
        span = tracer.start_span(
            names.EMIT_SPAN + record.event,
            context,
            attributes={
                names.EVENT: record.event,
                **({names.RESENT: True} if record.resent else {}),
            },
            start_time=record.at,
        )
        sampled = span.get_span_context().trace_flags.sampled and span.is_recording()
        span.add_event(names.EVENT_PREFIX + record.event, record.attributes, record.at)
        span.end(record.at)
        return sampled

    def sweep(self) -> None:
        """Forget the spans that have ended, and resend any of our events that they evicted."""
        reentry.catch_up()
        for key, placed in self._on_spans.copy().items():
            # Of several threads that sweep at once, only one takes the span.
            if placed.span.is_recording() or self._on_spans.pop(key, None) is None:
                continue
            if getattr(placed.span, "dropped_events", 0):
                # The oldest go first, so those of ours that survive are the last ones.
                kept = our_events_on(placed.span)
                for record in placed.records[: len(placed.records) - kept]:
                    self._elsewhere(record, trace.set_span_in_context(placed.span))
        self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._on_spans))
