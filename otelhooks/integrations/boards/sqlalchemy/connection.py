"""SQLAlchemy's connections, and the seam through which all their statements pass."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, ClassVar
from uuid import uuid4

import sqlalchemy as sa
from sqlalchemy.orm import mapperlib

from otelhooks.boards.journal import Journal
from otelhooks.boards.models.cursor import WatchingCursor, is_a_plain_read, prepare_for
from otelhooks.boards.models.model import Column, Model, OrmConnection
from otelhooks.boards.rows import Board
from otelhooks.boards.sql import Write
from otelhooks.core.faults import contained
from otelhooks.integrations.boards.drivers import Asyncpg, Psycopg, driver_of
from otelhooks.patching.engine import Missing

_SCHEMA_TO_COME = re.compile(r"__\[SCHEMA_[^]]*]\.")
_NUMERIC = 1700
"""PostgreSQL's code for the type. Only the processors of numbers look at it."""


class SQLAlchemyConnection(OrmConnection):
    watched: ClassVar[dict[str, list[Any]]] = {}

    def __init__(self, context: Any, notes: dict[object, Any]) -> None:
        theirs = context.root_connection
        driver = driver_of(context._dbapi_connection.dbapi_connection)
        super().__init__(theirs, theirs.dialect.name, driver, notes)
        self._schemas = context.execution_options.get("schema_translate_map") or {}
        self._compiled = context.compiled

    def models_written_by(self, write: Write) -> list[Model]:
        models, table = super().models_written_by(write), self._table()
        return [model for model in models if model.key.source.table is table] or models

    def check_table(self, models: Sequence[Model]) -> None:
        if (table := self._table()) is None or table is models[0].key.source.table:
            return
        mappers = (mapper for each in mapperlib._all_registries() for mapper in each.mappers)
        if other := next((mapper for mapper in mappers if mapper.local_table is table), None):
            raise Missing(f"{other.class_.__name__} has a table of that name: watch it too")

    def schema_of(self, declared: str | None) -> str | None:
        translated: str | None = self._schemas.get(declared, declared)
        return translated

    def board_of(self, model: Any) -> Board:
        if "place" not in self.notes:
            self.notes["place"] = _place_of(self.theirs.engine)
        (location, name), schema = self.notes["place"], self.schema_of(model.schema)
        board: Board = model.board
        return board.in_database(f"{location}/{schema}", self._schemas.get(model.schema) or name)

    def converter(self, column: Column) -> Callable[[Any], Any] | None:
        dialect = self.theirs.dialect
        found: Any = column.source.type.dialect_impl(dialect).result_processor(dialect, _NUMERIC)
        return found or None

    def is_shared_by_threads(self) -> bool:
        return isinstance(self.theirs.engine.pool, sa.StaticPool) and not self._is_async()

    def may_get_unseen_sql(self) -> bool:
        listeners = self.theirs.engine.pool.dispatch.checkout
        return bool(listeners or self.theirs.dispatch.before_cursor_execute)

    def can_fetch_many(self) -> bool:
        if isinstance(self.driver, Asyncpg) and not hasattr(self.driver.native, "fetchmany"):
            raise Missing("a write of many rows needs asyncpg 0.30 or later")
        return isinstance(self.driver, Psycopg | Asyncpg)

    def fetch_many(self, cursor: Any, sql: str, parameters: list[Any]) -> tuple[list[Any], int]:
        if not self._is_async():
            return Psycopg.fetch_many(cursor, sql, parameters)
        if isinstance(self.driver, Psycopg):
            rows = self.driver.dbapi.run_async(
                lambda _: _with_async_psycopg(cursor._cursor, sql, parameters)
            )
            return rows, len(rows)
        # The adapter begins the transaction and translates errors, so we go through it.
        cursor._connection = SimpleNamespace(executemany=self.driver.native.fetchmany)
        return cursor.executemany(sql, parameters), cursor.rowcount

    def _table(self) -> Any:
        """The `Table` that the statement writes, unless that is text."""
        table = getattr(getattr(self._compiled, "dml_compile_state", None), "dml_table", None)
        return None if table is None else table._deannotate()

    def _is_async(self) -> bool:
        return bool(self.theirs.dialect.is_async)


def creating_cursor(original: Any) -> Any:
    """Wraps the method that makes the cursor for one execution."""

    def create_cursor(context: Any) -> Any:
        cursor = original(context)
        connection = _if_it_concerns_us(context)
        return WatchingCursor(cursor, connection) if connection else cursor

    return create_cursor


@contained
def _if_it_concerns_us(context: Any) -> SQLAlchemyConnection | None:
    sql = context.statement if context.compiled is None else context.compiled.string
    if is_a_plain_read(sql):
        if journal := Journal.of(context.root_connection):
            journal.catch_up(driver_of(context._dbapi_connection.dbapi_connection))
        return None
    if not hasattr(context._dbapi_connection, "_pool"):
        return None  # The dialect is setting itself up, on a connection that is in no pool yet.
    if context.execution_options.get("schema_translate_map"):
        sql = _SCHEMA_TO_COME.sub("", sql)
    notes = context._dbapi_connection.info.setdefault("otelhooks", {})
    needs_our_cursor = prepare_for(
        sql, context.root_connection, notes, SQLAlchemyConnection.watched
    )
    return SQLAlchemyConnection(context, notes) if needs_our_cursor else None


async def _with_async_psycopg(cursor: Any, sql: str, parameters: list[Any]) -> list[Any]:
    await cursor.executemany(sql, parameters, returning=True)
    rows: list[Any] = await cursor.fetchall()
    while cursor.nextset():
        rows += await cursor.fetchall()
    return rows


def _place_of(engine: Any) -> tuple[str, str]:
    """Where its database is, and what to call that."""
    url = engine.url
    if engine.dialect.name != "sqlite":
        return f"{url.host}:{url.port}/{url.database}", url.database or "other"
    if url.database and "memory" not in (url.database.strip(":"), url.query.get("mode")):
        return os.path.realpath(url.database), PurePath(url.database).stem
    return vars(engine.pool).setdefault("_otelhooks_location", uuid4().hex), "memory"
