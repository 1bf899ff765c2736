"""Which rows one of SQLAlchemy's UPDATEs or DELETEs writes."""

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.engine.cursor import CursorFetchStrategy, FullyBufferedCursorFetchStrategy
from sqlalchemy.sql import visitors

from otelhooks.boards.models import drivers
from otelhooks.boards.models.statement import Rows, Statement, in_batches
from otelhooks.integrations.boards.sqlalchemy import commits
from otelhooks.patching.engine import Missing
from otelhooks.patching.in_order import Announcement

if TYPE_CHECKING:
    from otelhooks.integrations.boards.sqlalchemy.model import SQLAlchemyModel

_SCHEMAS = "schema_translate_map"


def bare(given: Any) -> Any:
    """The statement itself, which may be inside `lambda_stmt` or `from_statement`."""
    resolved = given._resolved if given._is_lambda_element else given
    return getattr(resolved, "element", resolved)


class SQLAlchemyStatement(Statement):
    """One execution, which may be of many sets of `parameters`."""

    database_errors = (sa.exc.DBAPIError,)

    def __init__(
        self,
        model: "SQLAlchemyModel",
        connection: Any,
        given: Any,
        parameters: Sequence[dict[str, Any]],
        options: Any,
        run: Callable[[Any], Any],
    ) -> None:
        super().__init__(model, connection.engine.url)
        self._model, self._connection, self._run = model, connection, run
        self._given, self._statement = given, bare(given)
        self._parameters = parameters
        merged = given._execution_options.merge_with(connection._execution_options, options or {})
        self._schemas = merged.get(_SCHEMAS) or {}

    def connect(self) -> drivers.Connection:
        connection, table = self._connection, self._model.table
        names = connection.dialect.identifier_preparer
        schema = self._schemas.get(table.schema, table.schema)
        name = f"{names.quote_schema(schema)}." if schema else ""
        return drivers.Connection(
            connection.dialect.name,
            connection.connection.dbapi_connection,
            connection.exec_driver_sql,
            name + names.quote(table.name),
            names.format_column(self._model.key),
        )

    def read_nothing(self) -> object:
        return self._read(self._model.locking(self._model.select.where(sa.false()), "update"))

    def run(self) -> Any:
        result = self._run(self._given)
        if result.returns_rows and type(result.cursor_strategy) is CursorFetchStrategy:
            # SQLite can't commit until the rows of a RETURNING are fetched.
            result.cursor_strategy = FullyBufferedCursorFetchStrategy(result.cursor)
        return result

    def at_commit(self, announce: Announcement) -> None:
        commits.at_commit(self._connection, announce)

    def _read(self, query: Any, parameters: Any = None) -> Rows:
        options = {_SCHEMAS: self._schemas} if self._schemas else None
        rows = self._connection.execute(query, parameters, execution_options=options).all()
        roles, task = self._model.columns, self.board.task
        return {key: task(dict(zip(roles, values, strict=True))) for key, *values in rows}

    def _by_key(self, keys: Sequence[Any], lock: str = "") -> Rows:
        if len(keys) == 1:
            return self._read(self._model.by_key(True, lock), {"keys": keys[0]})
        if lock:
            return self._in_order([self._model.key], [(key,) for key in keys], lock)
        found: Rows = {}
        for batch in in_batches(keys):
            found |= self._read(self._model.by_key(False), {"keys": batch})
        return found

    def _in_order(self, columns: list[Any], rows: list[Any], lock: str, *tests: Any) -> Rows:
        """The rows with these values, locked in the order given. Another order could deadlock."""
        found: Rows = {}
        together = sa.tuple_(*columns)
        for batch in in_batches(rows):
            query = self._model.select.where(together.in_(batch), *tests)
            if lock and self._connection.dialect.name != "sqlite":
                places = ((together == row, at) for at, row in enumerate(batch))
                query = self._model.locking(query.order_by(sa.case(*places)), lock)
            found |= self._read(query)
        return found


class UpdateOrDelete(SQLAlchemyStatement):
    """An UPDATE or a DELETE. We find its rows with its own WHERE clause."""

    def before(self) -> Rows:
        statement, sets = self._statement, self._parameters or [{}]
        lock, key = "update" if statement.is_update else "delete", self._key_parameter()
        if key is None:
            rows = self._by_filter(sets, lock)
        else:
            rows = self._by_key([each.get(key.key, key.value) for each in sets], lock)
        may_find_others = (key is None or not rows) and self._needs_only_its_rows()
        if may_find_others and self.may_hold_to(rows, statement.is_delete):
            self._hold_to(rows)
        return rows

    def _by_filter(self, sets: Sequence[dict[str, Any]], lock: str) -> Rows:
        statement = self._statement
        query = self._model.select.where(*statement._where_criteria)
        query = query.add_cte(*statement._independent_ctes)
        query = query.select_from(*getattr(statement, "_extra_froms", ()))  # `DELETE … USING`.
        if any(getattr(part, "is_dml", False) for part in visitors.iterate(query)):
            raise Missing("a statement has another one inside it")
        rows: Rows = {}
        for each in sets:
            rows |= self._read(self._model.locking(query, lock), each)
        return rows

    def after(self, before: Rows, result: Any) -> Rows:
        if len(self._parameters) <= 1:
            self.check_count(before, result.rowcount)
        return self._by_key(list(before))

    def _key_parameter(self) -> Any:
        """The `:id` of `WHERE id = :id`, which is how a flush and the bulk forms find a row."""
        criteria = self._statement._where_criteria
        tests = [test for each in criteria for test in _conjuncts(each)]
        if len(tests) > 1 and len(self._parameters) <= 1:
            return None  # The other conditions may exclude the row, and then we must not lock it.
        for test in tests:
            is_equality = getattr(test, "operator", None) is operator.eq
            if is_equality and test.left._deannotate() is self._model.key:
                is_plain = isinstance(test.right, sa.BindParameter) and not test.right.callable
                return test.right if is_plain else None
        return None

    def _hold_to(self, rows: Rows) -> None:
        self._given = self._statement._generate()
        self._given._where_criteria = (self._model.key.in_(list(rows)),)

    def _needs_only_its_rows(self) -> bool:
        """Whether we can swap its filter for the keys that we found.

        Our copy of the filter must have chosen the same rows, and no other part of the statement
        may depend on the tables that the filter brings in.
        """
        statement, table = self._statement, self._model.table
        if any(self._parameters) or statement._with_options or statement is not self._given:
            return False
        if statement._independent_ctes or getattr(statement, "_extra_froms", ()):
            return False
        if _sources(statement._where_criteria) <= {table}:
            return True
        # It is an `UPDATE … FROM`. Text or a subquery may refer to those other tables too.
        rest = [*values_set_by(statement).values(), *statement._returning]
        parts = (part for each in rest for part in visitors.iterate(each))
        return _sources(rest) <= {table} and not any(map(_is_opaque, parts))


def values_set_by(statement: Any) -> dict[Any, Any]:
    ordered = getattr(statement, "_ordered_values", None)
    return dict(getattr(statement, "_values", None) or ordered or ())


def _sources(parts: Any) -> set[Any]:
    return {source for part in parts for source in getattr(part, "_from_objects", ())}


def _is_opaque(part: Any) -> bool:
    return isinstance(part, sa.TextClause | sa.ScalarSelect) or getattr(part, "is_literal", False)


def _conjuncts(test: Any) -> list[Any]:
    is_and = getattr(test, "operator", None) is operator.and_
    return list(test.clauses) if is_and else [test]
