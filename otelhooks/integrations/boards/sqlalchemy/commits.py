"""Hears SQLAlchemy's transactions end. Its own `commit` event comes before the commit."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from sqlalchemy.engine import Connection, RootTransaction
from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.orm import SessionTransaction

from otelhooks.boards.changes import publish
from otelhooks.boards.driver import Driver
from otelhooks.boards.journal import Journal, rolling_back
from otelhooks.integrations.boards.drivers import driver_of
from otelhooks.integrations.boards.sqlalchemy.connection import creating_cursor
from otelhooks.kit.announcements import Announcement
from otelhooks.kit.interrupt_safe import always, with_value
from otelhooks.patching.engine import replace_functions


@dataclass
class _SessionCommit:
    """A session's commit. Events wait until the session has given its connections back."""

    waiting: list[Announcement] = field(default_factory=list)
    is_over: bool = False
    """Subscribers run in a copy of the flush's context, where this commit is still current."""

    def end(self) -> None:
        self.is_over = True
        if self.waiting:
            _committed(self.waiting)


_current: ContextVar[_SessionCommit | None] = ContextVar("otelhooks.commit", default=None)


def at_commit(connection: Any, announce: Announcement) -> None:
    Journal.begun_on(connection, driver_below(connection)).add(announce)


@cache
def hear_commits() -> None:
    """Savepoints, and the commits of raw SQL, are heard as statements."""
    replace_functions(DefaultExecutionContext, create_cursor=creating_cursor)
    replace_functions(Connection, _rollback_impl=rolling_back, _rollback_twophase_impl=rolling_back)
    replace_functions(RootTransaction, commit=_commit_connection)
    replace_functions(SessionTransaction, commit=_commit_session)


def _commit_connection(original: Any) -> Any:
    def commit(transaction: Any) -> Any:
        connection = transaction.connection
        if not (transaction.is_active and Journal.of(connection)):
            return original(transaction)
        driver = driver_below(connection)
        # Between the two phases of a commit, the driver is in no transaction.
        is_prepared = getattr(transaction, "_is_prepared", False)
        if (journal := Journal.of(connection, None if is_prepared else driver)) is None:
            return original(transaction)
        return journal.commit(driver, partial(original, transaction), _committed)

    return commit


def _commit_session(original: Any) -> Any:
    def commit(transaction: Any, *args: Any, **kwargs: Any) -> Any:
        if transaction._parent is not None:  # A flush's, or a savepoint.
            return original(transaction, *args, **kwargs)
        this, call = _SessionCommit(), partial(original, transaction, *args, **kwargs)
        return always(partial(with_value, _current, this, call), this.end)

    return commit


def _committed(announcements: list[Announcement]) -> None:
    if (commit := _current.get()) is None or commit.is_over:
        publish(announcements)
    else:
        commit.waiting += announcements


def driver_below(connection: Any) -> Driver:
    return driver_of(None if connection.invalidated else connection.connection.dbapi_connection)
