"""Hands our points to an SDK meter provider whenever it collects.

The SDK is imported only then. This file is loaded before it, as the first event can't import.
"""

import time
from typing import Any

from otelhooks.core.version import __version__
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.points import Point, Points


class Producer:
    """A metric reader calls `produce` when it collects, and gets our sums in the SDK's types."""

    def __init__(self) -> None:
        self.points = Points()

    def produce(self, timeout_millis: float = 0) -> list[Any]:
        from opentelemetry.sdk.metrics import export
        from opentelemetry.sdk.util.instrumentation import InstrumentationScope

        metrics = [
            export.Metric(metric.name, metric.description, metric.unit, self._data(metric))
            for metric in self.points.metrics()
            if self.points.of(metric)
        ]
        scope = InstrumentationScope(names.SCOPE, __version__)
        return [export.ScopeMetrics(scope, metrics, "")] if metrics else []

    def _data(self, metric: names.Metric) -> Any:
        from opentelemetry.sdk.metrics import export

        cumulative = export.AggregationTemporality.CUMULATIVE
        span = (self.points.started, time.time_ns())
        series = self.points.of(metric)
        if not metric.buckets:
            totals = [export.NumberDataPoint(labels, *span, p.sum) for labels, p in series]
            return export.Sum(totals, cumulative, is_monotonic=True)
        points = [_histogram(metric, labels, span, point) for labels, point in series]
        return export.Histogram(points, cumulative)


def _histogram(metric: names.Metric, labels: Any, span: tuple[int, int], point: Point) -> Any:
    from opentelemetry.sdk.metrics import Exemplar, export

    exemplars = [
        Exemplar({}, value, at, context.span_id, context.trace_id)
        for value, at, context in list(point.exemplars.values())
    ]
    buckets = tuple(point.buckets)
    return export.HistogramDataPoint(
        *(labels, *span, sum(buckets), point.sum),
        *(buckets, metric.buckets, point.min, point.max, exemplars),
    )
