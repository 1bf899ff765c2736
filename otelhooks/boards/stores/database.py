"""What a call to a store needs of the libraries that the store may write through."""

from collections.abc import Callable
from typing import Any

from otelhooks.boards.driver import Driver
from otelhooks.boards.sql import controls_the_transaction, only_reads
from otelhooks.kit.announcements import Announcement


class Database:
    """One library's part in one call. These defaults are right if the call doesn't use it."""

    async def before_our_read(self) -> None:
        """Raises `Missing` if we can't read truly and without harm."""

    async def after_our_read(self) -> None:
        """Leave the program's transactions as our read found them."""

    def end(self) -> None:
        """The call is over, maybe in the middle of a read. This may be run again."""

    def is_doomed(self) -> bool:
        """Whether all that the call has changed is about to be rolled back."""
        return False

    def is_deleted(self, task_id: object, record: object) -> bool:
        """Whether a record that the getter returned only waits to be deleted."""
        return False

    def may_hide_a_change(self) -> bool:
        """Whether the call has made a change that the getter may be unable to see yet."""
        return False

    def hold(self, task_id: object, announcement: Announcement) -> bool:
        """If the call's changes are not committed yet, keep this until they are, and say so."""
        return False

    def hold_unsaved(self, announce: Callable[[object], list[Announcement]]) -> bool:
        """The same for new tasks that have no row yet. Each is given to `announce` once it has."""
        return False


class PostgreSQLReads:
    """Runs the statements of our read inside an ORM's transaction, and leaves that as it was.

    The driver begins the transaction only at its first statement, which may be ours. PostgreSQL
    takes a SET TRANSACTION only before the first query, so we then commit what we have begun.
    """

    def __init__(self) -> None:
        self._commits: list[Callable[[], object]] = []
        """One for each transaction that our read has begun, as long as it has only read."""

    def run(
        self, driver: Driver, sql: str, read: Callable[[], Any], commit: Callable[[], object]
    ) -> Any:
        if not only_reads(sql):
            self._commits.clear()
        elif not driver.is_in_transaction():
            self._commits.append(commit)
        return read() if controls_the_transaction(sql) else driver.without_aborting(read)

    def end(self) -> None:
        """The driver begins again at the program's next statement."""
        while self._commits:
            self._commits.pop()()
