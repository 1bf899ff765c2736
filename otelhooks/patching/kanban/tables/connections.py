"""A `sqlite3` connection and cursor that keep their taps in place, and drain them after a commit.

`sqlite3` has no commit hook, and its classes can't be patched, so these are mixed into whichever
classes the program asks for.
"""

import re
import sqlite3
import time
from asyncio import AbstractEventLoop
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from otelhooks.patching.kanban.changes import publish
from otelhooks.patching.kanban.tables import scripts
from otelhooks.patching.kanban.tables.tap import Tap

callers_loop: ContextVar[AbstractEventLoop | None] = ContextVar("otelhooks.loop", default=None)

_FIRST_WORD = re.compile(r"(?:\s|--[^\n]*+|/\*.*?\*/)*+(\w*)", re.DOTALL)


def tapped(factory: Any) -> Any:
    return _with(Connection, factory)


def _with(mixin: type, factory: Any) -> Any:
    """A factory that is a function makes what it likes, and can't be tapped."""
    is_class = isinstance(factory, type) and issubclass(factory, mixin.__bases__[0])
    return _mixed(mixin, factory) if is_class and not issubclass(factory, mixin) else factory


@cache
def _mixed(mixin: type, theirs: type) -> type:
    """Their methods come first, and reach ours through `super`."""
    bases = (mixin,) if issubclass(mixin, theirs) else (theirs, mixin)
    return type(theirs.__name__, bases, {"__module__": theirs.__module__})


class Connection(sqlite3.Connection):
    _taps: tuple[Tap, ...] = ()
    _may_be_writing = False
    """A statement with RETURNING commits only once its last row has been fetched."""
    _locked_at: int | None = None
    """The latest time at which the transaction was still open."""

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        return super().cursor(_with(Cursor, factory))

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return Connection.cursor(self).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return Connection.cursor(self).executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return Connection.cursor(self).executescript(script)

    def commit(self) -> None:
        super().commit()
        self._announce(has_ended=True)

    def rollback(self) -> None:
        super().rollback()
        self._doubt()
        self._announce(has_ended=True)

    def __exit__(self, *exception: Any) -> Any:
        try:
            super().__exit__(*exception)
        except BaseException:
            self._doubt()
            raise
        if exception[0] is not None:
            self._doubt()
        self._announce(has_ended=True)
        return False

    def set_authorizer(self, authorizer_callback: Any) -> None:
        """It is the program's own statements that it is there to judge."""

        def authorize(*about: Any) -> Any:
            if any(tap.is_ours(trigger=about[-1]) for tap in taps):
                return sqlite3.SQLITE_OK
            return authorizer_callback(*about)

        taps = self._taps
        super().set_authorizer(authorizer_callback and authorize)

    @property
    def total_changes(self) -> int:
        return super().total_changes - sum(tap.own_changes(self) or 0 for tap in self._taps)

    def _run(self, execute: Callable[..., Any], sql: Any, parameters: Any) -> Any:
        found = _FIRST_WORD.match(sql) if isinstance(sql, str) else None
        verb = found[1].upper() if found else "PRAGMA"  # For `sqlite3` to refuse.
        for tap in self._taps:
            tap.prepare(self, verb, sql)
        try:
            return execute(sql, parameters)
        except sqlite3.Error as error:
            self._doubt()
            mended = [tap for tap in self._taps if tap.mend(self, error)]
            if not mended or isinstance(parameters, Iterator):  # That can't be gone through again.
                self._announce()
                raise
        return self._run(execute, sql, parameters)

    def _doubt(self) -> None:
        """A rollback may have taken the triggers with it."""
        for tap in self._taps:
            tap.is_in_place = False

    def _has_news(self) -> bool:
        changes = super().total_changes
        return any(tap.changes_seen != changes for tap in self._taps)

    def _announce(self, has_ended: bool = False) -> None:
        """With `autocommit=False`, a new transaction begins as soon as one `has_ended`."""
        try:
            is_fresh = has_ended and getattr(self, "autocommit", None) is False
            if self.in_transaction and not is_fresh:
                self._locked_at = time.time_ns()
                return
            locked_at, self._locked_at = self._locked_at, None
            if not self._has_news():
                return
            if self._may_be_writing and not is_fresh:
                sqlite3.Cursor(self).execute("SAVEPOINT otelhooks").execute("RELEASE otelhooks")
        except sqlite3.Error:  # It is closed, or that statement is still in progress.
            return
        self._may_be_writing = False
        announcements = [found for tap in self._taps if (found := tap.drain(self, locked_at))]
        loop = callers_loop.get()
        if loop is None or loop.is_closed():
            publish(announcements)
        elif announcements:
            loop.call_soon_threadsafe(publish, announcements)


class Cursor(sqlite3.Cursor):
    connection: Connection

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        connection = self.connection
        connection._run(super().execute, sql, parameters)
        if self.description and not connection.in_transaction and "RETURNING" in sql.upper():
            connection._may_be_writing = True
            self.__class__ = _with(_Returning, type(self))
        connection._announce()
        return self

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        self.connection._run(super().executemany, sql, parameters)
        self.connection._announce()
        return self

    def executescript(self, script: str, /) -> Any:
        connection = self.connection
        if scripts.changes_the_schema(script):
            super().executescript("")  # It commits, where the whole script would have.
            scripts.run_in_steps(connection, Connection.cursor(connection), script)
            return self
        connection._run(lambda sql, _: sqlite3.Cursor.executescript(self, sql), script, iter(()))
        connection._doubt()
        connection._announce()
        return self


def _then_announce(name: str) -> Any:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return getattr(super(_Returning, self), name)(*args, **kwargs)
        finally:
            self.connection._announce()

    return method


class _Returning(Cursor):
    """Only a cursor that has run a RETURNING becomes this, so that others fetch at full speed."""

    __next__, close = _then_announce("__next__"), _then_announce("close")
    fetchone, fetchmany = _then_announce("fetchone"), _then_announce("fetchmany")
    fetchall = _then_announce("fetchall")

    def __del__(self) -> None:
        with suppress(sqlite3.Error):
            self.close()
