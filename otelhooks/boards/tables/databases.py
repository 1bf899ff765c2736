"""Which database a connection is to. The same table in two databases is two boards."""

import os
from itertools import count
from pathlib import Path
from sqlite3 import Connection
from urllib.parse import parse_qsl, urlsplit

from otelhooks.boards.rows import Board
from otelhooks.boards.tables.queries import texts


class Databases:
    """The boards of one table. Ask at a first change, so that a mere reader takes no name."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._private = count(1)

    def board_of(self, connection: Connection, opened_as: str = "") -> Board:
        if location := file_of(connection) or _shared_memory(opened_as):
            return self._board.in_database(location, Path(location).stem.strip(":"))
        # No other connection can reach this database, so there is no need to remember it.
        if (number := next(self._private)) > 1:
            return self._board.named(f"memory-{number}")
        return self._board.in_database("", "memory")


def file_of(connection: Connection) -> str:
    """Empty for a database in memory."""
    file: str = texts(connection, "PRAGMA database_list")[0][2]
    return os.path.realpath(file) if os.path.isabs(file) else ""  # `deserialize` may leave "x".


def _shared_memory(opened_as: str) -> str:
    """The name by which connections share a database in memory, if they can."""
    if not opened_as.startswith("file:"):
        return ""
    uri = urlsplit(opened_as)
    options = dict(parse_qsl(uri.query))
    is_shared_memdb = options.get("vfs") == "memdb" and uri.path.startswith("/")
    return uri.path if is_shared_memdb or options.get("cache") == "shared" else ""
