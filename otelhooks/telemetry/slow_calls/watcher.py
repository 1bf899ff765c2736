"""A thread that looks at calls while they are slow. It exists only while subscribers are busy."""

import threading
import time
from contextlib import suppress
from typing import Protocol

from otelhooks.core.faults import contained
from otelhooks.telemetry.process.threads import start_daemon

_LINGER = 0.5


class Watched(Protocol):
    started: float

    def look(self, now: float, seconds: float, process_cpu: float) -> None:
        """`seconds` and `process_cpu` have passed since the watcher last woke."""


class Watcher:
    def __init__(self, slow_seconds: float) -> None:
        # From half-way, so that a call that is only just slow has been seen too.
        self._after = slow_seconds / 2
        self._tick = min(max(slow_seconds / 5, 0.002), 0.05)
        self.forget()

    def forget(self) -> None:
        self.running: set[Watched] = set()
        self.is_idle = True
        """Whoever adds to `running` calls `stir` if this is set."""
        self._alive = False
        self._lock = threading.RLock()

    def stir(self) -> None:
        with self._lock, suppress(RuntimeError):  # No thread can start once Python is exiting.
            self.is_idle = False
            if not self._alive:
                since = (time.perf_counter(), time.process_time())
                start_daemon("watcher", lambda: self._watch(*since))
                self._alive = True

    def _watch(self, then: float, cpu_then: float) -> None:
        stirred_at = then
        while True:
            time.sleep(self._tick)
            now, cpu = time.perf_counter(), time.process_time()
            for call in self.running.copy():
                if now - call.started >= self._after:
                    contained(call.look)(now, now - then, cpu - cpu_then)
            then, cpu_then = now, cpu
            with self._lock:
                stirred, self.is_idle = not self.is_idle, True
                if stirred or self.running:
                    stirred_at = now
                elif now - stirred_at > _LINGER:
                    self._alive = False
                    return
