"""A connection's transaction, as its driver sees it. An ORM's own idea of that may be wrong."""

from collections.abc import Callable
from typing import Any, TypeVar

from otelhooks.core.interrupts import let_through, suppress
from otelhooks.kit.interrupt_safe import always

T = TypeVar("T")


class Driver:
    """A DB-API connection. This class has to guess, and a subclass knows how to ask one driver."""

    def __init__(self, dbapi: Any, native: Any) -> None:
        self.dbapi = dbapi
        """None once the ORM has closed it."""
        self.native = native
        """The driver's own connection. It differs if `dbapi` is a sync adapter for an async one."""

    def is_in_transaction(self) -> bool:
        return getattr(self.native, "autocommit", None) is not True

    def is_in_live_transaction(self) -> bool:
        return self.is_in_transaction() and not self.is_cut_off()

    def may_end_unseen(self) -> bool:
        """Whether a write could be rolled back without our knowing, even by asking afterwards."""
        return getattr(self.native, "autocommit", None) is True

    def has_ignored_a_commit(self) -> bool:
        """In autocommit, some drivers leave a transaction open that raw SQL began."""
        return getattr(self.dbapi, "autocommit", None) is True and self.is_in_transaction()

    def is_cut_off(self) -> bool:
        """Whether the connection was lost. The database may still do what it was last sent."""
        if hasattr(self.native, "is_closed"):
            return bool(self.native.is_closed())
        return bool(getattr(self.native, "closed", False))

    def is_doomed(self) -> bool:
        """Whether a commit would roll back, as it does in PostgreSQL after any error."""
        if not self.is_in_transaction():
            return False
        try:
            self.dbapi.cursor().execute("SELECT 1")
        except Exception as error:
            let_through(error)
            return True
        return False

    def without_aborting(self, read: Callable[[], T]) -> T:
        """Run a read of ours on PostgreSQL, so that its failure aborts no transaction.

        In the program's transaction it gets a savepoint. One that it begins is simply rolled back.
        """
        if not self.is_in_live_transaction():
            return _undoing_a_failure(read, self.dbapi.rollback)
        cursor, made = self.dbapi.cursor(), list[object]()

        def read_in_a_savepoint() -> T:
            made.append(cursor.execute("SAVEPOINT otelhooks"))
            return _undoing_a_failure(read, lambda: cursor.execute("ROLLBACK TO otelhooks"))

        def release() -> None:
            if made:
                made.clear()
                with suppress(Exception):
                    cursor.execute("RELEASE otelhooks")

        return always(read_in_a_savepoint, release)


def _undoing_a_failure(read: Callable[[], T], undo: Callable[[], object]) -> T:
    try:
        return read()
    except Exception as error:
        let_through(error)
        with suppress(Exception):  # The connection may be lost.
            undo()
        raise
