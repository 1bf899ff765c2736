"""Stores and loads items. The database holds a series number in place of their labels."""

import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain

import msgspec
from msgspec.structs import astuple

from otelhooks.report.reading.items import Item, Labels, as_json

END_OF_TIME = 2**63 - 1
_ONE = "WHERE series = ?1 AND at = ?2 AND id = ?3"
_COLUMNS = len(Item.__struct_fields__)
_ROWS = 999 // _COLUMNS  # The most parameters that every SQLite takes.

_labels_from = msgspec.json.Decoder(Labels).decode


class Store:
    """A connection to the index. It notes which series changed, so their sums can be rebuilt."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        # Not at exit, when a thread may still be using it.
        weakref.finalize(self, db.close).atexit = False
        self.labels: dict[int, Labels] = {}
        self.series: dict[Labels, int] = {}
        self._by_label: dict[str, dict[object, list[int]]] = {}
        self.changed: dict[int, tuple[int, int]] = {}
        """For each series that has changed, the first and the last time that is affected."""
        self.traces_that_lost_items: set[str] = set()
        """They lost them when `out_max` dropped a part of the recording."""

    def load_new_series(self) -> None:
        """Load the series that we or another command have added. None is ever removed."""
        rows = self.db.execute("SELECT id, labels FROM series WHERE id > ?", [len(self.labels)])
        for number, text in rows:
            self.labels[number] = labels = _labels_from(text)
            self.series[labels] = number
            self._by_label.clear()

    def series_where(self, test: Callable[[Labels], object]) -> list[int]:
        return [number for number, labels in self.labels.items() if test(labels)]

    def series_having(self, label: str, values: tuple[object, ...]) -> list[int]:
        if label not in self._by_label:
            found = self._by_label[label] = {}
            for number, labels in self.labels.items():
                found.setdefault(getattr(labels, label), []).append(number)
        lists = [self._by_label[label].get(value, []) for value in dict.fromkeys(values)]
        return lists[0] if len(lists) == 1 else [*chain(*lists)]

    def add(self, items: list[Item]) -> None:
        """Store these items, except any that is there already."""
        values: list[object] = []
        times = defaultdict(list)
        for item in items:
            series = self.series.get(item.labels) or self._new_series(item.labels)
            times[series].append(at := item.counts_at)
            values += astuple(item)
            values[-_COLUMNS], values[1 - _COLUMNS] = series, at
        for series, found in times.items():
            self.note_change(series, min(found), max(found))
        # Many rows to a statement, which takes half the time.
        for start in range(0, len(values), _COLUMNS * _ROWS):
            batch = values[start : start + _COLUMNS * _ROWS]
            self.db.execute(_insert(len(batch) // _COLUMNS), batch)

    def remove(self, items: Iterable[Item]) -> None:
        for item in items:
            series = self.series[item.labels]
            self.db.execute(f"DELETE FROM items {_ONE}", (series, item.counts_at, item.id))
            self.note_change(series, item.counts_at, item.counts_at)

    def set_time(self, series: int, at: int, id: str, time: int) -> None:
        update = f"UPDATE items SET time = ?4 {_ONE} AND time != ?4"
        if self.db.execute(update, (series, at, id, time)).rowcount:
            self.note_change(series, at, at)

    def select(self, rest: str, *values: object) -> list[Item]:
        """Load items. `rest` is the SQL after `FROM items`."""
        labels, rows = self.labels, self.db.execute(f"SELECT items.* FROM items {rest}", values)
        found = [Item(labels[row[0]], *row[1:]) for row in rows]
        for item in found:  # The column has its `counts_at`.
            item.at -= item.counts_at - item.at
        return found

    def fill_table_of_new(self, column: str, series: Iterable[int], after_line: int) -> None:
        """Fill the table `new` with the trace or key of each item just added to these series."""
        self.db.execute("CREATE TEMP TABLE IF NOT EXISTS new (value TEXT, at INT)")
        self.db.execute("DELETE FROM new")
        self.db.executemany(
            f"INSERT INTO new SELECT {column}, at FROM items "
            f"WHERE series = ? AND at BETWEEN ? AND ? AND line > ? AND {column} != ''",
            [(n, *self.changed[n], after_line) for n in series if n in self.changed],
        )

    def note_change(self, series: int, first: int, last: int) -> None:
        since, until = self.changed.get(series, (first, last))
        self.changed[series] = (min(since, first), max(until, last))

    def _new_series(self, labels: Labels) -> int:
        self.db.execute("INSERT INTO series (labels) VALUES (?)", [as_json(labels)])
        self.load_new_series()
        return self.series[labels]


@cache
def _insert(rows: int) -> str:
    row = f"({','.join('?' * _COLUMNS)})"
    return f"INSERT OR IGNORE INTO items VALUES {','.join([row] * rows)}"


def sql_list(numbers: Iterable[int]) -> str:
    """Numbers as a list for SQL's `IN`. There may be too many to pass as parameters."""
    return f"({','.join(map(str, numbers))})"
