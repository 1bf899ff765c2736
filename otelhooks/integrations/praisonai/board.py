"""`SQLiteKanbanStore`: every committed change, whichever method or subclass made it.

The store's own hooks miss most changes and announce some that are none, so we don't relay them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.patching.engine import Patch, cover_exactly, wrap
from otelhooks.patching.moves import Change, announce
from otelhooks.patching.sqlite_tap import RowChange, tap

_TASK = ("id", "title", "body", "status", "assignee", "priority", "tenant", "board")
_COLUMNS = (*_TASK, "claim_lock", "consecutive_failures")


def _patch_store(patch: Patch, store: type) -> None:
    wrap(patch, store, "_get_connection", _get_connection)
    cover_exactly(patch, store)


@contextmanager
def _get_connection(wrapped: Any, store: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    with wrapped(*args, **kwargs) as connection:
        rows = contained(tap)(connection, "tasks", _COLUMNS)
        yield connection
    # Not reached after a rollback, since the store raises.
    if rows:
        announce(map(_change, rows), "praisonai")


def _change(row: RowChange) -> Change:
    old, new = row.old or {}, row.new or {}
    task = new or old
    details = {
        "board": task["board"],
        "assignee": task["assignee"] or None,
        "title": task["title"],
        "task": {column: task[column] for column in _TASK},
    }
    change = Change(task["id"], old.get("status"), new.get("status"), details, at=row.at)
    if old and new:
        change.claimed = bool(new["claim_lock"]) and new["claim_lock"] != old["claim_lock"]
        change.failed = (new["consecutive_failures"] or 0) > (old["consecutive_failures"] or 0)
    if change.claimed:
        details["assignee"] = new["claim_lock"]
    if change.failed:
        details["consecutive_failures"] = new["consecutive_failures"]
    return change


SEAMS = [("praisonai_bot.kanban.sqlite_store:SQLiteKanbanStore", _patch_store)]
