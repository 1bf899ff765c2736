"""Finds each event a place: on a span, in a log record, or on a short span of its own."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from opentelemetry import trace
from opentelemetry.context import Context

from otelhooks.telemetry import names
from otelhooks.telemetry.export.destinations import Destinations
from otelhooks.telemetry.privacy.sanitise import Scalar
from otelhooks.telemetry.sdk.logs import logs_api
from otelhooks.telemetry.sdk.spans import event_limit

MAX_TEXT_ON_SPAN = 256_000
_FIRST_SWEEP = 64


class Record(NamedTuple):
    event: str
    attributes: dict[str, Scalar]
    at: int
    resent: bool = False


@dataclass
class _Lodging:
    """The records that we put on one span, kept until the span has ended with them still on it."""

    span: Any
    records: list[Record] = field(default_factory=list)
    size: int = 0


class Recorder:
    def __init__(
        self, to: Destinations, mode: str, dropped: Callable[[str, str, int], None]
    ) -> None:
        self._to = to
        self._mode = mode
        self._dropped = dropped
        self.forget()
        self._forked_at = 0

    def forget(self) -> None:
        """In a forked child: the inherited spans are the parent's to export, so not ours to use."""
        self._lock = threading.RLock()
        self._lodgings: dict[int, _Lodging] = {}
        self._sweep_at = _FIRST_SWEEP
        self._forked_at = time.time_ns()

    def take_over(self, earlier: Self) -> None:
        self._lodgings, self._forked_at = earlier._lodgings, earlier._forked_at

    def record(self, record: Record, context: Context | None) -> None:
        mode = self._mode
        if mode in ("log", "both") and not self._in_log(record, context) and self._to.any():
            self._dropped("event", "no_log_pipeline", 1)
        if mode != "log" and not self._on_span(record, trace.get_current_span(context)):
            self._elsewhere(record, context)

    def refused(self, record: Record, context: Context) -> None:
        """The endpoint did not take this log record."""
        self._on_new_span_or_lost(record._replace(resent=True), context)

    def settle(self, open_spans_are_lost: bool) -> None:
        """Send again what spans have evicted and, if they will never be exported, still hold."""
        # Under a signal handler, the interrupted code may hold the lock and never let go.
        self._lock = threading.RLock()
        self._sweep()
        if not open_spans_are_lost:
            return
        lodgings, self._lodgings = self._lodgings, {}
        for lodging in lodgings.values():
            for record in lodging.records:
                self._elsewhere(record, trace.set_span_in_context(lodging.span))

    def _elsewhere(self, record: Record, context: Context | None) -> None:
        may_log = self._mode == "auto"
        if may_log and self._to.logs_are_a_risk() and self._on_new_span(record, context):
            return
        if not (may_log and self._in_log(record, context)):
            self._on_new_span_or_lost(record, context)

    def _on_span(self, record: Record, span: Any) -> bool:
        if not (span.is_recording() and span.get_span_context().trace_flags.sampled):
            return False
        if (getattr(span, "start_time", None) or self._forked_at) < self._forked_at:
            return False
        size = sum(len(v) for v in record.attributes.values() if isinstance(v, str))
        with self._lock:
            lodging = self._lodgings.get(id(span)) or _Lodging(span)
            # A full span silently evicts its oldest events: leave half for the application's own.
            taken = max(len(lodging.records), len(getattr(span, "events", ())))
            if taken >= event_limit(span) // 2 or lodging.size + size > MAX_TEXT_ON_SPAN:
                return False
            span.add_event(names.EVENT_PREFIX + record.event, record.attributes, record.at)
            lodging.records.append(record)
            lodging.size += size
            self._lodgings[id(span)] = lodging
        if len(self._lodgings) >= self._sweep_at:
            self._sweep()
        return True

    def _in_log(self, record: Record, context: Context | None) -> bool:
        if not self._to.logs():
            return False
        self._to.logger.emit(
            timestamp=record.at,
            context=context,
            severity_number=logs_api.SeverityNumber.INFO,
            severity_text="INFO",
            event_name=names.EVENT_PREFIX + record.event,
            body=record.event,
            attributes=record.attributes,
        )
        return True

    def _on_new_span_or_lost(self, record: Record, context: Context | None) -> None:
        if not self._to.traces():
            if self._to.any():
                self._dropped("event", "no_trace_pipeline", 1)
        elif not self._on_new_span(record, context):
            self._dropped("event", "unsampled", 1)

    def _on_new_span(self, record: Record, context: Context | None) -> bool:
        span = self._to.tracer.start_span(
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

    def _sweep(self) -> None:
        with self._lock:
            ended = [key for key, kept in self._lodgings.items() if not kept.span.is_recording()]
            lodgings = [self._lodgings.pop(key) for key in ended]
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._lodgings))
        for lodging in lodgings:
            if getattr(lodging.span, "dropped_events", 0):
                # The oldest go first, so those of ours that survive are the last ones.
                kept = sum(names.SOURCE in (e.attributes or ()) for e in lodging.span.events)
                for record in lodging.records[: len(lodging.records) - kept]:
                    self._elsewhere(record, trace.set_span_in_context(lodging.span))
