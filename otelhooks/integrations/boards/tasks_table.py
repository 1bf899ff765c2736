"""Hears changes to the SQLite table `tasks`, whose columns hermes-agent and PraisonAI share.

Temporary triggers see each row before and after a write, and leave nothing in the file. A `table`
rule can't serve here. It knows nothing of claims and failures, and it logs to a temporary table,
whose rows only a connection of its own class can keep out of `total_changes`. So we log to memory,
where SQLite undoes nothing, and check the log against the table just before the commit.
"""

import sqlite3
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

from otelhooks.boards.rows import Board
from otelhooks.boards.tables import triggers
from otelhooks.boards.tables.databases import Databases, file_of
from otelhooks.boards.tables.queries import is_reading, query, texts
from otelhooks.core.faults import count_drop, warn_once
from otelhooks.kit import Change, contained, contextmanager, report_dropped
from otelhooks.kit.announcements import MAX_UNCOMMITTED
from otelhooks.rules import KanbanRule

_TASK = ("id", "title", "body", "status", "assignee", "priority", "tenant", "board")
_COLUMNS = (*_TASK, "claim_lock", "consecutive_failures", "updated_at")
_TRIGGERS = {"INSERT": (None, "NEW"), "UPDATE": ("OLD", "NEW"), "DELETE": ("OLD", None)}

_ENTRY = 2 * len(_COLUMNS) + 1

_Row = tuple[Any, ...] | None
"""The values of `_COLUMNS`, or `None` if there is no such task."""


class _Write(NamedTuple):
    number: int
    old: _Row
    new: _Row
    at: int


class _Log(deque[Any]):
    """For each write: the values of the old row and of the new one, and the time.

    The triggers call only C functions to fill it. A signal handler can run inside a Python
    function, and `sqlite3` would turn its exception into a failure of the program's statement.
    """

    def __init__(self, present: set[str]) -> None:
        super().__init__(maxlen=MAX_UNCOMMITTED * _ENTRY)
        self.is_open = False
        self.tally = count(1).__next__
        """The triggers call it for each write, so it counts those that find no room too."""
        self._columns = [column if column in present else None for column in _COLUMNS]

    def columns(self, of: str | None) -> list[str]:
        return triggers.values_in(of, self._columns)

    def by_task(self) -> dict[Any, list[_Write]]:
        """Each task's writes, in order. A change of id ends one task and begins another."""
        writes: dict[Any, list[_Write]] = {}
        for number, (*values, at) in enumerate(zip(*[iter(self)] * _ENTRY, strict=True)):
            rows = tuple(values[: len(_COLUMNS)]), tuple(values[len(_COLUMNS) :])
            for key in dict.fromkeys(row[0] for row in rows if row[0] is not None):
                old, new = (row if row[0] == key else None for row in rows)
                if old != new:
                    writes.setdefault(key, []).append(_Write(number, old, new, at))
        return writes

    def close(self) -> None:
        self.is_open = False
        self.clear()


_logs: weakref.WeakValueDictionary[int, _Log] = weakref.WeakValueDictionary()
"""By id, since a connection takes neither an attribute nor a weak reference. It keeps its log."""


@contextmanager
def task_changes(
    connection: sqlite3.Connection, board_in: Callable[[str], str] | None = None
) -> Iterator[list[Change]]:
    """A list of the block's writes to `tasks`, filled as it ends. After a rollback, discard it.

    End the block before the commit. `board_in` names a file's board, if its rows don't.
    """
    changes: list[Change] = []
    log = _logs.get(id(connection)) if tap(connection) else None
    if log is None or log.is_open:
        before = connection.total_changes
        yield changes
        if log is None and connection.total_changes != before:
            report_dropped("unreadable")
        return
    try:
        log.is_open, first = True, log.tally()
        yield changes
        if (written := log.tally() - first - 1) > MAX_UNCOMMITTED:
            report_dropped("too_many", written)  # A part of the log can't be checked.
        elif written:
            changes += _changes_in(log, connection, board_in) or ()
        log.close()
    except BaseException:  # Not `finally`, in which an interrupt could land as well.
        log.close()
        raise


@contained
def tap(connection: sqlite3.Connection) -> bool:
    """Make the triggers if they are missing, and say whether they are there now.

    Making one aborts some unfinished SELECTs, and rolling that back aborts all.
    """
    if query(connection, "SELECT 1 FROM temp.sqlite_master WHERE name = 'otelhooks_DELETE'"):
        return True
    if connection.in_transaction or is_reading(connection):
        return False
    present = {row[1] for row in texts(connection, "PRAGMA main.table_info(tasks)")}
    if not present:
        return False  # The schema is still being created.
    log = _logs[id(connection)] = _Log(present)
    connection.create_function("otelhooks_heard", 1, log.append)
    connection.create_function("otelhooks_is_open", 0, partial(getattr, log, "is_open"))
    connection.create_function("otelhooks_tally", 0, log.tally)
    connection.create_function("otelhooks_now", 0, time.time_ns)
    for verb, (old, new) in _TRIGGERS.items():
        values = (*log.columns(old), *log.columns(new), "otelhooks_now()")
        heard = ", ".join(f"otelhooks_heard({value})" for value in values)
        name, body = f"otelhooks_{verb}", f"SELECT otelhooks_tally(), {heard}"
        triggers.add(connection, name, f"AFTER {verb}", "tasks", "otelhooks_is_open()", body)
    return True


@contained
def _changes_in(
    log: _Log, connection: sqlite3.Connection, board_in: Callable[[str], str] | None
) -> list[Change]:
    @cache
    def board(own_name: str | None) -> Any:
        name = board_in(file_of(connection)) if board_in else own_name
        named = _databases(board_in, name).board_of(connection)
        return named.task({"id": None, "status": None, "board": name}).board

    # The `+` keeps the program's converters away, as they are from the log.
    row = ", ".join(f"+{column}" for column in log.columns("tasks"))
    kept: list[_Write] = []
    for key, writes in log.by_task().items():
        found = texts(connection, f"SELECT {row} FROM main.tasks WHERE id = ?", key)
        kept += _not_undone(writes, found[0] if found else None)
    kept.sort(key=lambda write: (write.number, write.old is None))
    return [_change(write, board) for write in kept]


@cache
def _databases(board_in: object, name: str | None) -> Databases:
    """Only two files whose boards one library gives the same name need to be told apart."""
    return Databases(Board("tasks", KanbanRule(None), None))


def _not_undone(writes: list[_Write], row: _Row) -> list[_Write]:
    """The writes that led to the task's `row`, found by going back from it.

    A round trip leaves the same row whether it was undone or not. If we meet one, we keep nothing.
    """
    kept, passed = [], {row}
    for write in reversed(writes):
        if write.new == row:
            kept.append(write)
            passed.add(row := write.old)
    if row == writes[0].old and len(passed) > len(kept):
        return kept
    warn_once(None, "otelhooks: changes to a task were dropped: they may have been undone")
    count_drop("unreadable", len(kept) or 1)
    return []


def _change(write: _Write, board: Callable[[str | None], Any]) -> Change:
    old, new = (dict(zip(_COLUMNS, row or (), strict=False)) for row in (write.old, write.new))
    task = new or old
    details = {
        "board": board(task["board"]),
        "assignee": task["assignee"] or None,
        "title": task["title"],
        "task": {column: task[column] for column in _TASK},
    }
    change = Change(task["id"], old.get("status"), new.get("status"), details, at=write.at)
    if old and new:
        change.claimed = bool(new["claim_lock"]) and new["claim_lock"] != old["claim_lock"]
        change.failed = (new["consecutive_failures"] or 0) > (old["consecutive_failures"] or 0)
    if change.claimed:
        details["assignee"] = new["claim_lock"]
    if change.failed:
        details["consecutive_failures"] = new["consecutive_failures"]
    return change
