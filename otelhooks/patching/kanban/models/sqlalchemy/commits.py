"""Hears SQLAlchemy's transactions end. Its own `commit` event comes before the commit."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sqlalchemy.engine import Connection, RootTransaction
from sqlalchemy.orm import SessionTransaction

from otelhooks.patching.engine import replace_for_good
from otelhooks.patching.kanban.changes import Announcement, publish
from otelhooks.patching.kanban.models import drivers, journal
from otelhooks.patching.kanban.models.journal import Journal


@dataclass
class _SessionCommit:
    """A session's commit. Events wait until the session has given its connections back."""

    waiting: list[Announcement] = field(default_factory=list)
    is_over: bool = False
    """Needed as subscribers run in a copy of the flush's context, where this is still current."""


_current: ContextVar[_SessionCommit | None] = ContextVar("otelhooks.commit", default=None)


def at_commit(connection: Any, announce: Announcement) -> None:
    Journal.begun_on(connection).pending.append(announce)


@cache
def hear_commits() -> None:
    replace_for_good(
        Connection,
        _savepoint_impl=journal.noting_savepoint,
        _rollback_to_savepoint_impl=journal.rolling_back_to_savepoint,
        _release_savepoint_impl=_release_savepoint,
        _rollback_impl=journal.discarding,
        _rollback_twophase_impl=journal.discarding,
    )
    replace_for_good(RootTransaction, _do_commit=_commit_connection)
    replace_for_good(SessionTransaction, commit=_commit_session)


def _commit_connection(original: Any) -> Any:
    def _do_commit(transaction: Any) -> None:
        connection = transaction.connection
        pending = Journal.end(connection) if transaction.is_active else []
        is_real = pending and not connection.invalidated and _can_commit(transaction)
        original(transaction)
        if is_real:
            _committed(pending)

    return _do_commit


def _can_commit(transaction: Any) -> bool:
    is_prepared = getattr(transaction, "_is_prepared", False)  # For a commit in two phases.
    return is_prepared or drivers.can_commit(_dbapi(transaction.connection))


def _release_savepoint(original: Any) -> Any:
    def _release_savepoint_impl(connection: Any, name: str) -> None:
        original(connection, name)
        # `sqlite3` begins a transaction only at the first write. Releasing a savepoint that is
        # older than that commits.
        if Journal.of(connection) and not drivers.is_in_transaction(_dbapi(connection)):
            _committed(Journal.end(connection))

    return _release_savepoint_impl


def _commit_session(original: Any) -> Any:
    def commit(transaction: Any, *args: Any, **kwargs: Any) -> Any:
        if transaction._parent is not None:  # A flush's, or a savepoint.
            return original(transaction, *args, **kwargs)
        token = _current.set(this := _SessionCommit())
        try:
            return original(transaction, *args, **kwargs)
        finally:
            _current.reset(token)
            this.is_over = True
            if this.waiting:
                _committed(this.waiting)

    return commit


def _committed(announcements: list[Announcement]) -> None:
    if (commit := _current.get()) is None or commit.is_over:
        publish(announcements)
    else:
        commit.waiting += announcements


def _dbapi(connection: Any) -> Any:
    return connection.connection.dbapi_connection
