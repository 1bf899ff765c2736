"""Why a subscriber is slow and what to do, in the words that the summary and the report share."""

from collections.abc import Mapping
from typing import NamedTuple

from otelhooks.core.text import nearby
from otelhooks.telemetry import names

MANY_QUERIES = 10
"""A line that makes this many queries in one call is taken to be in a loop."""

_WAITED_ON = {
    names.DATABASE: "on the database",
    names.HTTP: "on HTTP",
    names.SUBPROCESS: "on a subprocess",
    names.FILE: "on a file",
    names.LOCK: "on a lock",
}
_IN_A_LOOP = "A query in a loop (N+1). Load the rows together, or write them in bulk."
_IN_EACH_CALL = "Each call queries the database. Cache the result, or do the work once for many."
_ADVICE = {
    names.DATABASE: "A slow query, or one that waits for a lock. Check its plan and its indexes.",
    names.HTTP: "Give the request a time-out, and cache its answer or send it from a job queue.",
    names.SUBPROCESS: "Run the command from a job queue, or start it once and keep it running.",
    names.FILE: "Read the file once and keep it, or write it from a queue or a thread.",
    names.LOCK: "Find what holds that lock, and make it hold the lock for less time.",
    names.SLEEP: "It sleeps. Schedule the work for later, or hand it to a queue or a thread.",
    names.WAITING: "Give that wait a time-out, or hand it to a queue or a thread.",
    names.COMPUTING: "Do less for each event: cache it, batch it, or move it to another process.",
    names.BLOCKING_LOOP: "Nothing else runs meanwhile. Await the call, or use asyncio.to_thread.",
    names.QUEUED: "No one call is slow. Speed up what is ahead of it, or fire fewer events.",
}
_MANY_LINES = "It makes many queries. Combine them, or cache their results."


class Queries(NamedTuple):
    """Some queries, and the line that made most of them."""

    total: int = 0
    repeated: int = 0
    """How many came from `place`. Zero if no line made more than one."""
    place: str = ""

    @classmethod
    def of(cls, by_line: Mapping[str, int]) -> "Queries":
        known = [(count, place) for place, count in by_line.items() if place and count > 1]
        return cls(sum(by_line.values()), *max(known, default=(0, "")))

    def are_in_a_loop(self, calls: int = 1) -> bool:
        """Whether one line made many of them in each of the `calls` that they come from."""
        return self.repeated >= MANY_QUERIES * calls

    def __str__(self) -> str:
        if not self.total:
            return ""
        total = "1 query" if self.total == 1 else f"{self.total:,} queries"
        share = "all" if self.repeated == self.total else f"{self.repeated:,}"
        return f"{total}, {share} of them from {nearby(self.place)}" if self.place else total


class Details(NamedTuple):
    """What is known of a slow call beyond its cause and its line."""

    waited_on: str = ""
    queries: Queries = Queries()


def doing(cause: str, waited_on: str) -> str:
    """Such as "waiting on the database". A sleep is on nothing, and the advice names it."""
    return f"{cause.replace('_', ' the ')} {_WAITED_ON.get(waited_on, '')}".rstrip()


def advice(cause: str, details: Details) -> str:
    """For a slow call. Its queries matter only if the database is where its time went."""
    waited_on, queries = details
    if waited_on == names.DATABASE and queries.total >= MANY_QUERIES:
        return _IN_A_LOOP if queries.are_in_a_loop() else _MANY_LINES
    if cause == names.BLOCKING_LOOP:
        return _ADVICE[cause]
    return _ADVICE.get(waited_on) or _ADVICE.get(cause, "")


def advice_for_quick_calls(queries: Queries, calls: int) -> str:
    """For a subscriber whose quick calls add up, and made these queries between them."""
    if queries.are_in_a_loop(calls):
        return _IN_A_LOOP
    return _IN_EACH_CALL if queries.total >= calls else ""
