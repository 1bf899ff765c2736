"""The temporary table in which a tap's triggers note each change.

It is part of the program's transaction, so SQLite itself undoes an entry with a statement that
fails, a savepoint or a rollback. Between transactions, all that is in it has been committed.
"""

from collections.abc import Callable, Iterator
from functools import partial
from sqlite3 import Connection
from typing import Any

from otelhooks.boards.changes import Task
from otelhooks.boards.rows import Board, RowChange, Values
from otelhooks.boards.tables.queries import query, texts
from otelhooks.kit.announcements import MAX_UNCOMMITTED, Announcement, report_dropped

ROLES = ("id", "status", "assignee", "board", "title")
FOUND, INSERT, UPDATE, DELETE, LOST = range(5)
"""The kinds of entry. `OR REPLACE` fires no trigger for the row that goes, so we log it first."""

_MAX_DRAINED = 1000


class Log:
    """One tap's log on one connection. Its entries are numbered by their `rowid`."""

    def __init__(self, name: str, table: str, find_board: Callable[[Connection], Board]) -> None:
        self.name = name
        self.exists = False
        self.own_changes = 0
        """How many of SQLite's `total_changes` are our writes to the log."""
        self._table, self._find_board = table, find_board
        self._board: Board | None = None
        self._swept = self._drained = self._last = 0
        self._last_time = 0
        self.is_astray = False
        """Whether the unread entries may be about another table."""

    def look_again(self, connection: Connection) -> None:
        """Check the log again, since a rollback may have shortened it or removed it."""
        named = "SELECT 1 FROM temp.sqlite_master WHERE name = ?"
        self.exists = self.exists and bool(query(connection, named, self.name))
        self._last = self._last_entry(connection)
        if self.exists:  # A rollback also brings back what its transaction has swept.
            self._swept = query(connection, f"SELECT min(rowid) FROM temp.{self.name}")[0][0] or 0
            self.check_for_a_rename(connection)

    def check_for_a_rename(self, connection: Connection) -> None:
        """Triggers follow a renamed table, and have to stay on it while a SELECT is being read."""
        astray = (
            "SELECT 1 FROM temp.sqlite_master WHERE name GLOB ? AND tbl_name != ? COLLATE NOCASE"
        )
        is_astray = bool(query(connection, astray, f"{self.name}_[0-9]", self._table))
        self.is_astray = is_astray or (self.is_astray and self.has_news())

    def create(self, connection: Connection) -> None:
        if not self.exists:
            columns = ", ".join(f"{when}_{role}" for when in ("old", "new") for role in ROLES)
            query(connection, f"CREATE TEMP TABLE IF NOT EXISTS {self.name} (kind, at, {columns})")
            query(connection, _bound(self.name))
            if not self.exists:  # A signal handler's write may have come here first.
                self.exists, self._swept, self._drained, self._last = True, 0, 0, 0

    def count(self, connection: Connection) -> None:
        """Count the entries that the last statement added."""
        before, self._last = self._last, self._last_entry(connection)
        self.own_changes += max(self._last - before, 0)

    def has_news(self) -> bool:
        return self._last > self._drained

    def news(self, connection: Connection) -> list[Any]:
        """The entries that are yet to be read. `take` counts those beyond the limit as dropped."""
        sql = f"SELECT rowid, * FROM temp.{self.name} WHERE rowid > ? LIMIT {MAX_UNCOMMITTED}"
        return texts(connection, sql, self._drained)

    def take(
        self,
        connection: Connection,
        entries: list[Any],
        latest: int | None,
        into: list[Announcement],
    ) -> None:
        """Turn entries into writes with rising times, add them `into` a list, and mark them read.

        Pass `latest` if their clock has only milliseconds. Each then gets the last instant of its
        millisecond, or `latest` if that is earlier.
        """
        board = self._board = self._board or self._find_board(connection)
        writes = []
        for old, new, at in _changes(entries):
            at = at if latest is None else min(latest, at + 999_999)
            self._last_time = max(at, self._last_time + 1)
            writes.append((old, new, self._last_time))
        last, others = entries[-1][0], sum(entry[1] == FOUND for entry in entries)
        if len(entries) == MAX_UNCOMMITTED:
            every = f"SELECT max(rowid), sum(kind = {FOUND}) FROM temp.{self.name} WHERE rowid > ?"
            ((last, others),) = query(connection, every, self._drained)
        if (lost := last - self._drained - others - len(writes)) > 0:
            report_dropped("too_many", lost)
        if self.is_astray and writes:
            report_dropped("unreadable", len(writes))
            writes = []
        found = [board.deferred(writes, partial(_task, board))]
        # One statement does both, so that an interrupt can't come between them.
        self._drained, into[len(into) :] = last, found
        if self.is_astray:
            self.check_for_a_rename(connection)

    def sweep(self, connection: Connection) -> None:
        """Delete the entries that have been read, except the last, which keeps `rowid` rising.

        Call it only before the program's write, so that `changes()` reports that and not ours.
        """
        if self.exists and self._drained - self._swept > _MAX_DRAINED:
            query(connection, f"DELETE FROM temp.{self.name} WHERE rowid < ?", self._drained)
            self.own_changes += query(connection, "SELECT changes()")[0][0]
            self._swept = self._drained

    def _last_entry(self, connection: Connection) -> int:
        sql = f"SELECT max(rowid) FROM temp.{self.name}"
        return (self.exists and query(connection, sql)[0][0]) or 0


def _bound(log: str) -> str:
    """The trigger that keeps a full log from growing.

    It raises the last entry's number by one for each further change. So the numbers still count
    the changes, and a rollback corrects that count too.
    """
    first, last = (f"(SELECT {end}(rowid) FROM {log})" for end in ("min", "max"))
    return f"""
        CREATE TEMP TRIGGER IF NOT EXISTS {log}_full BEFORE INSERT ON {log}
        WHEN {last} - {first} > {MAX_UNCOMMITTED + _MAX_DRAINED} BEGIN
            UPDATE {log}
            SET rowid = rowid + 1, kind = CASE kind WHEN {FOUND} THEN kind ELSE {LOST} END
            WHERE rowid = {last} AND NEW.kind != {FOUND};
            SELECT RAISE(IGNORE);
        END
    """


def _changes(entries: list[Any]) -> Iterator[RowChange]:
    """An insert that follows a `FOUND` with the same id has replaced that row."""
    found = None
    for _, kind, at, *values in entries:
        old = None if kind == INSERT else values[: len(ROLES)]
        new = None if kind in (FOUND, DELETE) else values[len(ROLES) :]
        if kind == INSERT and found and new and found[0] == new[0]:
            old = found
        found = old if kind == FOUND else None
        if kind not in (FOUND, LOST):
            yield old, new, at


def _task(board: Board, values: Values) -> Task:
    readable = (value.hex() if isinstance(value, bytes) else value for value in values)
    return board.task(dict(zip(ROLES, readable, strict=True)))
