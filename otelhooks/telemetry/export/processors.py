"""Our queues and senders, in the shapes that the SDK's providers take."""

import os
from typing import Any

from opentelemetry.sdk.metrics.export import MetricExporter, MetricExportResult
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otelhooks.telemetry.export.queue import ExportQueue
from otelhooks.telemetry.export.sender import Sender
from otelhooks.telemetry.sdk.exporters import metric_preferences
from otelhooks.telemetry.sdk.logs import logs_sdk


class SpanQueuer(SpanProcessor):
    """A span processor that puts each sampled span in our queue as it ends."""

    def __init__(self, queue: ExportQueue) -> None:
        self.queue = queue

    def on_end(self, span: ReadableSpan) -> None:
        if span.context is not None and span.context.trace_flags.sampled:
            self.queue.put(span)

    def force_flush(self, timeout_millis: int = 0) -> bool:
        return True


class LogQueuer:
    """A log record processor that puts each record in our queue."""

    def __init__(self, queue: ExportQueue) -> None:
        self.queue = queue
        self._readable = logs_sdk().ReadableLogRecord

    def enabled(self, **_: object) -> bool:
        return True

    def force_flush(self, *_: object, **__: object) -> bool:
        return True

    def shutdown(self, *_: object, **__: object) -> None:
        pass

    def on_emit(self, log: Any) -> None:
        self.queue.put(
            self._readable(log.log_record, log.resource, log.instrumentation_scope, log.limits)
        )


class MetricSender(MetricExporter):
    """A metric exporter that keeps failures out of the log, and sends nothing in a forked child."""

    def __init__(self, sender: Sender) -> None:
        super().__init__(*metric_preferences(sender.exporter))
        self._sender = sender
        self._pid = os.getpid()

    def export(self, metrics_data: Any, timeout_millis: float = 0, **_: Any) -> MetricExportResult:
        sent = os.getpid() == self._pid and self._sender.send(metrics_data)
        return MetricExportResult.SUCCESS if sent else MetricExportResult.FAILURE

    def force_flush(self, timeout_millis: float = 0) -> bool:
        return True

    def shutdown(self, timeout_millis: float = 0, **_: Any) -> None:
        pass
