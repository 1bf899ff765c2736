"""Measurements that a short-lived forked child leaves for its parent to export.

A process for each job would make new series for each job, with one sample that gives no rate.
"""

import json
import os
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from opentelemetry import trace

from otelhooks.core.interrupts import suppress
from otelhooks.telemetry.metrics.children import privately, temporary_path
from otelhooks.telemetry.metrics.points import Labels
from otelhooks.telemetry.names import Metric

_WRITE_EVERY = 1000
"""Measurements. A child that is killed loses only those since it last wrote."""


@dataclass
class _Bucket:
    """The measurements in one bucket of a histogram, or all those of a counter."""

    least: float
    greatest: float
    count: int = 0
    sum: float = 0
    exemplar: tuple[int, int, int] | None = None
    """The trace id, span id and flags of the greatest, or else of one that is less."""

    def amounts(self) -> Iterator[float]:
        """Measurements with the same count, sum, greatest and least. The greatest is first."""
        yield from (self.greatest, self.least)[: self.count]
        for _ in range(others := self.count - 2):
            mean = (self.sum - self.least - self.greatest) / others
            yield min(max(mean, self.least), self.greatest)


class Relay:
    """A temporary file. The parent makes this before the fork, and reads it after.

    It holds sums, so it doesn't grow however long the child runs.
    """

    def __init__(self) -> None:
        self.parent = os.getpid()
        self._path = temporary_path()
        self._buckets: dict[tuple[str, Labels, int | None], _Bucket] = {}
        self._unwritten = 0

    def add(self, metric: Metric, labels: Labels, amount: float, span: Any) -> None:
        key = (metric.name, labels, bisect_left(metric.buckets, amount) if metric.buckets else None)
        bucket = self._buckets.setdefault(key, _Bucket(amount, amount))
        bucket.count += 1
        bucket.sum += amount
        bucket.least, bucket.greatest = min(bucket.least, amount), max(bucket.greatest, amount)
        if span is not None and amount == bucket.greatest:
            ids = span.get_span_context()
            bucket.exemplar = (ids.trace_id, ids.span_id, ids.trace_flags)
        self._unwritten += 1
        if self._unwritten >= _WRITE_EVERY:
            self.write()

    def write(self) -> None:
        unwritten, self._unwritten = self._unwritten, 0
        if unwritten:
            rows = [(*key, vars(bucket)) for key, bucket in self._buckets.copy().items()]
            text = json.dumps(rows)
            with open(self._path, "w", opener=privately) as file:
                file.write(text)

    def read(self) -> Iterator[tuple[str, Labels, float, trace.Span | None]]:
        # A child that was killed may have left no file, or half of one.
        with suppress(FileNotFoundError, ValueError), open(self._path) as file:
            os.remove(self._path)
            for metric, labels, place, fields in json.load(file):
                bucket, labels = _Bucket(**fields), tuple(map(tuple, labels))
                span = _span(*bucket.exemplar) if bucket.exemplar else None
                for amount in [bucket.sum] if place is None else bucket.amounts():
                    yield metric, labels, amount, span
                    span = None


def _span(trace_id: int, span_id: int, flags: int) -> trace.Span:
    return trace.NonRecordingSpan(
        trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(flags))
    )
