"""Whose fault it is when a call has waited long in a loop's backlog."""

from collections import Counter

THE_LOOP = "(other work on the loop)"
_WORTH_COUNTING = 0.001
_MAX_NAMES = 100


class Queues:
    def __init__(self, slow_seconds: float) -> None:
        self._slow_seconds = slow_seconds
        self._microseconds: dict[int, Counter[str]] = {}
        """For each thread, what its subscribers have taken since its backlog was last short."""

    def blame(self, thread: int, subscriber: str, wait: float, seconds: float) -> str | None:
        """Note one call, and say who held it up if its wait was slow."""
        taken, culprit = self._microseconds.get(thread), None
        if wait >= self._slow_seconds:
            name, time = taken.most_common(1)[0] if taken else ("", 0)
            culprit = name if time / 1e6 >= wait / 4 and name else THE_LOOP
        elif wait < _WORTH_COUNTING and taken:
            del self._microseconds[thread]
        if seconds >= _WORTH_COUNTING:
            taken = self._microseconds.setdefault(thread, Counter())
            if subscriber in taken or len(taken) < _MAX_NAMES:
                taken[subscriber] += round(seconds * 1e6)
        return culprit
