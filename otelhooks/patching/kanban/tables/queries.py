"""Our own statements on the program's connection, made so that they leave no trace on it."""

import sqlite3
import threading
from typing import Any

from otelhooks.core.blocks import Steps, block
from otelhooks.core.interrupts import suppress

PREFIX = "otelhooks_tap"
"""The start of the name of everything that we create."""

_asking: set[int] = set()


def query(connection: sqlite3.Connection, sql: str, *parameters: Any) -> list[Any]:
    """Run a statement of ours. Rows are plain tuples, whatever factory the program has set."""
    cursor = sqlite3.Cursor(connection)
    _asking.add(threading.get_ident())
    try:
        return cursor.execute(sql, parameters).fetchall()
    except sqlite3.Error:
        with suppress(sqlite3.Error):
            cursor.execute("SELECT 1").fetchall()  # Or `sqlite3` may raise our error again, later.
        raise
    finally:
        _asking.discard(threading.get_ident())


def texts(connection: sqlite3.Connection, sql: str, *parameters: Any) -> list[Any]:
    """The same, for rows that hold text. It need not be UTF-8."""
    theirs, connection.text_factory = connection.text_factory, _decode
    try:
        return query(connection, sql, *parameters)
    finally:
        connection.text_factory = theirs


def is_ours(trigger: str | None) -> bool:
    """Whether the statement being authorised is ours, or is in one of our triggers."""
    return threading.get_ident() in _asking or (trigger or "").startswith(PREFIX)


@block
def without_waiting(connection: sqlite3.Connection) -> Steps[None]:
    ((milliseconds,),) = query(connection, "PRAGMA busy_timeout")
    query(connection, "PRAGMA busy_timeout = 0")
    yield
    query(connection, f"PRAGMA busy_timeout = {milliseconds}")


def quoted(name: str) -> str:
    """Quote with backticks. SQLite reads double quotes as a string if there is no such column."""
    return "`" + name.replace("`", "``") + "`"


def _decode(raw: bytes) -> str:
    return raw.decode(errors="replace")
