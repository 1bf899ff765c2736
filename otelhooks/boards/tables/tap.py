"""One connection's tap on one table: keeping its triggers in place, whatever the program does."""

import re
import sqlite3
import time
from collections.abc import Callable
from functools import partial
from sqlite3 import Connection
from typing import Literal

from otelhooks.boards.rows import Board, choose_columns
from otelhooks.boards.tables import queries, triggers
from otelhooks.boards.tables.blind_spots import BlindSpots
from otelhooks.boards.tables.log import Log
from otelhooks.boards.tables.queries import PREFIX, query, without_waiting
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.kit.announcements import report_dropped
from otelhooks.patching.engine import Missing, Patch

CHECKPOINT, TEMP_STORE = "PRAGMA wal_checkpoint", "PRAGMA temp_store"

_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE")
_RESHAPING = ("CREATE", "DROP", "ALTER")
_MAY_REMOVE_IT = (*_RESHAPING, TEMP_STORE, "ROLLBACK", "VACUUM")
_SQLITES_CLOCK = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000000"
_IN_THE_WAY = re.compile(rf"no such column: (OLD|NEW|found)\.|error in trigger {PREFIX}")
_IF_EXISTS = re.compile(r"IF\s+(NOT\s+)?EXISTS", re.IGNORECASE)
_MAY_WRITE = re.compile(rf"\b({'|'.join(_WRITES)})\b", re.IGNORECASE)
LOCKS_AT_ONCE = re.compile(r"\b(IMMEDIATE|EXCLUSIVE)\b", re.IGNORECASE)


class Tap:
    """One table's triggers and log. It doesn't hold the connection, which must be free to close."""

    def __init__(
        self, patch: Patch, board: Board, number: int, find_board: Callable[[Connection], Board]
    ) -> None:
        self.patch, self.board = patch, board
        self.log = Log(f"{PREFIX}{number}", board.source, find_board)
        self.clock = _SQLITES_CLOCK
        self.state: Literal["unknown", "no table", "locked", "put off", "settled"] = "unknown"
        self.is_reshaping = False
        """Whether the program has changed the schema in its open transaction."""
        self._is_new = True
        self._has_selected = self._existed = self._lacks_a_column = False
        self._blind_spots = BlindSpots(board.source)
        name = rf"(?<!\w){re.escape(board.source)}(?!\w)"
        self._is_named_in = re.compile(name, re.IGNORECASE).search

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
        self.state = "unknown"
        with suppress(sqlite3.Error):
            self.log.look_again(connection)

    def is_due(self, verb: str, sql: str, in_transaction: bool, is_last_chance: bool) -> bool:
        """Whether to `place` it before this statement. Another process may have made the table."""
        if self.state == "settled" or verb in (CHECKPOINT, TEMP_STORE):
            return False
        if verb in (*_MAY_REMOVE_IT, "PRAGMA") and not is_last_chance:
            return False
        is_busy_elsewhere = in_transaction or verb == "SELECT"
        return self.state != "no table" or not is_busy_elsewhere or bool(self._is_named_in(sql))

    def place(self, connection: Connection, verb: str, sql: str) -> None:
        """Create the triggers and the log, before a statement that begins with `verb`.

        If the file is locked and the statement is sure to wait, we wait and raise in its place.
        """
        would_wait = verb in _WRITES or (verb == "BEGIN" and bool(LOCKS_AT_ONCE.search(sql)))
        self.check_for_a_bypass(connection)
        self._try_to_create(connection, would_wait)
        if self.state == "locked" and verb != "PRAGMA":  # Preparing a pragma may carry it out.
            queries.prepare(connection, sql)
            self._try_to_create(connection, would_wait=False)

    def check_for_a_bypass(self, connection: Connection) -> None:
        """Count what was written before our first look, by a cursor that isn't ours."""
        was_bypassed, self._is_new = connection.total_changes and self._is_new, False
        if was_bypassed and self._exists(connection):
            self._missed()

    def make_way(self, connection: Connection, verb: str, sql: str) -> None:
        """Clear away anything of ours that would get in the way of the program's next statement."""
        self._has_selected |= verb in ("SELECT", "WITH")
        if verb in _RESHAPING and self._is_named_in(sql):
            self._existed = self._exists(connection)
        if not self.log.exists:
            return
        with suppress(sqlite3.Error):  # The program's own statement is about to meet the same.
            if self._blind_spots.is_a_copy(verb, sql) and self._is_named_in(sql):
                self._remove(connection)
            elif _is_a_write(verb, sql):
                self.log.sweep(connection)
            elif verb == "ALTER" and triggers.may_log_what_it_drops(connection, self.log.name, sql):
                self.take_down(connection)
            elif verb == CHECKPOINT and not connection.in_transaction:
                # With temporary tables, a checkpoint fails unless the new WAL has been read.
                query(connection, "PRAGMA main.schema_version")

    def after(self, connection: Connection, verb: str, sql: str) -> None:
        if _is_a_write(verb, sql):
            if self.state == "put off":
                self._missed()
            if self._is_named_in(sql):
                self._after_writing(connection, verb, sql)
        elif verb in _RESHAPING:
            self._after_reshaping(connection, verb, sql)
        if verb in _MAY_REMOVE_IT:
            self.look_again(connection)

    def mend(self, connection: Connection, error: sqlite3.Error) -> bool:
        """Whether a statement failed only because something that our triggers use has gone."""
        # With `legacy_alter_table`, triggers that follow a renamed table still use its old name.
        was_renamed = self.log.is_astray and str(error).startswith("no such table: main.")
        is_ours = was_renamed or _IN_THE_WAY.match(str(error))
        if not (is_ours and triggers.existing(connection, self.log.name)):
            return False
        self.take_down(connection)
        return True

    def take_down(self, connection: Connection) -> None:
        """Drop the triggers now, since the program can't go on with them there."""
        if queries.is_reading(connection):
            message = "otelhooks: dropping our triggers on the table %s may abort an open SELECT"
            warn_once(self.board.source, message, self.board.source)
        self.state, self.is_reshaping = "unknown", connection.in_transaction
        triggers.drop(connection, self.log.name)

    def _after_writing(self, connection: Connection, verb: str, sql: str) -> None:
        self._blind_spots.written(connection, verb, sql)
        if self._blind_spots.is_elsewhere(sql, is_in_main=self.state != "no table"):
            self._missed()
        elif self.state == "settled" and self._blind_spots.has_a_new_assignee(connection, sql):
            self.state, self._lacks_a_column = "unknown", True
            self._missed()

    def _after_reshaping(self, connection: Connection, verb: str, sql: str) -> None:
        self._is_new &= not connection.total_changes  # A new virtual table writes rows.
        self.is_reshaping |= not _IF_EXISTS.search(sql)
        if self._is_named_in(sql):
            exists = self._exists(connection)
            self.is_reshaping |= exists != self._existed
            self._blind_spots.reshaped(verb, sql, self._existed, exists)
            with suppress(sqlite3.Error):  # They may be a dropped table's, or lack a new column.
                self._remove(connection)

    def _may_change_the_schema(self, connection: Connection) -> bool:
        """A change to the triggers aborts some unfinished SELECTs, and rolling it back aborts all.

        If the program has changed the schema too, its rollback would do that without us.
        """
        if connection.in_transaction and not self.is_reshaping:
            return False
        return not (self._has_selected and queries.is_reading(connection))

    def _remove(self, connection: Connection) -> None:
        if self.log.exists and self._may_change_the_schema(connection):
            self.state = "put off"
            triggers.drop(connection, self.log.name)

    def _try_to_create(self, connection: Connection, would_wait: bool) -> None:
        create = partial(self._create, connection)
        try:
            create() if would_wait else without_waiting(connection, create)
        except (Missing, sqlite3.Error) as why:
            self._give_up(why, would_wait)

    def _create(self, connection: Connection) -> None:
        name, table, rule = self.log.name, self.board.source, self.board.rule
        queries.look_for(connection, table)
        if (
            self.log.exists
            and not self._lacks_a_column
            and triggers.are_on(connection, name, table)
        ):
            self.state = "settled"
            return
        if not self._may_change_the_schema(connection):
            self.state = "put off"
            return
        if self.log.exists:
            triggers.drop(connection, name)
        present = triggers.columns_of(connection, name, table)
        present += ["rowid"] if rule.id_field.lower() == "rowid" else []
        columns = choose_columns(rule, present)
        if dotted := [column for column in columns.values() if column not in present]:
            raise Missing(f"it has no column {dotted[0]!r}")
        self.log.create(connection)
        triggers.create(connection, name, table, columns, self.clock)
        self.log.check_for_a_rename(connection)
        self._blind_spots.columns, self._lacks_a_column = columns, False
        self.state, self.patch.report.if_silent = "settled", "no commit changed a task"

    def _give_up(self, why: Exception, would_wait: bool) -> None:
        if self.state == "settled":  # A signal handler's write has placed it meanwhile.
            return
        if queries.is_locked(why):
            self.state = "locked"
            if would_wait:
                raise why
        elif str(why).startswith("no such table"):
            self.state = "no table"
        elif isinstance(why, Missing) or getattr(why, "sqlite_errorname", "") == "SQLITE_ERROR":
            self.state, self.patch.report.if_silent = "settled", str(why)
            table = self.board.source
            warn_once((table, str(why)), "otelhooks: can't tap the table %s: %s", table, why)
        # With any other error, such as a closed or read-only file, the program can't write either.

    def _exists(self, connection: Connection) -> bool:
        """If the file is locked, we guess that it does."""
        try:
            without_waiting(connection, partial(queries.look_for, connection, self.board.source))
        except sqlite3.Error as error:
            return not str(error).startswith("no such table")
        return True

    def _missed(self) -> None:
        if self.patch.status == "applied":
            report_dropped("unreadable")


def _is_a_write(verb: str, sql: str) -> bool:
    return verb in _WRITES or (verb == "WITH" and bool(_MAY_WRITE.search(sql)))
