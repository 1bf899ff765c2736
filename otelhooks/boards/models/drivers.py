"""Transactions, as the drivers below an ORM see them. The ORM's own idea may be wrong."""

from collections.abc import Callable
from typing import Any

from otelhooks.core.interrupts import let_through, suppress
from otelhooks.patching.clean_up import always, cuts_short
from otelhooks.patching.engine import Missing

_IDLE, _FAILED = 0, 3  # libpq's transaction statuses.


class Connection:
    """What we need of an ORM's connection, to hold a table's rows still around one statement."""

    def __init__(
        self, vendor: str, dbapi: Any, execute: Callable[[str], object], table: str, key: str
    ) -> None:
        """`table` and its primary `key` are quoted."""
        if vendor not in ("sqlite", "postgresql"):
            raise Missing(f"its database is {vendor}, and we know only SQLite and PostgreSQL")
        self._is_sqlite = vendor == "sqlite"
        self._dbapi = dbapi
        self._execute = execute
        self._table = table
        self._write_nothing = f"UPDATE {table} SET {key} = {key} WHERE 0"
        self.is_ours = False
        """Whether the transaction is one that we began, in autocommit."""
        self.has_committed = False
        self.was_refused = False
        """Whether the database refused our COMMIT."""
        self._is_open = False

    def begin(self) -> None:
        """Hold a transaction until `commit` or `close`. In autocommit we begin one.

        SQLite can't lock rows, and fails at once if a reader turns writer while another writes. So
        we first wait for the write lock, as the statement itself would have.
        """
        if self._commits_at_once():
            self.is_ours = self._is_open = True
            self._execute("BEGIN IMMEDIATE" if self._is_sqlite else "BEGIN")
        elif self._is_sqlite:
            self._execute(self._write_nothing)

    def commit(self, execute: Callable[[str], object] | None = None) -> None:
        """Commit, if the transaction is ours and is still open."""
        if not self._is_open or self.was_refused or not is_in_transaction(self._dbapi):
            return
        try:
            (execute or self._execute)("COMMIT")
        except Exception as error:
            if self.has_committed and not cuts_short(error):
                return  # `make_way` has just done it.
            self.was_refused = not cuts_short(error)
            raise
        self.has_committed, self._is_open = True, False

    def make_way(self) -> None:
        """Commit at once, since a signal handler is about to begin a transaction of its own."""
        self.commit(lambda sql: self._dbapi.cursor().execute(sql))  # Our cursor may be in use.

    def close(self) -> None:
        """End our transaction after an error too. Autocommit would keep what was done."""
        if self._is_open:
            with suppress(Exception):
                self.commit()
            with suppress(Exception):
                if self._is_open and is_in_transaction(self._dbapi):
                    self._execute("ROLLBACK")
            self._is_open = False

    def try_out(self, read: Callable[[], object], errors: tuple[type[Exception], ...]) -> None:
        """Raises `Missing` if we may not read the table, and leaves the transaction unharmed."""
        savepoints: dict[str, object] = {}  # Noted on the line that makes or releases one.

        def read_in_a_savepoint() -> None:
            savepoints["otelhooks"] = self._execute("SAVEPOINT otelhooks")
            try:
                read()
            except errors as error:
                self._execute("ROLLBACK TO otelhooks")
                raise Missing(f"reading it failed: {str(error).splitlines()[0]}") from None

        def release() -> None:
            if savepoints and is_in_transaction(self._dbapi):
                self._execute(f"RELEASE {savepoints.popitem()[0]}")

        always(read_in_a_savepoint, release)

    def has_row_security(self) -> bool:
        if self._is_sqlite:
            return False
        cursor, name = self._dbapi.cursor(), self._table.replace("'", "''")
        cursor.execute(f"SELECT row_security_active('{name}')")
        return bool(cursor.fetchone()[0])

    def _commits_at_once(self) -> bool:
        dbapi = self._dbapi
        is_set = getattr(dbapi, "autocommit", None) is True
        is_set = is_set or (self._is_sqlite and dbapi.isolation_level is None)
        return is_set and not is_in_transaction(dbapi)


def is_in_transaction(dbapi: Any) -> bool:
    driver = _driver(dbapi)
    if hasattr(driver, "info"):  # psycopg.
        return bool(driver.info.transaction_status != _IDLE)
    if hasattr(driver, "is_in_transaction"):  # asyncpg.
        return bool(driver.is_in_transaction())
    return bool(getattr(driver, "in_transaction", True))


def can_commit(dbapi: Any) -> bool:
    """Whether a commit would really commit.

    If the database or raw SQL has rolled back already, a commit succeeds but does nothing.
    PostgreSQL rolls back after any error in the transaction.
    """
    driver = _driver(dbapi)
    if not is_in_transaction(dbapi):
        return False
    if hasattr(driver, "info"):
        return bool(driver.info.transaction_status != _FAILED)
    if hasattr(driver, "in_transaction"):  # SQLite.
        return True
    try:
        dbapi.cursor().execute("SELECT 1")
    except Exception as fault:
        let_through(fault)
        return False
    return True


def _driver(dbapi: Any) -> Any:
    """SQLAlchemy wraps an async driver's connection in a sync one."""
    return getattr(dbapi, "driver_connection", dbapi)
