"""Gives each SQLite connection that the process opens a tap on one table."""

import gc
import sqlite3
from functools import partial
from typing import Any

from otelhooks.boards.libraries import libraries
from otelhooks.boards.rows import Board
from otelhooks.boards.tables import connections, transactions
from otelhooks.boards.tables.databases import Databases
from otelhooks.boards.tables.tap import Tap
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.patching.engine import Patch, wrap

_PARAMETERS = ("database", "timeout", "detect_types", "isolation_level", "check_same_thread")
"""Those of `sqlite3.connect` that come before `factory`."""
_FACTORY = len(_PARAMETERS)


def tap(patch: Patch, board: Board) -> None:
    databases = Databases(board)

    def connect(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if len(args) > _FACTORY:
            args = (*args[:_FACTORY], connections.tapped(args[_FACTORY]), *args[_FACTORY + 1 :])
        else:
            factory = kwargs.get("factory", sqlite3.Connection)
            kwargs = {**kwargs, "factory": connections.tapped(factory)}
        connection = wrapped(*args, **kwargs)
        if isinstance(connection, connections.TappedConnection):
            given = dict(zip(_PARAMETERS, args, strict=False), **kwargs)
            opened_as = name if isinstance(name := given.get("database"), str) else ""
            find_board = partial(databases.board_of, opened_as=opened_as)
            connection.otelhooks_taps.append(
                new := Tap(patch, board, len(connection.otelhooks_taps), find_board)
            )
            if given.get("check_same_thread", True):
                new.use_our_clock(connection)
                connections.correct_total_changes(connection)
        else:
            warn_of("whose factory is not a class")
        return connection

    def warn_of(which: str) -> None:
        message = "otelhooks: changes to the table %s are not heard on a connection %s"
        warn_once((board.source, which), message, board.source, which)

    if _any_is_open():
        warn_of("that was opened before the patch")
    for module in (sqlite3, sqlite3.dbapi2):
        wrap(patch, module, "connect", connect)
    libraries().note_callers_loop(transactions.callers_loop)
    patch.report.source = board.source
    patch.report.if_silent = "no database that was queried through sqlite3.connect had that table"
    patch.report.note(
        "sqlite3.connect", "wrapped", "the columns are checked as each file is opened"
    )


def _any_is_open() -> bool:
    for found in gc.get_objects():
        if issubclass(type(found), sqlite3.Connection):
            with suppress(sqlite3.ProgrammingError):  # It is closed.
                transactions.all_changes(found)
                return True
    return False
