"""A Django model's fields, by the database's names."""

import re
from typing import Any, ClassVar

from otelhooks.boards.models.model import Column, Hop, Model
from otelhooks.boards.rows import Board, choose_columns
from otelhooks.integrations.boards.django import connection
from otelhooks.patching.engine import Missing


class DjangoModel(Model):
    """A watched Django model. That includes its proxies, and children that inherit its table."""

    watched: ClassVar[dict[str, list[Any]]] = connection.DjangoConnection.watched

    def __init__(self, cls: Any, board: Board) -> None:
        super().__init__(cls, board)
        if cls._meta.abstract:
            raise Missing("it is abstract: name a model that has a table")
        meta = cls._meta.concrete_model._meta
        if not meta.pk.column:
            raise Missing("its primary key has several columns")
        self.schema, self.table = _table_of(meta)
        self.key = Column(meta.pk.column, meta.pk)
        self._all = {name: f for f in meta.concrete_fields for name in (f.name, f.attname)}
        self.fields = choose_columns(board.rule, self._all, meta.pk.name)
        if (owner := self._field("status").model) is not meta.model:
            raise Missing(f"its status is in the table of {owner.__name__}: name that model")
        self.fields = {r: n for r, n in self.fields.items() if self._field(r).model is meta.model}
        self.fields.setdefault("id", meta.pk.name)
        self.is_generated = any(getattr(self._field(r), "generated", False) for r in self.fields)

    @staticmethod
    def hear_statements() -> None:
        connection.hear_statements()

    def is_relation(self, name: str) -> bool:
        return name in self._all and bool(self._all[name].is_relation)

    def find_columns(self) -> dict[str, Column]:
        return {role: self._column(role) for role in self.fields}

    def _field(self, role: str) -> Any:
        return self._all[self.fields[role].partition(".")[0]]

    def _column(self, role: str) -> Column:
        own = field = self._field(role)
        hops, path = [], self.fields[role].split(".")[1:]
        while path and field.is_relation:
            key, name = field.target_field, path.pop(0)
            related = {f.name: f for f in field.related_model._meta.concrete_fields}
            if name not in related:
                raise Missing(f"{field.related_model.__name__} has no field {name!r}")
            field = related[name]
            if field.model is not key.model:  # It is inherited, so its table is a parent's.
                key = field.model._meta.pk
            hops.append(Hop(*_table_of(field.model._meta), key.column, field.column))
        return Column(own.column, field, tuple(hops), tuple(path), is_status=role == "status")


def _table_of(meta: Any) -> tuple[str | None, str]:
    """Django knows no schemas, so people write one into the name, as in `"shop"."task"`."""
    *schema, table = re.split(r'"\."', meta.db_table.strip('"'))
    return schema[0] if schema else None, table
