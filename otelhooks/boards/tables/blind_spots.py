"""The statements that change a table's rows without firing a trigger. We warn of each kind once."""

import re
import sqlite3
from functools import partial
from sqlite3 import Connection

from otelhooks.boards.changes import ASSIGNEES
from otelhooks.boards.tables.queries import look_for, query, without_waiting
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress

_COPIES = re.compile(r"\bSELECT\b.*\bFROM\b", re.IGNORECASE | re.DOTALL)
_FROM_A_QUERY = re.compile(r"\bAS\s+(SELECT|WITH|VALUES)\b", re.IGNORECASE)
_REPLACES = re.compile(r"\bREPLACE\s+INTO\b|\bOR\s+REPLACE\b", re.IGNORECASE)
_NAME = r"""(\w+|"[^"]+"|`[^`]+`|'[^']+'|\[[^]]+])"""
_TARGET = re.compile(
    rf"\b(?:INTO|UPDATE(?:\s+OR\s+\w+)?|DELETE\s+FROM)\b\s*(?:{_NAME}\s*\.\s*)?{_NAME}",
    re.IGNORECASE,
)
_AN_ASSIGNEE = re.compile(rf"\b(?:{'|'.join(ASSIGNEES)})(?:_id)?\b", re.IGNORECASE)
_KEYS = """
    SELECT sql LIKE '%ON CONFLICT REPLACE%' FROM main.sqlite_master
    WHERE name = ?1 COLLATE NOCASE AND EXISTS (
        SELECT 1 FROM pragma_index_list(?1, 'main') i, pragma_index_info(i.name, 'main') part
        WHERE i.`unique` AND part.name IS NOT ?2
        UNION ALL
        SELECT 1 FROM pragma_table_info(?1, 'main') WHERE pk AND ?2 NOT IN (name, 'rowid')
    )
"""
"""Gives a row if the table has a key other than the id: whether it replaces without being asked."""


class BlindSpots:
    """Is told of one connection's statements that name the table."""

    def __init__(self, table: str) -> None:
        self.columns: dict[str, str] = {}
        """The columns that the triggers log, by role."""
        self._table = table
        self._was_set_aside = False
        self._other_keys: list[tuple[int]] | None = None

    def is_a_copy(self, verb: str, sql: str) -> bool:
        """Whether a migration is putting the old tasks back into the table that it has remade."""
        return self._was_set_aside and verb in ("INSERT", "REPLACE") and bool(_COPIES.search(sql))

    def reshaped(self, verb: str, sql: str, existed: bool, exists: bool) -> None:
        self._other_keys = None
        if existed != exists and (verb != "CREATE" or _FROM_A_QUERY.search(sql)):
            self._was_set_aside = existed
            self._warn("come or go when it is dropped, renamed or made from a query")

    def written(self, connection: Connection, verb: str, sql: str) -> None:
        def read_keys() -> None:
            self._other_keys = query(connection, _KEYS, self._table, self.columns["id"])

        self._was_set_aside = False
        if self._other_keys is None and self.columns:
            with suppress(sqlite3.Error):
                without_waiting(connection, read_keys)
        always_replaces = self._other_keys and self._other_keys[0][0]
        if always_replaces or ((self._other_keys or verb == "UPDATE") and _REPLACES.search(sql)):
            self._warn("REPLACE removes to make room for another task")

    def is_elsewhere(self, sql: str, is_in_main: bool) -> bool:
        """Whether a write went to a table of this name in another schema, which has no triggers."""
        if not (target := _TARGET.search(sql)):
            return False
        schema, table = (name.strip("\"`'[]").lower() for name in target.groups(""))
        if table != self._table.lower() or schema == "main" or (is_in_main and not schema):
            return False
        self._warn("are in an attached or a temporary database")
        return True

    def has_a_new_assignee(self, connection: Connection, sql: str) -> bool:
        """Whether a write names an assignee column that is newer than the triggers."""
        if self.columns and "assignee" not in self.columns:
            for column in set(_AN_ASSIGNEE.findall(sql)):
                with suppress(sqlite3.Error):
                    without_waiting(connection, partial(look_for, connection, self._table, column))
                    return True
        return False

    def _warn(self, rows: str) -> None:
        message = "otelhooks: the table %s can't announce rows that %s"
        warn_once((self._table, rows), message, self._table, rows)
