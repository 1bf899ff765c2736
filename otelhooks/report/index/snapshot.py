"""Queries on the index. The views read it only through this module and `selection`."""

import copy
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from otelhooks.report.index.selection import Selection, Series, Sums, Window
from otelhooks.report.index.store import Store, sql_list
from otelhooks.report.reading import files, items, otlp
from otelhooks.report.reading.items import Item, Labels
from otelhooks.telemetry import file_names, names

T = TypeVar("T")
_NOT_ALL_DETAILED = (items.HOOK, items.BACKLOG, items.QUERIES, items.DROP)


class Process(NamedTuple):
    """The first and last time of a process's metrics, or of its spans and events."""

    service: str
    id: str
    is_metric: bool
    first: int
    last: int


class Snapshot:
    """The recording as it is now. Selections from it hold only what lies in `window`."""

    def __init__(self, store: Store, window: Window | None = None) -> None:
        self._store = store
        self.window = window or Window()
        self.sums = Sums(store, self.window)
        self.cached_views: dict[object, Any] = {}

    def during(self, window: Window) -> "Snapshot":
        """The same recording, seen through another window."""
        if window == self.window:
            return self
        other = copy.copy(self)  # The cached properties don't depend on the window.
        other.window, other.sums, other.cached_views = window, Sums(self._store, window), {}
        return other

    def all(self) -> Selection:
        return Selection(self.sums, self._series)

    def of_kind(self, kind: str) -> Selection:
        return Selection(self.sums, self._by_kind.get(kind, {}), {"kind": (kind,)})

    def in_trace(self, trace: str) -> list[Item]:
        return self._store.select("WHERE trace = ? AND trace != ''", trace)

    def with_key(self, key: str) -> list[Item]:
        return self._store.select("WHERE key = ? AND key != '' ORDER BY at", key)

    def ids_from(self, start: str, column: str, limit: int) -> list[str]:
        """Up to `limit` trace ids or keys that begin with `start`."""
        query = f"SELECT min({column}) FROM items WHERE {column} >= ? AND {column} != ''"
        found: list[str] = []
        while len(found) < limit:
            (value,) = self._row(query, found[-1] + "\0" if found else start)
            if not (isinstance(value, str) and value.startswith(start)):
                break
            found.append(value)
        return found

    def since_line(self, line: int) -> list[Item]:
        """The items that were read after the line with this number, oldest first."""
        first, last = self._row("SELECT min(first), max(last) FROM lines WHERE id > ?", line)
        series = sql_list(self._store.series_where(lambda labels: labels.origin != items.METRIC))
        where = f"WHERE series IN {series} AND at BETWEEN ? AND ? AND line > ?"
        return sorted(self._store.select(where, first, last, line), key=lambda item: item.at)

    def as_recorded(self, wanted: Iterable[Item]) -> Iterator[otlp.ScopeBatch]:
        """Read these items' lines from the recording again, as the index keeps few attributes."""
        starts = defaultdict(set)
        for name, offset in self._store.db.execute(
            "SELECT name, lines.offset FROM lines JOIN files ON files.id = file "
            f"WHERE lines.id IN {sql_list({item.line for item in wanted})}"
        ):
            starts[Path(os.fsdecode(name))].add(offset)
        for file, offsets in starts.items():
            for line in files.lines_at(file, list(offsets)):
                with suppress(*otlp.MALFORMED):  # The file has been replaced since.
                    yield from (scoped for b in otlp.batches(line) for scoped in b.scopes())

    @property
    def line_numbers(self) -> range:
        """The numbers of the indexed lines. They are never reused, even if the index is rebuilt."""
        (first,), (last,) = (self._row(f"SELECT {end}(id) FROM lines") for end in ("min", "max"))
        return range(first, last + 1) if first else range(0)

    @property
    def version(self) -> str:
        """A string that changes whenever the recording does."""
        return "-".join(
            map(str, self._row("SELECT count(*), max(modified), total(size) FROM files"))
        )

    @property
    def readable_lines(self) -> int:
        return int(self._row("SELECT total(readable) FROM files")[0])

    @cached_property
    def skipped_lines(self) -> int:
        return int(self._row("SELECT total(skipped + torn) FROM files")[0])

    @cached_property
    def processes(self) -> list[Process]:
        rows = self._store.db.execute(
            "SELECT service, process, is_metric, min(first), max(last) FROM processes "
            "GROUP BY service, process, is_metric ORDER BY min(first)"
        )
        return [Process(*row) for row in rows]

    @cached_property
    def end(self) -> int:
        return max((process.last for process in self.processes), default=0)

    @cached_property
    def details_from(self) -> int | None:
        """The time from which spans and events are complete, if `out_max` dropped older ones."""
        rows = self._store.db.execute("SELECT name, id FROM files")
        totals = [number for name, number in rows if name.endswith(file_names.TOTALS.encode())]
        if not totals:
            return None
        (summed,) = self._row("SELECT max(last) FROM processes WHERE file = ?", totals[0])
        kept = min(
            (process.first for process in self.processes if not process.is_metric), default=0
        )
        return int(max(summed or 0, kept))

    @cached_property
    def _series(self) -> Series:
        """Every series that should be counted.

        A metric with too many series lumps the rest under one name. We leave that out where spans
        and events have the same calls under their real names.
        """

        def counts(labels: Labels) -> bool:
            is_lumped = labels.origin == items.METRIC and labels.name == names.OTHER
            return not is_lumped or labels.kind in _NOT_ALL_DETAILED or bool(self.details_from)

        return dict.fromkeys(self._store.series_where(counts))

    @cached_property
    def _by_kind(self) -> dict[str, Series]:
        found: dict[str, Series] = defaultdict(dict)
        for number in self._series:
            found[self._store.labels[number].kind][number] = None
        return found

    def _row(self, query: str, *values: object) -> tuple[Any, ...]:
        return tuple(self._store.db.execute(query, values).fetchone())


def cached_per_snapshot(view: Callable[[Snapshot], T]) -> Callable[[Snapshot], T]:
    """Cache a view's result. Many of the pages in one saved file ask for the same view."""

    @wraps(view)
    def cached(snapshot: Snapshot) -> T:
        if view not in snapshot.cached_views:
            snapshot.cached_views[view] = view(snapshot)
        return cast(T, snapshot.cached_views[view])

    return cached
