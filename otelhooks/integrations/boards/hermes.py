"""hermes-agent's kanban. Every write goes through `write_txn`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.patching.kanban.changes import Change, announce
from otelhooks.patching.kanban.sqlite_tap import listening
from otelhooks.patching.seams import Seam


@contextmanager
def _write_txn(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    connection = args[0] if args else kwargs["conn"]
    with listening(connection) as changes, wrapped(*args, **kwargs) as given:
        yield given
    # Not reached after a rollback, since it raises.
    if changes:
        _announce(connection, changes)


@contained
def _announce(connection: Any, changes: list[Change]) -> None:
    folder = Path(connection.execute("PRAGMA database_list").fetchone()[2]).parent
    board = folder.name if folder.parent.name == "boards" else "default"
    for change in changes:
        change.details = {**change.details, "board": board}
    announce(changes, "hermes")


SEAMS = [Seam("hermes_cli.kanban_db", "write_txn", _write_txn, covers=True)]
