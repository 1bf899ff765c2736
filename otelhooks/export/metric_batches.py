"""Metrics through an `ExportQueue`, in pieces, so that a request that is too large can be split."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from opentelemetry.sdk import metrics
from opentelemetry.sdk.metrics import export, view

from otelhooks.core.faults import warn_once
from otelhooks.export import variables
from otelhooks.export.processors import ExporterSender
from otelhooks.export.queue import ExportQueue
from otelhooks.export.sender import BatchSender, ExportReply
from otelhooks.runtime.sdk.metric_readers import metric_preferences

_POINTS_TO_A_PIECE = 100
_BYTES_TO_A_POINT = 1000
_DELTA_FOR: dict[str, tuple[type, ...]] = {
    "cumulative": (),
    "delta": (metrics.Counter, metrics.Histogram, metrics.ObservableCounter),
    "lowmemory": (metrics.Counter, metrics.Histogram),
}
_HISTOGRAMS = {
    "explicit_bucket_histogram": view.ExplicitBucketHistogramAggregation,
    "base2_exponential_bucket_histogram": view.ExponentialBucketHistogramAggregation,
}
_EXEMPLAR_FILTERS = {
    "trace_based": metrics.TraceBasedExemplarFilter,
    "always_on": metrics.AlwaysOnExemplarFilter,
    "always_off": metrics.AlwaysOffExemplarFilter,
}


class Piece(NamedTuple):
    """Some of one metric's points, with the collection and the scope that they came in."""

    resource: export.ResourceMetrics
    scope: export.ScopeMetrics
    metric: export.Metric

    def points(self) -> int:
        return len(self.metric.data.data_points)

    def is_delta(self) -> bool:
        temporality = getattr(self.metric.data, "aggregation_temporality", None)
        return temporality is export.AggregationTemporality.DELTA

    def size(self) -> int:
        return _BYTES_TO_A_POINT * self.points()


class Reassembling:
    """A sender that is given pieces, and hands `sender` the SDK's `MetricsData`."""

    def __init__(self, sender: BatchSender) -> None:
        self._sender = sender
        self.fork_grace, self.cancel, self.close = sender.fork_grace, sender.cancel, sender.close

    def send(self, batch: list[Piece], timeout: float) -> ExportReply:
        scopes: dict[int, export.ScopeMetrics] = {}
        for _, scope, metric in batch:
            gathered = scopes.setdefault(id(scope), replace(scope, metrics=[]))
            gathered.metrics.append(metric)  # type: ignore[attr-defined]
        whole = [replace(piece.resource, scope_metrics=[*scopes.values()]) for piece in batch[:1]]
        return self._sender.send(export.MetricsData(whole), timeout)


def reader_for(sender: BatchSender, queue: ExportQueue) -> export.MetricReader:
    """A metric reader that feeds `queue` whenever its `collect` is called.

    It has no thread of its own, since the program would see one.
    """
    return export.PeriodicExportingMetricReader(_MetricQueuer(sender, queue), math.inf, math.inf)


def takes_our_sums(sender: BatchSender) -> bool:
    """Whether `sender` wants metrics as we add them up: cumulative, and in our own buckets."""
    if isinstance(sender, ExporterSender):
        return False
    deltas, aggregations = _otlp_preferences()
    is_explicit = isinstance(
        aggregations[metrics.Histogram], view.ExplicitBucketHistogramAggregation
    )
    return (
        not deltas and is_explicit and type(exemplar_filter()) is metrics.TraceBasedExemplarFilter
    )


def enqueue(collected: Iterable[export.ResourceMetrics], queue: ExportQueue) -> None:
    for resource in collected:
        for scope in resource.scope_metrics:
            for metric in scope.metrics:
                points: Any = metric.data.data_points
                for at in range(0, len(points), _POINTS_TO_A_PIECE):
                    data = replace(metric.data, data_points=points[at : at + _POINTS_TO_A_PIECE])
                    queue.put(Piece(resource, scope, replace(metric, data=data)))


def exemplar_filter() -> metrics.ExemplarFilter:
    """The exemplar filter. We read its variable, as the SDK raises on an empty one or capitals."""
    found: metrics.ExemplarFilter = _chosen("OTEL_METRICS_EXEMPLAR_FILTER", _EXEMPLAR_FILTERS)()
    return found


class _MetricQueuer(export.MetricExporter):
    """The exporter that a metric reader is given. It only puts the metrics in our queue."""

    def __init__(self, sender: BatchSender, queue: ExportQueue) -> None:
        if isinstance(sender, ExporterSender):
            super().__init__(*metric_preferences(sender.exporter))
        else:
            super().__init__(*_otlp_preferences())
        self._queue = queue

    def export(self, metrics_data: Any, *_: Any, **__: Any) -> export.MetricExportResult:
        enqueue(metrics_data.resource_metrics, self._queue)
        return export.MetricExportResult.SUCCESS

    def force_flush(self, *_: Any, **__: Any) -> bool:
        return self._queue.settled == self._queue.goal()

    def shutdown(self, *_: Any, **__: Any) -> None:
        pass


def _otlp_preferences() -> tuple[Any, Any]:
    deltas = _chosen("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", _DELTA_FOR)
    histogram = _chosen("OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION", _HISTOGRAMS)
    temporality = dict.fromkeys(deltas, export.AggregationTemporality.DELTA)
    return temporality, {metrics.Histogram: histogram()}


def _chosen(variable: str, choices: dict[str, Any]) -> Any:
    """The choice that `variable` names. The first of `choices` is the default."""
    default, name = next(iter(choices)), variables.text(variable).lower()
    if name and name not in choices:
        message = "otelhooks: %s must be one of %s, not %r"
        warn_once(variable, message, variable, ", ".join(choices), name)
    return choices.get(name, choices[default])
