"""Questions to the index. All that the views know of it is here, and in `selection`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from otelhooks.report.index.selection import Selection, Sums, Window
from otelhooks.report.index.store import Store, listed
from otelhooks.report.reading import files, items, otlp
from otelhooks.report.reading.items import Item
from otelhooks.telemetry import names


class Process(NamedTuple):
    """When a process was heard from, by its metrics or else by its spans and events."""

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
        self._sums = Sums(store, self.window)

    def during(self, window: Window) -> "Snapshot":
        return self if window == self.window else Snapshot(self._store, window)

    def all(self) -> Selection:
        return Selection(self._sums, list(self._store.labels))

    def of_kind(self, kind: str) -> Selection:
        return self.all().where(kind=kind)

    def in_trace(self, trace: str) -> list[Item]:
        return self._store.in_trace(trace)

    def with_key(self, key: str) -> list[Item]:
        return self._store.with_key(key)

    def ids_from(self, start: str, column: str, limit: int) -> list[str]:
        """Traces or keys that begin with this."""
        query = f"SELECT min({column}) FROM items WHERE {column} >= ? AND {column} != ''"
        found: list[str] = []
        while len(found) < limit:
            (value,) = self._row(query, found[-1] + "\0" if found else start)
            if not (isinstance(value, str) and value.startswith(start)):
                break
            found.append(value)
        return found

    def since_line(self, line: int) -> list[Item]:
        """The items that were read after it, oldest first."""
        first, last = self._row("SELECT min(first), max(last) FROM lines WHERE id > ?", line)
        series = listed(self._store.series_where(lambda labels: labels.origin != items.METRIC))
        where = f"WHERE series IN {series} AND at BETWEEN ? AND ? AND line > ? ORDER BY at"
        return self._store.select(where, first, last, line)

    def as_recorded(self, wanted: Iterable[Item]) -> Iterator[otlp.Scoped]:
        """The lines that these came from, read again: the index keeps few of their attributes."""
        starts = defaultdict(set)
        for name, offset in self._store.db.execute(
            "SELECT name, lines.offset FROM lines JOIN files ON files.id = file "
            f"WHERE lines.id IN {listed({item.line for item in wanted})}"
        ):
            starts[Path(os.fsdecode(name))].add(offset)
        for file, offsets in starts.items():
            for line in files.lines_at(file, list(offsets)):
                with suppress(*otlp.MALFORMED):  # The file has been replaced since.
                    yield from (scoped for b in otlp.batches(line) for scoped in b.scopes())

    @property
    def last_line(self) -> int:
        return int(self._row("SELECT coalesce(max(id), 0) FROM lines")[0])

    @property
    def version(self) -> str:
        """It changes whenever the recording does."""
        return "-".join(
            map(str, self._row("SELECT count(*), max(modified), total(size) FROM files"))
        )

    @cached_property
    def lines(self) -> tuple[int, int]:
        """How many were read, and how many were torn or unreadable."""
        readable, skipped = self._row("SELECT total(readable), total(skipped + torn) FROM files")
        return int(readable), int(skipped)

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
        """If the oldest part has been dropped, when that ended."""
        query = "SELECT name, last FROM processes JOIN files ON id = file WHERE service = ''"
        ends = self._store.db.execute(query)
        return next((int(at) for n, at in ends if os.fsdecode(n).endswith(names.TOTALS_FILE)), None)

    def _row(self, query: str, *values: object) -> tuple[Any, ...]:
        return tuple(self._store.db.execute(query, values).fetchone())
