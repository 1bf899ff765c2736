"""Reading a Django model's tasks, with SQL that is compiled once for each connection."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.utils import translation

from otelhooks.boards.models.statement import Rows, in_batches

if TYPE_CHECKING:
    from otelhooks.integrations.boards.django.model import DjangoModel


class Reader:
    """Reads one model's rows with plain SQL. A queryset would cost as much as the `save` itself."""

    def __init__(self, model: "DjangoModel", connection: Any) -> None:
        self._model = model
        self._connection = connection
        self._pk = model.cls._meta.pk
        self.table = connection.ops.quote_name(model.cls._meta.db_table)
        self.key = connection.ops.quote_name(self._pk.column)
        columns = [F("pk"), *(_expression(model, role) for role in model.columns)]
        named = {f"otelhooks_{at}": column for at, column in enumerate(columns)}
        query = QuerySet(model.cls).order_by().annotate(**named).values_list(*named).query
        self._compiler = query.get_compiler(connection=connection)
        self._sql, self._params = self._compiler.as_sql()
        self._converters = self._compiler.get_converters([s[0] for s in self._compiler.select])
        self._words = {} if "." in model.columns["status"] else _words(model.field("status"))

    @staticmethod
    def of(model: "DjangoModel", connection: Any) -> "Reader":
        readers: dict[object, Reader] = vars(connection).setdefault("_otelhooks_readers", {})
        return readers.get(model) or readers.setdefault(model, Reader(model, connection))

    def where(self, cursor: Any, condition: str, params: Sequence[Any], lock: str = "") -> Rows:
        lock = lock if self._connection.features.has_select_for_update else ""
        cursor.execute(f"{self._sql} WHERE {condition} {lock}", (*self._params, *params))
        rows = cursor.fetchall()
        if self._converters:
            rows = self._compiler.apply_converters(rows, self._converters)
        found = {}
        for key, *values in rows:
            row = dict(zip(self._model.columns, values, strict=True))
            if self._words:
                row["status"] = self._words.get(row["status"], row["status"])
            found[key] = self._model.board.task(row)
        return found

    def by_key(self, cursor: Any, keys: Sequence[Any]) -> Rows:
        found: Rows = {}
        for batch in in_batches(keys):
            params = [self._pk.get_db_prep_value(key, self._connection) for key in batch]
            found |= self.where(cursor, f"{self.table}.{self.key} IN {_slots(batch)}", params)
        return found

    def in_order(
        self, cursor: Any, fields: list[Any], rows: Sequence[list[Any]], test: str, lock: str
    ) -> Rows:
        """The rows with these values, locked in the order given. Another order could deadlock."""
        connection = self._connection
        columns = ", ".join(f"{self.table}.{connection.ops.quote_name(f.column)}" for f in fields)
        pairs = (pair for row in rows for pair in zip(fields, row, strict=True))
        params = [field.get_db_prep_value(value, connection) for field, value in pairs]
        condition = f"({columns}) IN ({', '.join(map(_slots, rows))}) AND {test}"
        if not (lock and connection.features.has_select_for_update):
            return self.where(cursor, condition, params)
        places = (f"WHEN ({columns}) = {_slots(row)} THEN {at}" for at, row in enumerate(rows))
        ordered = f"{condition} ORDER BY CASE {' '.join(places)} END"
        return self.where(cursor, ordered, params * 2, lock)


def _slots(values: Sequence[Any]) -> str:
    return f"({', '.join(['%s'] * len(values))})"


def _expression(model: "DjangoModel", role: str) -> Any:
    """A related row is read by a subquery: a join would not follow a row that we waited for."""
    field, (_, *path) = model.field(role), model.columns[role].split(".")
    if not (path and field.is_relation):
        return F("__".join([field.attname, *path]))
    link = {field.target_field.name: OuterRef(field.attname)}
    related = QuerySet(field.related_model).order_by().filter(**link)
    return Subquery(related.values("__".join(path))[:1])


def _words(field: Any) -> dict[Any, str]:
    """A choice that is stored as a number is known by its label, as an enum is by its name."""
    numbered = [(value, name) for value, name in field.flatchoices if isinstance(value, int)]
    if not numbered:
        return {}
    with translation.override(None):
        return {value: str(name).lower().replace(" ", "_") for value, name in numbered}
