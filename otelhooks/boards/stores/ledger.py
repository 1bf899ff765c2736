"""What overlapping calls on one store know of its tasks, so that only one announces each change.

No lock is held while the store runs. Each call enters the ledger, notes the tasks that it may
change, and afterwards compares what it reads with what the ledger last knew.
"""

import threading
import time
from bisect import bisect_left, bisect_right, insort
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count

from otelhooks.boards.changes import Change, Task, change_between
from otelhooks.boards.stores.conventions import Kind
from otelhooks.kit.announcements import AnnouncementQueue
from otelhooks.kit.interrupt_safe import locked

MAX_REMEMBERED = 10_000

Readings = Mapping[str, Task | None]
"""Tasks by id as text; None for one that does not exist."""

Found = list[tuple[Change, AnnouncementQueue]]
"""Changes, each with its task's queue."""


@dataclass(eq=False)
class RunningCall:
    """A call of the store that has yet to return, and the tasks that it may change."""

    kind: Kind
    keys: set[str] = field(default_factory=set)
    whole_board: bool = False
    met: dict[str, tuple[Task, int]] = field(default_factory=dict)
    """For a create: unknown tasks that other calls met meanwhile. One may be the new task."""

    def covers(self, key: str) -> bool:
        return self.whole_board or key in self.keys


@dataclass
class _Entry:
    """A task as last read, the ticket of that comparison, and the queue of its announcements."""

    task: Task | None
    compared: int = 0
    queue: AnnouncementQueue = field(default_factory=AnnouncementQueue)


class Ledger:
    """One store's tasks as they were last read, for as long as a running call may change them.

    A change is the difference from this shared record, so of two calls that see it only the first
    reports it.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.calls: set[RunningCall] = set()
        self.ticket = count(1).__next__
        self._entries: dict[str, _Entry] = {}
        # For when there is no "before" to read: a repeated create, or a record changed in place.
        self._remembered: OrderedDict[str, Task] = OrderedDict()
        self._numbers: list[int] = []
        """The ids among those that are numbers, sorted."""

    @locked
    def enter(self, call: RunningCall) -> None:
        self.calls.add(call)

    @locked
    def leave(self, call: RunningCall) -> None:
        self.calls.discard(call)
        for key in list(self._entries if call.whole_board else call.keys):
            if not any(other.covers(key) for other in self.calls):
                self._entries.pop(key, None)

    def recall(self, key: str) -> Task | None:
        return self._remembered.get(key)

    @locked
    def created(self, task: Task) -> Change:
        if entry := self._entries.get(str(task.id)):
            entry.task = task  # A running call found no such task, and must not create it again.
        self._remember(str(task.id), task)
        return change_between(None, task, time.time_ns())

    @locked
    def forget(self, task_id: object) -> None:
        """Forget a task, because what we last read was rolled back, or it was deleted unseen."""
        self._remember(str(task_id), None)
        if type(task_id) is int:
            self._forget_number(task_id)

    @locked
    def highest_id(self) -> int | None:
        return self._numbers[-1] if self._numbers else None

    @locked
    def existing(self) -> list[Task]:
        return [entry.task for entry in list(self._entries.values()) if entry.task]

    @locked
    def note(self, readings: Readings) -> None:
        """Note tasks as they are before a call. One that is noted already stays as it is.

        The first reading is the right one, since no overlapping call can have changed the task
        before that.
        """
        creates = [call for call in self.calls if call.kind == "create"]
        for key, task in readings.items():
            if key not in self._entries:
                if task and key not in self._remembered:
                    for call in creates:
                        call.met[key] = (task, time.time_ns())
                self._entries[key] = _Entry(task)
                self._remember(key, task)

    @locked
    def settle(
        self,
        call: RunningCall,
        created: list[str],
        readings: Readings,
        ticket: int,
        queue: Callable[[Found], None],
    ) -> bool:
        """Compare, and hand the changes to `queue`. That is under the lock, to keep their order.

        `ticket` was drawn before the readings were taken. Returns whether to take them again.
        """
        for key in created:
            queue(self._late_creation(call, key))
        changes, stale = self._compare(call, readings, ticket)
        queue(changes)
        return stale

    def _compare(self, call: RunningCall, readings: Readings, ticket: int) -> tuple[Found, bool]:
        changes: Found = []
        stale = False
        for key, after in readings.items():
            entry = self._entries.get(key) or _Entry(self.recall(key))
            self._entries[key] = entry
            before = entry.task
            if entry.compared > ticket and _differ(before, after):
                stale = True  # Another call compared meanwhile, and either may have read last.
                continue
            if _differ(before, after):
                change = change_between(before, after, time.time_ns())
                change.claimed = bool(before and after) and self._claimed(call, key, before, after)
                changes.append((change, entry.queue))
            entry.task, entry.compared = after, self.ticket()
            self._remember(key, after)
        return changes, stale

    def _late_creation(self, call: RunningCall, key: str) -> Found:
        """The creation of a task that another call read before its creator had returned the id."""
        if key not in call.met:
            return []
        task, at = call.met[key]
        for other in self.calls:
            other.met.pop(key, None)
        return [(change_between(None, task, at), AnnouncementQueue())]

    def _claimed(self, by: RunningCall, key: str, before: Task | None, after: Task | None) -> bool:
        taken = bool(before and after and after.assignee and after.assignee != before.assignee)
        return any(
            call.kind == "claim"
            and (key in call.keys or (call.whole_board and (taken or call is by)))
            for call in self.calls
        )

    def _remember(self, key: str, task: Task | None) -> None:
        if (earlier := self._remembered.get(key)) is not None and type(earlier.id) is int:
            self._forget_number(earlier.id)
        self._remembered.pop(key, None)
        if task is not None:
            self._remembered[key] = task
            if type(task.id) is int:
                insort(self._numbers, task.id)
            if len(self._remembered) > MAX_REMEMBERED:
                self._remember(next(iter(self._remembered)), None)

    def _forget_number(self, number: int) -> None:
        del self._numbers[bisect_left(self._numbers, number) : bisect_right(self._numbers, number)]


def _differ(one: Task | None, other: Task | None) -> bool:
    if one is None or other is None:
        return one is not other
    return (one.status, one.assignee) != (other.status, other.assignee)
