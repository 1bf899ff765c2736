"""OTLP, decoded into what a test wants to look at."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

_Attributes = dict[str, Any]


@dataclass
class DecodedEvent:
    name: str
    attributes: _Attributes
    at: int
    via: str
    span_id: bytes
    trace_id: bytes

    @property
    def data(self) -> _Attributes:
        return _data_of(self.attributes)


@dataclass
class DecodedSpan:
    name: str
    attributes: _Attributes
    id: bytes
    parent: bytes
    trace_id: bytes
    start: int
    end: int
    failed: bool
    resource: _Attributes
    events: list[DecodedEvent]

    @property
    def data(self) -> _Attributes:
        return _data_of(self.attributes)

    @property
    def outcome(self) -> str | None:
        return self.attributes.get("otelhooks.outcome")

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / 1e9


@dataclass
class DecodedPoint:
    labels: _Attributes
    count: int
    sum: float | None
    exemplars: list[Any]


class Signals:
    """The spans, events and metrics in a series of export requests."""

    def requests(self, signal: str) -> list[Any]:
        """The export requests so far, of "traces", "logs" or "metrics"."""
        raise NotImplementedError

    def spans(self, prefix: str = "") -> list[DecodedSpan]:
        found = [_span(s, origin) for s, origin in self._undecoded() if s.name.startswith(prefix)]
        return sorted(found, key=lambda span: span.start)

    def _undecoded(self) -> Iterator[tuple[Span, _Attributes]]:
        """Each span, with its resource. Decoding is slow, so callers pick what they need first."""
        for request in self.requests("traces"):
            for resource in request.resource_spans:
                origin = _plain(resource.resource.attributes)
                for scope in resource.scope_spans:
                    yield from ((span, origin) for span in scope.spans)

    def span(self, prefix: str) -> DecodedSpan:
        (only,) = self.spans(prefix)
        return only

    def parent(self, child: DecodedSpan | DecodedEvent) -> DecodedSpan | None:
        span_id = child.parent if isinstance(child, DecodedSpan) else child.span_id
        return next((span for span in self.spans() if span.id == span_id), None)

    def logs(self) -> list[DecodedEvent]:
        return [
            DecodedEvent(
                r.event_name, _plain(r.attributes), r.time_unix_nano, "log", r.span_id, r.trace_id
            )
            for request in self.requests("logs")
            for resource in request.resource_logs
            for scope in resource.scope_logs
            for r in scope.log_records
        ]

    def events(self, prefix: str = "") -> list[DecodedEvent]:
        """Our events from spans and logs alike, oldest first, named without `otelhooks.`."""
        found = [*(event for span, _ in self._undecoded() for event in _events(span)), *self.logs()]
        ours = [e for e in found if e.name.startswith(f"otelhooks.{prefix}")]
        for event in ours:
            event.name = event.name.removeprefix("otelhooks.")
        return sorted(ours, key=lambda event: event.at)

    def event(self, name: str) -> DecodedEvent:
        (only,) = self.events(name)
        return only

    def points(self, name: str) -> list[DecodedPoint]:
        """The latest point of each series of each process."""
        latest = {}
        for request in self.requests("metrics"):
            for resource in request.resource_metrics:
                for metric in (m for scope in resource.scope_metrics for m in scope.metrics):
                    if metric.name == name:
                        for p in getattr(metric, metric.WhichOneof("data")).data_points:
                            labels = _plain(p.attributes)
                            count, total = (
                                (p.count, p.sum) if hasattr(p, "sum") else (p.as_int, None)
                            )
                            key = (str(resource.resource), str(sorted(labels.items())))
                            latest[key] = DecodedPoint(labels, count, total, list(p.exemplars))
        return list(latest.values())

    def count(self, name: str, labels: Mapping[str, object] | None = None) -> int:
        wanted = (labels or {}).items()
        return sum(p.count for p in self.points(name) if wanted <= p.labels.items())

    def tokens(self) -> tuple[float, ...]:
        """Input and output, by our series of that metric."""
        everyones = self.points("gen_ai.client.token.usage")
        points = [point for point in everyones if "otelhooks.source" in point.labels]
        return tuple(
            sum(p.sum or 0 for p in points if p.labels["gen_ai.token.type"] == kind)
            for kind in ("input", "output")
        )

    def dropped(self) -> dict[tuple[str, ...], int]:
        """The count of drops, by item and reason."""
        drops: dict[tuple[str, ...], int] = {}
        for point in self.points("otelhooks.dropped"):
            key = tuple(point.labels[f"otelhooks.dropped.{k}"] for k in ("item", "reason"))
            drops[key] = drops.get(key, 0) + point.count
        return drops

    def raw(self) -> bytes:
        requests = (r for signal in ("traces", "logs", "metrics") for r in self.requests(signal))
        return b"".join(request.SerializeToString() for request in requests)

    def excerpts(self, word: bytes) -> list[bytes]:
        """Each place where this word was exported, with the bytes around it."""
        return re.findall(b"(?s).{0,40}%s.{0,40}" % re.escape(word), self.raw())


def _data_of(attributes: _Attributes) -> _Attributes:
    prefix = "otelhooks.data."
    return {k.removeprefix(prefix): v for k, v in attributes.items() if k.startswith(prefix)}


def _events(span: Span) -> list[DecodedEvent]:
    return [
        DecodedEvent(
            e.name, _plain(e.attributes), e.time_unix_nano, "span", span.span_id, span.trace_id
        )
        for e in span.events
    ]


def _span(span: Span, resource: _Attributes) -> DecodedSpan:
    return DecodedSpan(
        span.name,
        _plain(span.attributes),
        span.span_id,
        span.parent_span_id,
        span.trace_id,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        span.status.code == Status.STATUS_CODE_ERROR,
        resource,
        _events(span),
    )


def _plain(attributes: Iterable[KeyValue]) -> _Attributes:
    return {pair.key: _value(pair.value) for pair in attributes}


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    return kind and getattr(value, kind)
