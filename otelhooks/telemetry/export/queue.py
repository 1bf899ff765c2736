"""A queue in front of one exporter, which retries, counts what it loses and never holds up exit.

The SDK's batch processors do none of the three.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from otelhooks.core.faults import contained, internal_error
from otelhooks.telemetry.export.sender import Sender
from otelhooks.telemetry.process.threads import start_daemon
from otelhooks.telemetry.sdk.exporters import suppress_instrumentation

MAX_BATCH_TEXT = 900_000
"""Characters in one request. At four bytes each, they stay under gRPC's limit of 4 MiB."""
RETRY_FOR = 60.0
_RETRY_EVERY = 0.5


class ExportQueue:
    """Holds spans or logs, and has a thread that sends them in batches through one `Sender`.

    Whatever it has to give up goes to `lose`, with the reason.
    """

    def __init__(
        self,
        sender: Sender,
        *,
        capacity: int,
        batch_size: int,
        delay: float,
        weigh: Callable[[Any], int],
        lose: Callable[[list[Any], str], None],
        reroute: Callable[[list[Any]], bool] | None = None,
    ) -> None:
        """`reroute` is offered each batch that fails, and says whether it has taken it."""
        self.sender = sender
        self.progress_at = 0.0
        self.each_round: Callable[[], object] = lambda: None
        self._capacity, self._batch_size, self._delay = capacity, min(batch_size, capacity), delay
        self._weigh, self._lose, self._reroute = contained(weigh), lose, reroute
        self._queue: deque[Any] = deque()
        self._in_flight: list[Any] = []
        self._wake = threading.Event()
        self._changed = threading.Condition()
        self._closed = self._test_wanted = False
        self._works: bool | None = None
        start_daemon("export", self._work)

    def put(self, item: object) -> None:
        if self._closed or len(self._queue) >= self._capacity:
            self._lose([item], "shutdown" if self._closed else "queue_full")
            return
        self._queue.append(item)
        if len(self._queue) == self._batch_size:
            self._wake.set()

    def works(self) -> bool:
        """Whether the last request arrived. If there has been none, send an empty one to see."""
        if self._works is None:
            self._works, self._test_wanted = False, True
            self._wake.set()
        return self._works

    def hurry(self) -> None:
        self._wake.set()

    def wait(self, deadline: Callable[[], float]) -> bool:
        """Wait until all is sent, or until a deadline that progress may move."""
        with self._changed:
            while self._queue or self._in_flight:
                self._wake.set()
                if (left := deadline() - time.monotonic()) <= 0:
                    return False
                self._changed.wait(min(left, 0.1))
        return True

    def close(self) -> None:
        with self._changed:
            self._closed = True
            unsent = [*self._in_flight, *self._queue]
            self._in_flight = []
            self._queue.clear()
        self._wake.set()
        if unsent:
            self._lose(unsent, "export_failed")

    def _work(self) -> None:
        suppress_instrumentation()  # Or an instrumented HTTP client would trace our exports.
        round_at = 0.0
        while not self._closed:
            self._wake.wait(self._delay)
            self._wake.clear()
            if self._test_wanted:
                self._test_wanted, self._works = False, bool(contained(self.sender.send)([]))
            while batch := self._take():
                try:
                    self._deliver(batch)
                except Exception as error:
                    internal_error("ExportQueue", error)
                with self._changed:
                    self._in_flight = []
                    self._changed.notify_all()
            if time.monotonic() >= round_at + self._delay and not self._closed:
                round_at = time.monotonic()
                contained(self.each_round)()
        self.sender.close()

    def _take(self) -> list[Any]:
        batch: list[Any] = []
        room = MAX_BATCH_TEXT
        with self._changed:
            while self._queue and len(batch) < self._batch_size:
                room -= self._weigh(self._queue[0]) or 0
                if room < 0 and batch:
                    break
                batch.append(self._queue.popleft())
            self._in_flight = batch
        return batch

    def _deliver(self, batch: list[Any]) -> None:
        give_up_at = time.monotonic() + RETRY_FOR
        while not self._closed:
            try:
                sent = self._works = self.sender.send(batch)
            except Exception:
                self._isolate(batch)
                return
            if self._closed:
                return
            if sent:
                self.progress_at = time.monotonic()
                return
            if self._reroute is not None and self._reroute(batch):
                return
            if time.monotonic() > give_up_at:
                self._lose(batch, "export_failed")
                return
            time.sleep(_RETRY_EVERY)

    def _isolate(self, batch: list[Any]) -> None:
        """Something of the application's can't be encoded. Lose only that."""
        if len(batch) == 1:
            self._lose(batch, "unencodable")
        else:
            self._deliver(batch[: len(batch) // 2])
            self._deliver(batch[len(batch) // 2 :])
