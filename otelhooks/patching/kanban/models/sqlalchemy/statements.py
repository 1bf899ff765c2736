"""Which rows one of SQLAlchemy's UPDATEs or DELETEs writes."""

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.engine.cursor import CursorFetchStrategy, FullyBufferedCursorFetchStrategy
from sqlalchemy.sql import visitors

from otelhooks.patching.engine import Missing
from otelhooks.patching.kanban.changes import Announcement
from otelhooks.patching.kanban.models import drivers
from otelhooks.patching.kanban.models.sqlalchemy import commits
from otelhooks.patching.kanban.models.statement import MAX_KEYS, Rows, Statement, in_batches

if TYPE_CHECKING:
    from otelhooks.patching.kanban.models.sqlalchemy.model import SQLAlchemyModel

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
        super().__init__(model.board)
        self._model, self._connection, self._run = model, connection, run
        self._given, self._statement = given, bare(given)
        self._parameters = parameters
        schemas = (options or {}).get(_SCHEMAS) or given._execution_options.get(_SCHEMAS)
        self._options = {_SCHEMAS: schemas} if schemas else None

    def connect(self) -> drivers.Connection:
        connection, model = self._connection, self._model
        quote = connection.dialect.identifier_preparer
        names = quote.format_table(model.table), quote.format_column(model.key)
        dbapi = connection.connection.dbapi_connection
        return drivers.Connection(
            connection.dialect.name, dbapi, connection.exec_driver_sql, *names
        )

    def run(self) -> Any:
        result = self._run(self._given)
        if result.returns_rows and type(result.cursor_strategy) is CursorFetchStrategy:
            # SQLite can't commit until the rows of a RETURNING are fetched.
            result.cursor_strategy = FullyBufferedCursorFetchStrategy(result.cursor)
        return result

    def at_commit(self, announce: Announcement) -> None:
        commits.at_commit(self._connection, announce)

    def _read(self, query: Any, parameters: Any = None) -> Rows:
        rows = self._connection.execute(query, parameters, execution_options=self._options)
        roles, task = self._model.columns, self.board.task
        return {key: task(dict(zip(roles, values, strict=True))) for key, *values in rows}

    def _by_key(self, keys: Sequence[Any], lock: str = "") -> Rows:
        if len(keys) == 1:
            return self._read(self._model.by_key(True, lock), {"keys": keys[0]})
        found: Rows = {}
        for batch in in_batches(keys):
            found |= self._read(self._model.by_key(False, lock), {"keys": batch})
        return found


class UpdateOrDelete(SQLAlchemyStatement):
    """Its own WHERE finds the rows."""

    def before(self) -> Rows:
        statement, sets = self._statement, self._parameters or [{}]
        lock = "update" if statement.is_update else "delete"
        if (key := self._key_parameter()) is not None:
            return self._by_key([each.get(key.key, key.effective_value) for each in sets], lock)
        query = self._model.locking(self._model.select.where(*statement._where_criteria), lock)
        if any(getattr(part, "is_dml", False) for part in visitors.iterate(query)):
            raise Missing("a statement's filter writes too")
        rows: Rows = {}
        for each in sets:
            rows |= self._read(query, each)
        if len(rows) <= MAX_KEYS and self._is_self_contained():
            # Asked again, a filter may choose other rows: it may be random, or others may write.
            self._given = statement._generate()
            self._given._where_criteria = (self._model.key.in_(list(rows)),)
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
            return None  # It may well not match, and then must not be locked.
        for test in tests:
            is_equality = getattr(test, "operator", None) is operator.eq
            if is_equality and test.left._deannotate() is self._model.key:
                return test.right if isinstance(test.right, sa.BindParameter) else None
        return None

    def _is_self_contained(self) -> bool:
        """Whether its filter chose exactly the rows that ours did, and nothing else needs it."""
        statement = self._statement
        if any(self._parameters) or statement._with_options or statement is not self._given:
            return False
        values = getattr(statement, "_values", None) or {}
        parts = (*values.values(), *statement._returning)
        sources = {source for part in parts for source in getattr(part, "_from_objects", ())}
        return sources <= {self._model.table} and not getattr(statement, "_ordered_values", None)


def _conjuncts(test: Any) -> list[Any]:
    is_and = getattr(test, "operator", None) is operator.and_
    return list(test.clauses) if is_and else [test]
