"""Which rows one of SQLAlchemy's INSERTs writes."""

from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import cursor

from otelhooks.boards.models.statement import WAS_UPDATED, Rows
from otelhooks.integrations.boards.sqlalchemy.statements import SQLAlchemyStatement
from otelhooks.patching.engine import Missing


def kind_of(statement: Any) -> type[SQLAlchemyStatement]:
    updates = hasattr(statement._post_values_clause, "update_values_to_set")
    replaces = any("REPLACE" in str(prefix).upper() for prefix, _ in statement._prefixes)
    return Upsert if updates or replaces else Insert


class Insert(SQLAlchemyStatement):
    """An INSERT.

    We find its rows by their keys, and add a RETURNING if nothing else gives those.
    """

    _asked_for_keys = False

    def before(self) -> Rows:
        statement, key = self._statement, self._model.key
        if self._given_keys is None and not self._tells_its_keys():
            self._asked_for_keys = True
            # Unlike `returning`, `return_defaults` leaves the program its `inserted_primary_key`.
            self._given = (
                statement.return_defaults(key, supplemental_cols=[key])
                if statement.select is None
                else statement.returning(key)
            )
        return {}

    def after(self, before: Rows, result: Any) -> Rows:
        if self._asked_for_keys:
            return self._by_key(self._take_keys(result))
        return self._by_key(self._given_keys or self._keys_in(result))

    @cached_property
    def _given_keys(self) -> Any:
        if self._may_skip_rows():
            return None
        return _values_of(self._model.key, self._statement, self._parameters)

    def _may_skip_rows(self) -> bool:
        return bool(self._statement._prefixes) or self._statement._post_values_clause is not None

    def _tells_its_keys(self) -> bool:
        statement = self._statement
        if statement._returning or statement._supplemental_returning:
            return True
        is_many = len(self._parameters) > 1 or statement._multi_values or statement._inline
        return not self._may_skip_rows() and bool(statement._return_defaults or not is_many)

    def _take_keys(self, result: Any) -> list[Any]:
        """Take the keys, and leave the result as it would have been without our RETURNING."""
        keys = [row._mapping[self._model.key] for row in result.all()]
        context = result.context
        context._rowcount = len(keys)
        if not keys:
            context.inserted_primary_key_rows = context._setup_ins_pk_from_empty()
        result._metadata, result.cursor_strategy = cursor._NO_RESULT_METADATA, cursor._NO_CURSOR_DML
        return keys

    def _keys_in(self, result: Any) -> list[Any]:
        if not (self._statement._returning or self._statement._supplemental_returning):
            keys = [row[0] for row in result.inserted_primary_key_rows if row]
        elif result._metadata._has_key(self._model.key):
            keys = self._peek(result)
        else:
            keys = [None]
        if None in keys:
            raise Missing("an INSERT neither gives nor returns its primary key")
        return keys

    def _peek(self, result: Any) -> list[Any]:
        """Read the keys from the program's own RETURNING, without consuming its rows."""
        at = result._metadata._index_for_key(self._model.key)
        convert = result._metadata._processors[at] or (lambda value: value)
        return [convert(row[at]) for row in result.cursor_strategy._rowbuffer]


class Upsert(SQLAlchemyStatement):
    """An INSERT that may update. We find its rows by the columns on which it conflicts."""

    def before(self) -> Rows:
        return self._conflicting("update")

    def after(self, before: Rows, result: Any) -> Rows:
        rows = self._conflicting()
        # It may have changed the very columns by which we found a row.
        rows |= self._by_key([key for key in before if key not in rows])
        # If it inserts one new row twice, the second is an update, which would look like a race.
        repeats = any(len({*map(repr, values)}) < len(values) for _, values in self._conflicts)
        if repeats or self._connection.dialect.name == "sqlite":
            return rows
        return self.without_raced(before, rows, self._conflicting("", sa.text(WAS_UPDATED)))

    def _conflicting(self, lock: str = "", *tests: Any) -> Rows:
        found: Rows = {}
        for columns, values in self._conflicts:
            found |= self._in_order(columns, values, lock, *tests)
        return found

    @cached_property
    def _conflicts(self) -> list[tuple[list[Any], list[Any]]]:
        """Each set of unique columns, with its values in each row."""
        found = []
        for columns in self._unique_columns():
            values = [_values_of(each, self._statement, self._parameters) for each in columns]
            if None not in values:
                found.append((columns, list(zip(*values, strict=True))))
        if not found:
            raise Missing("an upsert has no plain value for a column on which it conflicts")
        return found

    def _unique_columns(self) -> list[list[Any]]:
        """The sets of unique columns on which it conflicts: those that it names, or else all."""
        table, conflict = self._model.table, self._statement._post_values_clause
        if named := getattr(conflict, "inferred_target_elements", None):
            by_name = {column.name: column for column in table.c}
            return [[by_name[getattr(each, "name", each)] for each in named]]
        name = getattr(conflict, "constraint_target", None)
        unique = [
            *(c for c in table.constraints if isinstance(c, sa.UniqueConstraint)),
            *(index for index in table.indexes if index.unique),
        ]
        return [list(c.columns) for c in (table.primary_key, *unique) if name in (None, c.name)]


def _values_of(column: Any, statement: Any, parameters: Any) -> Any:
    """The column's value in each row, or None unless the program gave them all as plain values."""
    rows = [row for batch in statement._multi_values for row in batch]
    rows = rows or [{**(statement._values or {}), **each} for each in parameters or [{}]]
    values = [_value_in(row, column) for row in rows]
    return None if any(value is None for value in values) else values


def _value_in(row: Any, column: Any) -> Any:
    if not isinstance(row, dict):
        return None
    value = row.get(column.key, row.get(column))
    if isinstance(value, sa.BindParameter):
        return row.get(value.key, value.value)
    return None if isinstance(value, sa.ClauseElement) else value
