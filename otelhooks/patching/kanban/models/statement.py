"""One statement that writes to a watched model, whichever ORM it is of."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, TypeVar

from otelhooks.core.faults import count_drop, warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.patching.engine import Missing
from otelhooks.patching.kanban.changes import Announcement, publish
from otelhooks.patching.kanban.models import drivers
from otelhooks.patching.kanban.models.model import Model
from otelhooks.patching.kanban.tasks import Task

T = TypeVar("T")

MAX_KEYS = 1000
"""The most keys in one query. That is within every database's limit on parameters."""

WAS_UPDATED = "xmax <> 0"
"""In PostgreSQL, true of the rows that an upsert updated, and false of those that it inserted."""

Rows = dict[Any, Task]
"""By primary key."""


class Statement(ABC):
    """An INSERT, UPDATE or DELETE. We lock and read its rows, let it run, and read them again."""

    database_errors: ClassVar[tuple[type[Exception], ...]]

    def __init__(self, model: Model, database: object) -> None:
        self.board = model.board
        self._readable_in, self._database = model.readable_in, database
        self._why_blind = ""

    @abstractmethod
    def connect(self) -> drivers.Connection: ...

    @abstractmethod
    def read_nothing(self) -> object:
        """Run our locking query on no rows, to find out whether we may read the table."""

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
        connection = self._try(self.connect)
        with connection.transaction() if connection else nullcontext() as is_ours:
            before = self._try(self._begin, connection) if connection else None
            result = unwatched() if before is None else self.run()
            after = None if before is None else self._try(self.after, before, result)
            # Taken while the rows are locked, so that several processes' changes sort correctly.
            at = time.time_ns()
        if before is None or after is None:
            self.lose(self._why_blind)
            return result
        pairs = ((before.get(key), after.get(key)) for key in {**before, **after})
        if writes := [(old, new, at) for old, new in pairs if old != new]:
            announce = self.board.deferred(writes)
            publish([announce]) if is_ours else self.at_commit(announce)
        return result

    def may_hold_to(self, rows: Rows, is_delete: bool) -> bool:
        """Whether to restrict the statement to the rows that we locked, in place of its filter.

        A second run of the filter may choose other rows: it may be random, or another process may
        write. The exception is a DELETE under row security. We can lock only the rows that may be
        updated, and more than those may be deleted.
        """
        return len(rows) <= MAX_KEYS and not (is_delete and self._driver.has_row_security())

    def check_count(self, before: Rows, written: object) -> None:
        if isinstance(written, int) and written > len(before):
            self.lose("rows came to match a statement as it ran", written - len(before))

    def without_raced(self, before: Rows, after: Rows, updated: Rows) -> Rows:
        """Drop the rows that another process made after we looked, and that our upsert updated."""
        kept = {key: task for key, task in after.items() if key in before or key not in updated}
        if len(kept) < len(after):
            self.lose("an upsert met a row that had just been made", len(after) - len(kept))
        return kept

    def lose(self, why: str, count: int = 1) -> None:
        source = self.board.source
        warn_once((source, why), "otelhooks: can't tell what changed in %s: %s", source, why)
        count_drop("unreadable", count)

    def _begin(self, connection: drivers.Connection) -> Rows:
        self._driver = connection
        if self._database not in self._readable_in:
            connection.try_out(self.read_nothing, self.database_errors)
            self._readable_in.add(self._database)
        return self.before()

    def _try(self, step: Callable[..., T], *args: Any) -> T | None:
        """Run one of our steps. If it fails, note why we can't see the change, and return None.

        A database's error is raised instead. It is the wait or the deadlock that the statement
        would have met itself, and it may have ended the transaction.
        """
        try:
            return step(*args)
        except self.database_errors:
            raise
        except Exception as error:
            let_through(error)
            self._why_blind = str(error) if isinstance(error, Missing) else type(error).__name__
            return None


def in_batches(keys: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (keys[at : at + MAX_KEYS] for at in range(0, len(keys), MAX_KEYS))
