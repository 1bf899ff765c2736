"""Waiting for queues to empty, and deciding when a backend is no longer worth waiting for."""

import time
from collections.abc import Callable, Sequence

from otelhooks.export.queue import ExportQueue

PATIENCE = 2.0
"""Seconds without an answer after which the last flush gives up on a backend that was quick."""
_RETRY_AFTER_AT_MOST = 5.0
_LOOK_EVERY = 0.002

Sleep = Callable[[float], object]
Deadline = Callable[[], float]


def within(seconds: float) -> Deadline:
    deadline = time.monotonic() + seconds
    return lambda: deadline


def while_answered(queues: Sequence[ExportQueue], at_most: float) -> Deadline:
    """A deadline that each accepted batch extends. A backend that has been slow gets longer."""
    began = time.monotonic()

    def of(queue: ExportQueue) -> float:
        told = queue.told_to_wait_until
        since = max(began, queue.progress_at, told if told < began + _RETRY_AFTER_AT_MOST else 0)
        return since + PATIENCE + 2 * max(each.slowest_reply for each in queues)

    return lambda: min(began + at_most, max(map(of, queues), default=began))


def flush(queues: Sequence[ExportQueue], deadline: Deadline, sleep: Sleep) -> bool:
    """Send what the queues hold now, in order. Returns whether that was done by the deadline.

    The order matters, since an earlier queue may pass items to a later one.
    """
    for queue in queues:
        queue.retry_now()
    emptied = [_empty(queues[at:], deadline, sleep) for at in range(len(queues))]
    return all(emptied)


def _empty(queues: Sequence[ExportQueue], deadline: Deadline, sleep: Sleep) -> bool:
    """Wait for the first queue to send what it holds, while the others send too."""
    goals = {queue: queue.goal() for queue in queues}
    while queues[0].settled < goals[queues[0]]:
        if deadline() <= time.monotonic():
            return False
        for queue, goal in goals.items():
            if queue.settled < goal:
                queue.push(max(deadline() - time.monotonic(), _LOOK_EVERY))
        sleep(_LOOK_EVERY)
    return True
