"""A task, a change to it, and the events that announce that change."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

from otelhooks.core.emission import CHANGE, Emission
from otelhooks.core.faults import contained
from otelhooks.core.firing import fire
from otelhooks.core.registry import HookRegistry
from otelhooks.kit.announcements import Announcement, AnnouncementQueue, drop_all
from otelhooks.kit.subscribers.events import AnnouncedEvent, LibraryEvent
from otelhooks.rules import DONE, FAILED, KanbanRule

NOUNS = ("task", "card", "item", "ticket", "issue", "todo")
IDS = (*(f"{noun}_id" for noun in NOUNS), "id", "tid")
ID_FIELDS = ("id", *IDS, "key", "uuid")
STATUSES = ("status", "state", "column", "stage", "lane")
ASSIGNEES = ("assignee", "claimed_by", "assigned_to", "owner", "worker", "worker_id")
BOARDS = ("board", "board_id")
"""These are the usual names of a task, and of its fields."""

_CONVENTIONS = KanbanRule(None)


class Task(NamedTuple):
    """What we keep of a record. It is a copy: getters often return the live object."""

    id: Any
    status: str
    assignee: Any
    board: Any
    title: Any

    def __repr__(self) -> str:
        return f"Task(id={self.id!r}, status={self.status!r})"


@dataclass
class Change:
    """One task's status before and after. A new task has no `before`, a deleted one no `after`."""

    task_id: Any
    before: str | None
    after: str | None
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """More fields for its events, such as `board` and `assignee`."""
    claimed: bool = False
    failed: bool = False
    at: int | None = None
    """When it happened, by `time.time_ns`."""


def change_between(before: Task | None, after: Task | None, at: int) -> Change:
    task = after or before
    assert task is not None
    details = {"board": task.board, "assignee": task.assignee}
    if task.title is not None:
        details["title"] = task.title
    return Change(
        task.id, before.status if before else None, after.status if after else None, details, at=at
    )


def _event_names(change: Change, rule: KanbanRule) -> Iterator[str]:
    if change.before is None or change.after is None:
        yield "kanban_task_created" if change.before is None else "kanban_task_deleted"
        return
    moved, after = change.before != change.after, str(change.after).lower()

    def arrived_in(statuses: tuple[str, ...]) -> bool:
        # `resolved` and then `closed` is one ending. But each status that a rule names counts.
        is_there = moved and after in _in_lower_case(statuses)
        is_usual = is_there and statuses in (DONE, FAILED)
        return is_there and not (is_usual and str(change.before).lower() in statuses)

    if moved:
        yield "kanban_task_moved"
    if change.claimed:
        yield "kanban_task_claimed"
    if change.failed or arrived_in(rule.failed):
        yield "kanban_task_failed"
    if arrived_in(rule.blocked):
        yield "kanban_task_blocked"
    if arrived_in(rule.done):
        yield "kanban_task_done"


def _data(change: Change) -> dict[str, Any]:
    return {
        **change.details,
        "task_id": change.task_id,
        "status": change.before if change.after is None else change.after,
        "from_status": change.before,
        "to_status": change.after,
    }


@lru_cache(maxsize=256)
def _in_lower_case(statuses: tuple[str, ...]) -> frozenset[str]:
    return frozenset(each.lower() for each in statuses)


def emissions(
    change: Change,
    source: str,
    rule: KanbanRule = _CONVENTIONS,
    has_subscribers: Callable[[str], bool] | None = None,
) -> Iterator[Emission]:
    for name in _event_names(change, rule):
        theirs_too = has_subscribers is not None and has_subscribers(name)
        policy = CHANGE._replace(heard_elsewhere=True) if theirs_too else CHANGE
        yield Emission(name, _data(change), policy, source=source, at=change.at)


def deferred(events: Sequence[Emission], registry: HookRegistry | None = None) -> Announcement:
    return Announcement(partial(fire, registry=registry), events)


class _PerThread(threading.local):
    """Each thread announces its own changes, in the order in which it made them."""

    def __init__(self) -> None:
        self.queue = AnnouncementQueue()


_thread = _PerThread()


def publish(announcements: Sequence[Announcement]) -> None:
    """Make these now. If a subscriber changes the board in turn, its events wait for these."""
    try:
        _thread.queue.waiting.extend(announcements)
        _thread.queue.run()
    except BaseException:
        drop_all(announcements)
        raise


@contained
def announce_changes(
    changes: Iterable[Change], source: str, has_subscribers: Callable[[str], bool] | None = None
) -> list[LibraryEvent]:
    """Announce changes that have been committed, and return their events.

    `has_subscribers` says for which events the library has subscribers of its own to call.
    """
    found = [
        emission
        for change in changes
        for emission in emissions(change, source, has_subscribers=has_subscribers)
    ]
    publish([deferred(found)])
    return list(map(AnnouncedEvent, found))
