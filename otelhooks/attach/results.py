"""Adds up what the processes report, and writes the recording, so that they need write no file."""

from collections.abc import Iterator
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from otelhooks.attach.inbox import Message
from otelhooks.core.version import __version__
from otelhooks.export.otlp import json_lines
from otelhooks.export.recording.writer import Recording
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.totals import Totals


class ProcessResult:
    """What one process has reported. Each report has its totals so far, and its new spans."""

    def __init__(self, first: Message, out: str | None) -> None:
        self.pid: int = first["pid"]
        self.latest = first
        self.totals = Totals()
        service = {"service.name": first["program"], "service.instance.id": first["id"]}
        self._resource = Resource({**service, "process.pid": self.pid})
        self._recording = Recording(self._resource, self.totals) if out else None
        if self._recording and out:
            self._recording.move_to(out, None)

    @property
    def has_left(self) -> bool:
        return bool(self.latest["kind"] == "left")

    def update(self, report: Message) -> None:
        self.latest = report
        self.totals.reset()
        if report["totals"]:
            self.totals.add_json(report["totals"])
        if self._recording and report["spans"]:
            self._recording.write(json_lines.spans(map(self._span, report["spans"])))

    def finish(self) -> None:
        if self._recording:
            self._recording.write_totals()

    def _span(self, kept: dict[str, Any]) -> ReadableSpan:
        trace_id, span_id, parent_id = kept["ids"]
        sampled, error = trace.TraceFlags(trace.TraceFlags.SAMPLED), kept["error"]
        return ReadableSpan(
            kept["name"],
            trace.SpanContext(trace_id, span_id, False, sampled),
            trace.SpanContext(trace_id, parent_id, False, sampled) if parent_id else None,
            self._resource,
            kept["attributes"],
            [Event(*each) for each in kept["events"]],
            status=trace.Status() if error is None else trace.Status(trace.StatusCode.ERROR, error),
            start_time=kept["start"],
            end_time=kept["end"],
            instrumentation_scope=InstrumentationScope(names.SCOPE, __version__),
        )


class Results:
    """Those of every process that has been timed, including any that have since ended."""

    def __init__(self, out: str | None) -> None:
        self._out = out
        self._by_id: dict[str, ProcessResult] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, report: Message) -> None:
        if report["id"] not in self._by_id:
            self._by_id[report["id"]] = ProcessResult(report, self._out)
        self._by_id[report["id"]].update(report)

    def pids(self) -> set[int]:
        return {each.pid for each in self._by_id.values()}

    def not_left(self) -> set[int]:
        return {each.pid for each in self._by_id.values() if not each.has_left}

    def calls(self) -> int:
        series = (each.totals.points.of(names.HANDLER_DURATION) for each in self._by_id.values())
        return sum(point.count for points in series for _, point in points)

    def finish(self) -> Totals:
        """Complete the recording, and return the totals of all the processes."""
        totals = Totals()
        for each in self._by_id.values():
            each.finish()
            if each.latest["totals"]:
                totals.add_json(each.latest["totals"])
        return totals

    def notes(self) -> Iterator[str]:
        reports = [each.latest for each in self._by_id.values()]
        if untimed := sorted({what for report in reports for what in report["untimed"]}):
            yield f"Not timed, as that takes `otelhooks run` from the start: {'; '.join(untimed)}"
        worst = (call for each in self._by_id.values() for call in each.totals.worst.values())
        if not all(call.returned for call in worst):
            yield '"Never returned" means that the call was still running at the last report'
        yield from dict.fromkeys(
            warning.removeprefix("otelhooks: ") for each in reports for warning in each["warnings"]
        )
