"""The cursor that an ORM gets for a statement that may concern a board."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from otelhooks.boards.changes import publish
from otelhooks.boards.journal import Journal
from otelhooks.boards.models import privileges, sqlite
from otelhooks.boards.models.model import OrmConnection
from otelhooks.boards.models.postgresql import PostgreSQLStatement
from otelhooks.boards.models.statement import RowReader, Statement
from otelhooks.boards.sql import Write, parse
from otelhooks.core.faults import internal_error
from otelhooks.kit.announcements import Announcement, lost_to_an_interrupt
from otelhooks.kit.interrupt_safe import always, cuts_short
from otelhooks.patching.engine import Missing
from otelhooks.patching.proxies import Overlay

_PLAIN_READ = re.compile(
    r"""SELECT (DISTINCT )?([\w"]+\.[\w".]+[ ,]|(count|COUNT)\(|(%s|1) AS )[^;]*+\Z"""
)
_UNFOLLOWED = "raw SQL, a CTE or psycopg2's batch mode writes to it in a way that we can't follow"
_RESULT = ("description", "rowcount", "fetchone", "fetchmany", "fetchall")

Run = Callable[[Any], tuple[list[Any], int]]
"""Runs a `Statement`, and returns its rows and their count."""


def is_a_plain_read(sql: object) -> bool:
    """Whether it looks like an ORM's query, which changes no row, no transaction and no role."""
    return type(sql) is str and _PLAIN_READ.match(sql) is not None


def prepare_for(
    sql: object, theirs: object, notes: dict[object, Any], watched: dict[str, list[Any]]
) -> bool:
    """Get an ORM's connection ready for a statement, and return whether it needs our cursor.

    It does if it writes to a watched table, or if changes are pending, since it could undo them.
    """
    write, _, also_writes, _, may_change_the_session = parse(sql)
    sqlite.make_way(notes)
    if may_change_the_session:
        privileges.forget(notes, sql)
    tables = (write.table, *also_writes) if write else also_writes
    return any(map(watched.get, tables)) or Journal.of(theirs) is not None


class WatchingCursor(Overlay):
    """The driver's cursor, except that it hears each statement and hides what we add to it."""

    _connection: OrmConnection

    def __init__(self, cursor: Any, connection: OrmConnection) -> None:
        # SQLAlchemy swallows errors in `close`, so an interrupt must find no code of ours there.
        super().__init__(cursor, _connection=connection, close=cursor.close)

    def execute(self, sql: Any, *parameters: Any, **options: Any) -> Any:
        plain = partial(self._target.execute, sql, *parameters, **options)
        return self._hear(sql, plain, lambda it: it.run(self._target, *parameters, **options))

    def executemany(self, sql: Any, parameters: Iterable[Any]) -> Any:
        write = parse(sql).write
        if write and self._connection.models_written_by(write) and (each := list(parameters)):
            plain = partial(self._target.executemany, sql, each)
            return self._hear(sql, plain, partial(self._fetch_many, each), each)
        return self._hear(sql, partial(self._target.executemany, sql, parameters))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fetchone, None)

    @property
    def rowcount(self) -> Any:
        """Ours, until the driver resets its own, as psycopg does on closing."""
        count, own = self._target.rowcount, vars(self)
        return own["rowcount"] if "rowcount" in own and count == own["_replaced_count"] else count

    def has_own_result(self) -> bool:
        return "fetchall" in vars(self)

    def _hear(
        self, sql: Any, plain: Callable[[], Any], run: Run | None = None, many: Any = None
    ) -> Any:
        connection, parsed = self._connection, parse(sql)
        for name in _RESULT if self.has_own_result() else ():
            vars(self).pop(name, None)
        journal = Journal.of(connection.theirs, connection.driver)
        try:
            if journal and parsed.control:
                result = journal.control(connection.driver, parsed.control, plain)
            elif run and parsed.write:
                result = self._write(parsed.write, plain, run, many)
            elif journal and parsed.may_also_control:
                result = always(plain, journal.lose_track)
            else:
                result = plain()
        except Exception as error:
            if not cuts_short(error) and (journal := Journal.of(connection.theirs)):
                journal.after_error(connection.driver)
            raise
        for table in parsed.also_writes:
            for model in connection.watched.get(table, ()):
                model.lose(_UNFOLLOWED)
        return self if result is self._target else result

    def _write(self, write: Write, plain: Callable[[], Any], run: Run, many: Any) -> Any:
        connection = self._connection
        if not (models := connection.models_written_by(write)):
            result = plain()
            for model in () if write.schema else connection.watched.get(write.table, ()):
                model.lose("a statement names its table without the schema")
            return result
        try:
            reader = RowReader.of(models, connection)
            is_quiet = not reader.may_be_changed_by(write)
            statement = None if is_quiet else self._statement(write, reader, bool(many))
            is_one_by_one = many and statement and not connection.can_fetch_many()
        except Missing as missing:
            why = str(missing)
        except Exception as error:
            if connection.driver.is_doomed() or connection.driver.is_cut_off():
                raise  # The program's statement would have met the same.
            internal_error("a model's statement", error)
            why = type(error).__name__
        else:
            if statement is None:
                return plain()
            if is_one_by_one:
                return self._one_by_one(write, many)
            if not (why := self._watch(statement, run)):
                return self._target if many is None else None
        result = plain()
        # SQLite counts the rows of a RETURNING only once they are fetched.
        if (count := self._target.rowcount) or (write.returning and connection.vendor == "sqlite"):
            for model in models:
                model.lose(why, max(count, 1))
        return result

    def _statement(self, write: Write, reader: RowReader, is_many: bool) -> Statement:
        connection, vendor = self._connection, self._connection.vendor
        if vendor not in ("postgresql", "sqlite"):
            raise Missing(f"its database is {vendor}, and we watch only SQLite and PostgreSQL")
        connection.check_table(reader.models)
        if connection.driver.may_end_unseen():
            raise Missing("the driver controls the transaction, and we can't hear it")
        rows = getattr(self._target, "row_factory", None)
        name = getattr(rows, "__name__", "")
        if rows and name != "tuple_row" and (name != "Row" or write.returning):
            raise Missing("its cursor has a row factory")
        if vendor == "sqlite":
            return sqlite.SQLiteStatement(write, reader, connection)
        return PostgreSQLStatement(write, reader, connection, is_many)

    def _watch(self, statement: Statement, run: Run) -> str:
        """Run the rewritten statement. If the original must be run after all, return why."""
        found = [lost_to_an_interrupt()]

        def run_and_read() -> str:
            try:
                rows, count = run(statement)
            except Exception as error:
                if cuts_short(error) or self._connection.driver.is_cut_off():
                    raise
                found.clear()
                if not statement.undo_if_refused(error):
                    raise
                return f"the database refused to return its rows: {type(error).__name__}"
            self._hide(statement, rows, count)
            found[:] = statement.announcements(rows) or ()
            return ""

        return always(run_and_read, partial(self._hand_on, found))

    def _hand_on(self, found: list[Announcement]) -> None:
        theirs, driver = self._connection.theirs, self._connection.driver
        if not any(found):
            return
        if driver.is_in_transaction():
            self._connection.will_wait()
            for announcement in found:
                Journal.begun_on(theirs, driver).add(announcement)
        else:
            publish(found)

    def _hide(self, statement: Statement, rows: list[Any], count: int) -> None:
        """Give the result that the program's own statement would have had."""
        description = self._target.description if statement.write.returning else None
        theirs = iter([row[: -statement.width] for row in rows] if description else ())
        size = self._target.arraysize
        vars(self).update(
            description=description and description[: -statement.width],
            rowcount=count,
            _replaced_count=self._target.rowcount,
            fetchone=partial(next, theirs, None),
            fetchmany=lambda size=size: list(islice(theirs, size)),
            fetchall=partial(list, theirs),
        )

    def _fetch_many(self, parameters: list[Any], statement: Any) -> tuple[list[Any], int]:
        fitted = [*map(statement.fitted, parameters)]
        return self._connection.fetch_many(self._target, statement.sql, fitted)

    def _one_by_one(self, write: Write, parameters: list[Any]) -> Any:
        """Run an `executemany` row by row. The driver would too, but would discard the rows."""
        count = 0
        for each in parameters:
            self.execute(write.sql, each)
            count += self.rowcount
        result = {name: getattr(self, name) for name in _RESULT}
        vars(self).update(result, rowcount=count, _replaced_count=self._target.rowcount)
        return self._target
