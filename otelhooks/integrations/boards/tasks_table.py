"""Hears changes to the SQLite table `tasks`, whose columns hermes-agent and PraisonAI share.

Temporary triggers see each row before and after a write, and leave nothing in the file. A `table`
rule works the same way, but can't serve here. It must be there when a connection is opened, and
it knows nothing of the columns that record claims and failures.
"""

import sqlite3
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from otelhooks.kit import Change, contained, contextmanager

_TASK = ("id", "title", "body", "status", "assignee", "priority", "tenant", "board")
_COLUMNS = (*_TASK, "claim_lock", "consecutive_failures")
_TRIGGERS = {"INSERT": (None, "NEW"), "UPDATE": ("OLD", "NEW"), "DELETE": ("OLD", None)}

# By id, since a connection takes neither an attribute nor a weak reference.
_changes_of: dict[int, list[Change]] = {}


@contextmanager
def task_changes(connection: sqlite3.Connection) -> Iterator[list[Change]]:
    """A list that fills as `connection` writes to `tasks`. After a rollback, discard it."""
    changes: list[Change] = []
    _tap(connection)
    _changes_of.setdefault(id(connection), changes)
    try:
        yield changes
    finally:
        if _changes_of.get(id(connection)) is changes:
            del _changes_of[id(connection)]


@contained
def _tap(connection: sqlite3.Connection) -> None:
    tapped = "SELECT 1 FROM temp.sqlite_master WHERE name = 'otelhooks_DELETE'"
    if connection.execute(tapped).fetchone():
        return
    present = {row[1] for row in connection.execute("PRAGMA main.table_info(tasks)")}
    if not present:
        return  # The schema is still being created.

    def row(name: str | None) -> str:
        return ", ".join(f"{name}.{c}" if name and c in present else "NULL" for c in _COLUMNS)

    connection.create_function("otelhooks_heard", -1, partial(_heard, id(connection)))
    for verb, (old, new) in _TRIGGERS.items():
        connection.execute(
            f"CREATE TEMP TRIGGER otelhooks_{verb} AFTER {verb} ON main.tasks "
            f"BEGIN SELECT otelhooks_heard({row(old)}, {row(new)}); END"
        )


@contained
def _heard(connection_id: int, *values: Any) -> None:
    if connection_id in _changes_of:
        rows = values[: len(_COLUMNS)], values[len(_COLUMNS) :]
        old, new = ({} if r[0] is None else dict(zip(_COLUMNS, r, strict=True)) for r in rows)
        _changes_of[connection_id].append(_change(old, new))


def _change(old: dict[str, Any], new: dict[str, Any]) -> Change:
    task = new or old
    details = {
        "board": task["board"],
        "assignee": task["assignee"] or None,
        "title": task["title"],
        "task": {column: task[column] for column in _TASK},
    }
    change = Change(task["id"], old.get("status"), new.get("status"), details, at=time.time_ns())
    if old and new:
        change.claimed = bool(new["claim_lock"]) and new["claim_lock"] != old["claim_lock"]
        change.failed = (new["consecutive_failures"] or 0) > (old["consecutive_failures"] or 0)
    if change.claimed:
        details["assignee"] = new["claim_lock"]
    if change.failed:
        details["consecutive_failures"] = new["consecutive_failures"]
    return change
