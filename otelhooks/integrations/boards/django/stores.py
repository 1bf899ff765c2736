"""A store that works in its caller's Django transaction: events wait for the commit."""

from functools import partial
from typing import Any

from django.db import connections

from otelhooks.boards.stores.database import Database, PostgreSQLReads
from otelhooks.integrations.boards.django.commits import has_transaction
from otelhooks.integrations.boards.django.connection import at_commit
from otelhooks.integrations.boards.drivers import driver_of
from otelhooks.kit.announcements import Announcement


class Django(Database):
    def __init__(self) -> None:
        self._used: list[Any] = []
        """The connections that were in a transaction when our reads queried them."""
        self._reads = PostgreSQLReads()

    async def before_our_read(self) -> None:
        for connection in filter(has_transaction, _connected()):
            connection.execute_wrappers.append(self._read)

    async def after_our_read(self) -> None:
        self.end()
        self._reads.end()

    def end(self) -> None:
        for connection in _connected():
            if self._read in connection.execute_wrappers:
                connection.execute_wrappers.remove(self._read)

    def is_doomed(self) -> bool:
        return any(connection.needs_rollback for connection in self._used)

    def hold(self, task_id: object, announcement: Announcement) -> bool:
        if self._used:
            at_commit(self._used[0], announcement)
        return bool(self._used)

    def _read(self, execute: Any, sql: Any, params: Any, many: Any, context: Any) -> Any:
        self._used.append(connection := context["connection"])
        read = partial(execute, sql, params, many, context)
        if connection.vendor != "postgresql":
            return read()
        driver = driver_of(connection.connection)
        return self._reads.run(driver, str(sql), read, driver.dbapi.commit)


def _connected() -> Any:
    return connections.all(initialized_only=True) if "settings" in vars(connections) else []
