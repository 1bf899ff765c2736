"""Compares each subscriber's time per call in two recordings, or in two parts of one."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from otelhooks.report.views.subscribers import SubscriberSummary

NOISE = 1e-3
"""A change of fewer seconds than this never counts as slower, whatever its percentage."""
_ADDS_UP = 0.1
"""Seconds, over all of a subscriber's calls."""


class SubscriberTiming(NamedTuple):
    calls: int = 0
    total: float = 0
    max: float = 0
    has_hung: bool = False
    max_in_total: float = 0
    """The longest of the calls that `total` includes, if that is not `max`."""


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
    ignored: bool = False

    @property
    def gain(self) -> float:
        return (self.after or 0) - (self.before or 0)

    def is_slower(self, by: float) -> bool:
        return self.before is not None and self.gain > max(by * self.before, NOISE)

    def is_worth_a_look(self, by: float) -> bool:
        """Whether it is slower, or what `is_slower` lets pass: new, or slower over many calls."""
        if self.before is None:
            return self.gain > NOISE or self.gain * self.calls_after > _ADDS_UP
        adds_up = self.gain > self.before and self.gain * self.calls_after > _ADDS_UP
        return adds_up or self.is_slower(by)


def timings(rows: list[SubscriberSummary]) -> dict[str, SubscriberTiming]:
    """Each subscriber's timing, by name and not by line, since a fix moves the lines."""
    found: dict[str, SubscriberTiming] = defaultdict(SubscriberTiming)
    for row in rows:
        so_far, spread = found[row.name], row.spread
        total, max_in_total = _total_and_max(row)
        found[row.name] = SubscriberTiming(
            so_far.calls + spread.count,
            so_far.total + total,
            max(so_far.max, spread.max),
            so_far.has_hung or bool(row.hung),
            max(so_far.max_in_total, max_in_total),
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


def _total_and_max(row: SubscriberSummary) -> tuple[float, float]:
    """The total and the longest call, of the same calls.

    At a window's edge, a slow call's span may be inside while the metric's point for it is left
    out. To take that call from the metric's total would make all the others look quick.
    """
    spread = row.spread
    if spread.estimated and not row.hung:
        counted, highest = row.calls.counted, spread.buckets[-1]
        if highest.up_to is not None and spread.max > highest.up_to:
            return counted.sum, max(counted.max or highest.above, counted.sum / counted.count)
    return spread.total, spread.max


def _mean(timing: SubscriberTiming) -> float | None:
    """The mean without the longest call: a warm-up or one pause can outweigh all the rest."""
    if timing.calls > 1 and not timing.has_hung:
        return max(timing.total - (timing.max_in_total or timing.max), 0) / (timing.calls - 1)
    return timing.total / timing.calls if timing.calls else None
