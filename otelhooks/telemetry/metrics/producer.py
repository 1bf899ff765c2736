"""Hands our sums to an SDK meter provider whenever it collects.

The SDK is imported only then. This file is loaded before it, as the first event can't import.
"""

import time
from typing import Any

from otelhooks.core.version import __version__
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.points import Points, PointsReader


class Producer(PointsReader):
    """A metric reader calls `produce` when it collects, and gets our sums in the SDK's types."""

    def produce(self, timeout_millis: float = 0) -> list[Any]:
        from opentelemetry.sdk.metrics import export
        from opentelemetry.sdk.util.instrumentation import InstrumentationScope

        points, metrics = self.collect(), []
        cumulative = export.AggregationTemporality.CUMULATIVE
        for metric in points.metrics():
            if found := _data_points(points, metric):
                data = (
                    export.Histogram(found, cumulative)
                    if metric.buckets
                    else export.Sum(found, cumulative, is_monotonic=True)
                )
                metrics.append(export.Metric(metric.name, metric.description, metric.unit, data))
        scope = InstrumentationScope(names.SCOPE, __version__)
        return [export.ScopeMetrics(scope, metrics, "")] if metrics else []


def _data_points(points: Points, metric: names.Metric) -> list[Any]:
    from opentelemetry.sdk.metrics import Exemplar, export

    start, now = points.started, time.time_ns()
    if not metric.buckets:
        return [
            export.NumberDataPoint(labels, start, now, total.sum)
            for labels, total in points.of(metric)
        ]
    return [
        export.HistogramDataPoint(
            *(dict(labels), start, now, total.count, total.sum, total.buckets, metric.buckets),
            min=total.min or 0,
            max=total.max or 0,
            exemplars=[
                Exemplar({}, amount, at, ids.span_id, ids.trace_id)
                for amount, at, ids in list(points.point(metric, labels).exemplars.values())
            ],
        )
        for labels, total in points.series(metric)
    ]
