"""Which rows one of Django's statements writes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.core.exceptions import EmptyResultSet, FullResultSet
from django.db import Error
from django.db.models.constants import OnConflict
from django.db.models.sql import Query
from django.db.models.sql.where import AND, ExtraWhere

from otelhooks.boards.models import drivers
from otelhooks.boards.models.statement import (
    WAS_UPDATED,
    Rows,
    Statement,
    in_batches,
)
from otelhooks.core.interrupts import let_through, suppress
from otelhooks.integrations.boards.django import commits
from otelhooks.integrations.boards.django.reader import Reader
from otelhooks.patching.engine import Missing
from otelhooks.patching.in_order import Announcement

if TYPE_CHECKING:
    from otelhooks.integrations.boards.django.model import DjangoModel

# The lock that an UPDATE takes. It lets other rows still be made to point at these.
_AS_FOR_UPDATE = "FOR NO KEY UPDATE"


class _DjangoStatement(Statement):
    database_errors = (Error,)

    def __init__(self, model: "DjangoModel", compiler: Any, run: Callable[..., Any]) -> None:
        super().__init__(model, compiler.connection.alias)
        self._model, self._pk = model, model.cls._meta.pk
        self._compiler, self._query = compiler, compiler.query
        self._connection = compiler.connection
        self._run = run
        self._cursor: Any = None

    def connect(self) -> drivers.Connection:
        connection = self._connection
        # Without the debugging wrapper, so that a program's `assertNumQueries` still holds.
        self._cursor = connection.make_cursor(connection.cursor().cursor)
        reader = self._reader = Reader.of(self._model, connection)
        return drivers.Connection(
            connection.vendor, connection.connection, self._cursor.execute, reader.table, reader.key
        )

    def read_nothing(self) -> object:
        return self._reader.where(self._cursor, "1 = 0", (), _AS_FOR_UPDATE)

    def watch(self, unwatched: Callable[[], Any]) -> Any:
        commits.catch_up(self._connection)
        is_refused = self._connection.needs_rollback
        return unwatched() if is_refused else super().watch(unwatched)

    def _finish(self) -> None:
        super()._finish()
        if self._cursor is not None:
            with suppress(Exception):
                self._cursor.close()  # On SQLite, a read that was interrupted still holds a lock.

    def at_commit(self, announce: Announcement) -> None:
        commits.at_commit(self._connection, announce)


class UpdateOrDelete(_DjangoStatement):
    """An UPDATE or a DELETE. We find its rows with its own WHERE clause."""

    def watch(self, unwatched: Callable[[], Any]) -> Any:
        try:
            self._keys = self._keys_named()
            self._filter = self._compile_filter()
        except EmptyResultSet:  # Django knows that no row matches, and will send nothing.
            return unwatched()
        except Exception as error:
            let_through(error)
            result = unwatched()  # If the filter itself is wrong, this raises Django's own error.
            self.lose(type(error).__name__)
            return result
        return super().watch(unwatched)

    def before(self) -> Rows:
        is_delete = not hasattr(self._query, "values")
        lock = "FOR UPDATE" if is_delete else _AS_FOR_UPDATE
        rows = self._reader.where(self._cursor, *self._filter, lock)
        may_find_others = self._keys is None or len(self._keys) != len(rows)
        if may_find_others and self.may_hold_to(rows, is_delete):
            self._hold_to(rows)
        return rows

    def run(self) -> Any:
        return self._run()

    def after(self, before: Rows, result: Any) -> Rows:
        self.check_count(before, getattr(result, "rowcount", result))
        return self._reader.by_key(self._cursor, list(before))

    def _hold_to(self, rows: Rows) -> None:
        self._query.clear_where()
        if rows:
            self._query.add_filter("pk__in", list(rows))
        else:  # For an empty list, Django would skip the statement.
            self._query.where.add(ExtraWhere(["1 = 0"], ()), AND)

    def _compile_filter(self) -> tuple[str, Any]:
        query, reader = self._query, Reader.of(self._model, self._connection)
        if self._keys is not None and len(self._keys) == 1:  # The quick way, for a `save`.
            key = self._pk.get_db_prep_value(self._keys[0], self._connection, prepared=True)
            return f"{reader.table}.{reader.key} = %s", [key]
        if any(uses for alias, uses in query.alias_refcount.items() if alias != query.base_table):
            joined = query.chain(Query)
            joined.clear_ordering(force=True)
            joined.clear_select_clause()
            joined.add_fields([self._pk.name])
            sql, params = joined.get_compiler(connection=self._connection).as_sql()
            return f"{reader.table}.{reader.key} IN ({sql})", params
        try:
            sql, params = self._compiler.compile(query.where)
        except FullResultSet:
            return "1 = 1", ()
        return sql, params

    def _keys_named(self) -> list[Any] | None:
        """The primary keys in the filter, if that is all it has, as for a `save`."""
        where = self._query.where
        lookup: Any = where.children[0] if len(where.children) == 1 and not where.negated else None
        kind = getattr(lookup, "lookup_name", None)
        is_by_key = kind in ("exact", "in") and getattr(lookup.lhs, "target", None) is self._pk
        if not (is_by_key and lookup.rhs_is_direct_value()):
            return None
        return [lookup.rhs] if kind == "exact" else list(lookup.rhs)


class Insert(_DjangoStatement):
    """An INSERT.

    The new rows' keys are on its objects, or else we have the database return them.
    """

    def __init__(self, model: "DjangoModel", compiler: Any, run: Any, returning: Any) -> None:
        super().__init__(model, compiler, run)
        self._returning = list(returning or ())
        self._ignored: Rows = {}
        self._keys = [obj.pk for obj in self._query.objs] if self._pk in self._query.fields else []

    def before(self) -> Rows:
        query = self._query
        if query.on_conflict is OnConflict.IGNORE:
            self._ignored = self._reader.by_key(self._cursor, self._keys)
        if query.on_conflict is not OnConflict.UPDATE:
            return {}
        return self._conflicting(lock=_AS_FOR_UPDATE)

    def run(self) -> Any:
        theirs = self._returning
        fields = [*theirs, self._pk] if self._must_ask_for_keys() else theirs
        rows = self._run(fields)
        if self._pk in fields:
            self._keys = [row[fields.index(self._pk)] for row in rows if row]
        if fields is theirs:
            return rows
        return [row[:-1] for row in rows] if theirs else []  # Without the key that we added.

    def after(self, before: Rows, result: Any) -> Rows:
        rows = self._reader.by_key(self._cursor, [*before, *self._keys])
        if self._query.on_conflict is OnConflict.UPDATE and self._connection.vendor == "postgresql":
            return self.without_raced(before, rows, self._conflicting(WAS_UPDATED))
        return {key: task for key, task in rows.items() if key not in self._ignored}

    def _conflicting(self, test: str = "1 = 1", lock: str = "") -> Rows:
        fields = self._query.unique_fields
        values = [[getattr(obj, field.attname) for field in fields] for obj in self._query.objs]
        if any(hasattr(value, "resolve_expression") for row in values for value in row):
            raise Missing("an upsert has no plain value for a column on which it conflicts")
        found: Rows = {}
        for batch in in_batches(values):
            found |= self._reader.in_order(self._cursor, fields, batch, test, lock)
        return found

    def _must_ask_for_keys(self) -> bool:
        features = self._connection.features
        if self._pk in self._returning or not features.can_return_rows_from_bulk_insert:
            return False
        # Only the database can say which of two processes made a row that both offered.
        may_race = self._query.on_conflict is OnConflict.IGNORE and features.has_select_for_update
        # Before Django 6, converting the key of a row that was ignored raises.
        return not self._keys or (may_race and not self._pk.get_db_converters(self._connection))
