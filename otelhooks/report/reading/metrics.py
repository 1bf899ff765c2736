"""Our metrics' points as items."""

import hashlib
import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from otelhooks.report.reading import items, otlp
from otelhooks.report.reading.items import Item, Labels
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.histogram import Histogram

INTERVAL = 10**9
"""The most nanoseconds that a point covers: a changing series is written about this often."""

_MOST = 2**50
_ENDING = {"outcome": names.OUTCOME, "error": names.ERROR_TYPE}
_SUBSCRIBER = {"name": names.SUBSCRIBER, "place": names.LOCATION}
_MODEL = {"name": names.REQUEST_MODEL, "place": names.PROVIDER}
_METRICS = {
    names.HANDLER_DURATION: (items.HOOK, {**_SUBSCRIBER, **_ENDING, "event": names.EVENT}),
    names.HANDLER_WAIT: (items.BACKLOG, {**_SUBSCRIBER, "behind": names.QUEUED_BEHIND}),
    names.HANDLER_QUERIES: (items.QUERIES, {**_SUBSCRIBER, "query_at": names.QUERY_AT}),
    names.EVENTS: (items.OTHER, {"event": names.EVENT}),
    names.DENIALS: (items.DENIAL, {"denied_by": names.DECIDED_BY, "event": names.EVENT}),
    names.DROPPED: (items.DROP, {"name": names.DROP_ITEM, "reason": names.DROP_REASON}),
    names.JOB_WAIT: (items.JOB_WAIT, {"name": names.JOB_NAME}),
    names.JOB_DURATION: (items.JOB, {"name": names.JOB_NAME, "outcome": names.JOB_STATUS}),
    names.TIME_IN_STATUS: (items.STAY, {"name": names.STATUS, "place": names.BOARD}),
    names.AGENT_DURATION: (items.RUN, {"name": names.AGENT_NAME, **_ENDING}),
    names.TOOL_DURATION: (items.TOOL, {"name": names.TOOL_NAME, **_ENDING}),
    names.CHAT_DURATION: (items.MODEL, {**_MODEL, **_ENDING}),
    names.TOKEN_USAGE: (
        items.TOKENS,
        {**_MODEL, "agent": names.AGENT_NAME, "outcome": names.TOKEN_TYPE},
    ),
}
_BY_NAME = {metric.name: metric for metric in _METRICS}
BOUNDS = {kind: metric.buckets for metric, (kind, _) in _METRICS.items()}


def items_of(batch: otlp.ResourceBatch, scoped: otlp.ScopeBatch) -> Iterator[Item]:
    """An item for each point. A cumulative one has its stream's id in `call`."""
    process = bytes(batch.resource.attributes)
    for metric in scoped.metrics:
        ours = _BY_NAME.get(metric.name)
        points = metric.histogram or metric.sum or metric.exponential_histogram
        # Frameworks record the GenAI metrics too, of the same calls.
        is_theirs = metric.name.startswith("gen_ai.") and scoped.scope.name != names.SCOPE
        if ours is None or points is None or is_theirs:
            continue
        for point in points.data_points:
            start, end = point.start_time_unix_nano, point.time_unix_nano
            labels, series = _series(metric.name, process, bytes(point.attributes))
            counted = items.as_json(_histogram_of(point, ours.buckets))
            stream = "" if points.are_deltas() else f"{series}{start:x}"
            at = min(start or end, end)
            yield Item(labels, at, series, length=end - at, call=stream, data=counted)


def _histogram_of(point: otlp.DataPoint, bounds: tuple[float, ...]) -> Histogram:
    """A counter fills only `count`, and an exponential histogram has no buckets."""
    count = point.count or point.as_int or int(point.as_double)
    if not math.isfinite(point.sum + (point.min or 0) + (point.max or 0)):
        raise ValueError("not a number")
    buckets = point.bucket_counts
    if buckets and (point.explicit_bounds != bounds or len(buckets) != len(bounds) + 1):
        moved = [0] * (len(bounds) + 1)
        for edge, calls in zip((*point.explicit_bounds, math.inf), buckets, strict=True):
            moved[bisect_left(bounds, edge)] += calls
        buckets = tuple(moved)
    return Histogram(
        min(max(count, 0), _MOST), min(max(point.sum, 0), _MOST), point.min, point.max, buckets
    )


@lru_cache(maxsize=4096)
def _series(metric: str, process: bytes, raw: bytes) -> tuple[Labels, str]:
    """A point's labels, and an id that separates series with the same labels."""
    attributes, (kind, fields) = otlp.attributes(raw), _METRICS[_BY_NAME[metric]]
    found = {field: attributes.get(attribute, "") for field, attribute in fields.items()}
    labels = msgspec.convert({"kind": kind, "origin": items.METRIC, **found}, Labels)
    if kind == items.HOOK:
        denied_by = labels.name if labels.outcome in items.DENIED else ""
        labels = replace(labels, denied_by=denied_by, is_ignored=names.ENFORCED in attributes)
    elif kind == items.RUN:
        labels = replace(labels, has_denials=labels.outcome in items.DENIED)
    whole = (metric, sorted(otlp.attributes(process).items()), sorted(attributes.items()))
    return labels, hashlib.blake2b(ascii(whole).encode(), digest_size=8).hexdigest()
