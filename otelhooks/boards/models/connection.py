"""What we need of an ORM's connection."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from otelhooks.boards.models.model import Column, Model
from otelhooks.boards.rows import Board
from otelhooks.boards.sql import Write

_DEFAULT_SCHEMAS = ("", "public", "main")


class Connection(ABC):
    """Made for one statement. What lasts is in `notes`, and in the journal on `theirs`."""

    watched: ClassVar[dict[str, list[Any]]]

    def __init__(self, theirs: Any, vendor: str, dbapi: Any, notes: dict[object, Any]) -> None:
        self.theirs = theirs
        self.vendor = vendor
        self.dbapi = dbapi
        self.notes = notes
        """Kept for as long as the driver's connection is."""

    @abstractmethod
    def board_of(self, model: Any) -> Board:
        """The model's board in this database."""

    @abstractmethod
    def converter(self, column: Column) -> Callable[[Any], Any] | None:
        """What turns the driver's value into the one that the ORM would give."""

    @abstractmethod
    def is_shared_by_threads(self) -> bool: ...

    def check_table(self, models: Sequence[Model]) -> None:  # noqa: B027
        """Raises `Missing` if the statement's table may only have the same name as theirs."""

    def will_wait(self) -> None:  # noqa: B027
        """Changes have just been put in the journal."""

    def may_get_unseen_sql(self) -> bool:
        """Whether the program is likely to use the driver directly, as to set a tenant's role."""
        return False

    def schema_of(self, declared: str | None) -> str | None:
        return declared

    def can_fetch_many(self) -> bool:
        return hasattr(self.dbapi, "pgconn")

    def fetch_many(self, cursor: Any, sql: str, parameters: list[Any]) -> tuple[list[Any], int]:
        """An `executemany` that gives its rows and their count, and still saves round trips."""
        cursor.executemany(sql, parameters, returning=True)  # It is psycopg's.
        rows = cursor.fetchall()
        while cursor.nextset():
            rows += cursor.fetchall()
        return rows, len(rows)

    def models_written_by(self, write: Write) -> list[Model]:
        return [
            model
            for model in self.watched.get(write.table, ())
            if write.schema in self._spellings(self.schema_of(model.schema))
        ]

    @staticmethod
    def _spellings(schema: str | None) -> tuple[str, ...]:
        name = (schema or "").lower()
        return _DEFAULT_SCHEMAS if name in _DEFAULT_SCHEMAS else (name,)
