"""A queue in front of one sender, which follows OTLP's rules and counts what it loses.

The SDK's batch processors neither retry nor count, and they can hold up exit.
"""

import math
import random
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from otelhooks.core import unpatched
from otelhooks.core.faults import contained
from otelhooks.export.sender import BatchSender, ExportReply
from otelhooks.runtime.process import forks, threads
from otelhooks.runtime.sdk.spans import suppress_instrumentation

MAX_BYTES = 128 * 2**20
MAX_BATCH_BYTES = 900_000
"""Under the 1 MiB that nginx takes by default, and well under gRPC's 4 MiB."""
RETRY_FOR = 60.0
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 8.0
_LONGEST_RETRY_AFTER = 3600.0
_SMALLEST_BATCH_BYTES = 16_000
_GRACE_WHILE_FAILING = 0.05
_MAX_COMPLAINT = 300

_jitter = random.SystemRandom().uniform

Lose = Callable[[list[Any], str, int | None], None]
"""A callback for a lost batch: its items, the reason, and how many were lost if not all were."""


class Limits(NamedTuple):
    """How many items a queue and a request may hold, and the seconds between requests."""

    capacity: int
    batch_size: int
    delay: float


class ExportQueue:
    """Holds spans, logs or metrics. From the first one on, a thread sends them in batches."""

    def __init__(
        self,
        sender: BatchSender,
        limits: Limits,
        weigh: Callable[[Any], int],
        lose: Lose,
        reroute: Callable[[list[Any], ExportReply], bool] | None = None,
    ) -> None:
        """`reroute` is offered each batch that fails, and says whether it has taken it."""
        self.complaint = ""
        self.progress_at = self.slowest_reply = self.told_to_wait_until = 0.0
        self.settled = 0
        """How many items have been delivered or given up."""
        self.sender, self._limits = sender, limits
        self._weigh, self._lose, self._reroute = contained(weigh), lose, reroute
        self._waiting: deque[tuple[Any, int]] = deque()
        self._taken: list[tuple[Any, int]] = []
        self._next_batch_size = 0
        """How many items of `_taken` go in the next request."""
        self._bytes, self._batch_bytes = 0, MAX_BATCH_BYTES
        self._pause = self._retry_at = 0.0
        self._give_up_at = math.inf
        self._works: bool | None = None
        self._lock, self._wakeup = unpatched.RLock(), threads.Wakeup()
        self._one_worker = unpatched.Lock()
        self._has_thread = self._test_wanted = self._closed = self._disowned = False

    def put(self, item: object) -> None:
        if self._disowned:
            return
        size, (capacity, batch_size, _) = self._weigh(item) or 0, self._limits
        if self._closed or len(self._waiting) >= capacity or self._bytes + size > MAX_BYTES:
            self._lose([item], "shutdown" if self._closed else "queue_full", None)
            return
        self._waiting.append((item, size))
        self._bytes += size
        if self._closed:  # Another thread has closed the queue since the check above.
            self.close()
        elif not self._has_thread:
            self._start()
        if len(self._waiting) >= min(batch_size, capacity) or self._bytes > MAX_BATCH_BYTES:
            self._wakeup.notify()

    def works(self) -> bool:
        """Whether the last request arrived. If there has been none, send an empty one to see."""
        if self._works is None and not self._test_wanted:
            self._test_wanted = True
            self._start()
            self._wakeup.notify()
        return bool(self._works)

    def goal(self) -> int:
        """What `settled` will be once all that is here now has gone."""
        with self._lock:
            return self.settled + self.waiting()

    def waiting(self) -> int:
        return len(self._taken) + len(self._waiting)

    def retry_now(self) -> None:
        """Cut short our own back-off, but not a wait that the backend has asked for."""
        self._pause, self._retry_at = 0.0, self.told_to_wait_until

    def push(self, timeout: float) -> None:
        """Have the thread send now. If none can be started, make one request here."""
        if self._start():
            self._wakeup.notify()
        elif time.monotonic() >= self._retry_at:
            self._send_next(timeout)

    def close(self) -> None:
        """Count what is left as lost. A request that is under way may yet arrive."""
        with self._lock:
            self._closed = True
            unsent, self._taken = self._taken, []
            while self._waiting:
                unsent.append(self._waiting.popleft())
            self.settled += len(unsent)
        self._wakeup.notify()
        if unsent:
            self._lose([item for item, _ in unsent], "export_failed", None)

    def disown(self) -> None:
        """In a forked child: what is here, and any span that was open, is the parent's to send."""
        self._disowned = True
        self._waiting.clear()

    def _start(self) -> bool:
        self._has_thread = self._has_thread or threads.start(self._work)
        return self._has_thread

    def _work(self) -> None:
        if not self._one_worker.acquire(blocking=False):  # Two callers have each started a thread.
            return
        suppress_instrumentation()  # Otherwise an instrumented HTTP client would trace our exports.
        while not self._closed:
            self._wakeup.wait(self._limits.delay)
            if self._test_wanted and self._works is None:
                self._attempt([], math.inf)
            # Later items wait for the next round. Otherwise steady traffic would go one at a time.
            goal = self.goal()
            while self.settled < goal:
                if (pause := self._retry_at - time.monotonic()) > 0:
                    self._wakeup.wait(pause)
                else:
                    self._send_next(math.inf)
                    threads.stay_unlisted()

    @contained
    def _send_next(self, timeout: float) -> None:
        with self._lock:
            if not self._taken:
                self._take()
            part = self._taken[: self._next_batch_size]
        if not (batch := [item for item, _ in part]):
            return
        reply, size = self._attempt(batch, timeout), sum(size for _, size in part)
        if self._closed:
            return
        if reply.status in ("too_large", "unencodable") and len(batch) > 1:
            self._next_batch_size = len(batch) // 2
            if reply.status == "too_large":
                self._batch_bytes = max(size // 2, _SMALLEST_BATCH_BYTES)
            return
        accepted = reply.status == "accepted"
        rerouted = not accepted and self._reroute and contained(self._reroute)(batch, reply)
        if reply.status in ("unreachable", "busy") and not rerouted and self._will_retry(reply):
            return
        with self._lock:
            if self._closed:
                return
            if accepted and reply.rejected > 0:
                contained(self._lose)(batch, "rejected", reply.rejected)
            elif not (accepted or rerouted):
                reason = "unencodable" if reply.status == "unencodable" else "export_failed"
                contained(self._lose)(batch, reason, None)
            del self._taken[: len(batch)]
            # Emptiness sets the sum right, should an interrupt have cut a `put` short.
            self._bytes = self._bytes - size if self.waiting() else 0
            self._pause, self._give_up_at = 0.0, math.inf
            self._next_batch_size = self._next_batch_size if accepted else len(self._taken)
            self.settled += len(batch)

    def _take(self) -> None:
        room = self._batch_bytes
        while self._waiting and len(self._taken) < self._limits.batch_size:
            room -= self._waiting[0][1]
            if room < 0 and self._taken:
                break
            self._taken.append(self._waiting.popleft())
        self._next_batch_size = len(self._taken)

    def _attempt(self, batch: list[Any], timeout: float) -> ExportReply:
        sender, began = self.sender, time.monotonic()
        # A program that forks should not wait long for an endpoint that is known to be failing.
        grace = _GRACE_WHILE_FAILING if self._works is False else sender.fork_grace
        try:
            with forks.exporting(grace, sender.cancel):
                reply = sender.send(batch, timeout)
        except Exception as error:
            return ExportReply("unencodable", type(error).__name__)
        self._works = reply.status in ("accepted", "too_large")
        if self._works:
            self.progress_at = time.monotonic()
            self.slowest_reply = max(self.slowest_reply, self.progress_at - began)
        if reply.status != "accepted" or reply.rejected:
            self.complaint = reply.said[:_MAX_COMPLAINT]
        return reply

    def _will_retry(self, reply: ExportReply) -> bool:
        """Set the time of the next request, and say whether this batch will be in it."""
        now = time.monotonic()
        self._give_up_at = min(self._give_up_at, now + RETRY_FOR)
        self._pause = min(2 * self._pause or _FIRST_PAUSE, _LONGEST_PAUSE)
        self._retry_at = now + self._pause * _jitter(0.8, 1.2)
        if reply.retry_after is not None and reply.retry_after > 0:
            self.told_to_wait_until = now + min(reply.retry_after, _LONGEST_RETRY_AFTER)
            self._retry_at = self.told_to_wait_until
        return now < self._give_up_at
