"""`SQLiteKanbanStore`: every committed change, whichever method or subclass made it.

The store's own events miss most changes, and report some that didn't happen. So our subscribers
hear only what is committed to the table. PraisonAI's subscribers still get the store's events, and
we forward to them the changes that it missed.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from otelhooks.integrations.agents.praisonai import hooks
from otelhooks.integrations.boards.tasks_table import task_changes
from otelhooks.kit import (
    Change,
    LibraryEvent,
    Seam,
    announce_changes,
    contained,
    contextmanager,
    holding,
)

_unforwarded: ContextVar[list[LibraryEvent] | None] = ContextVar(
    "otelhooks.praisonai.unforwarded", default=None
)
"""Events that PraisonAI's subscribers have yet to hear. The store's method may still tell them."""


@contextmanager
def _get_connection(wrapped: Any, store: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    with wrapped(*args, **kwargs) as connection, task_changes(connection) as changes:
        yield connection
    # Not reached after a rollback, since the store raises.
    if changes:
        _announce(changes)


def _announce(changes: list[Change]) -> None:
    with holding(_unforwarded, None):  # What a subscriber does to the board is a call of its own.
        events = announce_changes(changes, "praisonai", hooks.has_subscribers) or []
    if (waiting := _unforwarded.get()) is None:
        _forward(events)
    else:
        waiting += events


@contained
def _forward(events: list[LibraryEvent]) -> None:
    with holding(_unforwarded, None):
        for event in events:
            hooks.forward(event)


def _forward_afterwards(wrapped: Any, store: Any, args: Any, kwargs: Any) -> Any:
    """Around a method that announces some changes itself. We forward the rest when it returns."""
    if _unforwarded.get() is not None:
        return wrapped(*args, **kwargs)
    waiting: list[LibraryEvent] = []
    try:
        with holding(_unforwarded, waiting):
            return wrapped(*args, **kwargs)
    finally:
        _forward(waiting)


def _emit_hook(wrapped: Any, store: Any, args: Any, kwargs: Any) -> Any:
    """The store announces one change itself. To keep the order, we forward earlier ones first."""
    name, task = str(getattr(args[0], "value", args[0])).lower(), args[1]
    task_id = task.get("task_id") if isinstance(task, dict) else task
    waiting = _unforwarded.get() or []
    ours = next((e for e in waiting if (e.name, e.data["task_id"]) == (name, task_id)), None)
    if ours is not None:
        at = waiting.index(ours)
        earlier, waiting[: at + 1] = waiting[:at], []
        _forward(earlier)
    event = ours or LibraryEvent(name, "praisonai")
    with holding(_unforwarded, None), holding(hooks.delivering, event):
        return wrapped(*args, **kwargs)


_STORE = "praisonai_bot.kanban.sqlite_store:SQLiteKanbanStore"
_DISPATCHER = "praisonai_bot.gateway.kanban_dispatcher:KanbanDispatcher"
_ANNOUNCING = ("create_task", "move_task", "claim_task", "reclaim_stale_claims", "record_failure")

SEAMS = [
    Seam(_STORE, "_get_connection", _get_connection, covers=True),
    Seam(_STORE, "_emit_hook", _emit_hook, optional=True),
    *(Seam(_STORE, name, _forward_afterwards, optional=True) for name in _ANNOUNCING),
    Seam(_DISPATCHER, "_fire_hook_event", _emit_hook, optional=True),
    Seam(_DISPATCHER, "_promote_ready", _forward_afterwards, optional=True),
]
