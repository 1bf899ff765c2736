"""Hears SQLAlchemy's transactions end. Its own `commit` event comes before the commit."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from sqlalchemy.engine import Connection, RootTransaction
from sqlalchemy.orm import SessionTransaction

from otelhooks.boards import journal
from otelhooks.boards.changes import publish
from otelhooks.boards.journal import Journal
from otelhooks.boards.models import drivers
from otelhooks.patching.clean_up import always, with_value
from otelhooks.patching.engine import replace_for_good
from otelhooks.patching.in_order import Announcement


@dataclass
class _SessionCommit:
    """A session's commit. Events wait until the session has given its connections back."""

    waiting: list[Announcement] = field(default_factory=list)
    is_over: bool = False
    """Needed as subscribers run in a copy of the flush's context, where this is still current."""

    def end(self) -> None:
        self.is_over = True
        if self.waiting:
            _committed(self.waiting)


_current: ContextVar[_SessionCommit | None] = ContextVar("otelhooks.commit", default=None)


def at_commit(connection: Any, announce: Announcement) -> None:
    Journal.begun_on(connection).add(announce)


@cache
def hear_commits() -> None:
    replace_for_good(
        Connection,
        _savepoint_impl=journal.noting_savepoint,
        _rollback_to_savepoint_impl=journal.rolling_back_to_savepoint,
        _release_savepoint_impl=journal.telling(_released),
        _rollback_impl=journal.discarding,
        _rollback_twophase_impl=journal.discarding,
    )
    replace_for_good(RootTransaction, commit=_commit_connection)
    replace_for_good(SessionTransaction, commit=_commit_session)


def _commit_connection(original: Any) -> Any:
    def commit_connection(transaction: Any) -> None:
        pending = Journal.of(transaction.connection) if transaction.is_active else None
        if pending is None:
            original(transaction)
            return
        is_real, commit = partial(_can_commit, transaction), partial(original, transaction)
        always(partial(pending.commit, is_real, commit, _committed), pending.end)

    return commit_connection


def _can_commit(transaction: Any) -> bool:
    if transaction.connection.invalidated:
        return False
    is_prepared = getattr(transaction, "_is_prepared", False)  # For a commit in two phases.
    return is_prepared or drivers.can_commit(_dbapi(transaction.connection))


def _released(pending: Journal, name: str) -> None:
    pending.release(name)
    # `sqlite3` begins a transaction only at the first write. Releasing a savepoint that is older
    # than that commits.
    if not drivers.is_in_transaction(_dbapi(pending.connection())):
        pending.end()
        _committed(pending.pending)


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


def _dbapi(connection: Any) -> Any:
    return connection.connection.dbapi_connection
