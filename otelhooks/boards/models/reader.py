"""From the values that a statement returns, to a model's tasks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.boards.models.connection import Connection
from otelhooks.boards.models.model import Column, Model
from otelhooks.boards.rows import Board
from otelhooks.boards.sql import Write, quoted
from otelhooks.boards.tasks import Task
from otelhooks.patching.introspect import field

_ANNOUNCED = ("id", "status", "assignee")
"""The fields whose change fires an event."""


class Reader:
    """Reads the tasks of the models that share a table, on one connection."""

    def __init__(self, models: Sequence[Model], connection: Connection) -> None:
        self.models = models
        self.columns = [models[0].key]
        """What to return of each row. The primary key comes first."""
        self._places = [
            {role: self._place(column) for role, column in model.find_columns().items()}
            for model in models
        ]
        self._announced = {
            self.columns[places[role]].name.lower()
            for places in self._places
            for role in _ANNOUNCED
            if role in places
        }
        self._converters = [connection.converter(column) for column in self.columns]
        self.quoted_names = [quoted(column.name) for column in self.columns]
        self.rewritten: WeakKeyDictionary[Write, str] = WeakKeyDictionary()
        """What SQLite runs in place of each statement."""

    @staticmethod
    def of(models: Sequence[Model], connection: Connection) -> "Reader":
        notes, key = connection.notes, (Reader, *models)
        found: Reader = notes.get(key) or notes.setdefault(key, Reader(models, connection))
        return found

    def may_be_changed_by(self, write: Write) -> bool:
        return (
            write.verb != "UPDATE"
            or not self._announced.isdisjoint(write.columns_set)
            or any(model.is_generated for model in self.models)
        )

    def tasks_of(self, model: Model, board: Board) -> Callable[[Sequence[Any]], Task]:
        return partial(self._task, self._places[self.models.index(model)], board)

    def _task(self, places: dict[str, int], board: Board, values: Sequence[Any]) -> Task:
        row = {}
        for role, at in places.items():
            value, convert = values[at], self._converters[at]
            if convert is not None:
                value = convert(value)
            for key in self.columns[at].json_path:
                value = field(value, [key])
            row[role] = value
        return board.task(row)

    def _place(self, column: Column) -> int:
        """Compared by name, since SQLAlchemy's `==` of two columns makes an expression."""
        for at, each in enumerate(self.columns):
            if (each.name, *each[2:]) == (column.name, *column[2:]):
                return at
        self.columns.append(column)
        return len(self.columns) - 1
