"""One connection's tap on one table: keeping its triggers in place, whatever the program does."""

import re
import sqlite3
import time
from sqlite3 import Connection
from typing import Literal

from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.patching.engine import Missing, Patch
from otelhooks.patching.kanban.rows import Board, choose_columns
from otelhooks.patching.kanban.tables import triggers
from otelhooks.patching.kanban.tables.log import Log
from otelhooks.patching.kanban.tables.queries import PREFIX, query, quoted, without_waiting

CHECKPOINT = "PRAGMA wal_checkpoint"

_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE")
_MAY_REMOVE_IT = ("CREATE", "DROP", "ALTER", "PRAGMA", "ROLLBACK", "VACUUM")
_SQLITES_CLOCK = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000000"
_LOST_COLUMN = re.compile(r"no such column: (OLD|NEW|found)\.")
_IF_NOT_EXISTS = re.compile(r"IF\s+NOT\s+EXISTS", re.IGNORECASE)


class Tap:
    """One table's triggers and log. It doesn't hold the connection, which must be free to close."""

    def __init__(self, patch: Patch, board: Board, number: int) -> None:
        self.patch, self.board = patch, board
        self.log = Log(f"{PREFIX}{number}", board)
        self.clock = _SQLITES_CLOCK
        self._state: Literal["unknown", "no table", "settled"] = "unknown"

    def use_our_clock(self, connection: Connection) -> None:
        """Use Python's finer clock.

        Not for a connection that threads share, which it can deadlock.
        """
        with suppress(sqlite3.Error):  # A subclass may open its database later.
            connection.create_function(f"{self.log.name}_now", 0, time.time_ns)
            self.clock = f"{self.log.name}_now()"

    def has_a_coarse_clock(self) -> bool:
        return self.clock is _SQLITES_CLOCK

    def look_again(self, connection: Connection) -> None:
        """Check the tap again, after anything that may have removed its triggers or its log."""
        self._state = "unknown"
        with suppress(sqlite3.Error):
            self.log.look_again(connection)

    def is_due(self, verb: str, sql: str, in_transaction: bool) -> bool:
        """Whether to `place` it before this statement. Another process may have made the table."""
        if self._state == "settled" or verb in (*_MAY_REMOVE_IT, CHECKPOINT):
            return False
        is_busy_elsewhere = in_transaction or verb == "SELECT"
        return self._state == "unknown" or not is_busy_elsewhere or self._is_named_in(sql)

    def place(self, connection: Connection, verb: str) -> None:
        """Create the triggers and the log, before a statement that begins with `verb`.

        If the file is locked, a write would wait, so we wait and raise in its place. Before any
        other statement we don't wait.
        """
        may_write = verb in (*_WRITES, "WITH")

        def create() -> None:
            query(connection, f"EXPLAIN SELECT 1 FROM main.{quoted(self.board.source)}")
            self._create(connection)

        try:
            create() if may_write else without_waiting(connection, create)
        except (Missing, sqlite3.Error) as why:
            self._give_up(why, may_write)
        else:
            self._state, self.patch._if_silent = "settled", "no commit changed a task"

    def make_way(self, connection: Connection, verb: str, sql: str) -> None:
        """Clear away anything of ours that would get in the way of the program's next statement."""
        if not self.log.exists:
            return
        with suppress(sqlite3.Error):  # The program's own statement is about to meet the same.
            if verb in _WRITES:
                self.log.sweep(connection)
            elif verb == "ALTER" or (verb == "CREATE" and self._may_make_it(connection, sql)):
                # Our triggers would keep a column from being dropped, and follow a renamed table.
                triggers.drop(connection, self.log.name)
            elif verb == CHECKPOINT and not connection.in_transaction:
                # With temporary tables, a checkpoint fails unless the new WAL has been read.
                query(connection, "PRAGMA main.schema_version")

    def after(self, connection: Connection, verb: str) -> None:
        if verb in _MAY_REMOVE_IT:
            self.look_again(connection)

    def mend(self, connection: Connection, error: sqlite3.Error) -> bool:
        """Whether a statement failed only because another connection took a column that we log."""
        if not (_LOST_COLUMN.match(str(error)) and triggers.existing(connection, self.log.name)):
            return False
        triggers.drop(connection, self.log.name)
        return True

    def _create(self, connection: Connection) -> None:
        name, table, rule = self.log.name, self.board.source, self.board.rule
        if self.log.exists:
            if len(triggers.existing(connection, name)) == triggers.COUNT:
                return
            triggers.drop(connection, name)
        present = triggers.columns_of(connection, name, table)
        present += ["rowid"] if rule.id_field.lower() == "rowid" else []
        columns = choose_columns(rule, present)
        if dotted := [column for column in columns.values() if column not in present]:
            raise Missing(f"it has no column {dotted[0]!r}")
        self.log.create(connection)
        triggers.create(connection, name, table, columns, self.clock)

    def _give_up(self, why: Exception, may_write: bool) -> None:
        code = getattr(why, "sqlite_errorname", "")
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            self._state = "unknown"
            if may_write:
                raise why
        elif str(why).startswith("no such table"):
            self._state = "no table"
        elif isinstance(why, Missing) or code == "SQLITE_ERROR":
            self._state, self.patch._if_silent = "settled", str(why)
            table = self.board.source
            warn_once((table, str(why)), "otelhooks: can't tap the table %s: %s", table, why)
        # With any other error, such as a closed or read-only file, the program can't write either.

    def _may_make_it(self, connection: Connection, sql: str) -> bool:
        """Whether this CREATE may make our table. If so, our triggers belong to a dropped one.

        We say no for IF NOT EXISTS in a transaction, which most likely does nothing. Rolling back a
        change of ours to the schema would abort the program's unfinished SELECTs.
        """
        is_likely_idle = connection.in_transaction and _IF_NOT_EXISTS.search(sql)
        return self._is_named_in(sql) and not is_likely_idle

    def _is_named_in(self, sql: str) -> bool:
        return self.board.source.lower() in sql.lower()
