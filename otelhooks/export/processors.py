"""Our queues, in the shapes that the SDK's providers take."""

import time
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otelhooks.export import flushing
from otelhooks.export.queue import ExportQueue
from otelhooks.runtime.sdk.logs import logs_sdk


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
