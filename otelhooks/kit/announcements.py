"""A board's or a job's events that must wait: each is announced once, or counted as dropped."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextvars import Context, copy_context
from typing import Any

from otelhooks.core.faults import contained, count_drop, warn_once

MAX_UNCOMMITTED = 100_000
"""The most changes that we keep for one transaction."""

_WHY = {
    "interrupted": "an interrupt came before they were announced",
    "too_many": "too many were waiting at once",
    "unreadable": "their table had no triggers, or adding them could have broken a SELECT",
}
_SPENT = Context()
"""Replaces a finished announcement's context, which would keep the program's objects alive."""


class Announcement:
    """Changes that will each be passed to `announce`, in the current context, or else be dropped.

    Either happens only once. So code that is interrupted can simply hand them on again.
    """

    if_undone: Callable[[], object] | None = None
    """Called if the changes are rolled back."""

    def __init__(self, announce: Callable[[Any], object], changes: Sequence[Any]) -> None:
        self._announce = announce
        self._left = [*reversed(changes)]
        self._context = copy_context()

    def __len__(self) -> int:
        return len(self._left)

    def make(self) -> None:
        while next_one := self._left[-1:]:
            self._context.run(_call, self._announce, *next_one)
            del self._left[-1:]
        self._context = _SPENT

    def drop(self, reason: str = "interrupted", keep: int = 0) -> None:
        """Count as dropped all that are left, but for the first `keep`."""
        if (count := len(self._left) - keep) > 0:
            report_dropped(reason, count)
            del self._left[:count]


def lost_to_an_interrupt(count: int = 1) -> Announcement:
    """For changes that an interrupt kept us from reading. Making it counts them as dropped."""
    return Announcement(lambda _: report_dropped("interrupted"), [None] * count)


def report_dropped(reason: str, count: int = 1) -> None:
    """Count changes that were lost, and warn once: `interrupted`, `too_many` or `unreadable`."""
    warn_once(reason, "otelhooks: changes to a board or a job were dropped: %s", _WHY[reason])
    count_drop(reason, count)


def drop_all(announcements: Iterable[Announcement]) -> None:
    for announcement in announcements:
        announcement.drop()


class AnnouncementQueue:
    """A queue of announcements that one caller drains at a time. Others add to it and return."""

    def __init__(self, is_held: bool = False) -> None:
        self.is_held = is_held
        """While this is true, announcements pile up."""
        self.waiting: deque[Announcement] = deque()
        self._turn: dict[None, object] = {}
        """Who is draining. `setdefault` claims that atomically, and notes the owner in one step."""

    def run(self, make: Callable[[Announcement], object] = Announcement.make) -> None:
        """Drain the queue. An interrupt doesn't wait for the rest, which are dropped."""
        me = object()
        try:
            while self.waiting and not self.is_held and self._turn.setdefault(None, me) is me:
                self._drain(make)
        except BaseException:
            if not self.is_held and self._turn.setdefault(None, me) is me:
                self._drain(lambda announcement: announcement.drop())
            raise

    def _drain(self, finish: Callable[[Announcement], object]) -> None:
        while self.waiting:
            finish(first := self.waiting[0])
            self.waiting.remove(first)
        self._turn.clear()


@contained
def _call(announce: Callable[[Any], object], change: object) -> None:
    announce(change)
