"""The database drivers that can say whether they are in a transaction."""

from typing import Any

from otelhooks.boards.driver import Driver
from otelhooks.core.interrupts import let_through

_IDLE, _FAILED = 0, 3  # libpq's transaction statuses.


def driver_of(dbapi: Any) -> Driver:
    """We go by attributes and not by class, since a tracer may have put a proxy around it."""
    native = getattr(dbapi, "driver_connection", dbapi)  # SQLAlchemy adapts an async driver.
    try:
        is_sqlite = hasattr(native, "in_transaction")
    except Exception as error:  # It has that attribute, but is closed.
        let_through(error)
        is_sqlite = True
    if is_sqlite:
        return SQLite(dbapi, native)
    if hasattr(native, "pgconn"):
        return Psycopg(dbapi, native)
    if hasattr(native, "info"):
        return Psycopg2(dbapi, native)
    if hasattr(native, "is_in_transaction"):
        return Asyncpg(dbapi, native)
    return Driver(dbapi, native)


class _KnownDriver(Driver):
    def is_in_transaction(self) -> bool:
        try:
            return bool(self._ask_if_in_transaction())
        except Exception as error:  # It is closed.
            let_through(error)
            return False

    def _ask_if_in_transaction(self) -> object:
        raise NotImplementedError

    def may_end_unseen(self) -> bool:
        return False


class SQLite(_KnownDriver):
    """sqlite3, aiosqlite or apsw."""

    def _ask_if_in_transaction(self) -> object:
        return self.native.in_transaction

    def is_doomed(self) -> bool:
        return False


class Asyncpg(_KnownDriver):
    def _ask_if_in_transaction(self) -> object:
        return self.native.is_in_transaction()


class Psycopg2(_KnownDriver):
    def _ask_if_in_transaction(self) -> object:
        return self.native.info.transaction_status != _IDLE

    def is_doomed(self) -> bool:
        return self.is_in_transaction() and self.native.info.transaction_status == _FAILED


class Psycopg(_KnownDriver):
    def _ask_if_in_transaction(self) -> object:
        return self.native.pgconn.transaction_status != _IDLE

    def is_doomed(self) -> bool:
        return bool(self.native.pgconn.transaction_status == _FAILED)

    def may_end_unseen(self) -> bool:
        """It may in psycopg's own `pipeline` or `transaction`."""
        return bool(self.native.pgconn.pipeline_status or self.native._num_transactions)

    @staticmethod
    def fetch_many(cursor: Any, sql: str, parameters: list[Any]) -> tuple[list[Any], int]:
        cursor.executemany(sql, parameters, returning=True)
        rows = cursor.fetchall()
        while cursor.nextset():
            rows += cursor.fetchall()
        return rows, len(rows)
