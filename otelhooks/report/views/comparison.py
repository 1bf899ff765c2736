"""Each subscriber's time for a call, before and after."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from otelhooks.report.views.subscribers import Subscriber

NOISE = 1e-3
"""A call that gained less than this many seconds is no slower, whatever share that is."""


class Timing(NamedTuple):
    calls: int = 0
    total: float = 0
    max: float = 0
    has_hung: bool = False


@dataclass
class Change:
    """One subscriber's seconds for a call. A side is None if it had no calls in that recording."""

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


def timings(rows: list[Subscriber]) -> dict[str, Timing]:
    """Each subscriber's timing, by name and not by line, since a fix moves the lines."""
    found: dict[str, Timing] = defaultdict(Timing)
    for row in rows:
        so_far, spread = found[row.name], row.spread
        found[row.name] = Timing(
            so_far.calls + spread.count,
            so_far.total + spread.total,
            max(so_far.max, spread.max),
            so_far.has_hung or bool(row.hung),
        )
    return dict(found)


def changes(before: dict[str, Timing], after: dict[str, Timing]) -> list[Change]:
    """Each subscriber's change, the largest first."""
    rows = []
    for name in sorted({*before, *after}):
        old, new = before.get(name, Timing()), after.get(name, Timing())
        means = _mean(old), _mean(new)
        rows.append(Change(name, *means, old.calls, new.calls, old.max, new.max))
    return sorted(rows, key=lambda row: (-abs(row.gain), -abs(row.max_after - row.max_before)))


def _mean(timing: Timing) -> float | None:
    """The mean without the longest call: a warm-up or one pause can outweigh all the rest."""
    if timing.calls > 1 and not timing.has_hung:
        return max(timing.total - timing.max, 0) / (timing.calls - 1)
    return timing.total / timing.calls if timing.calls else None
