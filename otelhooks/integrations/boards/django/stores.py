"""A store that works in its caller's Django transaction: events wait for the commit."""

from functools import partial
from typing import Any

from django.db import connections

from otelhooks.boards.stores.database import Database
from otelhooks.integrations.boards.dbapi.stores import without_aborting
from otelhooks.integrations.boards.django import commits
from otelhooks.patching.in_order import Announcement


class Django(Database):
    def __init__(self) -> None:
        self._used: list[Any] = []
        """The connections that were in a transaction when our reads queried them."""

    async def before_our_read(self) -> None:
        for connection in filter(commits.has_transaction, _connected()):
            connection.execute_wrappers.append(self._read)

    async def after_our_read(self) -> None:
        self.end()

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
        may_abort = connection.vendor == "postgresql"
        return without_aborting(connection.connection, str(sql), read) if may_abort else read()


def _connected() -> Any:
    return connections.all(initialized_only=True) if "settings" in vars(connections) else []
