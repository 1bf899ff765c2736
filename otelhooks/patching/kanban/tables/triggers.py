"""The SQL of a tap: a temporary log, and the temporary triggers that fill it.

The log is part of the program's transaction, so SQLite itself undoes it with a statement that
fails, a savepoint or a rollback. Nothing here locks the program's file: in its open transaction, a
read of ours could make its next write fail where it would have waited.
"""

from collections.abc import Callable, Mapping
from typing import Any

ROLES = ("id", "status", "assignee", "board", "title")
FOUND, INSERT, UPDATE, DELETE = range(4)
"""The kinds of entry. `OR REPLACE` fires no trigger for the row that goes, so we log it first."""

Query = Callable[[str], list[Any]]


def columns_of(query: Query, name: str, table: str) -> list[str]:
    """Through a view, since `PRAGMA table_info` of the table itself would take a lock."""
    query(f"CREATE TEMP VIEW {name}_view AS SELECT * FROM main.{quoted(table)}")
    try:
        return [row[1] for row in query(f"PRAGMA temp.table_info({name}_view)")]
    finally:
        query(f"DROP VIEW temp.{name}_view")


def create_log(query: Query, name: str) -> None:
    columns = ", ".join(f"{when}_{role}" for when in ("old", "new") for role in ROLES)
    query(f"CREATE TEMP TABLE {name} (kind, at, {columns})")


def create(query: Query, name: str, table: str, columns: Mapping[str, str], clock: str) -> None:
    def row(of: str | None) -> str:
        return ", ".join(
            f"{of}.{quoted(columns[role])}" if of and role in columns else "NULL" for role in ROLES
        )

    def trigger(kind: int, on: str, old: str | None, new: str | None, rest: str = "") -> None:
        log = f"INSERT INTO {name} SELECT {kind}, {clock}, {row(old)}, {row(new)} {rest}"
        query(f"CREATE TEMP TRIGGER {name}_{kind} {on} ON main.{quoted(table)} BEGIN {log}; END")

    key = quoted(columns["id"])
    watched = [quoted(columns[role]) for role in ROLES[:3] if role in columns]
    differs = " OR ".join(f"OLD.{each} IS NOT NEW.{each} COLLATE BINARY" for each in watched)
    existing = f"FROM main.{quoted(table)} AS found WHERE found.{key} = NEW.{key}"
    trigger(INSERT, "AFTER INSERT", None, "NEW")
    trigger(FOUND, "BEFORE INSERT", "found", None, existing)
    trigger(UPDATE, "AFTER UPDATE", "OLD", "NEW", f"WHERE {differs}")
    trigger(DELETE, "AFTER DELETE", "OLD", None)


def existing(query: Query, name: str) -> list[str]:
    """The log and the triggers."""
    mine = f"name = '{name}' OR name GLOB '{name}_[0-9]'"
    return [row[0] for row in query(f"SELECT name FROM temp.sqlite_master WHERE {mine}")]


def drop(query: Query, name: str) -> None:
    for trigger in {*existing(query, name)} - {name}:
        query(f"DROP TRIGGER IF EXISTS temp.{trigger}")
    if {*existing(query, name)} - {name}:
        # Another connection dropped the table. SQLite then can't drop its triggers, yet trips over
        # them in the next ALTER. The `WITH` keeps `sqlite3` from beginning a transaction.
        query("PRAGMA writable_schema = ON")
        query(f"WITH _ AS (SELECT 1) DELETE FROM temp.sqlite_master WHERE name GLOB '{name}_[0-9]'")
        query("PRAGMA writable_schema = OFF")


def quoted(name: str) -> str:
    """Not in double quotes, which SQLite takes for a string if there is no such column."""
    return "`" + name.replace("`", "``") + "`"
