"""A store that works in its caller's Django transaction: events wait for the commit."""

from functools import partial
from typing import Any

from django.db import connections

from otelhooks.boards.drivers import is_in_transaction
from otelhooks.boards.stores.database import Database
from otelhooks.integrations.boards.dbapi import WRITES_NOTHING, without_aborting
from otelhooks.integrations.boards.django import commits
from otelhooks.kit.announcements import Announcement


class Django(Database):
    def __init__(self) -> None:
        self._used: list[Any] = []
        """The connections that were in a transaction when our reads queried them."""
        self._begun_by_us: list[Any] = []
        """The drivers that had yet to begin that transaction, and have only read in it."""

    async def before_our_read(self) -> None:
        for connection in filter(commits.has_transaction, _connected()):
            connection.execute_wrappers.append(self._read)

    async def after_our_read(self) -> None:
        self.end()
        while self._begun_by_us:  # PostgreSQL takes a SET TRANSACTION only before the first query.
            self._begun_by_us.pop().commit()

    def end(self) -> None:
        for connection in _connected():
            if self._read in connection.execute_wrappers:
                connection.execute_wrappers.remove(self._read)

    def is_doomed(self) -> bool:
        return any(connection.needs_rollback for connection in self._used)

    def hold(self, task_id: object, announcement: Announcement) -> bool:
        if self._used:
            commits.at_commit(self._used[0], announcement)
        return bool(self._used)

    def _read(self, execute: Any, sql: Any, params: Any, many: Any, context: Any) -> Any:
        self._used.append(connection := context["connection"])
        read = partial(execute, sql, params, many, context)
        if connection.vendor != "postgresql":
            return read()
        if not WRITES_NOTHING.match(str(sql)):
            self._begun_by_us.clear()
        elif not is_in_transaction(connection.connection):
            self._begun_by_us.append(connection.connection)
        return without_aborting(connection.connection, str(sql), read)


def _connected() -> Any:
    return connections.all(initialized_only=True) if "settings" in vars(connections) else []
