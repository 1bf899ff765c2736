"""The one store of this process's metric sums. Adding to it costs a tenth of what the SDK's does.

Each measurement is written once, and each reader has a baseline of its own. The exit summary reads
the totals. The recording subtracts what it last wrote. A meter provider gets only what is measured
while it is in use, so it has a `PointsReader`.

Nothing here takes a lock, which an interrupt could leave held and a signal handler could wait for.
Sums are replaced in one line that has no call in it, so no signal or other thread can split it.
"""

import time
from bisect import bisect_left
from typing import Any, NamedTuple

from opentelemetry import trace

from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.histogram import Histogram
from otelhooks.telemetry.names import Metric

Labels = tuple[tuple[str, str], ...]
Exemplar = tuple[float, int, trace.SpanContext]
"""A measurement, its time, and the ids of its span."""

BATCH = 250
MAX_SERIES = 2000
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
_BY_NAME = {each.name: each for each in vars(names).values() if isinstance(each, Metric)}


class _Split(NamedTuple):
    """A series' sums in two parts. Subtracting a baseline would lose the rest's min and max."""

    baseline: Histogram = Histogram()
    since: Histogram = Histogram()
    """What the store's reader has yet to get."""


class Point:
    """The sums of one series. For a counter, only their `sum` matters."""

    def __init__(self, metric: Metric) -> None:
        self._bounds = metric.buckets
        self.sums = _Split()
        self.pending: list[float] = []
        """The latest measurements. It is quicker to add them up a batch at a time."""
        self.exemplars: dict[int, Exemplar] = {}
        """For each bucket, the latest measurement that has a sampled span."""

    def add(self, amount: float, span: trace.Span | None = None) -> None:
        self.pending.append(amount)
        if span is not None and (ids := span.get_span_context()).trace_flags & _SAMPLED:
            bucket = bisect_left(self._bounds, amount)
            self.exemplars[bucket] = (amount, time.time_ns(), ids)
        if len(self.pending) >= BATCH:
            self._add_up()

    def total(self) -> Histogram:
        self._add_up()
        baseline, since = self.sums
        return baseline + since

    def add_to_baseline(self, sums: Histogram) -> None:
        """Add sums that are not for the store's reader, such as a child process's."""
        while True:
            old = self.sums
            new = _Split(old.baseline + sums, old.since)
            if self.sums is old: self.sums = new; return  # noqa: E701, E702  # fmt: skip

    def pass_on(self, to: "Point") -> None:
        """Add to `to` what has come since the baseline, and move the baseline up."""
        self._add_up()
        exemplars, self.exemplars = self.exemplars, {}
        to.exemplars.update(exemplars)
        while (mine := self.sums).since.count:
            its = to.sums
            new = _Split(mine.baseline + mine.since), _Split(its.baseline + mine.since, its.since)
            if self.sums is mine and to.sums is its: self.sums, to.sums = new; return  # noqa: E701, E702  # fmt: skip

    def _add_up(self) -> None:
        while self.pending:
            old, batch = self.sums, sorted(self.pending)
            if not batch:  # Another thread has just added them up.
                return
            taken = slice(len(batch))
            new = _Split(old.baseline, old.since + Histogram.of(batch, self._bounds))
            if self.sums is old: self.pending[taken], self.sums = (), new; return  # noqa: E701, E702  # fmt: skip


class Points:
    """Every series of every metric, since `started`."""

    def __init__(self) -> None:
        self.started = time.time_ns()
        self.reader: PointsReader | None = None
        """Who exports what is measured now."""
        self._table: dict[Metric, dict[Labels, Point]] = {}

    def point(self, metric: Metric, labels: Labels) -> Point:
        series = self._table.setdefault(metric, {})
        return series.get(labels) or series.setdefault(labels, Point(metric))

    def admit(self, metric: Metric, labels: Labels) -> Labels:
        """The labels to keep another process's series under. Past `MAX_SERIES`, all are `OTHER`."""
        series = self._table.get(metric, {})
        if labels not in series and len(series) >= MAX_SERIES:
            labels = tuple((label, names.OTHER) for label, _ in labels if label != names.LOCATION)
        self.point(metric, labels)
        return labels

    def metrics(self) -> list[Metric]:
        return list(self._table)

    def series(self, metric: Metric) -> list[tuple[Labels, Histogram]]:
        """The total of each series that has a measurement."""
        points = self._table.get(metric, {}).copy()
        totals = [(labels, point.total()) for labels, point in points.items()]
        return [(labels, total) for labels, total in totals if total.count]

    def of(self, metric: Metric) -> list[tuple[dict[str, str], Histogram]]:
        """`series`, with labels that can be looked up by name."""
        return [(dict(labels), total) for labels, total in self.series(metric)]

    def export_to(self, reader: "PointsReader | None") -> None:
        """Give `reader` what is measured from now on. The last one gets what came before."""
        for metric, labels, point in self._all():
            if self.reader is reader:  # It was already, or another thread has got here first.
                return
            self._pass_on(metric, labels, point)
        if reader is not None:
            reader.follow(self)
        self.reader = reader

    def pass_on(self) -> None:
        """Give the reader what has come since each baseline."""
        for metric, labels, point in self._all():
            self._pass_on(metric, labels, point)

    def to_json(self, metrics: tuple[Metric, ...] = ()) -> list[Any]:
        """A row for each series of these metrics, or of all."""
        return [
            [metric.name, labels, total, _exemplars_to_json(self.point(metric, labels))]
            for metric in metrics or self.metrics()
            for labels, total in self.series(metric)
        ]

    def add_json(self, rows: list[Any]) -> None:
        """Add another process's sums. They are not passed on to the reader."""
        for name, labels, (*figures, buckets), exemplars in rows:
            metric = _BY_NAME[name]
            point = self.point(metric, self.admit(metric, tuple(map(tuple, labels))))
            point.add_to_baseline(Histogram._make((*figures, tuple(buckets))))
            for bucket, amount, at, trace_id, span_id in exemplars:
                ids = trace.SpanContext(trace_id, span_id, True, _SAMPLED)
                point.exemplars[bucket] = (amount, at, ids)

    def _all(self) -> list[tuple[Metric, Labels, Point]]:
        tables = self._table.copy().items()
        return [(metric, *each) for metric, series in tables for each in series.copy().items()]

    def _pass_on(self, metric: Metric, labels: Labels, point: Point) -> None:
        reader = self.reader
        point.pass_on(reader.points.point(metric, labels) if reader else Point(metric))


class PointsReader:
    """Collects, for export, what a store was given while this was its reader."""

    def __init__(self) -> None:
        self.points = Points()
        """What has been collected so far."""
        self._store: Points | None = None

    def collect(self) -> Points:
        if self._store is not None:
            self._store.pass_on()
        return self.points

    def follow(self, store: Points) -> None:
        """An application's provider outlives `shutdown`, after which there is a new store."""
        earlier, self._store = self._store, store
        if earlier is not None and earlier is not store and earlier.reader is self:
            earlier.export_to(None)

    def clear(self) -> None:
        """Forget what has been collected, and stop reading the store."""
        if self._store is not None and self._store.reader is self:
            self._store.reader = None
        self._store, self.points = None, Points()


def _exemplars_to_json(point: Point) -> list[Any]:
    return [
        (bucket, amount, at, ids.trace_id, ids.span_id)
        for bucket, (amount, at, ids) in point.exemplars.copy().items()
    ]
