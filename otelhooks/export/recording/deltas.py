"""Adding up the metrics of the parts that are dropped. They are deltas, from any process."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from otelhooks.export.otlp import json_lines
from otelhooks.export.otlp.json_lines import Json
from otelhooks.telemetry import names


def added_up(files: list[Path]) -> bytes:
    """One line, with one point for each series in these compressed files."""
    metrics: dict[str, Json] = {}
    points: dict[str, dict[str, Json]] = {}
    for metric in _metrics_in(files):
        metrics[metric["name"]] = metric
        totals = points.setdefault(metric["name"], {})
        for point in _data(metric)["dataPoints"]:
            labels = repr(point["attributes"])
            totals[labels] = _sum(totals[labels], point) if labels in totals else point
    for name, metric in metrics.items():
        _data(metric)["dataPoints"] = list(points[name].values())
    scoped = {"scope": {"name": names.SCOPE}, "metrics": list(metrics.values())}
    return json.dumps({"resourceMetrics": [{"scopeMetrics": [scoped]}]}).encode() + b"\n"


def _metrics_in(files: list[Path]) -> Iterator[Json]:
    for file in files:
        damaged = (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error, ValueError)
        with suppress(*damaged), gzip.open(file) as lines:
            for line in lines:
                if line.startswith(b'{"resourceMetrics"'):
                    yield from json.loads(line)["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]


def _data(metric: Json) -> Json:
    data: Json = metric.get("histogram") or metric["sum"]
    return data


def _sum(one: Json, other: Json) -> Json:
    total = json_lines.sums_of(one) + json_lines.sums_of(other)
    point = one | json_lines.amounts(total, one.get("explicitBounds", ()))
    for key, outermost in (("startTimeUnixNano", min), ("timeUnixNano", max)):
        if known := [each[key] for each in (one, other) if key in each]:
            point[key] = outermost(known, key=int)
    return point
