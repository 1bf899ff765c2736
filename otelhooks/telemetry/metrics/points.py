"""Counters and histograms, added up in this process. It costs a tenth of what the SDK's do."""

import math
import time
from bisect import bisect_left, bisect_right
from typing import Any

from otelhooks.core import unpatched
from otelhooks.telemetry.names import Metric

Labels = tuple[tuple[str, str], ...]

BATCH = 100


class Point:
    """The sums of one series. For a counter, only `sum` matters.

    Values are added up a batch at a time, which is quicker. `Points.of` adds up the rest.
    """

    def __init__(self, metric: Metric) -> None:
        self._bounds = metric.buckets
        self._lock = unpatched.Lock()
        self.pending: list[float] = []
        self.count = 0
        self.sum: float = 0
        self.min, self.max = math.inf, 0.0
        self.buckets = [0] * (len(metric.buckets) + 1)
        self.exemplars: dict[int, tuple[float, int, Any]] = {}
        """For each bucket, its latest value that has a span: the value, its time and that span."""

    def add(self, amount: float, span: Any = None) -> None:
        self.pending.append(amount)
        if span is not None:
            bucket = bisect_left(self._bounds, amount)
            self.exemplars[bucket] = (amount, time.time_ns(), span.get_span_context())
        if len(self.pending) >= BATCH:
            self.add_up()

    def add_up(self) -> None:
        """Add the pending values to the sums.

        The wait for the lock is short, since a signal handler may have interrupted its holder.
        """
        if not self._lock.acquire(timeout=0.1):
            return
        try:
            batch = sorted(self.pending)
            del self.pending[: len(batch)]
            if batch:
                self._take_in(batch)
        finally:
            self._lock.release()

    def _take_in(self, batch: list[float]) -> None:
        self.sum += sum(batch)
        self.min, self.max = min(self.min, batch[0]), max(self.max, batch[-1])
        ends = [0, *(bisect_right(batch, bound) for bound in self._bounds), len(batch)]
        self.buckets = [n + ends[at + 1] - ends[at] for at, n in enumerate(self.buckets)]
        self.count += len(batch)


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
        for _, point in series:
            point.add_up()
        return [(dict(labels), point) for labels, point in series if point.count]
