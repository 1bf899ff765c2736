"""What a slow call was seen doing, and so why it was slow."""

from asyncio import AbstractEventLoop
from collections import Counter
from threading import Event
from typing import NamedTuple

from otelhooks.core.interrupts import suppress
from otelhooks.telemetry import names
from otelhooks.telemetry.slow_calls import stacks
from otelhooks.telemetry.slow_calls.stacks import Stack

_BUSY = 0.35
"""A thread counts as computing if it used this share of the CPU time that was free for it."""
_MAX_STACKS = 200


class Diagnosis(NamedTuple):
    """Why a call was slow, and where."""

    cause: str
    stack: Stack


class Samples:
    """One call's stack samples: how long it spent on each cause and stack."""

    def __init__(self) -> None:
        self._seconds: dict[Diagnosis, float] = {}
        self._cpu: tuple[int | None, float] = (None, 0.0)
        self._starved = self._starved_lately = 0.0
        self._turn_taken = Event()
        self._turn_taken.set()

    def add(
        self, stack: Stack, thread: int | None, holds_loop: bool, seconds: float, process_cpu: float
    ) -> None:
        """Record one stack sample, weighted by the `seconds` since the previous one."""
        (last_thread, last_cpu), cause = self._cpu, names.WAITING
        self._cpu = (thread, 0.0 if thread is None else stacks.cpu_seconds(thread))
        first = thread != last_thread
        if holds_loop:
            cause = names.BLOCKING_LOOP
        elif thread is not None:
            # It is computing if it used much of the CPU time that it could have had: the time since
            # the last sample, less what other threads or processes took. The first sample has no
            # earlier reading of the thread's clock, so it goes by the process's and counts half.
            own = process_cpu if first else self._cpu[1] - last_cpu
            taken = max(process_cpu - own, self._starved_lately)
            if own > _BUSY * max(seconds - taken, seconds / 5):
                cause = names.COMPUTING
            seconds /= 2 if first else 1
        found = Diagnosis(cause, stack)
        if found in self._seconds or len(self._seconds) < _MAX_STACKS:
            self._seconds[found] = self._seconds.get(found, 0) + seconds
        # Read this last, for the next sample: the read gives up the GIL, and the call might end.
        starved = 0.0 if thread is None or holds_loop else stacks.starved_seconds(thread)
        self._starved, self._starved_lately = starved, 0.0 if first else starved - self._starved

    def is_stuck(self, loop: AbstractEventLoop) -> bool:
        """Whether `loop` has failed to take one turn since we last asked."""
        if self._turn_taken.is_set():
            self._turn_taken.clear()
            with suppress(RuntimeError):  # It has closed.
                loop.call_soon_threadsafe(self._turn_taken.set)
            return False
        return True

    def finding(self) -> Diagnosis | None:
        """The cause that took most time, with the stack on which it took most."""
        seen = dict(self._seconds)
        causes: Counter[str] = Counter()
        for found, seconds in seen.items():
            causes[found.cause] += round(seconds * 1e6)
        return max(seen, key=lambda f: (causes[f.cause], bool(f.stack), seen[f]), default=None)
