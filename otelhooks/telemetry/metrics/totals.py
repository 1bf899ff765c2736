"""This process's totals, for the summary and the recording. They need no SDK and no backend."""

from collections import Counter
from typing import Any, NamedTuple

from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.points import Points

MAX_NAMES = 1000
OTHER = "(other)"
"""The value of every label of the series that takes in what is past a metric's cap."""

Who = tuple[str, str]
"""A subscriber's name and location, as its metrics are labelled."""

_SUMMARISED = (names.EVENTS, names.DROPPED, names.HANDLER_DURATION)


class Worst(NamedTuple):
    """A subscriber's longest call, with why and where it was slow."""

    seconds: float
    cause: str
    place: str
    returned: bool = True


class Totals:
    """Every series of our metrics, and each slow subscriber's worst call. The session owns it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.points = Points()
        self.slow_calls: Counter[Who] = Counter()
        self.worst: dict[Who, Worst] = {}

    def slow(self, who: Who, call: Worst, count: int = 1) -> None:
        if who in self.worst or len(self.worst) < MAX_NAMES:
            self.slow_calls[who] += count
            self.worst[who] = max(call, self.worst.get(who, call))

    def drops(self) -> Counter[tuple[str, str]]:
        series = self.points.of(names.DROPPED)
        return Counter({(k[names.DROP_ITEM], k[names.DROP_REASON]): int(p.sum) for k, p in series})

    def to_json(self) -> dict[str, Any]:
        return {
            "points": [
                [number, labels, point.count, point.sum, point.max]
                for number, metric in enumerate(_SUMMARISED)
                for labels, point in self.points.of(metric)
            ],
            "slow": [[who, call, self.slow_calls[who]] for who, call in dict(self.worst).items()],
        }

    def add_json(self, other: dict[str, Any]) -> None:
        """Take in as much of a child's totals as the summary shows."""
        for number, labels, count, total, longest in other["points"]:
            point = self.points.point(_SUMMARISED[number], tuple(labels.items()))
            point.count += count
            point.sum += total
            point.max = max(point.max, longest)
        for who, call, count in other["slow"]:
            self.slow(tuple(who), Worst(*call), count)
