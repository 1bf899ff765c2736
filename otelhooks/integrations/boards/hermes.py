"""hermes-agent's kanban. Every write goes through `write_txn`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from otelhooks.integrations.boards.tasks_table import tap, task_changes
from otelhooks.kit import Integration, Seam, announce_changes, contextmanager


def _connect(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Tap it now. By its first write, the program may be in the middle of a SELECT."""
    tap(connection := wrapped(*args, **kwargs))
    return connection


@contextmanager
def _write_txn(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    connection = args[0] if args else kwargs["conn"]
    tap(connection)  # In the transaction it would be too late.
    with wrapped(*args, **kwargs) as given, task_changes(connection, _board_in) as changes:
        yield given
    # Not reached after a rollback, since it raises.
    if changes:
        announce_changes(changes, "hermes")


def _board_in(file: str) -> str:
    folder = Path(file).parent
    return folder.name if folder.parent.name == "boards" else "default"


INTEGRATION = Integration(
    "hermes",
    packages=["hermes_cli"],
    seams=[
        Seam("hermes_cli.kanban_db", "write_txn", _write_txn, covers=True),
        Seam("hermes_cli.kanban_db", "connect", _connect, optional=True),
    ],
    versions={"hermes-agent": "==0.19.0"},
)
