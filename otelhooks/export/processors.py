"""Adapters to the SDK: our queues as its processors, and its exporters as our senders."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otelhooks.export import flushing
from otelhooks.export.queue import ExportQueue
from otelhooks.export.sender import ExportReply
from otelhooks.runtime.process import threads
from otelhooks.runtime.sdk.logs import logs_sdk
from otelhooks.runtime.sdk.randomness import give_own_jitter


class _Queuer:
    """The base of our processors. A provider can't drop one, so to stop it we unset `queue`."""

    def __init__(self, queue: ExportQueue | None) -> None:
        self.queue = queue

    def force_flush(self, timeout_millis: float = 30_000) -> bool:
        queues = [] if self.queue is None else [self.queue]
        return flushing.flush(queues, flushing.within(timeout_millis / 1000), time.sleep)

    def shutdown(self, *_: object, **__: object) -> None:
        pass


class SpanQueuer(_Queuer, SpanProcessor):
    """A span processor that puts each sampled span in our queue as it ends."""

    def on_end(self, span: ReadableSpan) -> None:
        if self.queue is not None and span.context is not None and span.context.trace_flags.sampled:
            self.queue.put(span)


class LogQueuer(_Queuer):
    """A log record processor that puts each record in our queue."""

    def __init__(self, queue: ExportQueue | None) -> None:
        super().__init__(queue)
        self._readable = logs_sdk().ReadableLogRecord

    def enabled(self, **_: object) -> bool:
        return True

    def on_emit(self, log: Any) -> None:
        if self.queue is not None:
            self.queue.put(
                self._readable(log.log_record, log.resource, log.instrumentation_scope, log.limits)
            )


class ExporterSender:
    """An exporter with the SDK's interface, which says only whether it succeeded."""

    fork_grace = 1.0

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._exporter: Any = None
        threads.stay_unlisted_throughout()

    @property
    def exporter(self) -> Any:
        if self._exporter is None:
            self._exporter = self._make()
            give_own_jitter(self._exporter)
        return self._exporter

    def send(self, batch: Any, timeout: float) -> ExportReply:
        try:
            exporter = self.exporter
        except Exception as error:
            return ExportReply("unreachable", f"{type(error).__name__}: {error}")
        try:
            if exporter.export(batch).name == "SUCCESS":
                return ExportReply("accepted")
        except OSError as error:
            return ExportReply("unreachable", str(error))
        return ExportReply("unreachable", f"{type(exporter).__name__} failed")

    def cancel(self) -> bool:
        """Shut the exporter down. The next batch gets a new one."""
        exporter, self._exporter = self._exporter, None
        if exporter is not None:
            with suppress(Exception):
                exporter.shutdown()
        return exporter is not None

    def close(self) -> None:
        self.cancel()
