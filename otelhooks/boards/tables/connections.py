"""A `sqlite3` connection and cursor that tell their taps of each statement and each commit.

`sqlite3` has no commit hook, and its classes can't be patched, so these are mixed into whichever
classes the program asks for.
"""

import operator
import re
import sqlite3
import sys
import weakref
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import chain, repeat
from typing import Any

from otelhooks.boards.tables import queries
from otelhooks.boards.tables.transactions import Taps, all_changes
from otelhooks.core.interrupts import suppress
from otelhooks.kit.interrupt_safe import always, followed_by

_SEMICOLON_OR_QUOTED = re.compile(
    r""";|'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/""", re.DOTALL
)


def tapped(factory: Any) -> Any:
    return _with(TappedConnection, factory)


def correct_total_changes(connection: "TappedConnection") -> None:
    """Replace SQL's `total_changes()` with a function that leaves out our logs' rows.

    It is all C code. In Python code, a signal handler's exception would become a database error.
    """
    totals = map(all_changes, iter(weakref.ref(connection), None))
    for tap in connection.otelhooks_taps:
        totals = map(operator.sub, totals, map(getattr, repeat(tap.log), repeat("own_changes")))
    with suppress(sqlite3.Error):  # A subclass may open its database later.
        connection.create_function("total_changes", 0, totals.__next__)


def _with(mixin: type, factory: Any) -> Any:
    """The program's class with ours mixed in. A factory that is a function can't be tapped."""
    is_class = isinstance(factory, type) and issubclass(factory, mixin.__bases__[0])
    return _mixed(mixin, factory) if is_class and not issubclass(factory, mixin) else factory


@cache
def _mixed(mixin: type, theirs: type) -> type:
    """A class made of both. The program's methods come first, and reach ours through `super`."""
    bases = (mixin,) if issubclass(mixin, theirs) else (theirs, mixin)
    return type(theirs.__name__, bases, {"__module__": theirs.__module__})


class TappedConnection(sqlite3.Connection):
    @cached_property
    def otelhooks_taps(self) -> Taps:
        return Taps()

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        return super().cursor(_with(TappedCursor, factory))

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return TappedConnection.cursor(self).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return TappedConnection.cursor(self).executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return TappedConnection.cursor(self).executescript(script)

    def commit(self) -> None:
        self._otelhooks_end(super().commit, is_undone=False)

    def rollback(self) -> None:
        self._otelhooks_end(super().rollback, is_undone=True)

    def _otelhooks_end(self, end: Any, is_undone: bool) -> None:
        ended = partial(self.otelhooks_taps.ended, self, is_undone)
        followed_by(end, ended, lambda: self.in_transaction or ended())

    def __exit__(self, *exception: Any) -> Any:
        def ended() -> None:  # A commit that fails is rolled back.
            with suppress(sqlite3.ProgrammingError):
                self.otelhooks_taps.ended(self, is_undone=bool(exception[0] or sys.exception()))

        always(partial(super().__exit__, *exception), ended)
        return False

    def close(self) -> None:
        """Announce any commit that bypassed our methods, as setting `isolation_level` does."""
        with suppress(sqlite3.Error):
            for tap in self.otelhooks_taps:
                tap.check_for_a_bypass(self)
            if any(tap.log.exists for tap in self.otelhooks_taps):
                sqlite3.Connection.rollback(self)
                self.otelhooks_taps.ended(self, is_undone=True)
        super().close()

    def deserialize(self, data: Any, /, *, name: str = "main") -> None:
        """Triggers would stay with the database that this replaces, and never fire again."""
        with suppress(sqlite3.Error):
            for tap in self.otelhooks_taps:
                if name == "main" and tap.log.exists:
                    tap.take_down(self)
        super().deserialize(data, name=name)

    def set_authorizer(self, authorizer_callback: Any) -> None:
        """Show the program's authorizer only the program's statements, and allow ours."""

        def authorize(*about: Any) -> Any:
            return sqlite3.SQLITE_OK if queries.is_ours(about[-1]) else authorizer_callback(*about)

        super().set_authorizer(authorizer_callback and authorize)

    @property
    def total_changes(self) -> int:
        changes: int = all_changes(self)
        return changes - sum(tap.log.own_changes for tap in self.otelhooks_taps)


class TappedCursor(sqlite3.Cursor):
    connection: TappedConnection

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        connection, execute = self.connection, partial(super().execute, sql, parameters)
        if not isinstance(sql, str):
            return execute()
        taps = connection.otelhooks_taps
        returns = "RETURNING" in sql.upper()
        taps.may_be_writing |= returns
        taps.run(connection, sql, execute)
        if returns and not connection.in_transaction:
            self.__class__ = _with(_Returning, type(self))
        return self

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        if not isinstance(sql, str):
            return super().executemany(sql, parameters)
        execute = partial(super().executemany, sql, _Resumable(parameters))
        self.connection.otelhooks_taps.run(self.connection, sql, execute)
        return self

    def executescript(self, script: str, /) -> Any:
        """Run it one statement at a time, since it may make the table and then fill it."""
        connection, as_script = self.connection, super().executescript
        if not isinstance(script, str) or "\0" in script:
            return as_script(script)
        as_script("")  # An empty script commits, as the whole script would have.
        for sql in _statements(script):
            # A further `executescript` would commit the transaction that this script has begun.
            run = partial(_run_to_its_end, connection) if connection.in_transaction else as_script
            connection.otelhooks_taps.run(connection, sql, partial(run, sql))
        connection.otelhooks_taps.announce(connection)
        return self


class _Resumable:
    """The rows of an `executemany`. A second try goes on from the one at which the first failed."""

    def __init__(self, rows: Iterable[Any]) -> None:
        self._rows = iter(rows)
        self._unfinished: list[Any] = []

    def __iter__(self) -> Iterator[Any]:
        for row in chain(self._unfinished, self._rows):
            self._unfinished = [row]
            yield row


def _run_to_its_end(connection: TappedConnection, sql: str) -> None:
    sqlite3.Cursor(connection).execute(sql).fetchall()


def _statements(script: str) -> Iterator[str]:
    start = 0
    for found in _SEMICOLON_OR_QUOTED.finditer(script):
        if found[0] == ";" and sqlite3.complete_statement(sql := script[start : found.end()]):
            start = found.end()
            yield sql
    if script[start:].strip():
        yield script[start:]


def _then_announce(name: str) -> Any:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return getattr(super(_Returning, self), name)(*args, **kwargs)
        finally:
            self.connection.otelhooks_taps.announce(self.connection)

    return method


class _Returning(TappedCursor):
    """A cursor that checks for a commit after each fetch.

    Only one that has run a RETURNING becomes this, so that the others fetch at full speed.
    """

    __next__, close = _then_announce("__next__"), _then_announce("close")
    fetchone, fetchmany = _then_announce("fetchone"), _then_announce("fetchmany")
    fetchall = _then_announce("fetchall")

    def __del__(self) -> None:
        with suppress(sqlite3.Error):
            self.close()
