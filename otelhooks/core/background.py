"""Delivery on a running asyncio loop: one backlog and one worker for each loop."""

import asyncio
import atexit
import time
import types
from collections import Counter, deque
from collections.abc import AsyncGenerator, Coroutine, Generator
from contextvars import Context
from typing import Any, NamedTuple

from otelhooks.core.context import context_to_carry
from otelhooks.core.dispatch import dispatch, on_a_new_loop, on_this_loop, run_now
from otelhooks.core.emission import Emission
from otelhooks.core.faults import count_drop, internal_error, warn_once
from otelhooks.core.interrupts import is_interrupt, suppress
from otelhooks.core.subscriptions import Subscription
from otelhooks.core.unpatched import at_fork
from otelhooks.core.values import MIB, weight

MAX_BACKLOG = 100_000
MAX_BYTES = 128 * MIB
GRACE = 5.0
"""Seconds for which a closing loop, or the exiting process, waits for pending deliveries."""
_YIELD_EVERY = 0.005
"""Seconds for which the worker delivers before it lets the loop's other tasks run."""

_backlogs: dict[asyncio.AbstractEventLoop, "_Backlog"] = {}


class Delivery(NamedTuple):
    """One event in a backlog."""

    context: Context
    emission: Emission
    subscriptions: tuple[Subscription, ...]
    bytes_so_far: int
    """The running total of the payloads' sizes. Unlike a counter, an interrupt can't corrupt it."""


def post(
    loop: asyncio.AbstractEventLoop, emission: Emission, subscriptions: tuple[Subscription, ...]
) -> None:
    """Deliver the event as it is now, later: on the running `loop`, in the caller's context."""
    backlog = _backlogs.get(loop)
    if backlog is None:
        for closed in [other for other in list(_backlogs.values()) if other.loop.is_closed()]:
            closed.abandon()
        backlog = _backlogs[loop] = _Backlog(loop)
    backlog.add(emission, subscriptions)


def waiting(loop: asyncio.AbstractEventLoop) -> set[int]:
    """The `Subscription.identity` of each subscriber that has deliveries pending on `loop`."""
    backlog = _backlogs.get(loop)
    return {s.identity() for route in [*backlog.routes] for s in route} if backlog else set()


async def drain(timeout: float | None = None) -> bool:
    backlog = _backlogs.get(asyncio.get_running_loop())
    return backlog is None or await backlog.drain(timeout)


def enqueue(
    queue: deque[Delivery], emission: Emission, subscriptions: tuple[Subscription, ...]
) -> bool:
    """Add a copy of the event to a backlog. If that is full, count a drop and return False."""
    total = queue[-1].bytes_so_far if queue else 0
    if len(queue) >= MAX_BACKLOG or (queue and total - queue[0].bytes_so_far >= MAX_BYTES):
        message = "otelhooks: %d events wait for subscribers on one loop; dropping %s"
        warn_once("backlog", message, len(queue), emission.name)
        count_drop("backlog_full")
        return False
    later = emission.for_later()
    if queue:  # A program whose subscribers keep up pays for no weighing.
        total += weight(getattr(later.payload, "__dict__", later.payload))
    queue.append(Delivery(context_to_carry(), later, subscriptions, total))
    return True


def drop_at_close(queue: deque[Delivery]) -> None:
    if lost := len(queue):
        queue.clear()
        message = "otelhooks: %d events had not reached their subscribers when the loop closed"
        warn_once("closed", message, lost)
        count_drop("loop_closed", lost)


@atexit.register
def finish() -> None:
    """Deliver what loops that were never shut down still hold."""
    deadline = time.monotonic() + GRACE
    for backlog in list(_backlogs.values()):
        if not backlog.loop.is_running():
            while backlog.queue and time.monotonic() < deadline:
                context, emission, subscriptions, _ = backlog.queue.popleft()
                context.run(run_now, dispatch(emission, subscriptions, on_a_new_loop))
        elif backlog.worker is not None:
            with suppress(TimeoutError):
                waiting = asyncio.run_coroutine_threadsafe(backlog.drain(None), backlog.loop)
                waiting.result(deadline - time.monotonic())
        backlog.abandon()


class _Backlog:
    """The events that wait for their subscribers on one loop, and the task that delivers them.

    The task exists only while there are some, so an idle program has none of ours.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.queue: deque[Delivery] = deque()
        self.routes: Counter[tuple[Subscription, ...]] = Counter()
        self.worker: _Worker | None = None
        self.delivering = False
        self._shutdown_hook = self._drain_at_shutdown()
        with suppress(StopIteration):
            self._shutdown_hook.asend(None).send(None)

    def add(self, emission: Emission, subscriptions: tuple[Subscription, ...]) -> None:
        if enqueue(self.queue, emission, subscriptions):
            self.queue[-1].emission.queued_at = time.perf_counter()
            self.routes[subscriptions] += 1
        self._start()

    def _start(self) -> None:
        """Start a worker if events are waiting and none is running."""
        if self.worker is not None and not self.worker.done():
            return
        was_interrupted, self.delivering = self.delivering, False
        if was_interrupted:
            count_drop("cancelled")
            self.routes = Counter(each.subscriptions for each in self.queue.copy())
        if not self.queue:
            self.routes.clear()
        self.worker = _Worker(self, self._work()) if self.queue else None

    def worker_ended(self, worker: "asyncio.Task[None]") -> None:
        """Start another worker for any events that are left, and pass on an interrupt."""
        error = None if worker.cancelled() else worker.exception()
        self._start()
        if error is None or isinstance(error, KeyboardInterrupt | SystemExit):
            return  # asyncio lets those two out of the loop by itself.
        if is_interrupt(error):
            _raise_out_of(self.loop, error)
        else:
            internal_error("the delivery of events", error)

    async def drain(self, timeout: float | None) -> bool:
        if self.worker is asyncio.current_task():
            return False  # A subscriber can't wait for its own delivery.
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                self._start()
                while self.worker is not None:
                    await asyncio.wait([self.worker])
                    self._start()
        return self.worker is None

    def abandon(self) -> None:
        _backlogs.pop(self.loop, None)
        drop_at_close(self.queue)

    async def _work(self) -> None:
        pause_at = time.monotonic() + _YIELD_EVERY
        while self.queue:
            self.delivering, (context, emission, subscriptions, _) = True, self.queue.popleft()
            # Cancellation ends the delivery that it hit, not the ones behind it.
            try:
                await in_context(context, dispatch(emission, subscriptions, on_this_loop))
            except asyncio.CancelledError:
                message = "otelhooks: the delivery of %s was cancelled"
                warn_once("cancelled", message, emission.name)
                count_drop("cancelled")
                if self.worker is not None and self.worker.cancelling():
                    self.worker.uncancel()
                    self.worker.wind_down()
            self.delivering = False
            self.routes[subscriptions] -= 1
            if not self.routes[subscriptions]:
                del self.routes[subscriptions]
            if time.monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = time.monotonic() + _YIELD_EVERY

    async def _drain_at_shutdown(self) -> AsyncGenerator[None, None]:
        # asyncio.run() closes async generators after it has cancelled all tasks, which makes this
        # the place to deliver what those tasks fired as they were cancelled.
        try:
            yield
        finally:
            if not self.loop.is_closed():
                self._start()
            if self.worker is not None and not self.loop.is_closed():
                self.worker.wind_down()
                await self.drain(GRACE + 1)
            self.abandon()


class _Worker(asyncio.Task[None]):
    """A task that, when a program cancels everything, first gets `GRACE` seconds to finish."""

    def __init__(self, backlog: _Backlog, work: Coroutine[Any, Any, None]) -> None:
        super().__init__(work, loop=backlog.loop, name="otelhooks delivery")
        self._backlog = backlog
        self.add_done_callback(backlog.worker_ended)

    def cancel(self, msg: Any | None = None) -> bool:
        # A subscriber's own asyncio.timeout() cancels this task too, and must take effect now.
        # asyncio.run() differs in that it cancels while the loop is stopped.
        if self._backlog.delivering and self.get_loop().is_running():
            return super().cancel(msg)
        self.wind_down()
        return not self.done()

    def wind_down(self) -> None:
        deadline = self.get_loop().call_later(GRACE, self._give_up)
        self.add_done_callback(lambda _: deadline.cancel())

    def _give_up(self) -> None:
        if not self.done():
            drop_at_close(self._backlog.queue)
            super().cancel()


class _Raising(asyncio.Handle):
    """A callback whose exception leaves the loop. That of an ordinary one is only logged."""

    def __init__(self, error: BaseException, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(lambda: None, (), loop)
        self._errors = [error]

    def _run(self) -> None:
        raise self._errors.pop()


def _raise_out_of(loop: asyncio.AbstractEventLoop, interrupt: BaseException) -> None:
    """Raise an interrupt in the loop's caller, where it would have landed but for our task."""
    if isinstance(ready := getattr(loop, "_ready", None), deque):
        ready.appendleft(_Raising(interrupt, loop))
    else:  # Another kind of loop, such as uvloop.
        loop.call_exception_handler({"message": "A signal handler raised", "exception": interrupt})


@types.coroutine
def in_context(context: Context, coroutine: Coroutine[Any, Any, None]) -> Generator[Any, Any, None]:
    """Await `coroutine` in `context`, as a task of its own would, at a fraction of the cost."""
    try:
        yield from _steps(context, coroutine)
    except BaseException:  # An interrupt between two steps leaves the coroutine open.
        context.run(coroutine.close)
        raise


def _steps(context: Context, coroutine: Coroutine[Any, Any, None]) -> Generator[Any, Any, None]:
    resume: Any = coroutine.send
    value: Any = None
    while True:
        try:
            awaited = context.run(resume, value)
        except StopIteration:
            return
        try:
            resume, value = coroutine.send, (yield awaited)
        except BaseException as error:
            resume, value = coroutine.throw, error


at_fork(after_in_child=_backlogs.clear)
