"""Who denied what, how often, and whether that was enforced."""

from collections import Counter, defaultdict

from otelhooks.report.reader import Json, texts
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
        key = texts(attributes, names.SUBSCRIBER, names.EVENT, names.REASON)
        self._from_spans[key] += 1
        if attributes.get(names.ENFORCED) is False:
            self._ignored.add(key)

    def event(self, attributes: Json) -> None:
        key = texts(attributes, names.DECIDED_BY, names.EVENT, names.REASON)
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
