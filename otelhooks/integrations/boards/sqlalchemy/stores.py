"""A store that works in its caller's SQLAlchemy transaction: events wait for the commit.

Sessions and connections tell the running call when it uses them, wherever the store keeps them.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import QueryContext, Session

from otelhooks.boards.changes import publish
from otelhooks.boards.driver import Driver
from otelhooks.boards.sql import controls_the_transaction, only_reads
from otelhooks.boards.stores.conventions import StoreReader
from otelhooks.boards.stores.database import Database, PostgreSQLReads
from otelhooks.boards.stores.store_call import current_call
from otelhooks.core.faults import contained
from otelhooks.integrations.boards.drivers import SQLite
from otelhooks.integrations.boards.sqlalchemy import commits
from otelhooks.integrations.boards.sqlalchemy.commits import driver_below
from otelhooks.kit.announcements import MAX_UNCOMMITTED, Announcement, report_dropped
from otelhooks.patching.engine import replace_functions

_WAITING = "_otelhooks_unflushed"


class SQLAlchemy(Database):
    """The sessions and connections that one call uses, together with the calls inside it."""

    def __init__(self, reader: StoreReader, caller: "SQLAlchemy | None") -> None:
        _hear_their_use()
        self._reader = reader
        self.sessions: set[Any] = caller.sessions if caller else set()
        self.added: list[Any] = caller.added if caller else []
        self.transactions: dict[Any, bool] = caller.transactions if caller else {}
        """Those that the store's methods have used, and whether they wrote."""
        self._states: dict[str, Any] = {}
        """Those of the objects that the getter has returned, by task."""
        self._read_on: set[Any] = set()
        self.begun_by_us: list[Any] = []
        """The sessions and connections that had no transaction before our read."""
        self._reads = PostgreSQLReads()

    async def after_our_read(self) -> None:
        is_async = any(connection.dialect.is_async for connection in self._read_on)
        await sa.util.greenlet_spawn(self._end_ours) if is_async else self._end_ours()

    def _end_ours(self) -> None:
        """End what our read has begun, or the store's own `begin()` would raise."""
        self._reads.end()
        while self.begun_by_us:
            if (transaction := self.begun_by_us.pop().get_transaction()) is not None:
                transaction.close()  # Unlike a rollback, it expires none of the program's objects.

    def run_our_statement(self, connection: Any, sql: str, run: Callable[[], Any]) -> Any:
        self._read_on.add(connection)
        is_postgresql = connection.dialect.name == "postgresql"
        if not connection.in_transaction():
            self.begun_by_us.append(connection)
            return driver_below(connection).without_aborting(run) if is_postgresql else run()
        if not is_postgresql:
            return run()
        commit = partial(_commit_in_the_driver, connection.get_transaction())
        return self._reads.run(driver_below(connection), sql, run, commit)

    def run_stores_statement(self, connection: Any, sql: str, run: Callable[[], Any]) -> Any:
        result = run()
        if (transaction := connection.get_transaction()) is not None:
            used = self.transactions
            used[transaction] = used.get(transaction) or not only_reads(sql)
        return result

    def is_doomed(self) -> bool:
        return not all(session.is_active for session in self.sessions)

    def is_deleted(self, task_id: object, record: object) -> bool:
        state = sa.inspect(record, raiseerr=False)
        if (session := getattr(state, "session", None)) is None:
            return False
        self.sessions.add(session)  # The getter may have kept the object, and used no session.
        self._states[str(task_id)] = state
        return state in session._deleted

    def may_hide_a_change(self) -> bool:
        written = self._uncommitted()
        if written and self._read_on and self._read_on.isdisjoint(written):
            return True
        # A getter that selects columns doesn't see what is set on an object until the flush.
        unheard = (r for s in self.sessions if not vars(s).get(_WAITING) for r in s.dirty)
        names = self._reader.status_attributes
        changed = (a for r in unheard for a in sa.inspect(r).attrs if a.key in names)
        return any(attribute.history.has_changes() for attribute in changed)

    def hold(self, task_id: object, announcement: Announcement) -> bool:
        own = self._states.get(str(task_id))
        for session in self.sessions:
            states = (s for s in _unflushed(session) if self._reader.has_status(s.obj()))
            is_own = own is not None and _is_unflushed(session, own, own.committed_state)
            if state := own if is_own else next(chain(states, _unflushed(session)), None):
                changed = set(state.committed_state)
                names = changed.intersection(self._reader.status_attributes) or changed
                change = _Unflushed(state, lambda: [announcement], announcement.if_undone)
                _at_flush(session, change._replace(names=names if is_own else None))
                return True
        if uncommitted := self._uncommitted():
            commits.at_commit(uncommitted[-1], announcement)
        return bool(uncommitted)

    def hold_unsaved(self, announce: Callable[[object], list[Announcement]]) -> bool:
        added = dict.fromkeys(sa.inspect(r) for r in self.added if self._reader.has_status(r))
        unsaved = [state for state in added if state.pending]
        for state in unsaved:
            _at_flush(state.session, _Unflushed(state, partial(announce, state.obj())))
        return bool(unsaved)

    def _uncommitted(self) -> list[Any]:
        """The connections on which the call's writes wait, with the surest last.

        A SELECT may call a function that writes. But after a commit, it is the store rereading.
        """
        used = self.transactions
        has_ended = not all(transaction.is_active for transaction in used)
        waiting = (t for t in used if t.is_active and (used[t] or not has_ended))
        connections = (
            transaction.connection for transaction in sorted(waiting, key=used.__getitem__)
        )
        return [c for c in connections if not c.invalidated and driver_below(c).is_in_transaction()]


def _commit_in_the_driver(transaction: Any) -> None:
    if transaction.is_active and not transaction.connection.invalidated:
        driver_below(transaction.connection).dbapi.commit()


def _running() -> tuple[Any, bool]:
    """The current call's `SQLAlchemy`, if any, and whether it is our read that runs."""
    call = current_call.get()
    return (call.databases.get("sqlalchemy"), call.reading) if call else (None, False)


@cache
def _hear_their_use() -> None:
    commits.hear_commits()
    replace_functions(sa.engine.Connection, _execute_context=_executing)
    replace_functions(
        Session,
        _get_impl=_using,
        _connection_for_bind=_using,
        _before_attach=_attaching,
        _autoflush=_not_for_our_read,
        refresh=_discarding,
        expire=_discarding,
        expire_all=_discarding,
    )
    replace_functions(QueryContext, __init__=_loading)


def _executing(original: Any) -> Any:
    def execute(
        connection: Any, dialect: Any, constructor: Any, sql: Any, *a: Any, **k: Any
    ) -> Any:
        database, is_ours = _running()
        run = partial(original, connection, dialect, constructor, sql, *a, **k)
        if database is None or controls_the_transaction(str(sql)):
            return run()
        if connection.closed or connection.invalidated:
            return run()
        follow = database.run_our_statement if is_ours else database.run_stores_statement
        return follow(connection, str(sql), run)

    return execute


def _using(original: Any) -> Any:
    def use(session: Any, *args: Any, **kwargs: Any) -> Any:
        database, is_ours = _running()
        if database is not None:
            database.sessions.add(session)
            if is_ours and not session.in_transaction():
                database.begun_by_us.append(session)
        return original(session, *args, **kwargs)

    return use


def _attaching(original: Any) -> Any:
    def attach(session: Any, state: Any, record: Any) -> Any:
        if (database := _running()[0]) is not None and state.transient:
            database.added.append(record)
        return original(session, state, record)

    return _using(attach)


def _not_for_our_read(original: Any) -> Any:
    """Keep our read from flushing: the program may not have filled in its objects yet."""

    def autoflush(session: Any) -> None:
        if not _running()[1]:
            original(session)

    return autoflush


def _discarding(original: Any) -> Any:
    """Wraps a method that throws away unflushed changes. Our read must leave them be."""

    def discard(session: Any, *args: Any, **kwargs: Any) -> None:
        if not (_running()[1] and any(_unflushed(session))):
            original(session, *args, **kwargs)
            _forget_the_discarded(session)

    return discard


def _loading(original: Any) -> Any:
    """In our read, `populate_existing` would discard unflushed changes, as we don't flush."""

    def __init__(context: Any, *args: Any, **kwargs: Any) -> None:
        original(context, *args, **kwargs)
        if _running()[1] and not context.refresh_state and any(_unflushed(context.session)):
            context.populate_existing = False

    return __init__


class _Unflushed(NamedTuple):
    """A change that is only on an object so far. Its flush decides on which connection it waits."""

    state: Any
    announcements: Callable[[], list[Announcement]]
    if_undone: Callable[[], object] | None = None
    names: Iterable[str] | None = ()
    """The attributes that hold it, or None if it may be on another object."""


def _unflushed(session: Any) -> Iterator[Any]:
    """Lazily: `session.dirty` is a copy, which would make a long run of calls quadratic."""
    return chain(session.identity_map._modified, session._deleted, session._new)


def _is_unflushed(session: Any, state: Any, names: Iterable[str]) -> bool:
    is_changed = state.session is session and any(name in state.committed_state for name in names)
    return is_changed or state in session._new or state in session._deleted


def _at_flush(session: Any, change: _Unflushed) -> None:
    if _WAITING not in vars(session):
        vars(session)[_WAITING] = []
        sa.event.listen(session, "before_flush", _forget_the_discarded)
        sa.event.listen(session, "after_flush_postexec", _flushed)
        sa.event.listen(session, "after_transaction_end", _ended)
    if len(waiting := vars(session)[_WAITING]) < MAX_UNCOMMITTED:
        waiting.append(change)
    else:
        report_dropped("too_many")


@contained
def _forget_the_discarded(session: Any, *_: object) -> None:
    kept = []
    for change in (waiting := vars(session).get(_WAITING, [])):
        if change.names is None or _is_unflushed(session, change.state, change.names):
            kept.append(change)
        elif change.if_undone:
            change.if_undone()
    waiting[:] = kept


@contained
def _flushed(session: Any, _: object) -> None:
    flushed, vars(session)[_WAITING] = vars(session)[_WAITING], []
    for change in flushed:
        connection = session.connection(bind_arguments={"mapper": change.state.mapper})
        for announcement in change.announcements():
            if _commits_at_once(driver_below(connection)):
                publish([announcement])
            else:
                commits.at_commit(connection, announcement)


@contained
def _ended(session: Any, transaction: Any) -> None:
    """A commit and a savepoint flush first. So what is still unflushed at their end is undone."""
    if transaction.nested or transaction.parent is None:
        undone, vars(session)[_WAITING] = vars(session)[_WAITING], []
        for change in undone:
            if change.if_undone:
                change.if_undone()


def _commits_at_once(driver: Driver) -> bool:
    is_set = getattr(driver.dbapi, "autocommit", None) is True
    if isinstance(driver, SQLite):
        is_set = is_set or getattr(driver.dbapi, "isolation_level", "") is None
    return is_set and not driver.is_in_transaction()


def pool_is_exhausted(value: Any) -> bool:
    """Of an engine or a session maker, sync or async."""
    if type(value).__name__.endswith("sessionmaker"):
        value = value.kw.get("bind")
    pool = value.pool if type(value).__name__.endswith("Engine") else None
    if not isinstance(pool, sa.pool.QueuePool) or pool._max_overflow < 0:
        return False
    return pool.checkedout() >= pool.size() + pool._max_overflow
