"""Counters and histograms, added up in this process. It costs a tenth of what the SDK's do."""

import math
import time
from bisect import bisect_left, bisect_right
from typing import Any

from otelhooks.telemetry.names import Metric

Labels = tuple[tuple[str, str], ...]

BATCH = 250
_SAMPLED = 1
MAX_SERIES = 2000


class Point:
    """The sums of one series. For a counter, only `sum` matters.

    Values are added up a batch at a time, which is quicker. `Points.of` adds up the rest.
    """

    def __init__(self, metric: Metric) -> None:
        self._bounds = metric.buckets
        self.pending: list[float] = []
        self.count = 0
        self.sum: float = 0
        self.min, self.max = math.inf, 0.0
        self.buckets = [0] * (len(metric.buckets) + 1)
        self.exemplars: dict[int, tuple[float, int, Any]] = {}
        """For each bucket, the latest value with a sampled span, with its time and the ids."""

    def add(self, amount: float, span: Any = None) -> None:
        self.pending.append(amount)
        if span is not None and (ids := span.get_span_context()).trace_flags & _SAMPLED:
            bucket = bisect_left(self._bounds, amount)
            self.exemplars[bucket] = (amount, time.time_ns(), ids)
        if len(self.pending) >= BATCH:
            self.add_up()

    def add_up(self) -> None:
        """Add the pending values to the sums.

        It takes no lock, which an interrupt could leave held, and a signal handler could wait for.
        """
        while True:
            seen, batch = self.count, sorted(self.pending)
            if not batch:
                return
            self.min, self.max = min(self.min, batch[0]), max(self.max, batch[-1])
            ends = [0, *(bisect_right(batch, bound) for bound in self._bounds), len(batch)]
            buckets = [n + ends[at + 1] - ends[at] for at, n in enumerate(self.buckets)]
            taken, new = slice(len(batch)), ((), seen + len(batch), self.sum + sum(batch), buckets)
            # One line with no call in it, so that no signal and no other thread can split it.
            if self.count == seen: self.pending[taken], self.count, self.sum, self.buckets = new  # noqa: E701  # fmt: skip
            if self.buckets is buckets:
                return


class Points:
    """Every series of every metric, since `started`."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.started = time.time_ns()
        self._table: dict[Metric, dict[Labels, Point]] = {}

    def point(self, metric: Metric, labels: Labels) -> Point:
        return self._table.setdefault(metric, {}).setdefault(labels, Point(metric))

    def has_room(self, metric: Metric, labels: Labels) -> bool:
        series = self._table.get(metric, {})
        return labels in series or len(series) < MAX_SERIES

    def metrics(self) -> list[Metric]:
        return list(self._table)

    def of(self, metric: Metric) -> list[tuple[dict[str, str], Point]]:
        series = list(self._table.get(metric, {}).items())
        for _, point in series:
            point.add_up()
        return [(dict(labels), point) for labels, point in series if point.count]
