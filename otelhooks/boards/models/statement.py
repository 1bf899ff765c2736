"""One write to a watched table: what we add so that it returns its rows, and reading those."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.boards.changes import Task
from otelhooks.boards.models.model import Column, Model, OrmConnection
from otelhooks.boards.rows import Board, RowChange, Values
from otelhooks.boards.sql import Write, quoted
from otelhooks.core.faults import contained
from otelhooks.kit.announcements import Announcement, report_dropped
from otelhooks.patching.introspect import field

_ANNOUNCED = ("id", "status", "assignee")
"""The fields whose change fires an event."""


class RowReader:
    """Reads the tasks of the models that share a table, on one connection."""

    def __init__(self, models: Sequence[Model], connection: OrmConnection) -> None:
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
    def of(models: Sequence[Model], connection: OrmConnection) -> "RowReader":
        notes, key = connection.notes, (RowReader, *models)
        found: RowReader = notes.get(key) or notes.setdefault(key, RowReader(models, connection))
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


class Statement(ABC):
    """A subclass knows one database. Its constructor raises `Missing` if it could do harm."""

    sql: str
    """What to run in place of the program's statement."""
    width: int
    """How many columns of each returned row are ours. They are the last ones."""

    def __init__(self, write: Write, reader: RowReader, connection: OrmConnection) -> None:
        self.write, self.reader, self.connection = write, reader, connection
        self.key = reader.columns[0].name
        self.is_by_key = write.filter_column == self.key.lower()
        self.started = time.time_ns()
        self.unread = 0
        """How many rows it wrote beyond those that we fetched."""

    @abstractmethod
    def run(self, cursor: Any, *parameters: Any, **options: Any) -> tuple[list[Any], int]:
        """Returns the rows, and the count that the program's own statement would have given."""

    @abstractmethod
    def undo_if_refused(self, error: Exception) -> bool:
        """Whether it may be our part that failed, and the statement can still run without it."""

    @abstractmethod
    def written(self, rows: Iterable[Values]) -> Iterator[RowChange]:
        """From our columns of each row. It calls `lose` for a row that it isn't sure of."""

    def lose(self, why: str, count: int = 1) -> None:
        for model in self.reader.models:
            model.lose(why, count)

    @contained
    def announcements(self, rows: list[Any]) -> list[Announcement]:
        reader = self.reader
        if self.unread:
            report_dropped("too_many", self.unread)
        ours = (row[-self.width :] for row in rows)
        changed = [each for each in self.written(ours) if each[0] != each[1]]
        found = []
        for model in reader.models if changed else ():
            board = self.connection.board_of(model)
            found.append(board.deferred(changed, reader.tasks_of(model, board)))
        return found

    def _typed(self, name: str, value: str) -> str:
        return value

    def _values_in(self, row: str) -> list[str]:
        return self._values(f"{row}.".__add__)

    def _values(self, own_value: Callable[[str], str]) -> list[str]:
        """SQL for each of the reader's columns, given SQL for a quoted name's value in the row."""
        return [
            column.read_from(own_value(name), self.connection.schema_of)
            if column.hops
            else self._typed(column.name, own_value(name))
            for column, name in zip(self.reader.columns, self.reader.quoted_names, strict=True)
        ]

    def _returning(self, body: str, values: list[str]) -> str:
        self.width = len(values)
        return f"{body}{',' if self.write.returning else ' RETURNING'} {_named(*values)}"


@lru_cache(maxsize=256)
def _named(*values: str) -> str:
    return ", ".join(f"{value} AS otelhooks_{at}" for at, value in enumerate(values))
