"""Counters and histograms, added up in this process. It costs a tenth of what the SDK's do."""

import math
import time
from bisect import bisect_left
from typing import Any

from otelhooks.core import unpatched
from otelhooks.telemetry.names import Metric

Labels = tuple[tuple[str, str], ...]


class Point:
    """The sums of one series. For a counter, only `sum` matters.

    Reading takes no lock, since a signal handler may read while the interrupted code has it.
    """

    __slots__ = ("_bounds", "_lock", "buckets", "count", "exemplars", "max", "min", "sum")

    def __init__(self, metric: Metric) -> None:
        self._bounds = metric.buckets
        self._lock = unpatched.RLock()
        self.count = 0
        self.sum: float = 0
        self.min, self.max = math.inf, 0.0
        self.buckets = [0] * (len(metric.buckets) + 1)
        self.exemplars: dict[int, tuple[float, int, Any]] = {}
        """For each bucket, its latest value that has a span: the value, its time and that span."""

    def add(self, amount: float, span: Any = None) -> None:
        bucket = bisect_left(self._bounds, amount)
        with self._lock:
            self.sum += amount
            self.buckets[bucket] += 1
            if amount < self.min:
                self.min = amount
            if amount > self.max:
                self.max = amount
            self.count += 1
            if span is not None:
                self.exemplars[bucket] = (amount, time.time_ns(), span.get_span_context())


class Points:
    """Every series of every metric, since `started`."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.started = time.time_ns()
        self._table: dict[Metric, dict[Labels, Point]] = {}

    def point(self, metric: Metric, labels: Labels) -> Point:
        return self._table.setdefault(metric, {}).setdefault(labels, Point(metric))

    def metrics(self) -> list[Metric]:
        return list(self._table)

    def of(self, metric: Metric) -> list[tuple[dict[str, str], Point]]:
        series = list(self._table.get(metric, {}).items())
        return [(dict(labels), point) for labels, point in series if point.count]
