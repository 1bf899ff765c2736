"""What an ORM's integration fills in: a watched model, and the connection that writes to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from otelhooks.boards.driver import Driver
from otelhooks.boards.rows import Board
from otelhooks.boards.sql import Write, quoted
from otelhooks.core.faults import count_drop, warn_once
from otelhooks.patching.engine import Patch

_DEFAULT_SCHEMAS = ("", "public", "main")


class Hop(NamedTuple):
    """From a foreign key, to the `column` of the row of `table` that has that `key`."""

    schema: str | None
    table: str
    key: str
    column: str


class Column(NamedTuple):
    """Where one field of a task is, by the database's names."""

    name: str
    source: Any
    """The ORM's field or column that the value comes from, in the end."""
    hops: tuple[Hop, ...] = ()
    json_path: tuple[str, ...] = ()
    is_status: bool = False

    def read_from(self, own_value: str, schema_of: Callable[[str | None], str | None]) -> str:
        """SQL for the value, given SQL for the value in the model's own table."""
        sql = own_value
        for at, hop in enumerate(self.hops):
            row = f"otelhooks_related_{at}"
            table = ".".join(map(quoted, filter(None, (schema_of(hop.schema), hop.table))))
            link = f"{row}.{quoted(hop.key)} = {sql}"
            sql = f"(SELECT {row}.{quoted(hop.column)} FROM {table} AS {row} WHERE {link} LIMIT 1)"
        return sql


class Model(ABC):
    """A model under one rule. Its constructor raises `Missing` if the rule doesn't fit."""

    watched: ClassVar[dict[str, list[Any]]]
    """One ORM's watched models, by their table's name in lower case."""

    schema: str | None
    table: str
    key: Column
    fields: dict[str, str]
    """The ORM's name for each field of a `Task` that the model has."""
    is_generated: bool
    """Whether the database works out the id, the status or the assignee from other columns."""

    @abstractmethod
    def __init__(self, cls: Any, board: Board) -> None:
        self.board = board

    @staticmethod
    @abstractmethod
    def hear_statements() -> None:
        """Patch the ORM, once for all its models."""

    @abstractmethod
    def is_relation(self, name: str) -> bool: ...

    @abstractmethod
    def find_columns(self) -> dict[str, Column]:
        """Where each of `fields` is. This waits for a write, as related models may come later."""

    def watch(self, patch: Patch) -> None:
        self.hear_statements()
        self._patch = patch
        same_table = self.watched.setdefault(self.table.lower(), [])
        same_table.append(self)
        patch.undos.add(lambda: same_table.remove(self))
        patch.report.if_silent = "no commit changed a task through the ORM"
        for role, name in self.fields.items():
            is_key = role == "status" and self.is_relation(name)
            advice = "a foreign key: for words in place of keys, make status_field dotted"
            patch.report.note(name, f"the {role}", advice if is_key else "")

    def lose(self, why: str, count: int = 1) -> None:
        """Rows were written, and we can't tell what became of their tasks."""
        source, self._patch.report.if_silent = self.board.source, why
        warn_once((source, why), "otelhooks: can't tell what changed in %s: %s", source, why)
        count_drop("unreadable", count)


class OrmConnection(ABC):
    """Our view of the ORM's connection, `theirs`, for the length of one statement.

    What must last longer is in `notes`, or in the journal on `theirs`.
    """

    watched: ClassVar[dict[str, list[Any]]]

    def __init__(self, theirs: Any, vendor: str, driver: Driver, notes: dict[object, Any]) -> None:
        self.theirs = theirs
        self.vendor = vendor
        self.driver = driver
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

    @abstractmethod
    def can_fetch_many(self) -> bool: ...

    @abstractmethod
    def fetch_many(self, cursor: Any, sql: str, parameters: list[Any]) -> tuple[list[Any], int]:
        """An `executemany` that gives its rows and their count, and still saves round trips."""

    def check_table(self, models: Sequence[Model]) -> None:  # noqa: B027
        """Raises `Missing` if the statement's table may only have the same name as theirs."""

    def will_wait(self) -> None:  # noqa: B027
        """Changes have just been put in the journal."""

    def may_get_unseen_sql(self) -> bool:
        """Whether the program is likely to use the driver directly, as to set a tenant's role."""
        return False

    def schema_of(self, declared: str | None) -> str | None:
        return declared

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
