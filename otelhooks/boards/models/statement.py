"""One statement that writes to a watched model, whichever ORM it is of."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, ClassVar, TypeVar

from otelhooks.boards.changes import publish
from otelhooks.boards.models import drivers
from otelhooks.boards.models.model import Model
from otelhooks.boards.tasks import Task
from otelhooks.core.faults import count_drop, warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.patching.clean_up import always, cuts_short, with_value
from otelhooks.patching.engine import Missing
from otelhooks.patching.in_order import Announcement, lost_to_an_interrupt

T = TypeVar("T")

MAX_KEYS = 1000
"""The most keys in one query. That is within every database's limit on parameters."""

WAS_UPDATED = "xmax <> 0"
"""In PostgreSQL, true of the rows that an upsert updated, and false of those that it inserted."""

Rows = dict[Any, Task]
"""By primary key."""

under_way: ContextVar["Statement | None"] = ContextVar("otelhooks.statement", default=None)
"""The statement that we are watching. A signal handler or a finalizer may make another."""


class Statement(ABC):
    """An INSERT, UPDATE or DELETE. We lock and read its rows, let it run, and read them again."""

    database_errors: ClassVar[tuple[type[Exception], ...]]

    def __init__(self, model: Model, database: object) -> None:
        self.board = model.board
        self._readable_in, self._database = model.readable_in, database
        self._why_blind = ""
        self.driver: drivers.Connection | None = None
        self._found: Announcement | None = None
        self._is_unread = False
        """Whether it may have written rows that we have yet to read."""
        self._overtaken: set[Any] = set()
        """The keys of rows that another statement changed in the middle of this one."""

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
        compare = partial(self._compare, unwatched, under_way.get())
        return always(partial(with_value, under_way, self, compare), self._finish)

    def _compare(self, unwatched: Callable[[], Any], outer: "Statement | None") -> Any:
        driver = self.driver = self._try(self.connect)
        if driver is not None:
            driver.begin()
        before = self._try(self._begin, driver) if driver else None
        try:
            self._is_unread = True
            result = unwatched() if before is None else self.run()
        except Exception as error:
            self._is_unread = cuts_short(error)
            raise
        after = None if before is None else self._try(self.after, before, result)
        if before is not None and after is not None:
            self._note_changes(before, after, outer)
        if driver is not None:
            driver.commit()
        if after is None:
            self.lose(self._why_blind)
        self._is_unread = False
        return result

    def _note_changes(self, before: Rows, after: Rows, outer: "Statement | None") -> None:
        # Taken while the rows are locked, so that several processes' changes sort correctly.
        at = time.time_ns()
        changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
        if outer is not None and outer.board is self.board:
            outer._overtaken.update(changed)
        if unclear := self._overtaken & {*before, *after}:
            self.lose("a row was written twice at once, as by a signal handler", len(unclear))
        writes = [(before.get(key), after.get(key), at) for key in changed if key not in unclear]
        self._found, self._is_unread = self.board.deferred(writes), False

    def _finish(self) -> None:
        """End our transaction, and hand on what we found. This may be run again."""
        if (driver := self.driver) is None:
            return
        driver.close()
        if self._is_unread:
            self._found, self._is_unread = lost_to_an_interrupt(), False
        if self._found:
            if not driver.is_ours:
                self.at_commit(self._found)
            elif driver.has_committed:
                publish([self._found])
            elif not driver.was_refused:
                self._found.drop()
        self._found = None

    def may_hold_to(self, rows: Rows, is_delete: bool) -> bool:
        """Whether to restrict the statement to the rows that we locked, in place of its filter.

        A second run of the filter may choose other rows: it may be random, or another process may
        write. The exception is a DELETE under row security. We can lock only the rows that may be
        updated, and more than those may be deleted.
        """
        return len(rows) <= MAX_KEYS and not (
            is_delete and self.driver and self.driver.has_row_security()
        )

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
