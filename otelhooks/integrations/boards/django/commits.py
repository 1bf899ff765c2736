"""Hears Django's transactions end.

`on_commit` would not do. A callback that raises loses those behind it, it is refused with
autocommit off, and a program's tests count the callbacks.
"""

from functools import partial
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from otelhooks.boards.changes import publish
from otelhooks.boards.journal import Journal, rolling_back
from otelhooks.integrations.boards.drivers import driver_of
from otelhooks.kit.announcements import Announcement
from otelhooks.kit.interrupt_safe import always, despite_an_interrupt
from otelhooks.patching.engine import replace_functions

NOTES = "_otelhooks_notes"
"""The attribute of a connection in which we keep what lasts until it connects again."""


def will_wait(connection: Any) -> None:
    """Note whether `atomic` will make the commit for which a change is about to wait."""
    connection._otelhooks_is_atomic = connection.in_atomic_block and connection.commit_on_exit


def catch_up(connection: Any) -> None:
    """Settle what is left of a transaction that has ended unseen, or that an interrupt cut off."""
    if journal := Journal.of(connection):
        journal.catch_up(driver_of(connection.connection))
    if connection.autocommit:
        _publish_committed(connection)


def has_transaction(connection: Any) -> bool:
    """Raw SQL can begin one in autocommit, which only the driver knows."""
    dbapi = connection.connection
    is_known = connection.vendor in ("sqlite", "postgresql")
    return dbapi is not None and (
        not connection.autocommit or (is_known and driver_of(dbapi).is_in_transaction())
    )


def hear_commits() -> None:
    replace_functions(
        BaseDatabaseWrapper,
        commit=_commit,
        run_and_clear_commit_hooks=_run_commit_hooks,
        rollback=rolling_back,
        connect=_connect,
    )


def _connect(original: Any) -> Any:
    def connect(connection: Any) -> Any:
        vars(connection).pop(NOTES, None)
        return original(connection)

    return rolling_back(connect)


def _commit(original: Any) -> Any:
    def commit(connection: Any) -> Any:
        journal = Journal.of(connection)
        if not (journal and journal.catch_up(driver := driver_of(connection.connection))):
            return original(connection)
        return journal.commit(
            driver, partial(original, connection), partial(_committed, connection)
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
