"""Having PostgreSQL return each row as it was before a statement, and as it is after."""

import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

from otelhooks.boards.models import privileges
from otelhooks.boards.models.model import OrmConnection
from otelhooks.boards.models.statement import RowReader, Statement
from otelhooks.boards.rows import RowChange, Values
from otelhooks.boards.sql import Write, quoted
from otelhooks.kit.announcements import MAX_UNCOMMITTED
from otelhooks.patching.engine import Missing

_RETURNS_OLD_ROWS = 180_000
_NAMES_OLD = re.compile(r"\bold\"?\.", re.IGNORECASE)
_CLOCK = "timestamptz_send(clock_timestamp())"
"""Microseconds since 2000, as bytes. Other forms take longer to plan, or follow `DateStyle`."""
_YEAR_2000 = 946_684_800 * 10**9
_ISOLATION = "current_setting('transaction_isolation')"
_WAS_REPLACED = (
    "CASE WHEN {old}.xmax = {new}.xmin THEN true WHEN mxid_age({old}.xmax) BETWEEN 1 AND"
    " (SELECT least(1000, mxid_age(relminmxid)) FROM pg_class WHERE oid = {old}.tableoid)"
    " THEN EXISTS (SELECT FROM pg_get_multixact_members({old}.xmax) AS otelhooks_member"
    " WHERE otelhooks_member.xid = {new}.xmin AND otelhooks_member.mode IN ('upd', 'nokeyupd')) END"
)
"""Whether the transaction that made the new version of a row is the one that ended the old.

If the row was also locked, `xmax` is the id of a new list of transactions. To ask for a list that
doesn't exist would be an error.
"""
_RACED = "before PostgreSQL 18, a row's old status is unknown after a race, or under SERIALIZABLE"
_REFUSALS = ("42", "0A")
"""The classes of error for a missing privilege, a missing column and an unsupported feature."""


class PostgreSQLStatement(Statement):
    """We return the time, the old values, in an upsert whether there are any, and the new ones."""

    def __init__(
        self, write: Write, reader: RowReader, connection: OrmConnection, is_many: bool
    ) -> None:
        super().__init__(write, reader, connection)
        if "%" in "".join(reader.quoted_names):
            raise Missing("a column has a % in its name")
        self._is_first = not connection.driver.is_in_transaction()
        self._repeats_last_parameter = False
        # The first statement of a transaction can simply be tried. Not so one without a filter:
        # under row security, our RETURNING would not fail, but would keep it from some rows.
        may_try = self._is_first and not is_many and bool(write.filter or write.verb == "INSERT")
        self._table = privileges.check(write, reader, connection, may_try)
        body, old = self._old_values(write.sql[: write.end]) if write.sets else (None, [])
        values = [_CLOCK, *old, *self._values_in(write.row_sql)]
        sql = self._returning(body or write.sql[: write.end], values)
        is_small = is_many or self.is_by_key or write.has_listed_rows
        self._is_counted = not (is_small or write.returning or write.has_with)
        if self._is_counted:  # The driver would fetch every row at once, however many.
            sql = f"WITH otelhooks AS ({sql}) SELECT count(*) OVER (), * FROM otelhooks"
            sql += f" LIMIT {MAX_UNCOMMITTED}"
        self.sql = sql + write.sql[write.end :]

    def run(self, cursor: Any, *parameters: Any, **options: Any) -> tuple[list[Any], int]:
        cursor.execute(self.sql, *map(self.fitted, parameters), **options)
        rows = cursor.fetchall()
        if not (self._is_counted and rows):
            return rows, cursor.rowcount
        self.unread = rows[0][0] - len(rows)
        return rows, rows[0][0]

    def fitted(self, parameters: Any) -> Any:
        return [*parameters, parameters[-1]] if self._repeats_last_parameter else parameters

    def undo_if_refused(self, error: Exception) -> bool:
        code = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""
        if not code.startswith(_REFUSALS):
            return False
        privileges.forget(self.connection.notes)
        # A policy refuses a row only once it is made, and a second try would use up another id.
        if may_repeat := self._is_first and not self._table.has_row_security:
            self.connection.driver.dbapi.rollback()
        return may_repeat

    def written(self, rows: Iterable[Values]) -> Iterator[RowChange]:
        size, now, unsure = len(self.reader.columns), time.time_ns(), 0
        verb = self.write.verb
        is_locked = self.connection.driver.is_in_transaction()
        for row in rows:
            # Several processes' changes sort correctly only by a time at which the row was locked.
            # After an autocommit that takes the server's clock, as far as ours agrees.
            at = now if is_locked else min(max(_time_ns(row[0]), self.started), now)
            last = row[-size:]
            if verb != "UPDATE" and not (self.write.sets and row[size + 1]):
                yield (last, None, at) if verb == "DELETE" else (None, last, at)
            elif row[1] is None:
                unsure += 1
            else:
                yield (row[1 : size + 1], last, at)
        if unsure:
            self.lose(_RACED, unsure)

    def _typed(self, name: str, value: str) -> str:
        """If a migration widened a column that we return, a prepared statement would fail."""
        return f"{value}::text" if name in self._table.varchars else value

    def _old_values(self, body: str) -> tuple[str, list[str]]:
        write, table = self.write, self._table
        is_upsert = write.verb == "INSERT"
        if table.version >= _RETURNS_OLD_ROWS:
            if "old" in body.lower() and _NAMES_OLD.search(body):
                raise Missing("a statement has its own use for the name `old`")
            was_there = [f"old.{self.reader.quoted_names[0]} IS NOT NULL"] if is_upsert else []
            return body, self._values_in("old") + was_there
        sets_a_key = not write.columns_set.isdisjoint(map(str.lower, table.unique))
        if self.is_by_key and table.kind != "v" and not sets_a_key:
            return self._with_its_row_locked(body), self._locked_values()
        if not table.shows_versions or self.key not in table.unique:
            raise Missing("before PostgreSQL 18, we can read only updates by key in this table")
        if write.verb == "UPDATE" and self.key.lower() in write.columns_set:
            raise Missing("before PostgreSQL 18, we can't follow a change of the primary key")
        was_there = [f"{write.row_sql}.xmax <> 0"] if is_upsert else []
        return body, self._values(self._as_it_was) + was_there

    def _as_it_was(self, name: str) -> str:
        """A subquery still sees the row as it was when the statement began.

        We get its key only if that is the version which the statement replaced.
        """
        key, row = quoted(self.key), self.write.row_sql
        source = f"FROM {self.write.target_sql} AS otelhooks_old"
        test = f" AND {_WAS_REPLACED.format(old='otelhooks_old', new=row)}" if name == key else ""
        read = f"SELECT otelhooks_old.{name} {source} WHERE otelhooks_old.{key} = {row}.{key}{test}"
        # Under SERIALIZABLE even a read takes a kind of lock, which could fail another's commit.
        return f"(CASE WHEN {_ISOLATION} <> 'serializable' THEN ({read}) END)"

    def _with_its_row_locked(self, body: str) -> str:
        """Join it to its one row, read under the very lock that it is about to take."""
        write = self.write
        names = dict.fromkeys(self.reader.quoted_names)
        self._aliases = {name: f"otelhooks_{at}" for at, name in enumerate(names)}
        columns = ", ".join(f"{name} AS {alias}" for name, alias in self._aliases.items())
        alias = "" if write.row_sql == write.table_sql else f" AS {write.row_sql}"
        read = f"SELECT {columns} FROM {write.target_sql}{alias} WHERE{write.filter}"
        self._repeats_last_parameter = write.filter_takes_last_parameter
        joined = f"FROM ({read} FOR NO KEY UPDATE) AS otelhooks_old "
        return body[: write.filter_at] + joined + body[write.filter_at :]

    def _locked_values(self) -> list[str]:
        return self._values(lambda name: f"otelhooks_old.{self._aliases[name]}")


def _time_ns(clock: bytes) -> int:
    return _YEAR_2000 + int.from_bytes(clock) * 1000
