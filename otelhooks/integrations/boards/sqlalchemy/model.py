"""A SQLAlchemy model's columns, and the seam through which all writes to them pass."""

from functools import cache, cached_property, partial
from typing import Any

import sqlalchemy as sa

from otelhooks.boards.models.model import Model
from otelhooks.boards.rows import Board, choose_columns
from otelhooks.core.faults import contained
from otelhooks.integrations.boards.sqlalchemy import commits, inserts
from otelhooks.integrations.boards.sqlalchemy.statements import (
    UpdateOrDelete,
    bare,
    values_set_by,
)
from otelhooks.patching.engine import Missing, replace_for_good


class SQLAlchemyModel(Model):
    """A watched SQLAlchemy model. That is its whole table: also subclasses, and Core statements."""

    def __init__(self, cls: Any, board: Board) -> None:
        super().__init__(cls, board)
        # Only what needs no configured mappers: the classes that it refers to may not exist yet.
        mapper = self._mapper = sa.inspect(cls)
        self._all = dict(mapper.columns.items())
        table: Any = mapper.local_table
        if len(table.primary_key) != 1:
            raise Missing("its primary key is not one column")
        self.table, (self.key,) = table, table.primary_key
        self.known_as = table.name
        key = mapper.get_property_by_column(self.key).key
        self._all[key] = self.key
        dotted = [f for f in vars(board.rule).values() if isinstance(f, str) and "." in f]
        related = [name for name in (f.partition(".")[0] for f in dotted) if name in dir(cls)]
        self.columns = choose_columns(board.rule, dict.fromkeys([*self._all, *related]), key)
        status = self.columns["status"].partition(".")[0]
        if mapper.inherits and status in mapper.inherits.columns:
            raise Missing(f"its status is that of {mapper.inherits.class_.__name__}: name that")
        self.columns = {role: name for role, name in self.columns.items() if self._is_own(name)}

    def is_relation(self, name: str) -> bool:
        return bool(getattr(self._all.get(name), "foreign_keys", None))

    @staticmethod
    @cache
    def hear_statements() -> None:
        """A flush, the bulk forms and `session.execute` all come down to this method."""
        replace_for_good(sa.Connection, _execute_clauseelement=_executing)
        commits.hear_commits()

    @cached_property
    def select(self) -> Any:
        """A SELECT of the primary key, and then each of `columns`."""
        columns = (self._expression(name).label(role) for role, name in self.columns.items())
        return sa.select(self.key.label("otelhooks_key"), *columns).select_from(self.table)

    @cache  # noqa: B019  A model lasts as long as its class.
    def by_key(self, is_single: bool, lock: str = "") -> Any:
        keys: Any = sa.bindparam("keys", expanding=not is_single)
        query = self.select.where(self.key == keys if is_single else self.key.in_(keys))
        return self.locking(query, lock) if lock else query

    def locking(self, query: Any, lock: str) -> Any:
        """Add a row lock. With "update", new foreign keys may still point at the rows."""
        return query.with_for_update(of=self.table, key_share=lock == "update")

    def may_change(self, statement: Any, parameters: Any) -> bool:
        """Whether an UPDATE can fire an event."""
        if self._quiet_columns is None:
            return True
        values = values_set_by(statement)
        given = {name for name in (parameters[0] if parameters else ()) if name in self.table.c}
        names = {getattr(column, "key", column) for column in values} | given
        return not (names and names <= self._quiet_columns)

    @cached_property
    def _quiet_columns(self) -> set[str] | None:
        """The columns that can be set without an event. None if any UPDATE can change a task."""
        read: set[Any] = set()
        for role in {"id", "status", "assignee"} & {*self.columns}:
            name = self.columns[role].partition(".")[0]
            is_column = name in self._all
            read |= {self._all[name]} if is_column else self._mapper.attrs[name].local_columns
        if any(not isinstance(c, sa.Column) or c.onupdate or c.server_onupdate for c in read):
            return None
        return {column.key for column in self.table.c if column not in read}

    def _is_own(self, name: str) -> bool:
        column = self._all.get(name.partition(".")[0])
        return not isinstance(column, sa.Column) or column.table is self.table

    def _expression(self, name: str) -> Any:
        """A related row is read by a subquery: a join would not follow a row that we waited for."""
        first, _, rest = name.partition(".")
        if first in self._all:
            column = self._all[first]
            return column[tuple(rest.split("."))].as_string() if rest else column
        relation = self._mapper.relationships[first]
        if rest not in relation.mapper.columns:
            raise Missing(f"{relation.mapper.class_.__name__} has no column {rest!r}")
        column = relation.mapper.columns[rest]
        theirs = column.table.alias().corresponding_column  # It may be this very table.
        link = [local == theirs(remote) for local, remote in relation.local_remote_pairs]
        related = sa.select(theirs(column)).where(*link).correlate(self.table)
        return related.limit(1).scalar_subquery()


def _executing(original: Any) -> Any:
    def execute(self: Any, elem: Any, distilled_parameters: Any, execution_options: Any) -> Any:
        table = _table_of(bare(elem)) if elem.is_dml else None
        models = Model.watched.get(getattr(table, "name", None))
        if not models:
            return original(self, elem, distilled_parameters, execution_options)

        def run(elem: Any) -> Any:
            return original(self, elem, distilled_parameters, execution_options)

        for model in models:
            run = partial(_watch, model, self, distilled_parameters, execution_options, run)
        return run(elem)

    return execute


def _table_of(statement: Any) -> Any:
    """With joined inheritance, the ORM runs one bulk statement once for each of the tables."""
    table = statement.table
    if notes := statement._annotations:
        table = notes.get("_emit_insert_table", notes.get("_emit_update_table", table))
    return table.element if isinstance(table, sa.Alias) else table


def _watch(model: Any, connection: Any, parameters: Any, options: Any, run: Any, elem: Any) -> Any:
    statement = bare(elem)
    table = _table_of(statement)._deannotate()
    is_quiet = statement.is_update and not contained(model.may_change)(statement, parameters)
    if is_quiet or getattr(table, "schema", None) != model.table.schema:
        return run(elem)
    kind = inserts.kind_of(statement) if statement.is_insert else UpdateOrDelete
    watched = kind(model, connection, elem, parameters, options, run)
    if table is model.table and not isinstance(statement.table, sa.Alias):
        return watched.watch(partial(run, elem))
    result = run(elem)
    watched.lose("a statement writes to an alias or a copy of its table")
    return result
