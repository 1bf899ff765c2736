"""Keeps exports and forks apart.

A child forked in the middle of a gRPC call may send it again, or abort.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CANCELLING_TAKES = 0.2

Cancel = Callable[[], bool]
"""Interrupts an export, and says whether that had yet to be done."""


class _ForkGate:
    """A fork waits here for running exports, and no export starts until the fork is over."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._exports: dict[Cancel, float] = {}
        self._forks = 0

    @contextmanager
    def exporting(self, grace: float, cancel: Cancel) -> Iterator[None]:
        """A fork waits for the block until it is `grace` seconds old, and then cancels it."""
        with self._changed:
            self._changed.wait_for(lambda: not self._forks)
            self._exports[cancel] = time.monotonic() + grace
        try:
            yield
        finally:
            with self._changed:
                self._exports.pop(cancel, None)
                self._changed.notify_all()

    def before_fork(self) -> None:
        with self._changed:
            self._forks += 1
            for cancel, deadline in list(self._exports.items()):
                if not self._ends(cancel, deadline - time.monotonic()) and cancel():
                    self._ends(cancel, _CANCELLING_TAKES)

    def after_fork(self) -> None:
        with self._changed:
            self._forks = max(0, self._forks - 1)
            self._changed.notify_all()

    def _ends(self, export: Cancel, timeout: float) -> bool:
        return self._changed.wait_for(lambda: export not in self._exports, timeout)


gate = _ForkGate()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=gate.before_fork, after_in_parent=gate.after_fork, after_in_child=gate.reset
    )
