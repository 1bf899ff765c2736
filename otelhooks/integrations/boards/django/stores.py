"""A store that works in its caller's Django transaction: events wait for the commit."""

from functools import partial
from typing import Any

from django.db import connections

from otelhooks.boards.stores.database import Database
from otelhooks.integrations.boards.dbapi.stores import without_aborting
from otelhooks.integrations.boards.django import commits
from otelhooks.patching.in_order import Announcement


class Django(Database):
    """The transactions that our reads have used."""

    def __init__(self) -> None:
        self._used = commits.TransactionsUsed()

    async def before_our_read(self) -> None:
        self._used.start()
        for connection in _on_postgresql():
            connection.execute_wrappers.append(self._read)

    async def after_our_read(self) -> None:
        self.end()

    def end(self) -> None:
        self._used.stop()
        for connection in _on_postgresql():
            if self._read in connection.execute_wrappers:
                connection.execute_wrappers.remove(self._read)

    def is_doomed(self) -> bool:
        return any(connection.needs_rollback for connection in self._used)

    def hold(self, announcement: Announcement) -> bool:
        if self._used:
            commits.at_commit(self._used[0], announcement)
        return bool(self._used)

    def _read(self, execute: Any, sql: Any, params: Any, many: Any, context: Any) -> Any:
        read = partial(execute, sql, params, many, context)
        return without_aborting(context["connection"].connection, str(sql), read)


def _on_postgresql() -> list[Any]:
    is_set_up = "settings" in vars(connections)
    opened = connections.all(initialized_only=True) if is_set_up else []
    return [connection for connection in opened if connection.vendor == "postgresql"]
