"""Measurements that a short-lived forked child leaves for its parent to export.

A process for each job would make new series for each job, with one sample that gives no rate.
"""

import json
import os
from collections.abc import Iterator
from typing import Any

from opentelemetry import trace

from otelhooks.core.interrupts import suppress
from otelhooks.telemetry.metrics.child_totals import temporary_path
from otelhooks.telemetry.metrics.points import Labels

_MAX_HELD = 1000


class Relay:
    """A temporary file of JSON lines. The parent makes this before the fork, and reads it after."""

    def __init__(self) -> None:
        self.parent = os.getpid()
        self._path = temporary_path()
        self._held: list[str] = []

    def add(self, metric: str, labels: Labels, amount: float, span: Any) -> None:
        ids = None if span is None else span.get_span_context()
        exemplar = ids and (ids.trace_id, ids.span_id, ids.trace_flags)
        self._held.append(json.dumps([metric, labels, amount, exemplar]) + "\n")
        if len(self._held) >= _MAX_HELD:
            self.write()

    def write(self) -> None:
        lines, self._held = self._held, []
        if lines:
            with open(self._path, "a", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
                file.write("".join(lines))

    def read(self) -> Iterator[tuple[str, Labels, float, trace.Span | None]]:
        # A child that was killed has left no file, or half a line.
        with suppress(FileNotFoundError, ValueError), open(self._path) as file:
            os.remove(self._path)
            for metric, labels, amount, exemplar in map(json.loads, file):
                yield metric, tuple(map(tuple, labels)), amount, exemplar and _span(*exemplar)


def _span(trace_id: int, span_id: int, flags: int) -> trace.Span:
    return trace.NonRecordingSpan(
        trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(flags))
    )
