"""The temporary triggers that fill a tap's log.

Nothing here keeps a lock on the program's file. In its open transaction, a read of ours could make
its next write fail where it would have waited.
"""

import re
from collections.abc import Iterable, Mapping
from sqlite3 import Connection

from otelhooks.boards.tables.log import DELETE, FOUND, INSERT, ROLES, UPDATE
from otelhooks.boards.tables.queries import query, quoted, texts
from otelhooks.kit.interrupt_safe import always

_COUNT = 4


def columns_of(connection: Connection, log: str, table: str) -> list[str]:
    """The table's column names, read through a view: asking the table itself would keep a lock."""

    def read() -> list[str]:
        select = f"SELECT * FROM main.{quoted(table)}"
        query(connection, f"CREATE TEMP VIEW IF NOT EXISTS {log}_view AS {select}")
        return [row[1] for row in texts(connection, f"PRAGMA temp.table_info({log}_view)")]

    return always(read, lambda: query(connection, f"DROP VIEW IF EXISTS temp.{log}_view"))


def add(connection: Connection, name: str, event: str, table: str, when: str, body: str) -> None:
    """Create one temporary trigger. `event` is such as `AFTER INSERT`."""
    definition = f"{event} ON main.{quoted(table)} WHEN {when} BEGIN {body}; END"
    query(connection, f"CREATE TEMP TRIGGER IF NOT EXISTS {name} {definition}")


def values_in(row: str | None, columns: Iterable[str | None]) -> list[str]:
    """SQL for each column of a row such as `OLD`. It is NULL if there is no such row or column."""
    return [f"{row}.{quoted(column)}" if row and column else "NULL" for column in columns]


def create(
    connection: Connection, log: str, table: str, columns: Mapping[str, str], clock: str
) -> None:
    def row(of: str | None) -> str:
        return ", ".join(values_in(of, map(columns.get, ROLES)))

    def trigger(kind: int, on: str, when: str, old: str | None, new: str | None) -> None:
        values = f"{kind}, {clock}, {row(old)}, {row(new)}"
        # `VALUES` is faster: for a `SELECT`, SQLite makes a table each time.
        entry = f"SELECT {values} {found}" if kind == FOUND else f"VALUES ({values})"
        add(connection, f"{log}_{kind}", on, table, when, f"INSERT INTO {log} {entry}")

    home, key = f"main.{quoted(table)}", quoted(columns["id"])
    found = f"FROM {home} found WHERE found.{key} = NEW.{key}"
    watched = [quoted(columns[role]) for role in ("id", "status", "assignee") if role in columns]
    differs = " OR ".join(f"OLD.{each} IS NOT NEW.{each} COLLATE BINARY" for each in watched)
    trigger(INSERT, "AFTER INSERT", "1", None, "NEW")
    trigger(FOUND, "BEFORE INSERT", f"EXISTS (SELECT 1 {found})", "found", None)
    trigger(UPDATE, "AFTER UPDATE", differs, "OLD", "NEW")
    trigger(DELETE, "AFTER DELETE", "1", "OLD", None)


def existing(connection: Connection, log: str) -> list[str]:
    return [name for (name,) in texts(connection, f"SELECT name {_listed(log)}")]


def are_on(connection: Connection, log: str, table: str) -> bool:
    on_it = f"SELECT 1 {_listed(log)} AND tbl_name = ? COLLATE NOCASE"
    return len(query(connection, on_it, table)) == _COUNT


def may_log_what_it_drops(connection: Connection, log: str, alter: str) -> bool:
    """Whether an `ALTER` names the triggers' table before `DROP`, and a word of theirs after it."""
    words = _words(alter)
    at = words.index("drop") if "drop" in words else len(words)
    return any(
        {*_words(table)} <= {*words[:at]} and {*_words(body)} & {*words[at:]}
        for table, body in texts(connection, f"SELECT tbl_name, sql {_listed(log)}")
    )


def drop(connection: Connection, log: str) -> None:
    for trigger in existing(connection, log):
        query(connection, f"DROP TRIGGER IF EXISTS temp.{trigger}")
    if existing(connection, log):
        # Another connection dropped the table. SQLite then can't drop its triggers, yet trips over
        # them in the next ALTER. The `WITH` keeps `sqlite3` from beginning a transaction.
        def delete() -> None:
            query(connection, "PRAGMA writable_schema = ON")
            query(connection, f"WITH _ AS (SELECT 1) DELETE {_listed(log)}")

        always(delete, lambda: query(connection, "PRAGMA writable_schema = OFF"))


def _listed(log: str) -> str:
    return f"FROM temp.sqlite_master WHERE name GLOB '{log}_[0-9]'"


def _words(sql: str) -> list[str]:
    return re.findall(r"\w+", sql.lower())
