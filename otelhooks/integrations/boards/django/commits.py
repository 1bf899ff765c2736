"""Hears Django's transactions end.

`on_commit` would not do. A callback that raises loses those behind it, it is refused with
autocommit off, and a program's tests count the callbacks.
"""

from functools import cache, partial
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from otelhooks.boards import journal
from otelhooks.boards.changes import publish
from otelhooks.boards.journal import Journal
from otelhooks.boards.models import drivers
from otelhooks.patching.clean_up import always, despite_an_interrupt
from otelhooks.patching.engine import replace_for_good
from otelhooks.patching.in_order import Announcement


def at_commit(connection: Any, announce: Announcement) -> None:
    # Raw SQL began this transaction, so we won't hear its end.
    if not _has_transaction(connection):
        return publish([announce])
    _hear_commits()
    connection._otelhooks_is_atomic = connection.in_atomic_block and connection.commit_on_exit
    return Journal.begun_on(connection).add(announce)


def catch_up(connection: Any) -> None:
    """Settle what an interrupt has left behind, if it landed before our wrappers could begin."""
    if not _has_transaction(connection):
        _publish_committed(connection)
        if left := Journal.of(connection):
            left.give_up()


class TransactionsUsed(list[Any]):
    """The connections that were in a transaction, and were queried between `start` and `stop`."""

    def start(self) -> None:
        for connection in filter(_has_transaction, _connected()):
            connection.execute_wrappers.append(self._note)

    def stop(self) -> None:
        for connection in _connected():
            if self._note in connection.execute_wrappers:
                connection.execute_wrappers.remove(self._note)

    def _note(self, execute: Any, sql: Any, params: Any, many: Any, context: Any) -> Any:
        self.append(context["connection"])
        return execute(sql, params, many, context)


def _connected() -> Any:
    return connections.all(initialized_only=True) if "settings" in vars(connections) else []


def _has_transaction(connection: Any) -> bool:
    return connection.connection is not None and not connection.autocommit


@cache
def _hear_commits() -> None:
    replace_for_good(
        BaseDatabaseWrapper,
        commit=_commit,
        run_and_clear_commit_hooks=_run_commit_hooks,
        savepoint=journal.noting_savepoint,
        savepoint_commit=journal.releasing_savepoint,
        savepoint_rollback=journal.rolling_back_to_savepoint,
        rollback=journal.discarding,
        connect=journal.discarding,
    )


def _commit(original: Any) -> Any:
    def commit(connection: Any) -> Any:
        if (pending := Journal.of(connection)) is None:
            return original(connection)
        dbapi = connection.connection  # None once it is closed, when a commit does nothing.
        return pending.commit(
            lambda: dbapi and drivers.can_commit(dbapi),
            partial(original, connection),
            partial(_committed, connection),
        )

    return commit


def _committed(connection: Any, announcements: list[Announcement]) -> None:
    # Wait until `atomic` has turned autocommit back on. A subscriber's query would prevent that.
    vars(connection).setdefault("_otelhooks_committed", []).extend(announcements)
    if not connection._otelhooks_is_atomic:
        _publish_committed(connection)


def _publish_committed(connection: Any) -> None:
    if committed := vars(connection).get("_otelhooks_committed"):
        always(partial(vars(connection).pop, "_otelhooks_committed"), partial(publish, committed))


def _run_commit_hooks(original: Any) -> Any:
    def run_and_clear_commit_hooks(connection: Any) -> None:
        despite_an_interrupt(partial(_publish_committed, connection))
        original(connection)

    return run_and_clear_commit_hooks
