"""Compares each subscriber's time per call in two recordings."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from otelhooks.report.views.subscribers import SubscriberSummary

NOISE = 1e-3
"""A change of fewer seconds than this never counts as slower, whatever its percentage."""


class SubscriberTiming(NamedTuple):
    calls: int = 0
    total: float = 0
    max: float = 0
    has_hung: bool = False


@dataclass
class SubscriberChange:
    """One subscriber's seconds per call. A side is None if it had no calls in that recording."""

    name: str
    before: float | None
    after: float | None
    calls_before: int
    calls_after: int
    max_before: float
    max_after: float

    @property
    def gain(self) -> float:
        return (self.after or 0) - (self.before or 0)

    def is_slower(self, by: float) -> bool:
        return self.before is not None and self.gain > max(by * self.before, NOISE)


def timings(rows: list[SubscriberSummary]) -> dict[str, SubscriberTiming]:
    """Each subscriber's timing, by name and not by line, since a fix moves the lines."""
    found: dict[str, SubscriberTiming] = defaultdict(SubscriberTiming)
    for row in rows:
        so_far, spread = found[row.name], row.spread
        found[row.name] = SubscriberTiming(
            so_far.calls + spread.count,
            so_far.total + spread.total,
            max(so_far.max, spread.max),
            so_far.has_hung or bool(row.hung),
        )
    return dict(found)


def changes(
    before: dict[str, SubscriberTiming], after: dict[str, SubscriberTiming]
) -> list[SubscriberChange]:
    """Each subscriber's change, the largest first."""
    rows = []
    for name in sorted({*before, *after}):
        old, new = before.get(name, SubscriberTiming()), after.get(name, SubscriberTiming())
        means = _mean(old), _mean(new)
        rows.append(SubscriberChange(name, *means, old.calls, new.calls, old.max, new.max))
    return sorted(rows, key=lambda row: (-abs(row.gain), -abs(row.max_after - row.max_before)))


def _mean(timing: SubscriberTiming) -> float | None:
    """The mean without the longest call: a warm-up or one pause can outweigh all the rest."""
    if timing.calls > 1 and not timing.has_hung:
        return max(timing.total - timing.max, 0) / (timing.calls - 1)
    return timing.total / timing.calls if timing.calls else None
