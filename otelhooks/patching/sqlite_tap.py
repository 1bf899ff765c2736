"""Hears every change to a SQLite table of tasks, from inside the transaction that makes it.

Temporary triggers belong to one connection and leave nothing in the file. They see the true old
and new row under the write lock, which reading before and after can't when writers race.
"""

import sqlite3
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

Row = dict[str, Any]


class RowChange(NamedTuple):
    old: Row | None
    new: Row | None
    at: int


def tap(connection: sqlite3.Connection, table: str, columns: Sequence[str]) -> list[RowChange]:
    """Return a list that fills as `connection` writes. The caller empties it on a rollback."""
    changes: list[RowChange] = []

    def heard(*values: Any) -> None:
        old, new = values[: len(columns)], values[len(columns) :]
        rows = (None if r[0] is None else dict(zip(columns, r, strict=True)) for r in (old, new))
        changes.append(RowChange(next(rows), next(rows), time.time_ns()))

    present = {row[1] for row in connection.execute(f"PRAGMA main.table_info({table})")}
    if columns[0] not in present:
        return changes  # The schema is still being created.

    def row(name: str | None) -> str:
        return ", ".join(f"{name}.{c}" if name and c in present else "NULL" for c in columns)

    connection.create_function("otelhooks_heard", -1, heard)
    for verb, old, new in (
        ("INSERT", None, "NEW"),
        ("UPDATE", "OLD", "NEW"),
        ("DELETE", "OLD", None),
    ):
        connection.execute(
            f"CREATE TEMP TRIGGER IF NOT EXISTS otelhooks_{table}_{verb} "
            f"AFTER {verb} ON main.{table} "
            f"BEGIN SELECT otelhooks_heard({row(old)}, {row(new)}); END"
        )
    return changes
