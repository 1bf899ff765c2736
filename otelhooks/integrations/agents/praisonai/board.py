"""`SQLiteKanbanStore`: every committed change, whichever method or subclass made it.

The store's own hooks miss most changes and announce some that are none, so we don't relay them.
Its subscribers still hear those, and from us the rest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.integrations.agents.praisonai import hooks
from otelhooks.patching.kanban.changes import Change, emissions, publish, ready
from otelhooks.patching.kanban.sqlite_tap import listening
from otelhooks.patching.seams import Seam

_untold: ContextVar[list[Emission] | None] = ContextVar("otelhooks.praisonai.untold", default=None)
"""Events that the store may yet announce itself, before the method that it is in returns."""


@contextmanager
def _get_connection(wrapped: Any, store: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    with wrapped(*args, **kwargs) as connection, listening(connection) as changes:
        yield connection
    # Not reached after a rollback, since the store raises.
    if changes:
        _announce(changes)


@contained
def _announce(changes: list[Change]) -> None:
    news, untold = emissions(changes, "praisonai"), _untold.get()
    for emission in news:
        emission.heard_elsewhere = hooks.has_subscribers(emission.name)
    with _holding(None):
        publish(map(ready, news))
    if untold is None:
        _forward(news)
    else:
        untold += news


@contextmanager
def _holding(untold: list[Emission] | None) -> Iterator[None]:
    token = _untold.set(untold)
    try:
        yield
    finally:
        _untold.reset(token)


@contained
def _forward(news: list[Emission]) -> None:
    with _holding(None):
        for emission in news:
            hooks.forward(emission)


def _may_announce(wrapped: Any, store: Any, args: Any, kwargs: Any) -> Any:
    if _untold.get() is not None:
        return wrapped(*args, **kwargs)
    untold: list[Emission] = []
    try:
        with _holding(untold):
            return wrapped(*args, **kwargs)
    finally:
        _forward(untold)


def _announces(wrapped: Any, store: Any, args: Any, kwargs: Any) -> Any:
    event, task = str(getattr(args[0], "value", args[0])).lower(), args[1]
    task_id = task.get("task_id") if isinstance(task, dict) else task
    untold = _untold.get() or []
    ours = next((e for e in untold if (e.name, e.data["task_id"]) == (event, task_id)), None)
    if ours is not None:
        at = untold.index(ours)
        earlier, untold[: at + 1] = untold[:at], []
        _forward(earlier)
    with _holding(None), hooks.about(ours or hooks.Heard(event, {})):
        return wrapped(*args, **kwargs)


_STORE = "praisonai_bot.kanban.sqlite_store:SQLiteKanbanStore"
_DISPATCHER = "praisonai_bot.gateway.kanban_dispatcher:KanbanDispatcher"
_ANNOUNCING = ("create_task", "move_task", "claim_task", "reclaim_stale_claims", "record_failure")

SEAMS = [
    Seam(_STORE, "_get_connection", _get_connection, covers=True),
    Seam(_STORE, "_emit_hook", _announces, optional=True),
    *(Seam(_STORE, name, _may_announce, optional=True) for name in _ANNOUNCING),
    Seam(_DISPATCHER, "_fire_hook_event", _announces, optional=True),
    Seam(_DISPATCHER, "_promote_ready", _may_announce, optional=True),
]
