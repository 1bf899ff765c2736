"""Where a measurement goes: into its series in the store, and on to the meter provider."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from opentelemetry import trace

from otelhooks.core.subscriptions import Subscriber
from otelhooks.runtime.sdk.metric_readers import producer_for, readers_of
from otelhooks.runtime.sdk.placeholders import placeholders
from otelhooks.runtime.sdk.randomness import give_own_exemplars
from otelhooks.runtime.sdk.waiting_room import waiting_room
from otelhooks.settings import Settings
from otelhooks.telemetry import names
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.children import Relay
from otelhooks.telemetry.metrics.histogram import Histogram
from otelhooks.telemetry.metrics.points import (
    BATCH,
    MAX_SERIES,
    Labels,
    Point,
    Points,
    PointsReader,
)
from otelhooks.telemetry.metrics.producer import Producer
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.privacy import anonymity, sanitise
from otelhooks.telemetry.reentry import when_safe

Forward = Callable[[float, trace.Span | None], object]
"""Is given each measurement of one series, and its span, after the store has had it."""
Target = tuple[Point, Forward | None]


class MeterLink:
    """Gets measurements to the current meter provider.

    Where it can, it only gives the store a reader: a `Producer`, or in a short-lived child a
    `Relay`. Otherwise each measurement is also forwarded to one of the SDK's instruments, or to the
    waiting room while there is no provider yet.
    """

    def __init__(self, to: Destinations, totals: Totals) -> None:
        self._to = to
        self._totals = totals
        self._provider: object = None
        self._metric_readers: object = None
        self._reader: PointsReader | None = None
        self.relay: Relay | None = None
        """In a short-lived forked child, what takes its sums to the parent."""
        self.all_series: list[Series] = []

    def refresh(self) -> None:
        """Notice if the application has set its own provider, or has added a metric reader."""
        provider, known = self._to.provider("metrics"), self._metric_readers
        if (
            provider is not self._provider
            or (known is not None and readers_of(provider) is not known)
            or self._totals.points.reader is not self._reader
        ):
            self.rebind()

    def rebind(self) -> None:
        provider = self._to.provider("metrics")
        reader = None if provider is None else self.relay or producer_for(provider, Producer)
        self._totals.points.export_to(reader)
        # The application can't reach our own provider, so its readers never change.
        self._metric_readers = None if self._to.ours("metrics") else readers_of(provider)
        self._provider, self._reader = provider, reader
        self._forget_targets()

    def redirect(self, to: Destinations) -> None:
        """A newer link to `to` shares our store, so measure calls that are still running there.

        Otherwise the end of such a call would give the store back to the old provider.
        """
        self._to, self.relay = to, None
        self._forget_targets()

    def _forget_targets(self) -> None:
        for series in self.all_series:
            series.forget_targets()

    def reset_after_fork(self, relay: Relay | None) -> None:
        """In a forked child: what has been counted so far is the parent's to export."""
        if self._reader is not None:
            self._reader.clear()
        if producer := producer_for(self._to.provider("metrics"), Producer):
            producer.clear()
        self.relay = relay
        self.rebind()

    def target(self, metric: names.Metric, labels: Labels) -> Target:
        point, forward = self._totals.points.point(metric, labels), self._forward(metric, labels)
        if forward is None or self._provider is not None:
            return point, forward

        # The waiting room exports it, so the store must not give it to a reader that has just come.
        def hold(amount: float, span: trace.Span | None) -> None:
            point.add_to_baseline(Histogram.of([amount], metric.buckets))
            forward(amount, span)

        return Point(metric), hold  # Nobody reads this point.

    def export_relayed(self, relay: Relay) -> None:
        """Export a child's sums as ours. They skip the store: the child's own totals have them."""
        self.refresh()
        if self._reader is not None:
            relay.file.collect(self._reader.points)
            return
        relay.file.collect(relayed := Points())
        for metric in relayed.metrics():
            for labels, total in relayed.series(metric):
                forward = self._forward(metric, self._totals.points.admit(metric, labels))
                if forward is None:
                    return
                exemplars = relayed.point(metric, labels).exemplars.values()
                spans = {amount: trace.NonRecordingSpan(ids) for amount, _, ids in exemplars}
                bounds = metric.buckets
                for amount in total.measurements(bounds, [*spans]) if bounds else [total.sum]:
                    forward(amount, spans.pop(amount, None))

    def _forward(self, metric: names.Metric, labels: Labels) -> Forward | None:
        if self._provider is None:
            hold = partial(waiting_room.add, "metric_point", self._export_held, metric, labels)
            return hold if waiting_room.is_open else None
        if self.relay is not None:
            return self.relay.note_measurement
        return self._instrument(metric, labels) if self._reader is None else None

    def _export_held(
        self, metric: names.Metric, labels: Labels, amount: float, span: trace.Span | None
    ) -> None:
        """Export a measurement that the store had before there was a provider."""
        self.refresh()
        if self._reader is not None:
            self._reader.points.point(metric, labels).add(amount, span)
        elif forward := self._forward(metric, labels):
            forward(amount, span)

    def _instrument(self, metric: names.Metric, labels: Labels) -> Forward:
        name, unit, description, buckets = metric
        meter, attributes = self._to.meter, dict(labels)
        with placeholders.creating_instrument:
            record = (
                meter.create_histogram(
                    name, unit, description, explicit_bucket_boundaries_advisory=buckets
                ).record
                if buckets
                else meter.create_counter(name, unit, description).add
            )
            give_own_exemplars(getattr(record, "__self__", None))

        def forward(amount: float, span: Any) -> None:
            when_safe(record, amount, attributes, span and trace.set_span_in_context(span))

        return forward


class Series:
    """All the series of one metric. Past `MAX_SERIES` label sets, new ones share one series."""

    def __init__(
        self, link: MeterLink, settings: Settings, metric: names.Metric, *labels: str
    ) -> None:
        self._link = link
        self._settings = settings
        self._metric = metric
        self._labels = labels
        self.forget_targets()
        link.all_series.append(self)

    def forget_targets(self) -> None:
        """The meter provider or the process has changed, so each series is looked up anew."""
        self._overflow: Target | None = None
        self._targets: dict[tuple[object, ...], Target] = {}
        self._pending: dict[tuple[object, ...], list[float]] = {}
        """The `Point.pending` of each series that forwards nothing, by its labels' values."""

    def record(self, amount: float, *values: object, span: trace.Span | None = None) -> None:
        pending = self._pending.get(values)
        if span is None and pending is not None and len(pending) < BATCH:
            pending.append(amount)
            return
        point, forward = self._targets.get(values) or self._find_target(values)
        point.add(amount, span)
        if forward is not None:
            forward(amount, span)

    def record_from(self, amount: float, attributes: Mapping[str, Any], span: trace.Span) -> None:
        self.record(amount, *map(attributes.get, self._labels), span=span)

    def _find_target(self, values: tuple[object, ...]) -> Target:
        self._link.refresh()
        if len(self._targets) >= MAX_SERIES:
            other = tuple((label, names.OTHER) for label in self._labels)
            target = self._overflow = self._overflow or self._link.target(self._metric, other)
            return target
        # If another thread changes the provider meanwhile, the target goes into discarded tables.
        targets, pending = self._targets, self._pending
        point, forward = targets[values] = self._link.target(self._metric, self._labelled(values))
        if forward is None:
            pending[values] = point.pending
        return point, forward

    def _labelled(self, values: tuple[object, ...]) -> Labels:
        labels: list[tuple[str, str]] = []
        for label, value in zip(self._labels, values, strict=True):
            if isinstance(value, Subscriber):
                labels.append((label, sanitise.name(value.name)))
                labels += [(names.ENFORCED, "false")] if value.is_dry_run else []
                label, value = names.LOCATION, anonymity.place(value.location(), self._settings)
            if value:
                labels.append((label, sanitise.text(str(value), 4 * sanitise.MAX_NAME)))
        return tuple(labels)
