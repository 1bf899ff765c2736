"""Hears changes to the SQLite table `tasks`, whose columns hermes-agent and PraisonAI share.

Temporary triggers see each row before and after a write, and leave nothing in the file. A `table`
rule works the same way, but can't serve here. It must be there when a connection is opened, and
it knows nothing of the columns that record claims and failures.
"""

import sqlite3
import time
import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any

from otelhooks.kit import Change, contained, contextmanager, report_dropped, suppress

_TASK = ("id", "title", "body", "status", "assignee", "priority", "tenant", "board")
_COLUMNS = (*_TASK, "claim_lock", "consecutive_failures")
_TRIGGERS = {"INSERT": (None, "NEW"), "UPDATE": ("OLD", "NEW"), "DELETE": ("OLD", None)}

_ENTRY = 2 * len(_COLUMNS) + 1


class _Log(list[Any]):
    """For each write: the values of the old row and of the new one, and the time.

    The triggers call only C functions to fill it. A signal handler can run inside a Python
    function, and `sqlite3` would turn its exception into a failure of the program's statement.
    """

    is_open = False

    def close(self) -> None:
        self.is_open = False
        self.clear()


_logs: weakref.WeakValueDictionary[int, _Log] = weakref.WeakValueDictionary()
"""By id, since a connection takes neither an attribute nor a weak reference. It keeps its log."""


@contextmanager
def task_changes(connection: sqlite3.Connection) -> Iterator[list[Change]]:
    """A list of the block's writes to `tasks`, filled as it ends. After a rollback, discard it."""
    changes: list[Change] = []
    log = _logs.get(id(connection)) if tap(connection) else None
    if log is None or log.is_open:
        before = connection.total_changes
        yield changes
        if log is None and connection.total_changes != before:
            report_dropped("unreadable")
        return
    try:
        log.is_open = True
        yield changes
        changes += _changes_in(log) or ()
        log.close()
    except BaseException:  # Not `finally`, in which an interrupt could land as well.
        log.close()
        raise


@contained
def tap(connection: sqlite3.Connection) -> bool:
    """Make the triggers if they are missing, and say whether they are there now.

    Making one aborts some unfinished SELECTs, and rolling that back aborts all.
    """
    tapped = "SELECT 1 FROM temp.sqlite_master WHERE name = 'otelhooks_DELETE'"
    if connection.execute(tapped).fetchone():
        return True
    if connection.in_transaction or _is_reading(connection):
        return False
    present = {row[1] for row in connection.execute("PRAGMA main.table_info(tasks)")}
    if not present:
        return False  # The schema is still being created.

    def heard(name: str | None) -> str:
        values = (f"{name}.{c}" if name and c in present else "NULL" for c in _COLUMNS)
        return ", ".join(f"otelhooks_heard({value})" for value in values)

    log = _logs[id(connection)] = _Log()
    connection.create_function("otelhooks_heard", 1, log.append)
    connection.create_function("otelhooks_is_open", 0, partial(getattr, log, "is_open"))
    connection.create_function("otelhooks_now", 0, time.time_ns)
    for verb, (old, new) in _TRIGGERS.items():
        connection.execute(
            f"CREATE TEMP TRIGGER IF NOT EXISTS otelhooks_{verb} AFTER {verb} ON main.tasks "
            f"WHEN otelhooks_is_open() "
            f"BEGIN SELECT {heard(old)}, {heard(new)}, otelhooks_heard(otelhooks_now()); END"
        )
    return True


def _is_reading(connection: sqlite3.Connection) -> bool:
    """While a statement is unfinished, SQLite refuses to replace a function."""
    with suppress(sqlite3.OperationalError):
        for _ in range(2):
            connection.create_function("otelhooks_is_idle", 0, int)
        return False
    return True


@contained
def _changes_in(log: _Log) -> list[Change]:
    changes = []
    for start in range(0, len(log), _ENTRY):
        *values, at = log[start : start + _ENTRY]
        rows = values[: len(_COLUMNS)], values[len(_COLUMNS) :]
        old, new = ({} if r[0] is None else dict(zip(_COLUMNS, r, strict=True)) for r in rows)
        changes.append(_change(old, new, at))
    return changes


def _change(old: dict[str, Any], new: dict[str, Any], at: int) -> Change:
    task = new or old
    details = {
        "board": task["board"],
        "assignee": task["assignee"] or None,
        "title": task["title"],
        "task": {column: task[column] for column in _TASK},
    }
    change = Change(task["id"], old.get("status"), new.get("status"), details, at=at)
    if old and new:
        change.claimed = bool(new["claim_lock"]) and new["claim_lock"] != old["claim_lock"]
        change.failed = (new["consecutive_failures"] or 0) > (old["consecutive_failures"] or 0)
    if change.claimed:
        details["assignee"] = new["claim_lock"]
    if change.failed:
        details["consecutive_failures"] = new["consecutive_failures"]
    return change
