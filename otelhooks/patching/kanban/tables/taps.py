"""One connection's taps: what happens around each statement, and after each commit."""

import re
import sqlite3
import threading
import time
from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextvars import ContextVar
from sqlite3 import Connection
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress
from otelhooks.patching.kanban.changes import Announcement, publish
from otelhooks.patching.kanban.tables.queries import query
from otelhooks.patching.kanban.tables.tap import CHECKPOINT, Tap

callers_loop: ContextVar[AbstractEventLoop | None] = ContextVar("otelhooks.loop", default=None)
"""Set in a thread that works on behalf of a loop, whose subscribers belong on that loop."""

_FIRST_WORD = re.compile(r"(?:\s|--[^\n]*+|/\*.*?\*/)*+(\w*)", re.DOTALL)

all_changes = Connection.total_changes.__get__
"""SQLite's count of the rows that a connection has changed, ours included."""


class Taps(list[Tap]):
    """One connection's taps. Threads may share it: we lock our steps, never the program's."""

    def __init__(self) -> None:
        self.may_be_writing = False
        """A statement with RETURNING commits only once its last row has been fetched."""
        self._is_fresh = True
        """Whether no statement has run since the last transaction ended."""
        self._counted = 0
        self._written_at = 0
        """When the last write returned. Unless in autocommit, it then still held the lock."""
        self._lock = threading.RLock()

    def run(self, connection: Connection, sql: str, execute: Callable[[], Any]) -> None:
        verb = _verb_of(sql)
        with self._lock:
            self._prepare(connection, verb, sql)
        try:
            execute()
        except BaseException as error:
            if self._was_our_fault(connection, error):
                return self.run(connection, sql, execute)
            self.announce(connection)
            raise
        with self._lock:
            self._count(connection)
            for tap in self:
                tap.after(connection, verb)
        return None

    def ended(self, connection: Connection, is_undone: bool = False) -> None:
        """After `commit` or `rollback`."""
        self._is_fresh = True
        with self._lock:
            self._count(connection)
            for tap in self if is_undone else ():
                tap.look_again(connection)
        self.announce(connection)

    def announce(self, connection: Connection) -> None:
        """Announce what has been committed, unless a transaction is open."""
        if not any(tap.log.has_news() for tap in self):
            return
        with self._lock:
            announcements = self._drain(connection) or []
        loop = callers_loop.get()
        if loop is None or loop.is_closed():
            publish(announcements)
        elif announcements:
            loop.call_soon_threadsafe(publish, announcements)

    def _prepare(self, connection: Connection, verb: str, sql: str) -> None:
        is_empty = self._is_in_empty_transaction(connection)
        self._is_fresh &= verb == CHECKPOINT
        in_transaction = connection.in_transaction and not is_empty
        due = [tap for tap in self if tap.is_due(verb, sql, in_transaction)]
        # Step outside an empty transaction: a rollback would remove a new tap, and our reads would
        # hold up a checkpoint.
        steps_out = is_empty and (due or verb == CHECKPOINT) and _commit(connection)
        try:
            for tap in due:
                tap.place(connection, verb)
            for tap in self:
                tap.make_way(connection, verb, sql)
        finally:
            if steps_out:
                query(connection, "BEGIN")

    def _is_in_empty_transaction(self, connection: Connection) -> bool:
        """With `autocommit=False`, each transaction begins as soon as the last has ended."""
        if not (self._is_fresh and getattr(connection, "autocommit", None) is False):
            return False
        has_unseen_writes = all_changes(connection) != self._counted  # By a cursor that isn't ours.
        return connection.in_transaction and not has_unseen_writes

    def _count(self, connection: Connection) -> None:
        if (changes := all_changes(connection)) != self._counted:
            self._counted = changes
            for tap in self:
                with suppress(sqlite3.Error):  # A rollback took the log, as we are about to find.
                    tap.log.count(connection)
            self._written_at = time.time_ns()

    def _was_our_fault(self, connection: Connection, error: BaseException) -> bool:
        """Whether our triggers made the statement fail.

        If so, they are mended and it can run again.
        """
        with self._lock, suppress(sqlite3.Error):
            self._count(connection)
            for tap in self:
                tap.look_again(connection)
            if isinstance(error, sqlite3.Error):
                return bool([tap for tap in self if tap.mend(connection, error)])
        return False

    @contained
    def _drain(self, connection: Connection) -> list[Announcement]:
        try:
            changes = all_changes(connection)
            if connection.in_transaction and not self._is_in_empty_transaction(connection):
                return []
            if self.may_be_writing and not connection.in_transaction:
                # SQLite refuses this while a write is unfinished.
                query(connection, "SAVEPOINT otelhooks")
                query(connection, "RELEASE otelhooks")
            news = [(tap, tap.log.news(connection)) for tap in self if tap.log.has_news()]
        except sqlite3.Error:
            return []
        if all_changes(connection) != changes:  # Another thread is writing, and will come here too.
            return []
        self.may_be_writing = False
        announcements = []
        for tap, entries in news:
            if entries:
                latest = self._written_at if tap.has_a_coarse_clock() else None
                writes = tap.log.take(entries, latest)
                if tap.patch.status == "applied":
                    announcements.append(tap.board.deferred(writes))
        return announcements


def _verb_of(sql: str) -> str:
    found = _FIRST_WORD.match(sql)
    verb = found[1].upper() if found else ""
    return CHECKPOINT if verb == "PRAGMA" and "wal_checkpoint" in sql.lower() else verb


def _commit(connection: Connection) -> bool:
    try:
        query(connection, "COMMIT")
    except sqlite3.OperationalError:  # A RETURNING is still being read.
        return False
    return True
