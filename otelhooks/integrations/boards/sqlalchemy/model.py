"""A SQLAlchemy model's columns, by the database's names."""

from typing import Any, ClassVar

import sqlalchemy as sa

from otelhooks.boards.models.model import Column, Hop, Model
from otelhooks.boards.rows import Board, choose_columns
from otelhooks.integrations.boards.sqlalchemy import commits
from otelhooks.integrations.boards.sqlalchemy.connection import SQLAlchemyConnection
from otelhooks.patching.engine import Missing


class SQLAlchemyModel(Model):
    """A watched SQLAlchemy model. That is its whole table: also subclasses, and Core statements."""

    watched: ClassVar[dict[str, list[Any]]] = SQLAlchemyConnection.watched

    def __init__(self, cls: Any, board: Board) -> None:
        super().__init__(cls, board)
        # Only what needs no configured mappers: the classes that it refers to may not exist yet.
        mapper = self._mapper = sa.inspect(cls)
        table: Any = mapper.local_table
        if len(table.primary_key) != 1:
            raise Missing("its primary key is not one column")
        (key,) = table.primary_key
        self.schema, self.table, self.key = table.schema, table.name, Column(key.name, key)
        key_name = mapper.get_property_by_column(key).key
        self._all = {n: c for n, c in mapper.columns.items() if isinstance(c, sa.Column)}
        self._all[key_name] = key
        # Behind a synonym or a hybrid `state`, the attribute is often `_state`.
        self._all |= {c.name: c for c in self._all.values() if c.name not in self._all}
        dotted = [f for f in vars(board.rule).values() if isinstance(f, str) and "." in f]
        related = [name for name in (f.partition(".")[0] for f in dotted) if name in dir(cls)]
        fields = choose_columns(board.rule, dict.fromkeys([*self._all, *related]), key_name)
        own = {role: self._all.get(name.partition(".")[0], key) for role, name in fields.items()}
        inherited = mapper.inherits.columns if mapper.inherits else ()
        if own["status"] is not key and any(each is own["status"] for each in inherited):
            raise Missing(f"its status is that of {mapper.inherits.class_.__name__}: name that")
        self.fields = {role: name for role, name in fields.items() if own[role].table is table}
        self.is_generated = any(own[role].server_onupdate for role in self.fields)

    @staticmethod
    def hear_statements() -> None:
        commits.hear_commits()

    def is_relation(self, name: str) -> bool:
        return bool(getattr(self._all.get(name), "foreign_keys", None))

    def find_columns(self) -> dict[str, Column]:
        return {role: self._column(*name.split(".")) for role, name in self.fields.items()}

    def _column(self, first: str, *rest: str) -> Column:
        if first in self._all:
            return Column(self._all[first].name, self._all[first], json_path=rest)
        relation = self._mapper.relationships.get(first)
        if relation is None or len(relation.local_remote_pairs) != 1:
            raise Missing(f"{first} is not a column, or a relationship by one foreign key")
        column = relation.mapper.columns.get(rest[0])
        if not isinstance(column, sa.Column):
            raise Missing(f"{relation.mapper.class_.__name__} has no column {rest[0]!r}")
        ((local, remote),) = relation.local_remote_pairs
        table: Any = column.table
        key = remote if remote.table is table else table.primary_key.columns[0]  # A parent's.
        hop = Hop(table.schema, table.name, key.name, column.name)
        return Column(local.name, column, (hop,), rest[1:])
