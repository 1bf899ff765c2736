"""From a task's state before and after, to the events that say so."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.core.firing import fire
from otelhooks.core.registry import HookRegistry
from otelhooks.patching.in_order import InOrder
from otelhooks.rules import KanbanRule

_CONVENTIONS = KanbanRule(None)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.order = InOrder()


_thread = _PerThread()


@dataclass
class Change:
    """`before` is None for a new task, and `after` for a deleted one."""

    task_id: Any
    before: str | None
    after: str | None
    details: Mapping[str, Any] = field(default_factory=dict)
    claimed: bool = False
    failed: bool = False
    at: int | None = None

    def events(self, rule: KanbanRule = _CONVENTIONS) -> Iterator[str]:
        if self.before is None or self.after is None:
            yield "kanban_task_created" if self.before is None else "kanban_task_deleted"
            return
        moved = self.before != self.after

        def arrived_in(statuses: tuple[str, ...]) -> bool:
            return moved and any(s.lower() == str(self.after).lower() for s in statuses)

        if moved:
            yield "kanban_task_moved"
        if self.claimed:
            yield "kanban_task_claimed"
        if self.failed or arrived_in(rule.failed):
            yield "kanban_task_failed"
        if arrived_in(rule.blocked):
            yield "kanban_task_blocked"
        if arrived_in(rule.done):
            yield "kanban_task_done"

    def data(self) -> dict[str, Any]:
        return {
            **self.details,
            "task_id": self.task_id,
            "status": self.before if self.after is None else self.after,
            "from_status": self.before,
            "to_status": self.after,
        }


News = Callable[[], object]


def emissions(
    changes: Iterable[Change], source: str, rule: KanbanRule = _CONVENTIONS
) -> list[Emission]:
    return [
        Emission(event, change.data(), source=source, at=change.at)
        for change in changes
        for event in change.events(rule)
    ]


def ready(emission: Emission, registry: HookRegistry | None = None) -> News:
    """To be fired later, as if from here."""
    return partial(copy_context().run, fire, emission, registry)


def publish(news: Iterable[News]) -> None:
    """If a subscriber changes the board in turn, its events wait for those already under way."""
    for event in news:
        _thread.order.add(event)
    _thread.order.run()


@contained
def announce(changes: Iterable[Change], source: str) -> None:
    publish(map(ready, emissions(changes, source)))
