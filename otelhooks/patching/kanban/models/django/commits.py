"""Hears Django's transactions end.

`on_commit` would not do. A callback that raises loses those behind it, it is refused with
autocommit off, and a program's tests count the callbacks.
"""

from functools import cache
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from otelhooks.core.blocks import Steps, block
from otelhooks.patching.engine import replace_for_good
from otelhooks.patching.kanban.changes import Announcement, publish
from otelhooks.patching.kanban.models import drivers, journal
from otelhooks.patching.kanban.models.journal import Journal


def at_commit(connection: Any, announce: Announcement) -> None:
    # Raw SQL began this transaction, so we won't hear its end.
    if not _has_transaction(connection):
        return publish([announce])
    _hear_commits()
    connection._otelhooks_is_atomic = connection.in_atomic_block and connection.commit_on_exit
    return Journal.begun_on(connection).pending.append(announce)


@block
def transactions_used(used: list[Any]) -> Steps[None]:
    """Adds to `used` each connection that is in a transaction, as the block makes a query on it."""

    def note(execute: Any, sql: Any, params: Any, many: Any, context: Any) -> Any:
        used.append(context["connection"])
        return execute(sql, params, many, context)

    has_connected = "settings" in vars(connections)
    known = connections.all(initialized_only=True) if has_connected else []
    busy = list(filter(_has_transaction, known))
    for connection in busy:
        connection.execute_wrappers.append(note)
    yield
    for connection in busy:
        connection.execute_wrappers.remove(note)


def _has_transaction(connection: Any) -> bool:
    return connection.connection is not None and not connection.autocommit


@cache
def _hear_commits() -> None:
    replace_for_good(
        BaseDatabaseWrapper,
        commit=_commit,
        run_and_clear_commit_hooks=_run_commit_hooks,
        savepoint=journal.noting_savepoint,
        savepoint_rollback=journal.rolling_back_to_savepoint,
        rollback=journal.discarding,
        connect=journal.discarding,
    )


def _commit(original: Any) -> Any:
    def commit(connection: Any) -> None:
        dbapi = connection.connection  # None once it is closed, when a commit does nothing.
        is_real = Journal.of(connection) and dbapi and drivers.can_commit(dbapi)
        original(connection)
        committed = Journal.end(connection)
        if is_real and connection._otelhooks_is_atomic:
            # Wait until `atomic` has turned autocommit back on. A subscriber's query would prevent
            # that.
            connection._otelhooks_committed = committed
        elif is_real:
            publish(committed)

    return commit


def _run_commit_hooks(original: Any) -> Any:
    def run_and_clear_commit_hooks(connection: Any) -> None:
        if committed := vars(connection).pop("_otelhooks_committed", None):
            publish(committed)
        original(connection)

    return run_and_clear_commit_hooks
