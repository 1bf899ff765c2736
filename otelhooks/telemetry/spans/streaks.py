"""A run of quick calls of one subscriber, such as a callback for each token."""

from asyncio import _get_running_loop
from collections.abc import Callable
from threading import get_ident
from time import perf_counter
from typing import Any

from otelhooks.core.emission import Emission
from otelhooks.core.subscriptions import Subscriber
from otelhooks.runtime.threads import green_library
from otelhooks.telemetry.spans.library_subscribers import LibrarySubscriberCall
from otelhooks.telemetry.spans.subscribers import CallTiming

MOST_PENDING = 1000
"""How many calls' times may wait to be added up."""


class Streak(LibrarySubscriberCall):
    """Implements `core.probes.Streak`.

    A quick call only appends its time to the metric, and this object stays in the watcher's set for
    the next call. Any other call ends the streak, as if the object had been made for that call.
    """

    def __init__(self, shared: CallTiming, emission: Emission, subscriber: Subscriber) -> None:
        self.is_free = False
        self._series = shared.metrics.calls
        self._pending_at_start = self._series.pending
        self._pending: Any = self._pending_at_start.get((subscriber, emission.name, "allow"))
        self._quick_seconds = shared.slow_seconds / 2  # From then on, the watcher takes samples.
        super().__init__(shared, emission, subscriber)
        self._calls_left = 0
        # Under gevent there is no watcher to retire it.
        if self._pending and self._span is None and not green_library():
            # The call after these goes the usual way, which adds up what has been gathered.
            self._calls_left = MOST_PENDING - max(map(len, self._pending))

    def time(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self._thread, self._loop = get_ident(), _get_running_loop()
        began = self.started = perf_counter()
        try:
            result = function(*args, **kwargs)
        finally:
            self._loop = None  # This object may outlive the loop.
        if result is not None:
            return result
        seconds = perf_counter() - began
        if (
            seconds < self._quick_seconds
            and self._calls_left > 0
            and self._pending_at_start is self._series.pending
        ):
            in_totals, to_export = self._pending
            in_totals.append(seconds)
            to_export.append(seconds)
            self._calls_left -= 1
            self.is_free = True
        else:
            self.returned()
        return None

    def look(self, now: float, seconds: float, process_cpu: float) -> None:
        if self.is_free:  # No call has come for a while, so the stream has probably ended.
            self.is_free = False
            self._shared.watcher.running.discard(self)
        else:
            super().look(now, seconds, process_cpu)

    def unfinished(self) -> None:
        if not self.is_free:
            super().unfinished()
