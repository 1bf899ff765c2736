"""The probe of an attached process, which keeps apart from the program's own OpenTelemetry.

It uses no global provider and no SDK, since the SDK reads the `OTEL_*` variables. Its spans are
never current, or the program's would get parents that their backend never receives.
"""

import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from opentelemetry import metrics, trace

from otelhooks.core.ids import random_id
from otelhooks.runtime.sdk.logs import logs_api
from otelhooks.settings import Settings
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.probe import TelemetryProbe

_MAX_SPANS = 1000
"""Between two reports. More are counted as dropped."""


class AttachedProbe(TelemetryProbe):
    """Adds up every call. If it `records`, it also keeps a span for each slow or failed one."""

    def __init__(self, totals: Totals, records: bool) -> None:
        self._ended: deque[dict[str, Any]] = deque()
        to = _Nowhere(_KeepingTracer(self) if records else None)
        super().__init__(to, Settings(handler_spans="slow" if records else "off"), totals)
        self._calls.follows_slow_calls = False

    def keep(self, span: dict[str, Any]) -> None:
        if len(self._ended) < _MAX_SPANS:
            self._ended.append(span)
        else:
            self.lost("span", "queue_full", 1)

    def take_spans(self) -> list[dict[str, Any]]:
        return [self._ended.popleft() for _ in range(len(self._ended))]

    def reset_after_fork(self) -> None:
        super().reset_after_fork()
        self._ended.clear()

    def stop_watching(self) -> None:
        self._calls.watcher.stop()


class _Nowhere(Destinations):
    def __init__(self, tracer: trace.Tracer | None) -> None:
        nowhere = trace.NoOpTracerProvider(), logs_api.NoOpLoggerProvider()
        super().__init__(*nowhere, metrics.NoOpMeterProvider())
        self._tracer = tracer

    def provider(self, signal: str) -> None:
        return None

    def live_tracer(self, for_subscriber: bool = False) -> trace.Tracer | None:
        return self._tracer


class _KeepingTracer(trace.NoOpTracer):
    def __init__(self, probe: AttachedProbe) -> None:
        self._probe = probe

    def start_span(self, name: str, context: Any = None, *_: Any, **options: Any) -> trace.Span:
        parent = trace.get_current_span(context).get_span_context()
        span = _KeptSpan(self._probe, name, parent, options.get("start_time"))
        span.set_attributes(options.get("attributes") or {})
        return span


class _KeptSpan(trace.NonRecordingSpan):
    """A span as plain data. It has the program's trace id, by which to find it in their backend."""

    def __init__(
        self, probe: AttachedProbe, name: str, parent: trace.SpanContext, start: int | None
    ) -> None:
        trace_id, span_id = parent.trace_id or random_id(128), random_id(64)
        sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
        super().__init__(trace.SpanContext(trace_id, span_id, False, sampled))
        self._probe = probe
        self._data: dict[str, Any] = {
            "name": name,
            "ids": (trace_id, span_id, parent.span_id),
            "start": start or time.time_ns(),
            "attributes": {},
            "events": [],
            "error": None,
        }

    def is_recording(self) -> bool:
        return "end" not in self._data

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self._data["attributes"].update(attributes)

    def set_attribute(self, key: str, value: Any) -> None:
        self._data["attributes"][key] = value

    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        self._data["events"].append((name, dict(attributes or {}), timestamp or time.time_ns()))

    def set_status(self, status: Any, description: str | None = None) -> None:
        if status is trace.StatusCode.ERROR:
            self._data["error"] = description or ""

    def end(self, end_time: int | None = None) -> None:
        self._data["end"] = end_time or time.time_ns()
        self._probe.keep(self._data)
