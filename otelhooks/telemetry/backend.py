"""The SDK providers that `configure` builds for the signals that the application lacks."""

import os
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import (
    MetricExporter,
    MetricExportResult,
    MetricReader,
    PeriodicExportingMetricReader,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider

from otelhooks.core.faults import warn_once
from otelhooks.telemetry import compat, names
from otelhooks.telemetry.exporters import Sender
from otelhooks.telemetry.outbox import Outbox
from otelhooks.telemetry.probe import TelemetryProbe
from otelhooks.telemetry.records import Record

QUEUE_SIZE = 100_000
PATIENCE = 2.0
"""Seconds without a successful export after which a flush gives up."""
_LAST_TRY = 0.4


class Backend:
    """One process's providers. A forked child builds its own, so that nothing is sent twice."""

    def __init__(
        self,
        exporters: Mapping[str, list[Any]],
        probe: Callable[[], TelemetryProbe],
        parent: "Backend | None" = None,
    ) -> None:
        self.exporters = exporters
        self.providers: dict[str, Any] = {}
        self._probe = probe
        self._outboxes: list[Outbox] = []
        self._resource: Resource = (parent._resource if parent else _resource()).merge(
            _this_process(forked=parent is not None)
        )
        # Logs come first because what they fail to send goes on to the spans.
        if exporters["logs"]:
            provider = compat.logs_sdk().LoggerProvider(self._resource, shutdown_on_exit=False)
            for make in exporters["logs"]:
                outbox = self._outbox(make, "BLRP", _weigh_log, self._lose_logs, self._reroute)
                provider.add_log_record_processor(_LogProcessor(outbox))
            self.providers["logs"] = provider
        if exporters["traces"]:
            provider = TracerProvider(resource=self._resource, shutdown_on_exit=False)
            for make in exporters["traces"]:
                outbox = self._outbox(make, "BSP", _weigh_span, self._lose_spans)
                provider.add_span_processor(_SpanProcessor(outbox))
            self.providers["traces"] = provider
        # A reader that is scraped owns a port, which a forked child can't have too.
        readers = [
            make() if _is_reader(make) else PeriodicExportingMetricReader(_Metrics(Sender(make)))
            for make in exporters["metrics"]
            if not (parent and _is_reader(make))
        ]
        if readers:
            self.providers["metrics"] = MeterProvider(
                readers, self._resource, shutdown_on_exit=False
            )

    def logs_work(self) -> bool:
        return all(outbox.works() for outbox in self._outboxes[: len(self.exporters["logs"])])

    def complaint(self) -> str:
        return next(filter(None, (o.sender.complaint for o in reversed(self._outboxes))), "")

    def close(self, timeout: float) -> bool:
        """Send what is queued, for as long as that makes progress, and count the rest as lost."""
        began = time.monotonic()
        limit = began + max(timeout - _LAST_TRY, timeout / 2)

        def deadline() -> float:
            return min(limit, max([began, *(o.progress_at for o in self._outboxes)]) + PATIENCE)

        for outbox in self._outboxes:
            outbox.hurry()
        flushed = True
        for outbox in self._outboxes:
            flushed &= outbox.wait(deadline)
            outbox.close()
        if "metrics" in self.providers:
            left = min(PATIENCE if flushed else _LAST_TRY, began + timeout - time.monotonic())
            self.providers["metrics"].shutdown(max(left, 0.01) * 1000)
        return flushed

    def _outbox(self, make: Any, prefix: str, weigh: Any, lose: Any, reroute: Any = None) -> Outbox:
        outbox = Outbox(
            Sender(make),
            capacity=_number(f"OTEL_{prefix}_MAX_QUEUE_SIZE", QUEUE_SIZE),
            batch_size=_number(f"OTEL_{prefix}_MAX_EXPORT_BATCH_SIZE", 512),
            delay=_number(f"OTEL_{prefix}_SCHEDULE_DELAY", 1000) / 1000,
            weigh=weigh,
            lose=lose,
            reroute=reroute,
        )
        self._outboxes.append(outbox)
        return outbox

    def _reroute(self, logs: list[Any]) -> bool:
        """Exporters don't say why they failed, so any failure is taken as "no logs here"."""
        probe = self._probe()
        if not probe.to.traces():
            return False
        probe.to.logs_failed()
        for log in logs:
            if not _is_event(log):
                probe.lost("log", "logs_refused", 1)
                continue
            sent = log.log_record
            record = Record(sent.body, dict(sent.attributes), sent.timestamp)
            parent = trace.SpanContext(sent.trace_id, sent.span_id, False, sent.trace_flags)
            above = trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())
            probe.recorder.refused(record, above)
        return True

    def _lose_logs(self, logs: list[Any], reason: str) -> None:
        events = sum(map(_is_event, logs))
        self._count(reason, event=events, log=len(logs) - events)

    def _lose_spans(self, spans: list[ReadableSpan], reason: str) -> None:
        events = sum(names.SOURCE in (e.attributes or ()) for span in spans for e in span.events)
        self._count(reason, event=events, span=len(spans))

    def _count(self, reason: str, **counts: int) -> None:
        for item, count in counts.items():
            if count:
                self._probe().lost(item, reason, count)


class _SpanProcessor(SpanProcessor):
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox

    def on_end(self, span: ReadableSpan) -> None:
        if span.context is not None and span.context.trace_flags.sampled:
            self._outbox.put(span)


class _LogProcessor:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._readable = compat.logs_sdk().ReadableLogRecord

    def enabled(self, **_: object) -> bool:
        return True

    def on_emit(self, log: Any) -> None:
        self._outbox.put(
            self._readable(log.log_record, log.resource, log.instrumentation_scope, log.limits)
        )


class _Metrics(MetricExporter):
    """Quiet about an endpoint that refuses metrics, and silent in a forked child."""

    def __init__(self, sender: Sender) -> None:
        exporter = sender.exporter
        super().__init__(exporter._preferred_temporality, exporter._preferred_aggregation)
        self._sender = sender
        self._pid = os.getpid()

    def export(self, metrics_data: Any, timeout_millis: float = 0, **_: Any) -> MetricExportResult:
        sent = os.getpid() == self._pid and self._sender.send(metrics_data)
        return MetricExportResult.SUCCESS if sent else MetricExportResult.FAILURE

    def force_flush(self, timeout_millis: float = 0) -> bool:
        return True

    def shutdown(self, timeout_millis: float = 0, **_: Any) -> None:
        pass


def _is_reader(make: Any) -> bool:
    return isinstance(make, type) and issubclass(make, MetricReader)


def _is_event(log: Any) -> bool:
    return bool(log.instrumentation_scope and log.instrumentation_scope.name == names.SCOPE)


def _weigh(attributes: Mapping[str, Any] | None) -> int:
    pairs = (attributes or {}).items()
    return 50 + sum(len(k) + (len(v) if isinstance(v, str) else len(str(v))) for k, v in pairs)


def _weigh_span(span: ReadableSpan) -> int:
    return _weigh(span.attributes) + sum(_weigh(event.attributes) for event in span.events)


def _weigh_log(log: Any) -> int:
    body = log.log_record.body
    return _weigh(log.log_record.attributes) + (len(body) if isinstance(body, str) else 0)


def _number(variable: str, default: int) -> int:
    value = os.environ.get(variable, "").strip()
    if value.isdecimal() and int(value) > 0:
        return int(value)
    if value:
        warn_once(variable, "otelhooks: %s must be a positive integer, not %r", variable, value)
    return default


def _resource() -> Resource:
    resource = Resource.create()
    if str(resource.attributes.get("service.name")).startswith("unknown_service"):
        # Under -m, argv[0] is not filled in yet when we start.
        words = [word for word in sys.orig_argv[1:] if not word.startswith("-")]
        script = sys.argv[0] if sys.argv and sys.argv[0] != "-m" else next(iter(words), "")
        name = Path(script).name.removesuffix(".py")
        if name and not name.startswith("-"):
            return resource.merge(Resource({"service.name": name}))
    return resource


def _this_process(forked: bool) -> Resource:
    """Without an instance id of its own, each process would overwrite the others' metrics."""
    attributes: dict[str, Any] = {"process.pid": os.getpid()}
    if forked or "service.instance.id" not in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", ""):
        attributes["service.instance.id"] = str(uuid.uuid4())
    return Resource(attributes)
