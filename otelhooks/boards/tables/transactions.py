"""One connection's taps: what happens around each statement, and after each commit."""

import re
import sqlite3
import threading
import time
from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from sqlite3 import Connection
from typing import Any

from otelhooks.boards.changes import publish
from otelhooks.boards.sql import first_word
from otelhooks.boards.tables.queries import has_own_temporaries, query, reopen
from otelhooks.boards.tables.tap import CHECKPOINT, LOCKS_AT_ONCE, TEMP_STORE, Tap
from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress
from otelhooks.kit.announcements import Announcement
from otelhooks.kit.interrupt_safe import always, locked

callers_loop: ContextVar[AbstractEventLoop | None] = ContextVar("otelhooks.loop", default=None)
"""Set in a thread that works on behalf of a loop, whose subscribers belong on that loop."""

_MAY_READ = re.compile(r"\b(FROM|IN)\b", re.IGNORECASE)
_A_SETTING = re.compile(r"\b(busy_timeout|foreign_keys|read_uncommitted)\b", re.IGNORECASE)
_TRANSACTION_CONTROL = ("BEGIN", "SAVEPOINT", "RELEASE", "ROLLBACK")

all_changes = Connection.total_changes.__get__
"""SQLite's count of the rows that a connection has changed, ours included."""


class Taps(list[Tap]):
    """One connection's taps. Threads may share it: we lock our steps, never the program's."""

    def __init__(self) -> None:
        self.may_be_writing = False
        """A statement with RETURNING commits only once its last row has been fetched."""
        self._is_fresh = True
        """Whether no statement has run since the last transaction ended."""
        self._opening: list[str] = []
        """The statements that opened this transaction on a locked file, while it is untouched."""
        self._postponed = ""
        """The program's `PRAGMA temp_store`, which our log has kept from running so far."""
        self._counted = 0
        self._written_at = 0
        """When the last write returned. Unless in autocommit, it then still held the lock."""
        self._is_behind = False
        """Whether a statement has run in the middle of our steps, and is yet to be announced."""
        self._lock: Any = threading.RLock()

    def run(self, connection: Connection, sql: str, execute: Callable[[], Any]) -> None:
        """Run one of the program's statements, and announce what it has committed."""
        if (verb := first_word(sql)) == "PRAGMA":
            verb = _kind_of_pragma(sql)
        note_it = self._prepare(connection, verb, sql)
        try:
            execute()
            if note_it and connection.in_transaction:
                note_it()
            self._after(connection, verb, sql)
            self.announce(connection)
        except BaseException as error:
            if self._was_our_fault(connection, error):
                return self.run(connection, sql, execute)
            self.announce(connection)
            if verb != TEMP_STORE or not self._postpone(connection, sql, error):
                raise
        return None

    def ended(self, connection: Connection, is_undone: bool = False) -> None:
        """After `commit` or `rollback`. This may be run again."""
        self._is_fresh, self._opening = True, []
        self._after(connection, "ROLLBACK" if is_undone else "COMMIT")
        self.announce(connection)

    def announce(self, connection: Connection) -> None:
        """Announce what has been committed, unless a transaction is open."""
        if self._lock._is_owned():  # A signal handler has interrupted one of our steps.
            self._is_behind = True
            return
        if any(tap.log.has_news() for tap in self):
            found: list[Announcement] = []
            always(partial(self._drain, connection, found), partial(_hand_on, found))
        if self._is_behind:
            self._is_behind, self._counted = False, -1
            self._after(connection, "")
            self.announce(connection)

    @locked
    def _after(self, connection: Connection, verb: str, sql: str = "") -> None:
        self._count(connection)
        for tap in self:
            tap.after(connection, verb, sql)

    @locked
    def _prepare(self, connection: Connection, verb: str, sql: str) -> Callable[[], None] | None:
        """Get the taps ready. What it returns adds the statement to `_opening`, once it has run."""
        is_empty = self._is_in_empty_transaction(connection)
        so_far = (self._opening or ["BEGIN"]) if is_empty else []
        in_transaction = connection.in_transaction and not is_empty
        for tap in self:
            tap.is_reshaping &= in_transaction
        due = [tap for tap in self if tap.is_due(verb, sql, in_transaction, is_empty)]
        # Step outside an empty transaction: a rollback would remove a new tap, and our reads would
        # hold up a checkpoint.
        if is_empty and (due or verb == CHECKPOINT or self._postponed):
            place = partial(self._place, connection, verb, sql, due, steps_out=True)
            always(place, partial(reopen, connection, so_far))
        else:
            self._place(connection, verb, sql, due)
        self._is_fresh &= verb in (CHECKPOINT, TEMP_STORE)
        # A new list each time, so that one statement in the middle of another voids its note.
        self._opening = []
        is_locked = due and not in_transaction and any(tap.state == "locked" for tap in due)
        if not (is_locked and _needs_no_file(verb, sql)):
            return None
        to_replay = [*so_far, sql] if verb in _TRANSACTION_CONTROL else so_far
        return partial(self._opening.extend, to_replay)

    def _place(
        self, connection: Connection, verb: str, sql: str, due: list[Tap], steps_out: bool = False
    ) -> None:
        if steps_out:
            with suppress(sqlite3.OperationalError):  # A RETURNING is still being read.
                query(connection, "COMMIT")
        if self._postponed and not connection.in_transaction:
            self._run_postponed(connection)
            due = [tap for tap in self if tap.is_due(verb, sql, False, steps_out)]
        for tap in due:
            tap.place(connection, verb, sql)
        for tap in self:
            tap.make_way(connection, verb, sql)

    def _postpone(self, connection: Connection, sql: str, error: BaseException) -> bool:
        """SQLite won't move temporary tables in a transaction. If only ours are there, it waits."""
        is_refused = str(error).startswith("temporary storage cannot be changed")
        if not is_refused or has_own_temporaries(connection):
            return False
        self._postponed = sql
        return True

    def _run_postponed(self, connection: Connection) -> None:
        """It empties the temporary database, so neither the program nor the log may need that."""
        if any(tap.log.has_news() for tap in self):
            return
        with suppress(sqlite3.Error):
            if not has_own_temporaries(connection):
                query(connection, self._postponed)
                for tap in self:
                    tap.look_again(connection)
            self._postponed = ""

    def _is_in_empty_transaction(self, connection: Connection) -> bool:
        """With `autocommit=False`, each transaction begins as soon as the last has ended."""
        is_fresh = self._is_fresh and getattr(connection, "autocommit", None) is False
        if not (is_fresh or self._opening):
            return False
        has_unseen_writes = all_changes(connection) != self._counted  # By a cursor that isn't ours.
        return connection.in_transaction and not has_unseen_writes

    def _count(self, connection: Connection) -> None:
        if (changes := all_changes(connection)) != self._counted:
            for tap in self:
                with suppress(sqlite3.Error):  # A rollback took the log, as we are about to find.
                    tap.log.count(connection)
            self._counted, self._written_at = changes, time.time_ns()

    @locked
    def _was_our_fault(self, connection: Connection, error: BaseException) -> bool:
        """Whether our triggers made the statement fail.

        If so, they are mended and it can run again.
        """
        with suppress(sqlite3.Error):
            self._count(connection)
            for tap in self:
                tap.look_again(connection)
            if isinstance(error, sqlite3.Error):
                return bool([tap for tap in self if tap.mend(connection, error)])
        return False

    @contained
    @locked
    def _drain(self, connection: Connection, into: list[Announcement]) -> None:
        try:
            changes = all_changes(connection)
            if connection.in_transaction and not self._is_in_empty_transaction(connection):
                return
            if self.may_be_writing and not connection.in_transaction:
                # SQLite refuses this while a write is unfinished.
                _make_a_savepoint(connection)
            news = [(tap, tap.log.news(connection)) for tap in self if tap.log.has_news()]
        except sqlite3.Error:
            return
        if all_changes(connection) != changes:  # Another thread is writing, and will come here too.
            return
        self.may_be_writing = False
        for tap, entries in news:
            if entries:
                latest = self._written_at if tap.has_a_coarse_clock() else None
                tap.log.take(
                    connection, entries, latest, into if tap.patch.status == "applied" else []
                )


def _make_a_savepoint(connection: Connection) -> None:
    def release() -> None:
        if connection.in_transaction:
            with suppress(sqlite3.OperationalError):  # The transaction is another thread's.
                query(connection, "RELEASE otelhooks")

    always(partial(query, connection, "SAVEPOINT otelhooks"), release)


def _hand_on(announcements: list[Announcement]) -> None:
    loop = callers_loop.get()
    if loop is None or loop.is_closed():
        publish(announcements)
    elif announcements:
        loop.call_soon_threadsafe(publish, announcements)


def _needs_no_file(verb: str, sql: str) -> bool:
    if verb == "SELECT":
        return not _MAY_READ.search(sql)
    if verb == "PRAGMA":
        return bool(_A_SETTING.search(sql))
    return verb in _TRANSACTION_CONTROL and not (verb == "BEGIN" and LOCKS_AT_ONCE.search(sql))


def _kind_of_pragma(sql: str) -> str:
    """Two pragmas need our care, and so count as verbs of their own."""
    named = (verb for verb in (CHECKPOINT, TEMP_STORE) if verb.split()[1] in sql.lower())
    return next(named, "PRAGMA")
