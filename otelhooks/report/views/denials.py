"""What the events say: denials and jobs."""

from collections import Counter, defaultdict

from otelhooks.report.reader import Json
from otelhooks.report.views.durations import Durations
from otelhooks.telemetry import names

_MAX_TARGETS = 5


class Denials:
    """A denial can show as a subscriber's span, as a decision on an event, or as both."""

    def __init__(self) -> None:
        self._from_spans: Counter[tuple[str, ...]] = Counter()
        self._from_events: Counter[tuple[str, ...]] = Counter()
        self._targets: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._ignored: set[tuple[str, ...]] = set()

    def span(self, attributes: Json) -> None:
        key = _texts(attributes, names.SUBSCRIBER, names.EVENT, names.REASON)
        self._from_spans[key] += 1
        if attributes.get(names.ENFORCED) is False:
            self._ignored.add(key)

    def event(self, attributes: Json) -> None:
        key = _texts(attributes, names.DECIDED_BY, names.EVENT, names.REASON)
        self._from_events[key] += 1
        if (tool := attributes.get(names.DATA + "tool_name")) and len(
            self._targets[key]
        ) < _MAX_TARGETS:
            self._targets[key].add(str(tool))

    def to_json(self) -> list[Json]:
        return [
            {
                **dict(zip(("by", "event", "reason"), key, strict=True)),
                "count": count,
                "tools": sorted(self._targets[key]),
                "enforced": key not in self._ignored,
            }
            for key, count in (self._from_spans | self._from_events).most_common()
        ]


class Jobs:
    def __init__(self) -> None:
        self._endings: dict[str, Counter[str]] = defaultdict(Counter)
        self._waits: dict[str, Durations] = defaultdict(Durations)
        self._runs: dict[str, Durations] = defaultdict(Durations)

    def event(self, name: str, attributes: Json) -> None:
        job, status = _texts(attributes, names.DATA + "job_name", names.DATA + "status")
        if name == "job_started":
            self._add(self._waits[job], attributes, "wait_ms")
        elif name == "job_completed":
            self._endings[job][status] += 1
            self._add(self._runs[job], attributes, "duration_ms")

    def to_json(self) -> list[Json]:
        rows: list[Json] = [
            {
                "name": job or "(unnamed)",
                "endings": dict(self._endings[job]),
                "wait": self._waits[job].to_json(),
                "run": self._runs[job].to_json(),
            }
            for job in sorted({*self._endings, *self._waits})
        ]
        return sorted(rows, key=lambda row: -row["run"]["total"])

    def _add(self, durations: Durations, attributes: Json, field: str) -> None:
        value = attributes.get(names.DATA + field)
        if isinstance(value, float | int) or str(value).isdecimal():
            durations.values.append(float(str(value)) / 1000)


def _texts(attributes: Json, *keys: str) -> tuple[str, ...]:
    return tuple(str(attributes.get(key, "")) for key in keys)
