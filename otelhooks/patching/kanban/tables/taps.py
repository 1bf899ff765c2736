"""One connection's taps: what happens around each statement, and after each commit."""

import re
import sqlite3
import threading
import time
from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from sqlite3 import Connection
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.patching.kanban.changes import Announcement, publish
from otelhooks.patching.kanban.tables.queries import query
from otelhooks.patching.kanban.tables.tap import Tap

callers_loop: ContextVar[AbstractEventLoop | None] = ContextVar("otelhooks.loop", default=None)
"""Set in a thread that works on behalf of a loop, whose subscribers belong on that loop."""

_FIRST_WORD = re.compile(r"(?:\s|--[^\n]*+|/\*.*?\*/)*+(\w*)", re.DOTALL)

all_changes = Connection.total_changes.__get__
"""SQLite's count of the rows that a connection has changed, ours included."""


class Taps(list[Tap]):
    """Threads may share the connection. We lock only our own steps, never the program's."""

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
        verb = _FIRST_WORD.match(sql)[1].upper()  # type: ignore[index]  # It always matches.
        with self._lock:
            self._prepare(connection, verb, sql)
        try:
            execute()
        except BaseException as error:
            if not self._failed(connection, error):
                self.announce(connection)
                raise
        else:
            with self._lock:
                self._count(connection)
                for tap in self:
                    tap.after(connection, verb)
            return
        self.run(connection, sql, execute)

    def ended(self, connection: Connection, is_undone: bool = False) -> None:
        """After `commit` or `rollback`."""
        self._is_fresh = True
        with self._lock:
            self._count(connection)
            for tap in self if is_undone else ():
                tap.doubt(connection)
        self.announce(connection)

    def announce(self, connection: Connection) -> None:
        """What has been committed, if no transaction is open."""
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
        is_empty, self._is_fresh = self._is_in_empty_transaction(connection), False
        in_transaction = connection.in_transaction and not is_empty
        for tap in self:
            if tap.is_due(verb, sql, in_transaction):
                self._place(connection, tap, verb, is_empty)
            tap.make_way(connection, verb, sql)

    def _place(self, connection: Connection, tap: Tap, verb: str, is_empty: bool) -> None:
        """Outside a transaction if we can, so that no rollback takes it away."""
        if is_empty:
            query(connection, "COMMIT")
        try:
            tap.place(connection, verb)
        finally:
            if is_empty:
                query(connection, "BEGIN")

    def _is_in_empty_transaction(self, connection: Connection) -> bool:
        """With `autocommit=False`, each transaction begins as soon as the last has ended."""
        is_always_open = self._is_fresh and getattr(connection, "autocommit", None) is False
        return is_always_open and connection.in_transaction

    def _count(self, connection: Connection) -> None:
        if (changes := all_changes(connection)) != self._counted:
            self._counted = changes
            for tap in self:
                with suppress(
                    sqlite3.Error
                ):  # It was just rolled back, which we are about to hear.
                    tap.log.count(connection)
            self._written_at = time.time_ns()

    def _failed(self, connection: Connection, error: BaseException) -> bool:
        """Returns whether that was our doing, and is now mended."""
        with self._lock, suppress(sqlite3.Error):
            self._count(connection)
            for tap in self:
                tap.doubt(connection)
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
                query(connection, "SAVEPOINT otelhooks")  # It is refused during a write.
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
                writes = tap.log.take(
                    entries, self._written_at if tap.has_a_coarse_clock() else None
                )
                if tap.patch.status == "applied":
                    announcements.append(tap.board.deferred(writes))
        return announcements
