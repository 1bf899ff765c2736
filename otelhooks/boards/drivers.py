"""Transactions, as the drivers below an ORM see them. The ORM's own idea may be wrong."""

from typing import Any

from otelhooks.core.interrupts import let_through

_IDLE, _FAILED = 0, 3  # libpq's transaction statuses.


def driver_of(dbapi: Any) -> Any:
    """SQLAlchemy wraps an async driver's connection in a sync one."""
    return getattr(dbapi, "driver_connection", dbapi)


def is_in_transaction(dbapi: Any) -> bool:
    driver = driver_of(dbapi)
    try:
        if hasattr(driver, "in_transaction"):  # SQLite.
            return bool(driver.in_transaction)
        if libpq := getattr(driver, "pgconn", None) or getattr(driver, "info", None):  # psycopg.
            return bool(libpq.transaction_status != _IDLE)
        if hasattr(driver, "is_in_transaction"):  # asyncpg.
            return bool(driver.is_in_transaction())
    except Exception as error:  # It is closed.
        let_through(error)
        return False
    return getattr(driver, "autocommit", None) is not True


def may_end_unseen(dbapi: Any) -> bool:
    """Whether a write could be rolled back without our knowing, even by asking afterwards."""
    driver = driver_of(dbapi)
    if hasattr(driver, "pgconn"):  # In psycopg's own `pipeline` or `transaction`.
        return bool(driver.pgconn.pipeline_status or driver._num_transactions)
    can_be_asked = any(hasattr(driver, n) for n in ("in_transaction", "info", "is_in_transaction"))
    return not can_be_asked and getattr(driver, "autocommit", None) is True


def has_ignored_a_commit(dbapi: Any) -> bool:
    """In autocommit, some drivers leave a transaction open that raw SQL began."""
    return getattr(dbapi, "autocommit", None) is True and is_in_transaction(dbapi)


def is_cut_off(dbapi: Any) -> bool:
    """Whether the connection was lost. The database may still carry out what it was last sent."""
    driver = driver_of(dbapi)
    return bool(
        driver.is_closed() if hasattr(driver, "is_closed") else getattr(driver, "closed", 0)
    )


def is_doomed(dbapi: Any) -> bool:
    """Whether a commit would roll back, as it does in PostgreSQL after any error."""
    driver = driver_of(dbapi)
    if not is_in_transaction(dbapi) or hasattr(driver, "in_transaction"):
        return False
    if hasattr(driver, "info"):
        return bool(driver.info.transaction_status == _FAILED)
    try:
        dbapi.cursor().execute("SELECT 1")
    except Exception as error:
        let_through(error)
        return True
    return False
