"""The SDK providers that `configure` builds for the signals that the application lacks."""

import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import (
    MetricReader,
    PeriodicExportingMetricReader,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider

from otelhooks.core.faults import warn_once
from otelhooks.telemetry import names
from otelhooks.telemetry.export import batch_size, otlp_json, resources
from otelhooks.telemetry.export.processors import LogQueuer, MetricSender, SpanQueuer
from otelhooks.telemetry.export.queue import ExportQueue
from otelhooks.telemetry.export.recording import Recording, RecordingWriter
from otelhooks.telemetry.export.sender import Sender
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.probe import TelemetryProbe
from otelhooks.telemetry.process.threads import without_signals
from otelhooks.telemetry.sdk import randomness
from otelhooks.telemetry.sdk.logs import logs_sdk, takes_logs
from otelhooks.telemetry.spans.events import ExportedEvent

QUEUE_SIZE = 100_000
PATIENCE = 2.0
"""Seconds without a successful export after which a flush gives up."""
_LAST_TRY = 0.4
_ADD_PROCESSOR = {"traces": "add_span_processor", "logs": "add_log_record_processor"}


class OwnProviders:
    """One process's providers. A forked child builds its own, so that nothing is sent twice."""

    def __init__(
        self,
        exporters: Mapping[str, list[Any]],
        probe: Callable[[], TelemetryProbe],
        totals: Totals,
        parent: Self | None = None,
    ) -> None:
        self.exporters = exporters
        self.providers: dict[str, Any] = {}
        self._probe = probe
        self._totals = totals
        self._queues: list[ExportQueue] = []
        self._of_spans: list[ExportQueue] = []
        self._losses = 0
        self._recording: Recording | None = None
        # A forked child keeps its parent's, which the application's providers already hold.
        self.recorders: dict[str, Any] = parent.recorders if parent else {}
        self.resource: Resource = (parent.resource if parent else resources.service()).merge(
            resources.this_process(forked=parent is not None)
        )
        randomness.redirect_draws()
        # Logs come first because what they fail to send goes on to the spans.
        for make in exporters["logs"]:
            queue = self._queue(
                Sender(make), "BLRP", batch_size.of_log, self._lose_logs, self._reroute
            )
            self._provider("logs").add_log_record_processor(LogQueuer(queue))
        for make in exporters["traces"]:
            queue = self._queue(Sender(make), "BSP", batch_size.of_span, self._lose_spans)
            self._of_spans.append(queue)
            self._provider("traces").add_span_processor(SpanQueuer(queue))
        # A reader that is scraped owns a port, which a forked child can't have too.
        readers = [
            _reader(make) for make in exporters["metrics"] if not (parent and _is_reader(make))
        ]
        if readers:
            self.providers["metrics"] = MeterProvider(
                readers, self.resource, shutdown_on_exit=False
            )

    def forked(self) -> Self:
        child = type(self)(self.exporters, self._probe, self._totals, self)
        if self._recording is not None:
            child.record(self._recording.folder, logs="logs" in self.providers)
        return child

    def record(self, folder: str, logs: bool) -> None:
        """Start the recording, or carry it on in another folder."""
        if self._recording is None:
            self._recording = Recording(folder, self.resource, self._totals)
            self._start_recording(self._recording)
        self._recording.move_to(folder)
        self._provider("traces")
        if logs:
            self._provider("logs")
        for signal, provider in self.providers.items():
            self.record_from(signal, provider)

    def record_from(self, signal: str, provider: Any) -> None:
        """The recording hears whichever provider is in use, ours or the application's."""
        recorder = self.recorders.get(signal)
        add = getattr(provider, _ADD_PROCESSOR.get(signal, ""), None)
        if not recorder or not add or getattr(provider, "_otelhooks_recorder", None) is recorder:
            return
        # A processor would make an empty logger provider look as if it exported, and draw events.
        is_ours = provider is self.providers.get(signal)
        if signal == "traces" or is_ours or takes_logs(provider):
            vars(provider)["_otelhooks_recorder"] = recorder
            add(recorder)

    def _provider(self, signal: str) -> Any:
        if signal not in self.providers:
            tracing = partial(TracerProvider, id_generator=randomness.SystemIds())
            make: Any = tracing if signal == "traces" else logs_sdk().LoggerProvider
            self.providers[signal] = make(resource=self.resource, shutdown_on_exit=False)
        return self.providers[signal]

    def _start_recording(self, recording: Recording) -> None:
        def unseen(spans: list[ReadableSpan]) -> otlp_json.Json:
            return otlp_json.spans(s for s in spans if names.RESENT not in (s.attributes or ()))

        def lose(items: list[Any], reason: str) -> None:
            self._count(reason, recorded_item=len(items))

        spans = self._queue(RecordingWriter(recording, unseen), "BSP", lambda _: 0, lose)
        logs = self._queue(RecordingWriter(recording, otlp_json.logs), "BLRP", lambda _: 0, lose)
        spans.each_round = recording.write_totals
        self.recorders.setdefault("traces", SpanQueuer(spans)).queue = spans
        self.recorders.setdefault("logs", LogQueuer(logs)).queue = logs

    def logs_work(self) -> bool:
        return all(queue.works() for queue in self._queues[: len(self.exporters["logs"])])

    def complaint(self) -> str:
        return next(filter(None, (o.sender.complaint for o in reversed(self._queues))), "")

    def close(self, timeout: float) -> bool:
        """Send what is queued, for as long as that makes progress, and count the rest as lost."""
        began, losses = time.monotonic(), self._losses
        limit = began + max(timeout - _LAST_TRY, timeout / 2)

        def deadline() -> float:
            return min(limit, max([began, *(o.progress_at for o in self._queues)]) + PATIENCE)

        for queue in self._queues:
            queue.hurry()
        flushed = True
        for queue in self._queues:
            flushed &= queue.wait(deadline)
            queue.close()
        if self._recording is not None:
            self._recording.write_totals()
            self._recording.close()
        if "metrics" in self.providers:
            left = min(PATIENCE if flushed else _LAST_TRY, began + timeout - time.monotonic())
            self.providers["metrics"].shutdown(max(left, 0.01) * 1000)
        return flushed and self._losses == losses

    def _queue(
        self, sender: Any, prefix: str, weigh: Any, lose: Any, reroute: Any = None
    ) -> ExportQueue:
        queue = ExportQueue(
            sender,
            capacity=_number(f"OTEL_{prefix}_MAX_QUEUE_SIZE", QUEUE_SIZE),
            batch_size=_number(f"OTEL_{prefix}_MAX_EXPORT_BATCH_SIZE", 512),
            delay=_number(f"OTEL_{prefix}_SCHEDULE_DELAY", 1000) / 1000,
            weigh=weigh,
            lose=lose,
            reroute=reroute,
        )
        self._queues.append(queue)
        return queue

    def _reroute(self, logs: list[Any]) -> bool:
        """Send the events in a failed batch of logs as spans, and say whether that was done.

        The endpoint may take only traces, as Jaeger does, or be down: exporters don't say which.
        So the application's own logs are given up only while traces are getting through.
        """
        probe = self._probe()
        if not probe.to.traces() or probe.settings.events != "auto":
            return False
        if not all(map(_is_event, logs)) and not all(o.works() for o in self._of_spans):
            return False
        probe.to.logs_failed()
        for log in logs:
            if not _is_event(log):
                probe.lost("log", "logs_refused", 1)
                continue
            sent = log.log_record
            record = ExportedEvent(sent.body, dict(sent.attributes), sent.timestamp)
            parent = trace.SpanContext(sent.trace_id, sent.span_id, False, sent.trace_flags)
            above = trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())
            probe.placer.refused(record, above)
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
                self._losses += count
                self._probe().lost(item, reason, count)


def _reader(make: Any) -> Any:
    if not _is_reader(make):
        make = partial(PeriodicExportingMetricReader, MetricSender(Sender(make)))
    return without_signals(make)


def _is_reader(make: Any) -> bool:
    return isinstance(make, type) and issubclass(make, MetricReader)


def _is_event(log: Any) -> bool:
    return bool(log.instrumentation_scope and log.instrumentation_scope.name == names.SCOPE)


def _number(variable: str, default: int) -> int:
    value = os.environ.get(variable, "").strip()
    if value.isdecimal() and int(value) > 0:
        return int(value)
    if value:
        warn_once(variable, "otelhooks: %s must be a positive integer, not %r", variable, value)
    return default
