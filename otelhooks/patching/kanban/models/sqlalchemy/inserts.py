"""Which rows one of SQLAlchemy's INSERTs writes."""

from typing import Any

import sqlalchemy as sa

from otelhooks.patching.engine import Missing
from otelhooks.patching.kanban.models.sqlalchemy.statements import SQLAlchemyStatement
from otelhooks.patching.kanban.models.statement import WAS_UPDATED, Rows, in_batches


class Insert(SQLAlchemyStatement):
    """Its rows are found by their keys; an upsert's, by the columns on which it conflicts."""

    _is_upsert = _asked_for_keys = False

    def before(self) -> Rows:
        statement, key = self._statement, self._model.key
        words = " ".join(str(prefix) for prefix, _ in statement._prefixes).upper()
        conflict = statement._post_values_clause
        self._is_upsert = "REPLACE" in words or hasattr(conflict, "update_values_to_set")
        if self._is_upsert:
            return self._conflicting(self._model.locking(self._model.select, "update"))
        may_skip = bool(words) or conflict is not None
        self._keys = None if may_skip else self._values_of(key)
        is_one_row = len(self._parameters) <= 1 and not (
            statement._multi_values or statement._inline
        )
        is_told = statement._returning or statement._return_defaults
        if self._keys is None and not is_told and (may_skip or not is_one_row):
            self._asked_for_keys = True
            self._given = self._returning_keys()
        return {}

    def after(self, before: Rows, result: Any) -> Rows:
        if not self._is_upsert:
            return self._by_key(self._keys_in(result) if self._keys is None else self._keys)
        select = self._model.select
        rows = self._conflicting(select)
        if self._connection.dialect.name == "sqlite":
            return rows
        return self.without_raced(
            before, rows, self._conflicting(select.where(sa.text(WAS_UPDATED)))
        )

    def _returning_keys(self) -> Any:
        statement, key = self._statement, self._model.key
        if statement.select is not None:
            return statement.returning(key)
        # Unlike `returning`, this leaves the program its `inserted_primary_key`.
        return statement.return_defaults(key, supplemental_cols=[key])

    def _keys_in(self, result: Any) -> list[Any]:
        key = self._model.key
        if self._asked_for_keys:
            keys = [row._mapping[key] for row in result.all()]
            result.context._rowcount = len(keys)  # As it would have been, without RETURNING.
            return keys
        if not (self._statement._returning or self._statement._supplemental_returning):
            keys = [row[0] for row in result.inserted_primary_key_rows if row]
        elif result._metadata._has_key(key):
            keys = self._peek(result)
        else:
            keys = [None]
        if None in keys:
            raise Missing("an INSERT neither gives nor returns its primary key")
        return keys

    def _peek(self, result: Any) -> list[Any]:
        """The rows are the program's, and stay in the result."""
        at = result._metadata._index_for_key(self._model.key)
        convert = result._metadata._processors[at] or (lambda value: value)
        return [convert(row[at]) for row in result.cursor_strategy._rowbuffer]

    def _conflicting(self, query: Any) -> Rows:
        columns = self._conflict_columns()
        values = [self._values_of(column) for column in columns]
        if None in values:
            raise Missing("an upsert doesn't give the columns on which it conflicts as values")
        found: Rows = {}
        for batch in in_batches(list(zip(*values, strict=True))):
            found |= self._read(query.where(sa.tuple_(*columns).in_(batch)))
        return found

    def _conflict_columns(self) -> list[Any]:
        table, conflict = self._model.table, self._statement._post_values_clause
        if name := getattr(conflict, "constraint_target", None):
            found = next((each for each in table.constraints if each.name == name), None)
            if found is None:
                raise Missing(f"the model doesn't declare the constraint {name}")
            return list(found.columns)
        named = getattr(conflict, "inferred_target_elements", None) or [self._model.key]
        by_name = {column.name: column for column in table.c}
        return [by_name[getattr(each, "name", each)] for each in named]

    def _values_of(self, column: Any) -> list[Any] | None:
        """One for each row, or None unless the program gave them all as plain values."""
        statement = self._statement
        rows = [row for batch in statement._multi_values for row in batch]
        rows = rows or [{**(statement._values or {}), **each} for each in self._parameters or [{}]]
        values = [_value_in(row, column) for row in rows]
        return None if any(value is None for value in values) else values


def _value_in(row: Any, column: Any) -> Any:
    if not isinstance(row, dict):
        return None
    value = row.get(column.key, row.get(column))
    if isinstance(value, sa.BindParameter):
        return row.get(value.key, value.effective_value)
    return None if isinstance(value, sa.ClauseElement) else value
