"""A script that makes the table and then fills it must be run in steps, to tap it in between."""

import re
import sqlite3
from collections.abc import Iterator

_SCHEMA = re.compile(r"\b(create|alter|drop|pragma)\s", re.IGNORECASE)


def changes_the_schema(script: object) -> bool:
    return isinstance(script, str) and "\0" not in script and _SCHEMA.search(script) is not None


def run_in_steps(connection: sqlite3.Connection, cursor: sqlite3.Cursor, script: str) -> None:
    """As in any script, `sqlite3` must begin no transaction of its own."""
    is_implicit = getattr(connection, "autocommit", None) not in (True, False)
    level = connection.isolation_level if is_implicit else None
    if level is not None:
        connection.isolation_level = None
    try:
        for statement in _statements(script):
            cursor.execute(statement).fetchall()
    finally:
        if level is not None:
            connection.isolation_level = level


def _statements(script: str) -> Iterator[str]:
    start = 0
    for semicolon in re.finditer(";", script):
        if sqlite3.complete_statement(statement := script[start : semicolon.end()]):
            start = semicolon.end()
            yield statement
    yield script[start:]
