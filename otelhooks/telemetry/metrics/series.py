"""One metric, with a cap on its series, and the places where its measurements go."""

from collections import deque
from collections.abc import Callable, Mapping, MutableSequence
from functools import partial
from typing import Any

from opentelemetry import trace

from otelhooks.core.subscriptions import Subscriber
from otelhooks.runtime.sdk.metric_readers import producer_for
from otelhooks.runtime.sdk.placeholders import placeholders
from otelhooks.runtime.sdk.randomness import give_own_exemplars
from otelhooks.runtime.sdk.waiting_room import waiting_room
from otelhooks.settings import Settings
from otelhooks.telemetry import names
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.points import BATCH, MAX_SERIES, Labels, Point
from otelhooks.telemetry.metrics.relay import Relay
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.privacy import anonymity, sanitise
from otelhooks.telemetry.reentry import when_safe

Sink = Callable[[float, Any], object]
Pending = tuple[MutableSequence[float], MutableSequence[float]]
"""The `Point.pending` lists of our totals and of the exported sums. `record` appends to both."""


class Series:
    """All the series of one metric. Past `MAX_SERIES` label sets, new ones share one series."""

    def __init__(
        self,
        to: Destinations,
        totals: Totals,
        settings: Settings,
        metric: names.Metric,
        *labels: str,
    ) -> None:
        self._to = to
        self._totals = totals
        self._settings = settings
        self._metric = metric
        self._labels = labels
        self._sinks: dict[tuple[object, ...], list[Sink]] = {}
        self._overflow: list[Sink] = []
        self._relay: Relay | None = None
        self._pending: dict[tuple[object, ...], Pending] = {}
        """By label values, for series that go only to our own sums."""

    def record(self, amount: float, *values: object, span: trace.Span | None = None) -> None:
        if span is None and (pending := self._pending.get(values)):
            in_totals, to_export = pending
            if len(in_totals) < BATCH and len(to_export) < BATCH:
                in_totals.append(amount)
                to_export.append(amount)
                return
        for sink in self._sinks.get(values) or self._bind(values):
            sink(amount, span)

    def recorder(self, *values: object) -> Callable[[float], None]:
        """`record` for one series, which is looked up only once for each batch."""
        known: tuple[object, Pending | None] = (None, None)

        def record(amount: float) -> None:
            nonlocal known
            table, pending = known
            if pending and table is self._pending:
                in_totals, to_export = pending
                if len(in_totals) < BATCH and len(to_export) < BATCH:
                    in_totals.append(amount)
                    to_export.append(amount)
                    return
            self.record(amount, *values)
            table = self._pending
            known = table, table.get(values)

        return record

    def record_from(self, amount: float, attributes: Mapping[str, Any], span: trace.Span) -> None:
        self.record(amount, *map(attributes.get, self._labels), span=span)

    def record_relayed(self, amount: float, labels: Labels, span: trace.Span | None) -> None:
        """Export a child's measurement. It skips our totals, since the child's totals have it."""
        if labels not in self._sinks and len(self._sinks) < MAX_SERIES:
            self._sinks[labels] = self._open(labels)
        for sink in (self._sinks.get(labels) or self._bind(labels))[1:]:
            sink(amount, span)

    def rebind(self, relay: Relay | None) -> None:
        """Forget where each series goes, because the meter provider or the process has changed."""
        self._sinks, self._pending, self._overflow, self._relay = {}, {}, [], relay

    def _bind(self, values: tuple[object, ...]) -> list[Sink]:
        if len(self._sinks) >= MAX_SERIES:
            self._overflow = self._overflow or self._open(
                tuple((k, names.OTHER) for k in self._labels)
            )
            return self._overflow
        labels: list[tuple[str, str]] = []
        for label, value in zip(self._labels, values, strict=True):
            if isinstance(value, Subscriber):
                labels.append((label, sanitise.name(value.name)))
                labels += [(names.ENFORCED, "false")] if value.is_dry_run else []
                label, value = names.LOCATION, anonymity.place(value.location(), self._settings)
            if value:
                labels.append((label, sanitise.text(str(value), 4 * sanitise.MAX_NAME)))
        sinks = self._sinks[values] = self._open(tuple(labels))
        if pending := _pending_of(sinks):
            self._pending[values] = pending
        return sinks

    def _hold(self, labels: Labels, amount: float, span: trace.Span | None) -> None:
        waiting_room.add("metric_point", self.record_relayed, amount, labels, span)

    def _open(self, labels: Labels) -> list[Sink]:
        """The sinks of a new series. The first is always this process's totals."""
        sinks: list[Sink] = [self._totals.points.point(self._metric, labels).add]
        if (provider := self._to.provider("metrics")) is None:
            return [*sinks, partial(self._hold, labels)] if waiting_room.is_open else sinks
        if self._relay is not None:
            return [*sinks, partial(self._relay.add, self._metric, labels)]
        if producer := producer_for(provider):
            return [*sinks, producer.points.point(self._metric, labels).add]
        name, unit, description, buckets = self._metric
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

        def through_the_api(amount: float, span: Any) -> None:
            when_safe(record, amount, attributes, span and trace.set_span_in_context(span))

        return [*sinks, through_the_api]


def _pending_of(sinks: list[Sink]) -> Pending | None:
    match [getattr(sink, "__self__", None) for sink in sinks]:
        case [Point() as in_totals, Point() as to_export]:
            return in_totals.pending, to_export.pending
        case [Point() as in_totals]:
            return in_totals.pending, deque(maxlen=0)
    return None
