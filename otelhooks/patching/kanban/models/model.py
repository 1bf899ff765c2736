"""What the ORMs have in common: a watched model, and a statement that writes to it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from otelhooks.core.faults import count_drop, warn_once
from otelhooks.patching.engine import Missing, Patch
from otelhooks.patching.kanban.changes import Announcement, publish
from otelhooks.patching.kanban.models import drivers
from otelhooks.patching.kanban.rows import Board, Write
from otelhooks.patching.kanban.tasks import Task

MAX_KEYS = 1000
"""In one query, for every database's limit on parameters."""

Rows = dict[Any, Task]
"""By primary key."""


class Model(ABC):
    """A model under one rule. Its constructor raises `Missing` if the rule doesn't fit."""

    watched: ClassVar[dict[object, list[Any]]] = {}
    """By whatever the ORM's statements know their table by."""

    table: Any
    columns: dict[str, str]

    @abstractmethod
    def __init__(self, cls: Any, board: Board) -> None:
        self.board = board

    @abstractmethod
    def hear_statements(self) -> None:
        """Patch the ORM, once for all its models."""

    @abstractmethod
    def is_relation(self, name: str) -> bool: ...

    def watch(self, patch: Patch) -> None:
        self.hear_statements()
        self.watched.setdefault(self.table, []).append(self)
        patch._undo.append(lambda: self.watched[self.table].remove(self))
        patch._if_silent = "no commit changed a task through the ORM"
        for role, column in self.columns.items():
            is_key = role == "status" and self.is_relation(column)
            advice = "a foreign key: for words in place of keys, make status_field dotted"
            patch._findings[column] = f"the {role}", advice if is_key else ""


class Statement(ABC):
    """One INSERT, UPDATE or DELETE. We lock and read its rows, let it run, and read them again."""

    database_errors: ClassVar[tuple[type[Exception], ...]]

    def __init__(self, board: Board) -> None:
        self.board = board

    @abstractmethod
    def connect(self) -> drivers.Connection: ...

    @abstractmethod
    def before(self) -> Rows:
        """The rows that it will write, locked. Raises `Missing` if they can't be told."""

    @abstractmethod
    def run(self) -> Any: ...

    @abstractmethod
    def after(self, before: Rows, result: Any) -> Rows: ...

    @abstractmethod
    def at_commit(self, announce: Announcement) -> None: ...

    def watch(self, unwatched: Callable[[], Any]) -> Any:
        """A database's error in our reads is raised: it is the wait or the deadlock that the
        statement would have met, and it may have ended the transaction.
        """
        try:
            connection = self.connect()
        except self.database_errors:
            raise
        except Exception as error:
            return self._without_us(unwatched, error)
        with connection.transaction() as is_ours:
            try:
                before = self.before()
            except self.database_errors:
                raise
            except Exception as error:
                return self._without_us(unwatched, error)
            result = self.run()
            writes = self._writes(before, result)
        if writes and is_ours:
            publish([self.board.deferred(writes)])
        elif writes:
            self.at_commit(self.board.deferred(writes))
        return result

    def check_count(self, before: Rows, written: object) -> None:
        if isinstance(written, int) and written > len(before):
            self._lose(Missing("rows came to match a statement as it ran"), written - len(before))

    def _writes(self, before: Rows, result: Any) -> list[Write]:
        try:
            after = self.after(before, result)
        except self.database_errors:
            raise
        except Exception as error:
            self._lose(error)
            return []
        at = time.time_ns()  # The rows are still locked, so this orders changes across processes.
        pairs = ((before.get(key), after.get(key)) for key in {**before, **after})
        return [(old, new, at) for old, new in pairs if old != new]

    def _without_us(self, unwatched: Callable[[], Any], error: Exception) -> Any:
        result = unwatched()  # If the statement itself is wrong, this says so.
        self._lose(error)
        return result

    def _lose(self, error: Exception, count: int = 1) -> None:
        source = self.board.source
        why = str(error) if isinstance(error, Missing) else type(error).__name__
        warn_once((source, why), "otelhooks: can't tell what changed in %s: %s", source, why)
        count_drop("unreadable", count)


def in_batches(keys: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (keys[at : at + MAX_KEYS] for at in range(0, len(keys), MAX_KEYS))
