"""Delta metric points, which can be added up whichever process wrote them."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from otelhooks.export.otlp.json_lines import Json
from otelhooks.telemetry import names


def since(before: Json, now: Json) -> Json:
    """The difference of two cumulative points. Its min and max are known only if they changed."""
    delta = _combined(now, before, -1)
    return {k: v for k, v in delta.items() if k not in ("min", "max") or v != before[k]}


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
    total = _combined(one, other, 1)
    extremes = {"min": min, "max": max, "startTimeUnixNano": min, "timeUnixNano": max}
    for key, extreme in extremes.items():
        if known := [point[key] for point in (one, other) if key in point]:
            total[key] = extreme(known, key=float)
    return total


def _combined(one: Json, other: Json, sign: int) -> Json:
    def whole(first: str, second: str) -> str:
        return str(int(first) + sign * int(second))

    if "asInt" in one:
        return {**one, "asInt": whole(one["asInt"], other["asInt"])}
    return {
        **one,
        "count": whole(one["count"], other["count"]),
        "sum": one["sum"] + sign * other["sum"],
        "bucketCounts": [*map(whole, one["bucketCounts"], other["bucketCounts"])],
    }
