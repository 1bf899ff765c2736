"""OTLP, decoded into what a test wants to look at."""

from dataclasses import dataclass, field

from opentelemetry.proto.trace.v1.trace_pb2 import Status


@dataclass
class Event:
    name: str
    attributes: dict
    at: int
    via: str
    span_id: bytes
    trace_id: bytes

    @property
    def data(self):
        return data_of(self.attributes)


@dataclass
class Span:
    name: str
    attributes: dict
    id: bytes
    parent: bytes
    trace_id: bytes
    start: int
    end: int
    failed: bool
    resource: dict
    events: list = field(default_factory=list)

    @property
    def data(self):
        return data_of(self.attributes)

    @property
    def outcome(self):
        return self.attributes.get("otelhooks.outcome")

    @property
    def seconds(self):
        return (self.end - self.start) / 1e9


@dataclass
class Point:
    labels: dict
    count: int
    sum: float | None
    exemplars: list


class Signals:
    """Subclasses supply `requests(signal)`: the export requests so far."""

    def spans(self, prefix=""):
        found = [_span(s, origin) for s, origin in self._undecoded() if s.name.startswith(prefix)]
        return sorted(found, key=lambda span: span.start)

    def _undecoded(self):
        """Each span, with its resource. Decoding is slow, so callers pick what they need first."""
        for request in self.requests("traces"):
            for resource in request.resource_spans:
                origin = _plain(resource.resource.attributes)
                for scope in resource.scope_spans:
                    yield from ((span, origin) for span in scope.spans)

    def span(self, prefix):
        (only,) = self.spans(prefix)
        return only

    def parent(self, child):
        span_id = child.parent if isinstance(child, Span) else child.span_id
        return next((span for span in self.spans() if span.id == span_id), None)

    def logs(self):
        return [
            Event(
                r.event_name, _plain(r.attributes), r.time_unix_nano, "log", r.span_id, r.trace_id
            )
            for request in self.requests("logs")
            for resource in request.resource_logs
            for scope in resource.scope_logs
            for r in scope.log_records
        ]

    def events(self, prefix=""):
        """Our events from spans and logs alike, oldest first, named without `otelhooks.`."""
        found = [*(event for span, _ in self._undecoded() for event in _events(span)), *self.logs()]
        ours = [e for e in found if e.name.startswith(f"otelhooks.{prefix}")]
        for event in ours:
            event.name = event.name.removeprefix("otelhooks.")
        return sorted(ours, key=lambda event: event.at)

    def event(self, name):
        (only,) = self.events(name)
        return only

    def points(self, name):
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
                            latest[key] = Point(labels, count, total, list(p.exemplars))
        return list(latest.values())

    def count(self, name, labels=None):
        wanted = (labels or {}).items()
        return sum(p.count for p in self.points(name) if wanted <= p.labels.items())

    def tokens(self):
        """Input and output, by our series of that metric."""
        everyones = self.points("gen_ai.client.token.usage")
        points = [point for point in everyones if "otelhooks.source" in point.labels]
        return tuple(
            sum(p.sum for p in points if p.labels["gen_ai.token.type"] == kind)
            for kind in ("input", "output")
        )

    def dropped(self):
        drops = {}
        for point in self.points("otelhooks.dropped"):
            key = tuple(point.labels[f"otelhooks.dropped.{k}"] for k in ("item", "reason"))
            drops[key] = drops.get(key, 0) + point.count
        return drops

    def raw(self):
        requests = (r for signal in ("traces", "logs", "metrics") for r in self.requests(signal))
        return b"".join(request.SerializeToString() for request in requests)


def data_of(attributes):
    prefix = "otelhooks.data."
    return {k.removeprefix(prefix): v for k, v in attributes.items() if k.startswith(prefix)}


def _events(span):
    return [
        Event(e.name, _plain(e.attributes), e.time_unix_nano, "span", span.span_id, span.trace_id)
        for e in span.events
    ]


def _span(span, resource):
    return Span(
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


def _plain(attributes):
    return {pair.key: _value(pair.value) for pair in attributes}


def _value(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    return kind and getattr(value, kind)
