"""Counts what a queue can't deliver, and resends refused log events as spans."""

from collections.abc import Callable, Sequence
from typing import Any

from opentelemetry import trace

from otelhooks.export.queue import ExportQueue
from otelhooks.export.sender import ExportReply
from otelhooks.runtime.sdk.waiting_room import context_of
from otelhooks.telemetry import names
from otelhooks.telemetry.probe import TelemetryProbe
from otelhooks.telemetry.spans.ending import our_events_on
from otelhooks.telemetry.spans.events import ExportedEvent


class Losses:
    """Counts what the queues lose. Each `of_` method is one queue's `Lose` callback.

    A backend that rejects part of a batch doesn't say which, so we count events in proportion.
    """

    def __init__(self, probe: Callable[[], TelemetryProbe]) -> None:
        self.total = 0
        self._probe = probe

    def of_spans(self, spans: list[Any], reason: str, some: int | None) -> None:
        events = sum(map(our_events_on, spans))
        lost = min(some or len(spans), len(spans))
        self._count(reason, event=round(events * lost / len(spans)), span=lost)

    def of_logs(self, logs: list[Any], reason: str, some: int | None) -> None:
        lost = min(some or len(logs), len(logs))
        events = round(sum(map(_is_event, logs)) * lost / len(logs))
        self._count(reason, event=events, log=lost - events)

    def of_metrics(self, pieces: list[Any], reason: str, some: int | None) -> None:
        """Count lost points. An undelivered total is no loss, as the next collection repeats it."""
        lost = (p for p in pieces if p.is_delta() or reason in ("rejected", "unencodable"))
        self._count(reason, metric_point=some or sum(piece.points() for piece in lost))

    def refuse_metrics(self, pieces: list[Any], reply: ExportReply) -> bool:
        """Count refused points as lost, and return whether they were refused.

        A backend that takes no metrics at all, such as Jaeger, answers `unknown_signal` instead.
        """
        if is_refused := reply.status in ("refused", "too_large"):
            self._count("export_failed", metric_point=sum(piece.points() for piece in pieces))
        return is_refused

    def of_recorded(self, items: list[Any], reason: str, some: int | None) -> None:
        self._count(reason, recorded_item=len(items))

    def refuse_recorded(self, items: list[Any], reply: ExportReply) -> bool:
        """Count the items as lost if the disk had no room for them, and return whether so."""
        if is_refused := reply.status == "refused":
            self.of_recorded(items, "disk_full", None)
        return is_refused

    def reroute_logs(
        self, of_spans: Sequence[ExportQueue], logs: list[Any], reply: ExportReply
    ) -> bool:
        """Send the events in a batch of logs as spans, and say whether that was done.

        That is for an endpoint that refuses logs, as Jaeger does, or that can't be reached while
        traces get through.
        """
        probe = self._probe()
        if not probe.to.traces() or probe.settings.events != "auto":
            return False
        if reply.status not in ("refused", "unknown_signal") and not (
            reply.status == "unreachable" and all(queue.works() for queue in of_spans)
        ):
            return False
        probe.to.logs_failed()
        for log in logs:
            if not _is_event(log):
                probe.lost("log", "logs_refused", 1)
                continue
            sent = log.log_record
            record = ExportedEvent(sent.body, dict(sent.attributes), sent.timestamp)
            parent = trace.SpanContext(sent.trace_id, sent.span_id, False, sent.trace_flags)
            probe.placer.refused(record, context_of(parent))
        return True

    def _count(self, reason: str, **counts: int) -> None:
        for item, count in counts.items():
            if count:
                self.total += count
                self._probe().lost(item, reason, count)


def _is_event(log: Any) -> bool:
    return bool(log.instrumentation_scope and log.instrumentation_scope.name == names.SCOPE)
