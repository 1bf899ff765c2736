"""A store on a driver's own connection, whose commit we can't hear.

So a change is announced only if the connection has no uncommitted write when the method returns.
"""

import inspect
import queue
import re
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from otelhooks.boards.stores.conventions import StoreReader
from otelhooks.boards.stores.database import Database
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.core.unpatched import at_fork
from otelhooks.integrations.boards.drivers import driver_of
from otelhooks.integrations.boards.orms import KNOWN, library_of, unknown_orm_of
from otelhooks.patching.engine import Missing, is_a
from otelhooks.patching.introspect import is_coroutine_function

_SQLITE = ("sqlite3", "aiosqlite", "apsw")
_POSTGRESQL = ("psycopg", "psycopg2", "asyncpg")
_HAS_WRITTEN = "SELECT 1 WHERE txid_current_if_assigned() IS NOT NULL"
_LIKE_A_DATABASE = re.compile(r"con|cur|db|database|pool|engine|session", re.IGNORECASE)
_ERRORS = {"DatabaseError", "InterfaceError", "PostgresError", "SQLAlchemyError"}
_UNCOMMITTED = (
    "its connection has uncommitted writes, and we can't hear a driver's commit. Name the method "
    "that commits under bulk, or a SQLite table with --kanban-table"
)
_UNSEEN = (
    "otelhooks: can't see the transactions of %s. A store that uses it announces each change as "
    "its method returns, so name under bulk any caller that may yet roll back"
)

_in_use: dict["PlainConnections", list[Any]] = {}
"""The connections of each running call."""
at_fork(after_in_child=_in_use.clear)


class PlainConnections(Database):
    """The connections that a call's arguments or its getter's code lead to."""

    def __init__(
        self, reader: StoreReader, caller: "PlainConnections | None", is_nested: bool
    ) -> None:
        self._reader = reader
        self.outermost: PlainConnections | None = caller and (caller.outermost or caller)
        self._is_nested = is_nested
        self._in_transaction: list[Any] = []
        self._in_savepoint: list[Any] = []
        self._has_failed = False

    async def before_our_read(self) -> None:
        """We don't read over uncommitted writes: a getter may commit, as `with connection` does.

        Inside another call they are the store's own, and that call has yet to return.
        """
        self._in_transaction = list(filter(_is_in_transaction, self._connections()))
        for connection in self._in_transaction:
            if self._is_shared(connection):
                continue
            is_postgresql = _library(connection) in _POSTGRESQL
            if is_postgresql:
                self._has_failed = _is_psycopg(connection) and driver_of(connection).is_doomed()
                await _run(connection, "SAVEPOINT otelhooks")
                self._in_savepoint.append(connection)
            if self._is_nested:
                continue
            if not is_postgresql or await _run(connection, _HAS_WRITTEN):
                raise Missing(_UNCOMMITTED)

    async def after_our_read(self) -> None:
        while self._in_savepoint:
            if _is_in_transaction(connection := self._in_savepoint.pop()):
                await _end_savepoint(connection)
        connections = self._connections()
        for library in () if connections else filter(None, map(_unknown, self._reader.reached())):
            warn_once(library, _UNSEEN, library)
        for connection in connections:
            # Left open, our transaction would turn the store's own into a savepoint, and so undo
            # its commit. A rollback could undo another thread's write.
            has_begun = _is_psycopg(connection) and _is_in_transaction(connection)
            is_ours = has_begun and connection not in self._in_transaction
            if is_ours and not self._is_shared(connection):
                await _awaited(connection.commit())

    def end(self) -> None:
        _in_use.pop(self, None)

    def is_doomed(self) -> bool:
        return self._has_failed

    def _connections(self) -> list[Any]:
        """Looked up for each read, since a store may connect late."""
        getter = self._reader.getter or self._reader.lister
        found = {
            id(connection): connection
            for value in self._reader.reached()
            for connection in _connections_in(value)
            if not _is_async(connection) or is_coroutine_function(getter)
        }
        if found:
            _in_use[self] = [*found.values()]
        return [*found.values()]

    def _is_shared(self, connection: Any) -> bool:
        """Whether another thread or task is in a call with it, so the transaction may be theirs."""
        mine = self.outermost or self
        others = (c for d, c in _in_use.copy().items() if (d.outermost or d) is not mine)
        return any(connection in connections for connections in others)


def may_lead_to_a_database(name: str, value: Any) -> bool:
    """Whether what a getter's code names is worth a look before each read."""
    is_of_use = _library(value) or _held_by(value) or unknown_orm_of(value)
    return bool(is_of_use or _LIKE_A_DATABASE.search(name) or is_a(value, ContextVar))


def is_exhausted(name: str, value: Any) -> bool:
    """Whether it is a pool that would make its next user wait."""
    library = library_of(type(value))
    if library == "sqlalchemy":
        from otelhooks.integrations.boards.sqlalchemy.stores import pool_is_exhausted

        return pool_is_exhausted(value)
    if library == "psycopg_pool" and hasattr(value, "get_stats"):
        stats = value.get_stats()
        return bool(not stats["pool_available"] and stats["pool_size"] >= stats["pool_max"])
    if library == "asyncpg" and type(value).__name__ == "Pool":
        return bool(not value.get_idle_size() and value.get_size() >= value.get_max_size())
    is_a_queue = is_a(value, queue.Queue) or library in ("_queue", "asyncio")
    return bool(is_a_queue and re.search("pool|conn", name) and getattr(value, "empty", bool)())


def is_a_database_error(error: Exception) -> bool:
    return any(cls.__name__ in _ERRORS for cls in type(error).__mro__)


def _connections_in(value: Any) -> Iterator[Any]:
    for each in (value, *_held_by(value)):
        if _library(each):
            is_a_cursor = "cursor" in type(each).__name__.lower()
            connection = getattr(each, "connection", None) if is_a_cursor else each
            if hasattr(connection, "commit") or hasattr(connection, "is_in_transaction"):
                yield connection


def _held_by(value: Any) -> list[Any]:
    """What it holds for the current thread or task."""
    with suppress(Exception):  # There may be no current request, or no database yet.
        if is_a(value, ContextVar):
            return [value.get(None)]
        if is_a(value, threading.local) or value is getattr(sys.modules.get("flask"), "g", ...):
            return [None, *value.__dict__.values()]
        if (orm := unknown_orm_of(value)) == "tortoise":
            client = value._meta.db  # Outside a transaction, all tasks share its connection.
            return [client._connection if hasattr(client, "_finalized") else None]
        if orm == "peewee":
            value = value._meta.database
        if any(library_of(cls) == "peewee" for cls in type(value).__mro__):
            return [value._state.conn]
    return []


def _unknown(value: Any) -> str | None:
    """The library of a model or a connection whose transactions we can't see."""
    is_a_connection = all(hasattr(type(value), name) for name in ("cursor", "commit", "rollback"))
    library = library_of(type(value)) if is_a_connection else unknown_orm_of(value)
    return None if library in (*KNOWN, "peewee", "playhouse", "tortoise") else library


def _library(value: object) -> str | None:
    libraries = map(library_of, type(value).__mro__)
    return next((name for name in libraries if name in _SQLITE + _POSTGRESQL), None)


def _is_async(connection: Any) -> bool:
    return hasattr(connection, "__aenter__") or hasattr(connection, "fetchval")


def _is_psycopg(connection: Any) -> bool:
    """Only it begins a transaction for a read, and can say that one has failed."""
    return _library(connection) in ("psycopg", "psycopg2")


def _is_in_transaction(connection: Any) -> bool:
    return driver_of(connection).is_in_live_transaction()


async def _end_savepoint(connection: Any) -> None:
    with suppress(Exception):  # It fails if our read has. asyncpg can't be asked beforehand.
        await _run(connection, "RELEASE otelhooks")
        return
    with suppress(Exception):
        await _run(connection, "ROLLBACK TO otelhooks")
        await _run(connection, "RELEASE otelhooks")
        return
    # The getter has ended the transaction that had our savepoint, so this one is only its own.
    await _awaited(connection.rollback())


async def _run(connection: Any, sql: str) -> bool:
    """Returns whether the statement gave a row."""
    if hasattr(connection, "fetchval"):
        return await connection.fetchval(sql) is not None
    await _awaited((cursor := connection.cursor()).execute(sql))
    return bool(cursor.description and cursor.rowcount)


async def _awaited(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result
