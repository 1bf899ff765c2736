"""Counts a call's SQL queries by the line that made each. It keeps no SQL and no parameter."""

import os
import sys
import threading
from collections.abc import Collection, Iterator
from functools import lru_cache
from time import perf_counter
from types import FrameType
from typing import TYPE_CHECKING

from otelhooks.telemetry import names
from otelhooks.telemetry.privacy import sanitise
from otelhooks.telemetry.privacy.sanitise import Scalar
from otelhooks.telemetry.slow_calls import inside
from otelhooks.telemetry.slow_calls.explanation import Queries
from otelhooks.telemetry.slow_calls.places import is_in_library
from otelhooks.telemetry.slow_calls.stacks import OUR_FOLDER

if TYPE_CHECKING:
    from otelhooks.telemetry.spans.subscribers import SubscriberCall

MAX_LINES = 50
ORM_SECONDS = 0.001
"""The most CPU time that we put down to an ORM's building one query and reading its rows."""

_CALLERS = [
    os.path.join(OUR_FOLDER, "core", "dispatch.py"),
    os.path.join(OUR_FOLDER, "kit", "subscribers", "timer.py"),
    os.path.join(OUR_FOLDER, "kit", "subscribers", "visits.py"),
    inside.__file__,
]
"""What is above one of these files on a stack is outside the subscriber."""


class QueryCount:
    """One call's queries so far. Several threads may add to it, so each has counts of its own."""

    def __init__(self, shows_lines: bool) -> None:
        self._shows_lines = shows_lines
        self._counts: dict[tuple[int, str], int] = {}
        self.seconds = 0.0
        """About how long the driver took for those that have ended."""
        self._first_at = self._last_at = self._longest_gap = 0.0

    def add(self, place: str) -> None:
        now = perf_counter()
        self._first_at = self._first_at or now
        self._longest_gap = max(self._longest_gap, now - (self._last_at or now))
        self._last_at = now
        key = (threading.get_ident(), place if self._shows_lines else "")
        if key not in self._counts and len(lines := self.by_line()) >= MAX_LINES:
            key = key if place in lines else (key[0], "")
        self._counts[key] = self._counts.get(key, 0) + 1

    def ended(self, began: float) -> None:
        self._last_at = perf_counter()
        self.seconds += self._last_at - began

    def by_line(self) -> dict[str, int]:
        """Queries whose line is not known are under the empty string."""
        found: dict[str, int] = {}
        for (_, place), count in self._counts.copy().items():
            found[place] = found.get(place, 0) + count
        return found

    def summed(self) -> Queries:
        return Queries.of(self.by_line())

    def may_explain(self, seconds: float) -> bool:
        """Whether a call that took this long may have spent it on these queries.

        They must be enough for that, and must have gone on for most of it without a long break.
        """
        are_enough = seconds <= self.seconds + ORM_SECONDS * self.summed().total
        return are_enough and self._last_at - self._first_at - self._longest_gap > seconds / 2

    def attributes(self) -> dict[str, Scalar]:
        total, repeated, place = self.summed()
        found: dict[str, Scalar] = {names.QUERIES: total} if total else {}
        if place:
            found |= {names.REPEATED_QUERIES: repeated, names.QUERY_AT: sanitise.text(place)}
        return found


def count(frame: FrameType) -> list[QueryCount]:
    """Count a query that `frame` is making for each call that it is inside."""
    if not (calls := inside.calls()):
        return []
    place = line_of(frame, calls)
    counts = [call.query_count() for call in calls]
    for each in counts:
        each.add(place)
    return counts


def line_of(frame: FrameType, calls: "Collection[SubscriberCall]") -> str:
    """The innermost line of the user's code, or of an installed subscriber's own file."""
    own_files = [call.subscriber.file for call in calls]
    for caller in _callers(frame):
        file = caller.f_code.co_filename
        if _is_users(file) or file in own_files:
            return f"{file}:{caller.f_lineno}"
        if file in _CALLERS:
            break
    errand = inside.errands.get(threading.get_ident())
    return errand.place if errand else ""


@lru_cache(maxsize=4096)
def _is_users(file: str) -> bool:
    return not (is_in_library(file) or file.startswith(OUR_FOLDER))


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    """Async SQLAlchemy works in a greenlet, and the coroutine that awaits it is in the parent."""
    while frame is not None:
        yield frame
        frame = frame.f_back
    greenlets = sys.modules.get("greenlet")
    parent = greenlets and greenlets.getcurrent().parent
    frame = parent.gr_frame if parent else None
    while frame is not None:
        yield frame
        frame = frame.f_back
