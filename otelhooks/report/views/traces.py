"""A second pass, for the spans of a few chosen traces."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from otelhooks.report import reader
from otelhooks.report.reader import Json, Progress
from otelhooks.telemetry import names

MAX_SPANS = 80
_ERROR = (2, "STATUS_CODE_ERROR")


def waterfalls(files: list[Path], trace_ids: list[str], progress: Progress) -> list[Json]:
    found: dict[str, list[Json]] = {trace_id: [] for trace_id in trace_ids}
    counts = dict.fromkeys(trace_ids, 0)
    needles = [trace_id.encode() for trace_id in trace_ids]
    for line in reader.lines(files, progress):
        if not any(needle in line for needle in needles):
            continue
        with suppress(*reader.MALFORMED):
            for signal, _, items in reader.batches(line):
                for span in items if signal == "Spans" else ():
                    if (spans := found.get(span["traceId"])) is not None:
                        counts[span["traceId"]] += 1
                        spans.append(_bar(span))
                        if len(spans) > 10 * MAX_SPANS:
                            spans[:] = _longest(spans)
    traces = [_trace(key, _longest(spans), counts[key]) for key, spans in found.items() if spans]
    return sorted(traces, key=lambda trace: -trace["seconds"])


def _bar(span: Json) -> Json:
    attributes = reader.attributes(span)
    start = int(span["startTimeUnixNano"])
    kind = "slow" if attributes.get(names.SLOW) else "plain"
    if attributes.get(names.OUTCOME) in ("deny", "block"):
        kind = "denied"
    if span.get("status", {}).get("code") in _ERROR:
        kind = "failed"
    notes = (attributes.get(key) for key in (names.SLOW_AT, names.REASON, names.ERROR_TYPE))
    return {
        "id": str(span["spanId"]),
        "parent": str(span.get("parentSpanId", "")),
        "name": str(span["name"]),
        "kind": kind,
        "note": str(next(filter(None, notes), "")),
        "start": start,
        "seconds": (int(span["endTimeUnixNano"]) - start) / 1e9,
    }


def _longest(spans: list[Json]) -> list[Json]:
    return sorted(spans, key=lambda span: (span["kind"] == "plain", -span["seconds"]))[:MAX_SPANS]


def _trace(trace_id: str, spans: list[Json], count: int) -> Json:
    """Depth first. A span whose parent is not among them is a root."""
    present, children = {span["id"] for span in spans}, defaultdict(list)
    for span in sorted(spans, key=lambda span: -span["start"]):
        children[span["parent"] if span["parent"] in present else None].append(span)
    start, rows = min(span["start"] for span in spans), []
    stack = [(span, 0) for span in children.pop(None, [])]
    while stack:
        span, depth = stack.pop()
        shown = {key: span[key] for key in ("name", "kind", "note", "seconds")}
        rows.append({**shown, "depth": depth, "start": (span["start"] - start) / 1e9})
        stack += [(child, depth + 1) for child in children.pop(span["id"], [])]
    seconds = max((row["start"] + row["seconds"] for row in rows), default=0)
    return {"id": trace_id, "seconds": seconds, "spans": rows, "left_out": count - len(rows)}
