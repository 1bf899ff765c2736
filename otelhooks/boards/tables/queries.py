"""Our own statements on the program's connection, made so that they leave no trace on it."""

import sqlite3
import threading
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from otelhooks.core.interrupts import suppress
from otelhooks.kit.interrupt_safe import always

PREFIX = "otelhooks_tap"
"""The start of the name of everything that we create."""

_asking: set[int] = set()
_numbers = count()


def query(connection: sqlite3.Connection, sql: str, *parameters: Any) -> list[Any]:
    """Run a statement of ours. Rows are plain tuples, whatever factory the program has set."""
    cursor = sqlite3.Cursor(connection)
    thread = threading.get_ident()
    try:
        _asking.add(thread)
        rows = cursor.execute(sql, parameters).fetchall()
        _asking.discard(thread)
    except BaseException as error:
        with suppress(sqlite3.Error):
            if isinstance(error, sqlite3.Error):  # Or `sqlite3` may raise our error again, later.
                cursor.execute("SELECT 1").fetchall()
            cursor.close()  # A read that was interrupted would keep its lock.
        _asking.discard(thread)
        raise
    return rows


def texts(connection: sqlite3.Connection, sql: str, *parameters: Any) -> list[Any]:
    """The same, for rows that hold text. It need not be UTF-8."""

    def decoding() -> list[Any]:
        connection.text_factory = _decode
        return query(connection, sql, *parameters)

    return always(decoding, partial(setattr, connection, "text_factory", connection.text_factory))


def is_ours(trigger: str | None) -> bool:
    """Whether the statement being authorised is ours, or is in one of our triggers."""
    return threading.get_ident() in _asking or (trigger or "").startswith(PREFIX)


def without_waiting(connection: sqlite3.Connection, call: Callable[[], object]) -> None:
    def impatiently() -> None:
        query(connection, "PRAGMA busy_timeout = 0")
        call()

    ((milliseconds,),) = query(connection, "PRAGMA busy_timeout")
    always(impatiently, partial(query, connection, f"PRAGMA busy_timeout = {milliseconds}"))


def look_for(connection: sqlite3.Connection, table: str, column: str = "1") -> None:
    """Raise if either is missing. The number keeps `sqlite3` from reusing an old answer."""
    query(connection, f"EXPLAIN SELECT {next(_numbers)}, {column} FROM main.{quoted(table)}")


def prepare(connection: sqlite3.Connection, sql: str) -> None:
    """Read the schema if the program's statement needs it, and wait for that as it would.

    Only a lock's error is raised. The statement itself is about to meet any other.
    """
    try:
        query(connection, f"EXPLAIN {sql}")
    except sqlite3.Error as error:
        if is_locked(error):
            raise


def reopen(connection: sqlite3.Connection, statements: list[str]) -> None:
    """Open a transaction as these did. It takes one call, which an interrupt can't cut in two."""
    thread = threading.get_ident()

    def replay() -> None:
        _asking.add(thread)
        # Each may end in an open comment, of either kind.
        sqlite3.Cursor(connection).executescript("\n/**/;".join(statements))

    if not connection.in_transaction:
        always(replay, partial(_asking.discard, thread))


def is_locked(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def is_reading(connection: sqlite3.Connection) -> bool:
    """Whether a statement is unfinished. SQLite then refuses to replace a function."""
    with suppress(sqlite3.OperationalError):
        for _ in range(2):
            connection.create_function(f"{PREFIX}_is_idle", 0, int)
        return False
    return True


def has_own_temporaries(connection: sqlite3.Connection) -> bool:
    others = "SELECT 1 FROM temp.sqlite_master WHERE name NOT GLOB 'otelhooks_*'"
    return bool(query(connection, others))


def quoted(name: str) -> str:
    """Quote with backticks. SQLite reads double quotes as a string if there is no such column."""
    return "`" + name.replace("`", "``") + "`"


def _decode(raw: bytes) -> str:
    return raw.decode(errors="replace")
