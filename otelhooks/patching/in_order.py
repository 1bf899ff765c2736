"""Running steps in the order they were added, without making any thread wait for another."""

import threading
from collections import deque
from collections.abc import Callable

from otelhooks.core.faults import contained


class InOrder:
    """Whoever is running steps also runs those that are added meanwhile."""

    def __init__(self, held: bool = False) -> None:
        """While `held`, steps pile up until `release`."""
        self._lock = threading.Lock()
        self._steps: deque[Callable[[], object]] = deque()
        self._busy = held

    def add(self, step: Callable[[], object], first: bool = False) -> None:
        self._steps.appendleft(step) if first else self._steps.append(step)

    def run(self) -> None:
        with self._lock:
            if self._busy:
                return
            self._busy = True
        self.release()

    def release(self) -> None:
        while True:
            with self._lock:
                if not self._steps:
                    self._busy = False
                    return
                step = self._steps.popleft()
            try:
                _run(step)
            except BaseException:  # Ctrl-C in a subscriber must not silence every later step.
                self._busy = False
                raise


@contained
def _run(step: Callable[[], object]) -> None:
    step()
