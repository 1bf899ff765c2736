"""One connection's tap on one table: putting it in place, and draining what it has heard."""

import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from otelhooks.core.faults import contained, warn_once
from otelhooks.patching.engine import Missing, Patch
from otelhooks.patching.kanban.changes import Announcement
from otelhooks.patching.kanban.rows import Board, Write, choose_columns
from otelhooks.patching.kanban.tables import triggers
from otelhooks.patching.kanban.tables.triggers import DELETE, FOUND, INSERT, ROLES
from otelhooks.patching.kanban.tasks import Task

_MAX_DRAINED = 1000
_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE")
_SQLITES_CLOCK = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000000"
_LOST_COLUMN = re.compile(r"no such column: (OLD|NEW|found)\.")
_total_changes = sqlite3.Connection.total_changes.__get__


class Tap:
    """It doesn't keep its connection, which must be closed as soon as the program lets go of it."""

    def __init__(self, patch: Patch, board: Board, number: int, in_one_thread: bool) -> None:
        self.is_in_place = False
        self.changes_seen = 0
        """SQLite's count of changed rows, when we last drained."""
        self._patch, self._board = patch, board
        self._name = f"otelhooks_tap{number}"
        self._in_one_thread = in_one_thread
        self._has_clock = self._has_log = self._is_querying = self._is_lacking = False
        self._drained = self._swept = self._deleted = self._last_at = 0
        self._lock = threading.RLock()

    def prepare(self, connection: sqlite3.Connection, verb: str, sql: str) -> None:
        """Before each of the program's statements."""
        if verb in ("CREATE", "DROP", "ALTER", "PRAGMA", "ROLLBACK", "VACUUM"):
            self.is_in_place = False
            # Our triggers would keep a column from being dropped, and follow a renamed table.
            if verb == "ALTER" or (verb == "CREATE" and self._is_named_in(sql)):
                self._lift(connection)
        elif self.is_in_place:
            if verb in _WRITES and self._drained - self._swept > _MAX_DRAINED:
                self._sweep(connection)
        elif verb != "SELECT" or not self._is_lacking or self._is_named_in(sql):
            self._put_in_place(connection)

    def mend(self, connection: sqlite3.Connection, error: sqlite3.Error) -> bool:
        """Whether a statement failed only because another connection took a column that we log."""
        return _LOST_COLUMN.match(str(error)) is not None and bool(self._lift(connection))

    def is_ours(self, trigger: str | None) -> bool:
        return self._is_querying or (trigger or "").startswith(self._name)

    @contained
    def own_changes(self, connection: sqlite3.Connection) -> int:
        """Our share of SQLite's count of changed rows."""
        return self._drained + self._deleted + len(self._entries(connection, "rowid"))

    @contained
    def drain(self, connection: sqlite3.Connection, locked_at: int | None) -> Announcement | None:
        """Only between transactions, when all that is in the log has been committed."""
        with self._lock:
            self.changes_seen = _total_changes(connection)
            entries = self._entries(connection, "rowid, *")
            if not entries or self._patch.status != "applied":
                return None
            self._drained = entries[-1][0]
            return self._board.deferred(list(self._writes(entries, locked_at or time.time_ns())))

    def _entries(self, connection: sqlite3.Connection, what: str) -> list[Any]:
        if not self.is_in_place and self._has_log:
            self._has_log = self._name in triggers.existing(self._asking(connection), self._name)
        sql = f"SELECT {what} FROM temp.{self._name} WHERE rowid > ?"
        return self._query(connection, sql, self._drained) if self._has_log else []

    def _writes(self, entries: list[Any], latest: int) -> Iterator[Write]:
        found = None
        for _, kind, at, *values in entries:
            old = None if kind == INSERT else self._task(values[: len(ROLES)])
            new = None if kind in (FOUND, DELETE) else self._task(values[len(ROLES) :])
            if kind == INSERT and found and new and found.id == new.id:
                old = found
            found = old if kind == FOUND else None
            if kind != FOUND:
                # SQLite's clock gives only the millisecond. Within that, ours decides.
                at = at if self._has_clock else min(latest, at + 999_999)
                self._last_at = max(at, self._last_at + 1)
                yield old, new, self._last_at

    def _task(self, values: list[Any]) -> Task:
        readable = (value.hex() if isinstance(value, bytes) else value for value in values)
        return self._board.task(dict(zip(ROLES, readable, strict=True)))

    @contained
    def _put_in_place(self, connection: sqlite3.Connection) -> None:
        query, table = self._asking(connection), self._board.source
        with self._lock:
            try:
                query(f"EXPLAIN SELECT 1 FROM main.{triggers.quoted(table)}")
            except sqlite3.Error:  # It has no such table, or the program is about to hear worse.
                self._is_lacking = True
                return
            try:
                self._create_what_is_missing(connection)
                self._patch._if_silent = "no commit changed a task"
            except (Missing, sqlite3.Error) as why:
                if getattr(why, "sqlite_errorname", "") == "SQLITE_READONLY":
                    return
                if str(why).startswith("no such table"):
                    return
                self._patch._if_silent = str(why)
                warn_once((table, str(why)), "otelhooks: can't tap the table %s: %s", table, why)
            self.is_in_place = True

    def _create_what_is_missing(self, connection: sqlite3.Connection) -> None:
        query, name, table = self._asking(connection), self._name, self._board.source
        existing = triggers.existing(query, name)
        self._has_log = name in existing
        if len(existing) > 1:
            return
        present = triggers.columns_of(query, name, table)
        has_rowid = self._board.rule.id_field.lower() == "rowid"
        columns = choose_columns(self._board.rule, present + ["rowid"] * has_rowid)
        if dotted := [column for column in columns.values() if column not in [*present, "rowid"]]:
            raise Missing(f"it has no column {dotted[0]!r}")
        if not self._has_log:
            triggers.create_log(query, name)
            self._has_log, self._drained, self._swept = True, 0, 0
        triggers.create(query, name, table, columns, self._clock(connection))

    def _clock(self, connection: sqlite3.Connection) -> str:
        """Ours is finer, but a Python function can deadlock a connection that threads share."""
        if self._in_one_thread and not self._has_clock:
            connection.create_function(f"{self._name}_now", 0, time.time_ns)
            self._has_clock = True
        return f"{self._name}_now()" if self._has_clock else _SQLITES_CLOCK

    def _lift(self, connection: sqlite3.Connection) -> bool:
        """Returns whether there were triggers."""
        query = self._asking(connection)
        try:
            if had_triggers := self._has_log and len(triggers.existing(query, self._name)) > 1:
                triggers.drop(query, self._name)
        except sqlite3.Error:  # The program's own statement is about to meet the same.
            return False
        return had_triggers

    def _sweep(self, connection: sqlite3.Connection) -> None:
        """Only before a write, which hides ours from `changes()`. The last entry keeps count."""
        with suppress(sqlite3.Error):
            before = _total_changes(connection)
            self._query(connection, f"DELETE FROM temp.{self._name} WHERE rowid < ?", self._drained)
            self._deleted += _total_changes(connection) - before
            self._swept = self._drained

    def _is_named_in(self, sql: str) -> bool:
        return self._board.source.lower() in sql.lower()

    def _asking(self, connection: sqlite3.Connection) -> triggers.Query:
        return partial(self._query, connection)

    def _query(self, connection: sqlite3.Connection, sql: str, *parameters: Any) -> list[Any]:
        """As plain tuples and text, whatever the program has chosen for its own."""
        with self._lock:
            theirs, connection.text_factory = connection.text_factory, _text
            self._is_querying = True
            try:
                return sqlite3.Cursor(connection).execute(sql, parameters).fetchall()
            finally:
                connection.text_factory, self._is_querying = theirs, False


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
