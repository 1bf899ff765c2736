"""Which rows one of Django's statements writes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.core.exceptions import EmptyResultSet, FullResultSet
from django.db import Error
from django.db.models.constants import OnConflict
from django.db.models.sql import Query

from otelhooks.patching.kanban.changes import Announcement
from otelhooks.patching.kanban.models import drivers
from otelhooks.patching.kanban.models.django import commits
from otelhooks.patching.kanban.models.django.reader import Reader
from otelhooks.patching.kanban.models.statement import MAX_KEYS, WAS_UPDATED, Rows, Statement

if TYPE_CHECKING:
    from otelhooks.patching.kanban.models.django.model import DjangoModel

# The lock that an UPDATE takes. It lets other rows still be made to point at these.
_AS_FOR_UPDATE = "FOR NO KEY UPDATE"


class _DjangoStatement(Statement):
    database_errors = (Error,)

    def __init__(self, model: "DjangoModel", compiler: Any, run: Callable[..., Any]) -> None:
        super().__init__(model.board)
        self._model, self._pk = model, model.cls._meta.pk
        self._compiler, self._query = compiler, compiler.query
        self._connection = compiler.connection
        self._run = run

    def connect(self) -> drivers.Connection:
        connection = self._connection
        # Without the debugging wrapper, so that a program's `assertNumQueries` still holds.
        self._cursor = connection.make_cursor(connection.cursor().cursor)
        reader = self._reader = Reader.of(self._model, connection)
        return drivers.Connection(
            connection.vendor, connection.connection, self._cursor.execute, reader.table, reader.key
        )

    def at_commit(self, announce: Announcement) -> None:
        commits.at_commit(self._connection, announce)


class UpdateOrDelete(_DjangoStatement):
    """Its own WHERE finds the rows."""

    def before(self) -> Rows:
        try:
            condition, params = self._condition()
        except EmptyResultSet:
            return {}
        lock = _AS_FOR_UPDATE if hasattr(self._query, "values") else "FOR UPDATE"
        rows = self._reader.where(self._cursor, condition, params, lock)
        if len(rows) <= MAX_KEYS and not self._is_by_key():
            # Asked again, a filter may choose other rows: it may be random, or others may write.
            self._query.clear_where()
            self._query.add_filter("pk__in", list(rows))
        return rows

    def run(self) -> Any:
        return self._run()

    def after(self, before: Rows, result: Any) -> Rows:
        self.check_count(before, getattr(result, "rowcount", result))
        return self._reader.by_key(self._cursor, list(before))

    def _condition(self) -> tuple[str, Any]:
        query, reader = self._query, self._reader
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

    def _is_by_key(self) -> bool:
        where = self._query.where
        if where.negated or len(where.children) != 1:
            return False
        lookup = where.children[0]
        return (
            getattr(lookup, "lookup_name", None) in ("exact", "in")
            and getattr(lookup.lhs, "target", None) is self._pk
            and lookup.rhs_is_direct_value()
        )


class Insert(_DjangoStatement):
    """Its objects have the new keys, or else the database returns them."""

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
        return self._reader.where(self._cursor, *self._conflict(), _AS_FOR_UPDATE)

    def run(self) -> Any:
        theirs = self._returning
        fields = [*theirs, self._pk] if self._must_ask_for_keys() else theirs
        rows = self._run(fields)
        if self._pk in fields:
            self._keys = [row[fields.index(self._pk)] for row in rows if row]
        return rows if fields is theirs else [row[:-1] for row in rows if theirs]

    def after(self, before: Rows, result: Any) -> Rows:
        rows = self._reader.by_key(self._cursor, [*before, *self._keys])
        if self._query.on_conflict is OnConflict.UPDATE and self._connection.vendor == "postgresql":
            condition, params = self._conflict()
            updated = self._reader.where(self._cursor, f"{condition} AND {WAS_UPDATED}", params)
            return self.without_raced(before, rows, updated)
        return {key: task for key, task in rows.items() if key not in self._ignored}

    def _conflict(self) -> tuple[str, list[Any]]:
        tests = [
            self._reader.among(field, [getattr(obj, field.attname) for obj in self._query.objs])
            for field in self._query.unique_fields
        ]
        return " AND ".join(sql for sql, _ in tests), [each for _, some in tests for each in some]

    def _must_ask_for_keys(self) -> bool:
        features = self._connection.features
        if self._pk in self._returning or not features.can_return_rows_from_bulk_insert:
            return False
        # Only the database can say which of two processes made a row that both offered.
        may_race = self._query.on_conflict is OnConflict.IGNORE and features.has_select_for_update
        # Before Django 6, converting the key of a row that was ignored raises.
        return not self._keys or (may_race and not self._pk.get_db_converters(self._connection))
