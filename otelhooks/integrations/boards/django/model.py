"""A Django model's fields, and the seams through which all writes to it pass."""

from functools import cache, partial
from typing import Any

from django.db.models.sql import compiler
from django.db.transaction import Atomic

from otelhooks.boards.models.model import Model
from otelhooks.boards.models.statement import under_way
from otelhooks.boards.rows import Board, choose_columns
from otelhooks.integrations.boards.django.statements import Insert, UpdateOrDelete
from otelhooks.patching.engine import Missing, replace_for_good


class DjangoModel(Model):
    """A watched Django model. That includes its proxies, and children that inherit its table."""

    def __init__(self, cls: Any, board: Board) -> None:
        super().__init__(cls, board)
        if cls._meta.abstract:
            raise Missing("it is abstract: name a model that has a table")
        self.known_as = self.cls = cls._meta.concrete_model
        meta = self.cls._meta
        if not meta.pk.column:
            raise Missing("its primary key has several columns")
        self._fields = {name: f for f in meta.concrete_fields for name in (f.name, f.attname)}
        self.columns = choose_columns(board.rule, self._fields, meta.pk.name)
        if (owner := self.field("status").model) is not self.cls:
            raise Missing(f"its status is in the table of {owner.__name__}: name that model")
        self.columns = {r: c for r, c in self.columns.items() if self.field(r).model is self.cls}
        self.columns.setdefault("id", meta.pk.name)
        self._event_fields = [
            self.field(r) for r in ("id", "status", "assignee") if r in self.columns
        ]
        """The fields whose change fires an event."""
        self._is_generated = any(getattr(field, "generated", False) for field in self._event_fields)

    def field(self, role: str) -> Any:
        return self._fields[self.columns[role].partition(".")[0]]

    def is_relation(self, name: str) -> bool:
        return name in self._fields and bool(self._fields[name].is_relation)

    def may_change(self, values: list[tuple[Any, ...]]) -> bool:
        """Whether an UPDATE of these fields can fire an event."""
        return self._is_generated or any(field in self._event_fields for field, *_ in values)

    @staticmethod
    @cache
    def hear_statements() -> None:
        """`save`, `update`, the bulk forms and cascades all come down to these three compilers."""
        replace_for_good(compiler.SQLInsertCompiler, execute_sql=_inserting)
        replace_for_good(compiler.SQLDeleteCompiler, execute_sql=_changing)
        replace_for_good(compiler.SQLUpdateCompiler, execute_sql=_changing)
        replace_for_good(Atomic, __enter__=_making_way)
        if hasattr(compiler.SQLUpdateCompiler, "execute_returning_sql"):
            replace_for_good(
                compiler.SQLUpdateCompiler, execute_returning_sql=_changing_and_returning
            )


def _making_way(original: Any) -> Any:
    def enter(atomic: Any) -> Any:
        if (statement := under_way.get()) is not None and statement.driver is not None:
            statement.driver.make_way()
        return original(atomic)

    return enter


def _inserting(original: Any) -> Any:
    def execute_sql(self: Any, returning_fields: Any = None) -> Any:
        run = partial(original, self)
        for model in Model.watched.get(self.query.model._meta.concrete_model, ()):
            run = partial(_insert, model, self, run)
        return run(returning_fields)

    return execute_sql


def _insert(model: DjangoModel, compiler: Any, run: Any, returning_fields: Any) -> Any:
    return Insert(model, compiler, run, returning_fields).watch(partial(run, returning_fields))


def _changing(original: Any) -> Any:
    def execute_sql(self: Any, *args: Any, **kwargs: Any) -> Any:
        models = Model.watched.get(self.query.model._meta.concrete_model)
        if not models:
            return original(self, *args, **kwargs)
        run = partial(original, self, *args, **kwargs)
        values = getattr(self.query, "values", None)  # Only an UPDATE has them.
        for model in models:
            if values is None or model.may_change(values):
                run = partial(UpdateOrDelete(model, self, run).watch, run)
        return run()

    return execute_sql


def _changing_and_returning(original: Any) -> Any:
    watched = _changing(original)

    def execute_returning_sql(self: Any, returning_fields: Any) -> Any:
        """With nothing to return, it goes on to `execute_sql`."""
        returns = returning_fields and self.connection.features.can_return_rows_from_update
        return (watched if returns else original)(self, returning_fields)

    return execute_returning_sql
