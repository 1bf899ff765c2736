"""What tables and models share: which columns make a task, and announcing a row's change."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

from otelhooks.boards.changes import (
    ASSIGNEES,
    BOARDS,
    ID_FIELDS,
    STATUSES,
    Change,
    Task,
    change_between,
    emissions,
)
from otelhooks.core.firing import fire
from otelhooks.core.registry import HookRegistry
from otelhooks.kit.announcements import Announcement
from otelhooks.patching.engine import Missing
from otelhooks.patching.introspect import label
from otelhooks.rules import KanbanRule

NO_STATUS = "none"
"""Stands for NULL. In a change, `None` means that there is no such task."""

_MAX_DATABASES = 1000
"""How many we remember. Later ones that have the same name are one board."""

Values = Sequence[Any]
"""The columns that we read of one row, as the driver gives them."""

RowChange = tuple[Values | None, Values | None, int]
"""A row before and after a write, and when that was. An inserted one has no before."""


def choose_columns(rule: KanbanRule, present: Collection[str], key: str = "") -> dict[str, str]:
    """The column for each field of a `Task` that has one. `key` is the primary key, if known."""
    spelt, listed = {name.lower(): name for name in present}, ", ".join(present)

    def choose(role: str, usual: Iterable[str], is_needed: bool = False) -> str | None:
        named = getattr(rule, f"{role}_field", "")
        first, dot, rest = named.partition(".")
        names = [first] if named else [name + end for end in ("", "_id") for name in usual]
        if found := next((spelt[name.lower()] for name in names if name.lower() in spelt), None):
            return found + dot + rest
        if named:
            raise Missing(f"it has no column {first!r}, which {role}_field names. It has {listed}")
        if is_needed:
            raise Missing(f"it has no column for the {role}: set {role}_field. It has {listed}")
        return None

    chosen = {
        "id": choose("id", [key] if key else ID_FIELDS, is_needed=True),
        "status": choose("status", STATUSES, is_needed=True),
        "assignee": choose("assignee", ASSIGNEES),
        "board": None if rule.board else choose("board", BOARDS),
        "title": choose("title", ["title"]),
    }
    return {role: column for role, column in chosen.items() if column}


class Board:
    """The table or the model under one rule."""

    def __init__(self, source: str, rule: KanbanRule, registry: HookRegistry | None) -> None:
        self.source = source
        self.rule = rule
        self._registry = registry
        self.database = ""
        """Its database's name, which goes before the board's own. The first database has none."""
        self._by_location: dict[str, Board] = {}

    def in_database(self, location: str, name: str) -> "Board":
        """The same table in two databases is two boards. All but the first have its `name`."""
        boards = self._by_location
        if not boards:
            boards.setdefault(location, self)
        if location in boards or len(boards) >= _MAX_DATABASES:
            return boards.get(location) or self.named(name)
        is_taken = any(other.database == name for other in [*boards.values()])
        board = self.named(f"{name}-{len(boards) + 1}" if is_taken else name)
        return boards.setdefault(location, board)

    def named(self, database: str) -> "Board":
        board = copy(self)
        board.database = database
        return board

    def task(self, row: Mapping[str, Any]) -> Task:
        """`row` has the keys that `choose_columns` gave."""
        status = label(row["status"])
        own_name = self.rule.board or label(row.get("board"))
        board = "/".join(filter(None, (self.database, own_name))) or "default"
        assignee = row.get("assignee")
        return Task(
            row["id"], NO_STATUS if status is None else status, assignee, board, row.get("title")
        )

    def deferred(
        self, writes: Sequence[RowChange], as_task: Callable[[Values], Task]
    ) -> Announcement:
        """No task and no event is built until this is made, since rows take less room."""

        def announce(write: RowChange) -> None:
            before, after, at = write
            old, new = as_task(before) if before else None, as_task(after) if after else None
            for change in _changes(old, new, at):
                for emission in emissions(change, self.source, self.rule):
                    fire(emission, self._registry)

        return Announcement(announce, writes)


def _changes(before: Task | None, after: Task | None, at: int) -> Iterator[Change]:
    if before and after and before.id != after.id:
        yield change_between(before, None, at)
        before = None
    change = change_between(before, after, at)
    if before and after:
        change.claimed = before.assignee in (None, "") and after.assignee not in (None, "")
    yield change
