"""What a slow call was seen doing, and so why it was slow."""

from asyncio import AbstractEventLoop
from collections import Counter
from collections.abc import Iterable
from threading import Event
from typing import NamedTuple

from otelhooks.core.interrupts import suppress
from otelhooks.telemetry import names
from otelhooks.telemetry.slow_calls import stacks, waits
from otelhooks.telemetry.slow_calls.queries import ORM_SECONDS, QueryCount
from otelhooks.telemetry.slow_calls.stacks import Stack

_BUSY = 0.35
"""A thread counts as computing if it used this share of the CPU time that was free for it."""
_MAX_STACKS = 200


class Diagnosis(NamedTuple):
    """Why a call was slow, and where."""

    cause: str
    stack: Stack
    waited_on: str = ""


class Samples:
    """One call's stack samples: how long it spent on each cause and stack."""

    def __init__(self) -> None:
        self._seconds: dict[Diagnosis, float] = {}
        self._cpu: tuple[int | None, float] = (None, 0.0)
        self._starved = self._starved_lately = 0.0
        self._queries = (0, 0.0)
        self._turn_taken = Event()
        self._turn_taken.set()

    def add(
        self,
        stack: Stack,
        thread: int | None,
        holds_loop: bool,
        seconds: float,
        process_cpu: float,
        queries: QueryCount | None = None,
        helpers: Iterable[Stack] = (),
    ) -> None:
        """Record one stack sample, weighted by the `seconds` since the previous one.

        `helpers` are the stacks of any pool's threads that are working for the call.
        """
        (last_thread, last_cpu), is_computing, own = self._cpu, False, 0.0
        self._cpu = (thread, 0.0 if thread is None else stacks.cpu_seconds(thread))
        first = thread != last_thread
        if thread is not None:
            # It is computing if it used much of the CPU time that it could have had: the time since
            # the last sample, less what other threads or processes took. The first sample has no
            # earlier reading of the thread's clock, so it goes by the process's and counts half.
            own = process_cpu if first else self._cpu[1] - last_cpu
            taken = max(process_cpu - own, self._starved_lately)
            is_computing = own > _BUSY * max(seconds - taken, seconds / 5)
            seconds /= 2 if first and not holds_loop else 1
        made, in_driver = self._queries_since_last(queries)
        # A query lets go of the GIL, so samples land on it even if it is a small part of the time.
        accounted_for = in_driver + made * ORM_SECONDS
        waited_on = waits.waited_on(stack, is_computing, own <= accounted_for if made else None)
        if not waited_on and (thread is None or not stack or waits.hands_over(stack)):
            # The work is in other threads or tasks, so only the time that has passed is known.
            waited_on = waits.of_helpers(helpers, seconds / 2 <= accounted_for if made else None)
        cause = names.COMPUTING if is_computing and not waited_on else names.WAITING
        found = Diagnosis(names.BLOCKING_LOOP if holds_loop else cause, stack, waited_on)
        if found in self._seconds or len(self._seconds) < _MAX_STACKS:
            self._seconds[found] = self._seconds.get(found, 0) + seconds
        # Read this last, for the next sample: the read gives up the GIL, and the call might end.
        starved = 0.0 if thread is None else stacks.starved_seconds(thread)
        self._starved, self._starved_lately = starved, 0.0 if first else starved - self._starved

    def _queries_since_last(self, queries: QueryCount | None) -> tuple[int, float]:
        """How many the call has made since the previous sample, and the driver's time for them."""
        count, seconds = self._queries
        if queries is not None:
            self._queries = (queries.summed().total, queries.seconds)
        return self._queries[0] - count, self._queries[1] - seconds

    def is_stuck(self, loop: AbstractEventLoop) -> bool:
        """Whether `loop` has failed to take one turn since we last asked."""
        if self._turn_taken.is_set():
            self._turn_taken.clear()
            with suppress(RuntimeError):  # It has closed.
                loop.call_soon_threadsafe(self._turn_taken.set)
            return False
        return True

    def finding(self) -> Diagnosis | None:
        """The cause that took most time, with the stack on which it took most.

        It says what the call waited on only if that one thing took most of the time.
        """
        seen = dict(self._seconds)
        causes: Counter[str] = Counter()
        waited: Counter[str] = Counter()
        for found, seconds in seen.items():
            causes[found.cause] += round(seconds * 1e6)
            waited[found.waited_on] += round(seconds * 1e6)
        most = next((on for on, time in waited.items() if 2 * time > waited.total()), "")

        def rank(found: Diagnosis) -> tuple[object, ...]:
            fits = found.waited_on == most or not most
            return fits, causes[found.cause], bool(found.stack), seen[found]

        return max(seen, key=rank)._replace(waited_on=most) if seen else None
