"""hermes-agent's kanban. Every write goes through `write_txn`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from otelhooks.integrations.boards.tasks_table import tap, task_changes
from otelhooks.kit import Change, Integration, Seam, announce_changes, contained, contextmanager


def _connect(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Tap it now. By its first write, the program may be in the middle of a SELECT."""
    tap(connection := wrapped(*args, **kwargs))
    return connection


@contextmanager
def _write_txn(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    connection = args[0] if args else kwargs["conn"]
    with task_changes(connection) as changes, wrapped(*args, **kwargs) as given:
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
    announce_changes(changes, "hermes")


INTEGRATION = Integration(
    "hermes",
    packages=["hermes_cli"],
    seams=[
        Seam("hermes_cli.kanban_db", "write_txn", _write_txn, covers=True),
        Seam("hermes_cli.kanban_db", "connect", _connect, optional=True),
    ],
    versions={"hermes-agent": "==0.19.0"},
)
