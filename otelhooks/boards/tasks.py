"""What we keep of a task, and what its fields are usually called."""

from typing import Any, NamedTuple

from otelhooks.boards.changes import Change

NOUNS = ("task", "card", "item", "ticket", "issue", "todo")
IDS = (*(f"{noun}_id" for noun in NOUNS), "id", "tid")
ID_FIELDS = ("id", *IDS, "key", "uuid")
STATUSES = ("status", "state", "column", "stage", "lane")
ASSIGNEES = ("assignee", "claimed_by", "assigned_to", "owner", "worker", "worker_id")
BOARDS = ("board", "board_id")


class Task(NamedTuple):
    """What we keep of a record. It is a copy: getters often return the live object."""

    id: Any
    status: str
    assignee: Any
    board: Any
    title: Any

    def __repr__(self) -> str:
        return f"Task(id={self.id!r}, status={self.status!r})"


def change_between(before: Task | None, after: Task | None, at: int) -> Change:
    task = after or before
    assert task is not None
    details = {"board": task.board, "assignee": task.assignee}
    if task.title is not None:
        details["title"] = task.title
    return Change(
        task.id, before.status if before else None, after.status if after else None, details, at=at
    )
