"""One pass over a recording, which keeps totals and never the spans themselves."""

import heapq
import json
from collections import Counter
from pathlib import Path

from otelhooks.report import reader
from otelhooks.report.reader import Json, NothingToReport, Progress
from otelhooks.report.views import boards
from otelhooks.report.views.denials import Denials
from otelhooks.report.views.jobs import Jobs
from otelhooks.report.views.subscribers import SubscriberCalls
from otelhooks.telemetry import names

MAX_TRACES = 12

_DENIED = ("deny", "block")
_DELTA = (1, "AGGREGATION_TEMPORALITY_DELTA")
_METRICS = {
    m.name for m in (names.HANDLER_DURATION, names.HANDLER_WAIT, names.EVENTS, names.DROPPED)
}


class Analysis:
    """Reads each line once, and hands its spans, events and metrics to the views."""

    def __init__(self, files: list[Path], progress: Progress) -> None:
        self.boards = boards.Boards()
        self.start, self.end = 2**64, 0
        self._measured = (self.start, self.end)
        self._denials, self._jobs = Denials(), Jobs()
        self._subscribers: dict[tuple[object, ...], SubscriberCalls] = {}
        self._events: Counter[str] = Counter()
        self._counted_events: Counter[str] = Counter()
        self._drops: Counter[tuple[str, str]] = Counter()
        self._seen: set[int] = set()
        self._latest: dict[tuple[str, ...], Json] = {}
        self._longest: dict[bool, list[tuple[int, str]]] = {True: [], False: []}
        self._spans = self._lines = self._skipped = 0
        for line in reader.lines(files, progress):
            self._lines += 1
            try:
                self._read(line)
            except reader.MALFORMED:
                self._skipped += 1
        for (name, *_), point in self._latest.items():
            try:
                self._point(name, point)
            except reader.MALFORMED:
                self._skipped += 1
        if self._skipped >= self._lines:
            raise NothingToReport("no line there is OTLP JSON, with one export request to a line")
        if not (self._subscribers or self._events or self._counted_events):
            raise NothingToReport("the recording has no otelhooks events or subscribers")

    def slowest_traces(self) -> list[str]:
        """Those with the longest subscriber calls, and then the longest of any kind."""
        of_calls, of_any = (
            list(dict.fromkeys(trace for _, trace in sorted(self._longest[kind], reverse=True)))
            for kind in (True, False)
        )
        return list(dict.fromkeys([*of_calls[: MAX_TRACES // 2], *of_any, *of_calls]))[:MAX_TRACES]

    def to_json(self) -> Json:
        subscribers = [subscriber.to_json() for subscriber in self._subscribers.values()]
        start, end = self.start, self.end
        if any(row["estimated"] for row in subscribers):  # Only the metrics saw all the calls.
            start, end = min(start, self._measured[0]), max(end, self._measured[1])
        return {
            "format": 1,
            "seconds": max(end - start, 0) / 1e9,
            "spans": self._spans,
            "skipped_lines": self._skipped,
            "events": dict(Counter({**self._events, **self._counted_events}).most_common()),
            "subscribers": sorted(subscribers, key=lambda row: (-row["total"], row["name"])),
            "denials": self._denials.to_json(),
            "statuses": self.boards.statuses(),
            "jobs": self._jobs.to_json(),
            "drops": [
                {"item": i, "reason": r, "count": n} for (i, r), n in self._drops.most_common()
            ],
        }

    def _read(self, line: bytes) -> None:
        for signal, resource, items in reader.batches(line):
            for item in items:
                if signal == "Spans":
                    self._span(item)
                elif signal == "Logs":
                    self._event(item)
                elif item["name"] in _METRICS:
                    self._metric(resource, item)

    def _span(self, span: Json) -> None:
        self._spans += 1
        start, end = int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])
        if start < self.start:
            self.start = start
        if end > self.end:
            self.end = end
        name = span["name"]
        is_call = name.startswith((names.HOOK_SPAN, names.STALLED_SPAN))
        if is_call and names.SUBSCRIBER in (attributes := reader.attributes(span)):
            file, line = attributes.get(names.CODE_FILE), attributes.get(names.CODE_LINE)
            subscriber = self._subscriber(
                attributes[names.SUBSCRIBER], f"{file}:{line}" if file else ""
            )
            if name.startswith(names.STALLED_SPAN):
                subscriber.stalled_for((end - start) / 1e9, attributes)
            elif isinstance(own_ms := attributes.get(names.OWN_MS), int | float):
                subscriber.called(own_ms / 1000, attributes)
            else:
                subscriber.called((end - start) / 1e9, attributes)
            if attributes.get(names.OUTCOME) in _DENIED:
                self._denials.span(attributes)
        longest = self._longest[is_call]
        if len(longest) < 10 * MAX_TRACES:
            heapq.heappush(longest, (end - start, str(span["traceId"])))
        elif end - start > longest[0][0]:
            heapq.heapreplace(longest, (end - start, str(span["traceId"])))
        for event in span.get("events", ()):
            self._event(event)

    def _event(self, event: Json) -> None:
        attributes = reader.attributes(event)
        if names.SOURCE not in attributes:
            return
        name, at = str(attributes[names.EVENT]), int(event["timeUnixNano"])
        self._events[name] += 1
        if not self.start <= at <= self.end:
            self.start, self.end = min(self.start, at), max(self.end, at)
        if name in boards.EVENTS:
            self.boards.event(name, at, attributes)
        denied, is_job = attributes.get(names.DECISION) in _DENIED, name.startswith("job_")
        # With `events="both"` each is there twice.
        if (denied or is_job) and (identity := hash((at, name))) not in self._seen:
            self._seen.add(identity)
            if denied:
                self._denials.event(attributes)
            if is_job:
                self._jobs.event(name, attributes)

    def _metric(self, resource: Json, metric: Json) -> None:
        data = metric.get("histogram") or metric.get("sum") or metric["exponentialHistogram"]
        origin = json.dumps(reader.attributes(resource), sort_keys=True)
        for point in data.get("dataPoints", ()):
            if data.get("aggregationTemporality") in _DELTA:
                self._point(metric["name"], point)
                continue
            labels = json.dumps(reader.attributes(point), sort_keys=True)
            key = (metric["name"], origin, labels, str(point.get("startTimeUnixNano")))
            if int(point["timeUnixNano"]) >= int(self._latest.get(key, point)["timeUnixNano"]):
                self._latest[key] = point

    def _point(self, name: str, point: Json) -> None:
        labels = reader.attributes(point)
        count = int(point.get("count") or point.get("asInt") or point.get("asDouble") or 0)
        if since := int(point.get("startTimeUnixNano", 0)):
            until = int(point["timeUnixNano"])
            self._measured = (min(self._measured[0], since), max(self._measured[1], until))
        if name == names.EVENTS.name:
            self._counted_events[str(labels[names.EVENT])] += count
        elif name == names.DROPPED.name:
            self._drops[str(labels[names.DROP_ITEM]), str(labels[names.DROP_REASON])] += count
        else:
            subscriber = self._subscriber(labels[names.SUBSCRIBER], labels.get(names.LOCATION, ""))
            if name == names.HANDLER_DURATION.name:
                subscriber.durations.add_histogram(point)
                subscriber.counted[labels[names.OUTCOME]] += count
            else:
                subscriber.waits.add_histogram(point)
                if behind := labels.get(names.QUEUED_BEHIND):
                    subscriber.behind[str(behind)] += count

    def _subscriber(self, name: object, location: object) -> SubscriberCalls:
        found = self._subscribers.get((name, location))
        if found is None:
            found = self._subscribers[name, location] = SubscriberCalls(str(name), str(location))
        return found
