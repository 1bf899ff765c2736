"""Finds the subscriber that held up a call which waited long in a loop's backlog."""

import threading
from collections import defaultdict, deque
from time import perf_counter

THE_LOOP = "(other work on the loop)"
_WORTH_COUNTING = 0.001


class BacklogBlame(threading.local):
    """Remembers a loop's latest calls, to find the one behind which another waited.

    Each thread has its own, since each loop has its own thread.
    """

    def __init__(self, slow_seconds: float) -> None:
        self._slow_seconds = slow_seconds
        self._recent_calls: deque[tuple[float, str, float]] = deque(maxlen=50)

    def blame(
        self, subscriber: str, queued_at: float, started: float, seconds: float
    ) -> str | None:
        """Note one call, and say who held it up if its wait was slow."""
        culprit = None
        if started - queued_at >= self._slow_seconds:
            ahead = [call for call in self._recent_calls if call[0] > queued_at]
            taken: dict[str, float] = defaultdict(float)
            for _, name, duration in ahead:
                taken[name] += duration
            # A subscriber is to blame if it took a quarter of the wait, as far as we remember it.
            seen_since = ahead[0][0] if len(ahead) == self._recent_calls.maxlen else queued_at
            culprit = max(taken, key=taken.__getitem__, default=THE_LOOP)
            if taken[culprit] < (started - seen_since) / 4:
                culprit = THE_LOOP
        if seconds >= _WORTH_COUNTING:
            self._recent_calls.append((perf_counter(), subscriber, seconds))
        return culprit
