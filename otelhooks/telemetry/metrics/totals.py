"""What this process has measured: its metrics, slow calls and tasks. It needs no SDK."""

import time
from collections import Counter
from typing import Any, NamedTuple

from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.histories import Histories
from otelhooks.telemetry.metrics.points import Points
from otelhooks.telemetry.slow_calls.explanation import Details, Queries
from otelhooks.telemetry.slow_calls.places import Places

MAX_NAMES = 1000

Who = tuple[str, str]
"""A subscriber's name and location, as its metrics are labelled."""

_SUMMARISED = (names.EVENTS, names.DROPPED, names.HANDLER_DURATION, names.HANDLER_QUERIES)


class SlowCall(NamedTuple):
    """How long a call took, and why and where."""

    seconds: float
    cause: str
    place: str
    returned: bool = True
    details: Details = Details()


class Totals:
    """Every series of our metrics, and each subscriber's slow calls. The session owns it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.points = Points()
        self.slow_calls: Counter[Who] = Counter()
        self.unreturned: dict[Who, tuple[int, float]] = {}
        """How many of those never returned, and their seconds. The metrics lack them."""
        self.worst: dict[Who, SlowCall] = {}
        self.places: dict[Who, Places] = {}
        self.histories = Histories()
        self.jobs = Histories()
        """Each job's events, as statuses that it enters."""
        self.rules: set[tuple[str, ...]] = set()
        """The rules that were in effect, here or in a child."""

    def slow(self, who: Who, call: SlowCall) -> None:
        if places := self._count_slow(who, call, 1):
            places.add(call.place, call.cause, call.seconds, 1, call.details)
            if not call.returned:
                self._count_unreturned(who, 1, call.seconds)

    def seconds(self) -> float:
        """How long the run has lasted."""
        return (time.time_ns() - self.points.started) / 1e9

    def drops(self) -> Counter[tuple[str, str]]:
        series = self.points.of(names.DROPPED)
        return Counter({(k[names.DROP_ITEM], k[names.DROP_REASON]): int(p.sum) for k, p in series})

    def queries(self, who: Who) -> Queries:
        """Those of all the subscriber's calls."""
        by_line: Counter[str] = Counter()
        for labels, total in self.points.of(names.HANDLER_QUERIES):
            if (labels[names.SUBSCRIBER], labels.get(names.LOCATION, "")) == who:
                by_line[labels.get(names.QUERY_AT, "")] += int(total.sum)
        return Queries.of(by_line)

    def has_events_from(self, source: str) -> bool:
        return any(k.get(names.SOURCE) == source for k, _ in self.points.of(names.EVENTS))

    def has_timed(self, source: str) -> bool:
        calls = self.points.of(names.HANDLER_DURATION)
        return any(labels[names.EVENT].partition(".")[0] == source for labels, _ in calls)

    def to_json(self) -> dict[str, Any]:
        """These totals, for the top process. Empty if there is nothing to show."""
        found = {
            "points": self.points.to_json(_SUMMARISED),
            "slow": [
                [who, call, self.slow_calls[who], list(self.places[who].seen.items())]
                for who, call in dict(self.worst).items()
            ],
            "unreturned": list(self.unreturned.copy().items()),
            "histories": self.histories.to_json(),
            "jobs": self.jobs.to_json(),
            "rules": list(self.rules),
        }
        return {**found, "started": self.points.started} if any(found.values()) else {}

    def add_json(self, other: dict[str, Any]) -> None:
        """Take in as much of a child's totals as the summary shows."""
        self.points.add_json(other["points"])
        for who, (*figures, details), count, seen in other["slow"]:
            worst = SlowCall._make((*figures, _details(*details)))
            if places := self._count_slow(tuple(who), worst, count):
                for (place, cause), (calls, longest, details) in seen:
                    places.add(place, cause, longest, calls, _details(*details))
        for who, (count, seconds) in other["unreturned"]:
            self._count_unreturned(tuple(who), count, seconds)
        self.histories.add_json(other["histories"])
        self.jobs.add_json(other["jobs"])
        self.rules.update(map(tuple, other["rules"]))
        self.points.started = min(self.points.started, other["started"])

    def _count_unreturned(self, who: Who, count: int, seconds: float) -> None:
        so_far = self.unreturned.get(who, (0, 0.0))
        self.unreturned[who] = (so_far[0] + count, so_far[1] + seconds)

    def _count_slow(self, who: Who, worst: SlowCall, count: int) -> Places | None:
        if who not in self.worst and len(self.worst) >= MAX_NAMES:
            return None
        places = self.places.setdefault(who, Places())
        self.slow_calls[who] += count
        self.worst[who] = max(worst, self.worst.get(who, worst))
        return places


def _details(waited_on: str, queries: list[Any]) -> Details:
    return Details(waited_on, Queries(*queries))
