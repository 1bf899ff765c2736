"""A selection of series within a window of time: their figures, and the items behind those."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from otelhooks.report.index import blocks
from otelhooks.report.index.blocks import Tally
from otelhooks.report.index.store import END_OF_TIME, Store, sql_list
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item, Labels, Usage
from otelhooks.telemetry.metrics.histogram import Histogram

Series = dict[int, None]
"""The numbers of some series, as a set that keeps its order."""
Filters = dict[str, tuple[object, ...]]
"""For some labels, the values that they may have."""

# For each order: how to rank blocks, which of them can hold such items, and how to rank the items.
_ORDERS = {
    "newest": ("last DESC", "1", "ORDER BY at DESC"),
    "longest": ("longest DESC", "1", "AND time >= 0 ORDER BY time DESC"),
    "most tokens": ("most_tokens DESC", "1", "ORDER BY tokens DESC"),
    "still there": ("earliest", "untimed", f"AND time = {items.UNTIMED} ORDER BY at"),
}


class Window(NamedTuple):
    """From `since` to just before `until`, in nanoseconds."""

    since: int = 0
    until: int = END_OF_TIME


class Sums(dict[int, list[Tally]]):
    """Each series' tallies within a window, read when they are first needed."""

    def __init__(self, store: Store, window: Window) -> None:
        self.store, self.window = store, window

    def __missing__(self, series: int) -> list[Tally]:
        self[series] = list(blocks.tallies(self.store, series, *self.window))
        return self[series]


class Selection:
    """Some series within a window of time.

    Below, "recorded" is about spans and events, which come one by one. "Counted" is about metrics.
    """

    def __init__(self, sums: Sums, series: Series, filters: Filters | None = None) -> None:
        self._sums, self._series, self._labels = sums, series, sums.store.labels
        self.window = sums.window
        self.filters = filters or {}
        """The labels that it was narrowed by, so that a link can make the same selection."""

    def where(self, **wanted: object) -> "Selection":
        """Narrow it by labels. Give each one's value, or a tuple of the allowed values."""
        filters = {k: v if isinstance(v, tuple) else (v,) for k, v in wanted.items()}
        # Start from the shortest list, so that a table of a thousand names doesn't scan every
        # series for each row.
        having = (self._sums.store.series_having(*each) for each in filters.items())
        candidates: list[Collection[int]] = [self._series, *having]
        series = [n for n in min(candidates, key=len) if n in self._series]
        for label, values in filters.items():
            series = [n for n in series if getattr(self._labels[n], label) in values]
        return self._of(series, filters)

    def matching(self, test: Callable[[Labels], object], **filters: object) -> "Selection":
        """Narrow it by a test. `filters` are what a link needs to make the same selection."""
        series = [number for number in self._series if test(self._labels[number])]
        return self._of(series, {label: (value,) for label, value in filters.items()})

    def by(self, *labels: str) -> dict[Any, "Selection"]:
        """Group it by these labels, leaving out empty groups. With several, the keys are tuples."""
        groups = defaultdict(list)
        for number in self._series:
            if self._sums[number]:
                groups[tuple(getattr(self._labels[number], k) for k in labels)].append(number)
        return {
            values if len(labels) > 1 else values[0]: self._of(
                series, {label: (value,) for label, value in zip(labels, values, strict=True)}
            )
            for values, series in groups.items()
        }

    def labels(self) -> list[Labels]:
        """The labels of those of its series that have anything in the window."""
        return [self._labels[number] for number in self._series if self._sums[number]]

    def tallies(self, of_metrics: bool = False) -> list[Tally]:
        return [tally for number in self._only(of_metrics) for tally in self._sums[number]]

    @property
    def is_empty(self) -> bool:
        return not any(self._sums[number] for number in self._series)

    @property
    def recorded(self) -> int:
        return sum(tally.count for tally in self.tallies())

    @property
    def timed(self) -> int:
        return sum(len(tally.times) for tally in self.tallies())

    @property
    def untimed(self) -> int:
        return sum(tally.untimed for tally in self.tallies())

    @property
    def counted(self) -> Histogram:
        return Histogram.total([tally.counted for tally in self.tallies(of_metrics=True)])

    @property
    def count(self) -> int:
        """The larger of two counts: spans may be left out or dropped, and a kill loses metrics."""
        return max(self.recorded, sum(t.counted.count for t in self.tallies(of_metrics=True)))

    @property
    def usage(self) -> Usage:
        return Usage.total(tally.usage for tally in self.tallies())

    def first(self, order: str, limit: int) -> list[Item]:
        """The first `limit` items in one of `_ORDERS`.

        We read only the first few blocks in that order, and those at the window's two ends.
        """
        of_blocks, which, of_items = _ORDERS[order]
        since, until = self.window
        return self._sums.store.select(
            "JOIN (SELECT series AS chosen, max(first, ?1) AS earliest, min(last, ?2 - 1) AS latest"
            f"     FROM blocks WHERE series IN {sql_list(self._only(False))}"
            f"     AND first < ?2 AND last >= ?1 AND {which}"
            f"     ORDER BY first < ?1 OR last >= ?2 DESC, {of_blocks} LIMIT ?3) "
            f"WHERE series = chosen AND at BETWEEN earliest AND latest {of_items} LIMIT ?4",
            *(since, until, limit + self._blocks_at_ends(), limit),
        )

    def _of(self, series: list[int], filters: Filters) -> "Selection":
        return Selection(self._sums, dict.fromkeys(series), self.filters | filters)

    def _blocks_at_ends(self) -> int:
        return 0 if self.window == Window() else 2 * len(self._series)

    def _only(self, of_metrics: bool) -> list[int]:
        return [n for n in self._series if (self._labels[n].origin == items.METRIC) == of_metrics]
