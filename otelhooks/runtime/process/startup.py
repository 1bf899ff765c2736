"""Loading the SDK in a thread of ours, while the thread that needs it waits.

The first event may fire where importing is unsafe: in a sandbox, an import hook, a finalizer or a
signal handler. An interrupt may also land in it, and would leave packages half imported.
"""

import sys
import time
from collections.abc import Callable

from otelhooks.core import unpatched
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.runtime.process import threads

STUCK_AFTER = 1.0
"""Seconds without progress, after which the work is taken to need a lock that its caller holds."""
_LOOK_EVERY = 0.05
_RETRY_EVERY = 5.0
_QUICK_RETRIES = 3


class Startup:
    """Runs `work`, one attempt at a time. After several failures the attempts are spaced out."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work = work
        self._lock = unpatched.RLock()
        self._worker: int | None = None
        self._failures, self._retry_at = 0, 0.0
        self._last_seen: tuple[object, float] = (None, 0.0)

    def run(self, timeout: float = 30.0, *, is_urgent: bool = False) -> bool:
        """Make an attempt, if one is due, and return whether it has ended.

        If we have to stop waiting, the attempt carries on in its thread.
        """
        now, done = time.monotonic(), threads.Wakeup()
        if self._worker == unpatched.get_ident() or self._is_stuck():
            return False
        if now < self._retry_at and not is_urgent:
            return False

        def attempt() -> None:
            self._attempt()
            threads.stay_unlisted()
            done.notify()

        # Under gevent or eventlet, any greenlet that the work starts must be the main thread's.
        if threads.green_library() or not threads.start(attempt):
            attempt()
        while not done.wait(_LOOK_EVERY):
            if self._is_stuck() or time.monotonic() > now + timeout:
                return False
        return True

    def _attempt(self) -> None:
        with self._lock:
            try:
                self._worker = unpatched.get_ident()
                self._work()
            except Exception as error:  # Such as having no descriptor to spare for an import.
                let_through(error)
                self._failures += 1
                if self._failures > _QUICK_RETRIES:
                    self._retry_at = time.monotonic() + _RETRY_EVERY
                message = "otelhooks: exporting failed to start, and will retry: %r"
                warn_once("start", message, error)
            finally:
                self._worker = None

    def _is_stuck(self) -> bool:
        if self._worker is None or (frame := sys._current_frames().get(self._worker)) is None:
            return False
        place = (self._worker, frame.f_code, frame.f_lasti, len(sys.modules))
        if place != self._last_seen[0]:
            self._last_seen = (place, time.monotonic())
        return time.monotonic() > self._last_seen[1] + STUCK_AFTER
