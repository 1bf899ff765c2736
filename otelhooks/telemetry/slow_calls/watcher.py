"""A thread that samples calls while they are slow. It exists only while subscribers are busy."""

import time

from otelhooks.core import unpatched
from otelhooks.core.faults import contained
from otelhooks.runtime.process import threads
from otelhooks.telemetry.slow_calls import inside

_LINGER = 0.5
"""Seconds without a call after which the thread ends."""


class Watcher:
    """Wakes several times in each `slow_ms`, and has each call that is old enough sample itself."""

    def __init__(self, slow_seconds: float) -> None:
        # Sample from half of `slow_ms` on, so that a call that is only just slow has samples too.
        self._after = slow_seconds / 2
        self._tick = min(max(slow_seconds / 5, 0.002), 0.05)
        self._is_stopped = False
        self.reset_after_fork()

    def reset_after_fork(self) -> None:
        self.running: inside.Running = {}
        inside.running = self.running
        self.is_idle = True
        """Whoever adds to `running` calls `wake` if this is set."""
        self._watching = unpatched.Lock()
        """Only the thread takes this, so that no interrupt in the program can leave it held."""

    def wake(self) -> None:
        """Start the thread if need be. Not under gevent or eventlet, where calls share a thread."""
        if not (self._watching.locked() or self._is_stopped or threads.green_library()):
            since = (time.perf_counter(), time.process_time())
            threads.start(lambda: self._watch(*since))
        self.is_idle = False

    def stop(self) -> None:
        """End the thread for good, even if calls are still running."""
        self._is_stopped = True

    def _look(self, now: float, seconds: float, process_cpu: float) -> None:
        for call in self.running.copy().values():
            if now - call.started >= self._after:
                contained(call.look)(now, seconds, process_cpu)
        threads.stay_unlisted()

    def _watch(self, then: float, cpu_then: float) -> None:
        if not self._watching.acquire(blocking=False):
            return
        woken_at = then
        while not self._is_stopped:
            threads.sleep(self._tick)
            now, cpu = time.perf_counter(), time.process_time()
            if not threads.green_library():
                self._look(now, now - then, cpu - cpu_then)
            then, cpu_then = now, cpu
            woken, self.is_idle = not self.is_idle, True
            if woken or self.running:
                woken_at = now
            elif now - woken_at > _LINGER:
                self._watching.release()
                # A call that has just begun may have seen this thread, and so started no other.
                is_needed = self.running or not self.is_idle
                if not (is_needed and self._watching.acquire(blocking=False)):
                    return
