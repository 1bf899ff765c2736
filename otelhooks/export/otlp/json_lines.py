"""Spans, logs and our sums in OTLP's JSON encoding, as a recording holds them.

The upstream JSON exporter pins the SDK to one release, and going by way of protobuf is ten times
slower, at the program's expense. A backend's `http/json` does go that way, in `codec.py`, since it
needs what a recording leaves out: flags, dropped counts, exemplars and the application's metrics.
"""

import base64
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from otelhooks.export.batches import by_origin, pairs
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.histogram import Histogram

Json = dict[str, Any]

_DELTA, _CUMULATIVE = 1, 2


def spans(batch: Iterable[Any]) -> Json:
    return _grouped("Spans", "spans", batch, _span)


def logs(batch: Iterable[Any]) -> Json:
    return _grouped("Logs", "logRecords", batch, lambda log: _log(log.log_record))


def metric(
    resource: Any, scope: Any, definition: names.Metric, points: list[Json], is_delta: bool
) -> Json:
    data = {"dataPoints": points, "aggregationTemporality": _DELTA if is_delta else _CUMULATIVE}
    kind = {"histogram": data} if definition.buckets else {"sum": {**data, "isMonotonic": True}}
    metrics = [{"name": definition.name, "unit": definition.unit, **kind}]
    scoped = [{"scope": _scope(scope), "metrics": metrics}]
    return {"resourceMetrics": [{"resource": _resource(resource), "scopeMetrics": scoped}]}


def point(definition: names.Metric, labels: dict[str, str], sums: Histogram, start: int) -> Json:
    times = {"startTimeUnixNano": str(start), "timeUnixNano": str(time.time_ns())}
    return {"attributes": _attributes(labels), **times, **amounts(sums, definition.buckets)}


def amounts(sums: Histogram, bounds: Sequence[float]) -> Json:
    """The figures of a histogram's point or, if there are no `bounds`, of a counter's."""
    if not bounds:
        return {"asInt": str(int(sums.sum))}
    extremes = {"min": sums.min, "max": sums.max}
    return {
        "count": str(sums.count),
        "sum": sums.sum,
        **{name: value for name, value in extremes.items() if value is not None},
        "bucketCounts": [*map(str, sums.buckets)],
        "explicitBounds": bounds,
    }


def sums_of(point: Json) -> Histogram:
    """The reverse of `amounts`."""
    if "asInt" in point:
        return Histogram(sum=int(point["asInt"]))
    buckets = tuple(map(int, point["bucketCounts"]))
    return Histogram(int(point["count"]), point["sum"], point.get("min"), point.get("max"), buckets)


def _grouped(signal: str, key: str, batch: Iterable[Any], encode: Callable[[Any], Json]) -> Json:
    def of_scope(items: list[Any]) -> Json:
        return {"scope": _scope(items[0].instrumentation_scope), key: [*map(encode, items)]}

    return {
        f"resource{signal}": [
            {"resource": _resource(scopes[0][0].resource), f"scope{signal}": [of_scope(items)]}
            for scopes in by_origin(batch)
            for items in scopes
        ]
    }


def _resource(resource: Any) -> Json:
    return {"attributes": _attributes(resource.attributes)}


def _scope(scope: Any) -> Json:
    return {"name": scope.name, "version": scope.version or ""} if scope else {}


def _span(span: Any) -> Json:
    encoded = {
        **_ids(span.context),
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": span.name,
        "kind": span.kind.value + 1,
        "startTimeUnixNano": str(int(span.start_time)),
        "endTimeUnixNano": str(int(span.end_time)),
        "attributes": _attributes(span.attributes),
    }
    if events := span.events:
        encoded["events"] = [
            {
                "timeUnixNano": str(int(e.timestamp)),
                "name": e.name,
                "attributes": _attributes(e.attributes),
            }
            for e in events
        ]
    if links := span.links:
        encoded["links"] = [
            {**_ids(k.context), "attributes": _attributes(k.attributes)} for k in links
        ]
    if code := span.status.status_code.value:
        encoded["status"] = {"code": code, "message": span.status.description or ""}
    return encoded


def _log(record: Any) -> Json:
    return {
        **(_ids(record) if record.trace_id else {}),
        "timeUnixNano": str(int(record.timestamp or 0)),
        "observedTimeUnixNano": str(int(record.observed_timestamp or 0)),
        "severityNumber": record.severity_number.value if record.severity_number else 0,
        "severityText": record.severity_text or "",
        "eventName": record.event_name or "",
        "body": _value(record.body),
        "attributes": _attributes(record.attributes),
    }


def _ids(holder: Any) -> Json:
    return {"traceId": f"{holder.trace_id:032x}", "spanId": f"{holder.span_id:016x}"}


def _attributes(attributes: Mapping[str, Any] | None) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in pairs(attributes)]


def _value(value: Any) -> Json:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and value.bit_length() < 64:
        return {"intValue": str(int(value))}
    if isinstance(value, float) and math.isfinite(value):
        return {"doubleValue": value}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _attributes(dict(value))}}
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [*map(_value, value)]}}
    return {} if value is None else {"stringValue": str(value)}
