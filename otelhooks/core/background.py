"""Delivery on a running asyncio loop: one backlog and one worker for each loop."""

import asyncio
import atexit
import time
import types
from collections import Counter, deque
from collections.abc import AsyncGenerator, Coroutine, Generator
from contextvars import Context, copy_context
from typing import Any

from otelhooks.core.dispatch import dispatch, on_a_new_loop, on_this_loop, run_now
from otelhooks.core.emission import Emission
from otelhooks.core.faults import count_drop, warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.core.subscriptions import Subscription
from otelhooks.core.unpatched import at_fork

MAX_BACKLOG = 100_000
GRACE = 5.0
"""Seconds for which a closing loop, or the exiting process, waits for pending deliveries."""
_YIELD_EVERY = 0.005
"""Seconds for which the worker delivers before it lets the loop's other tasks run."""

_backlogs: dict[asyncio.AbstractEventLoop, "_Backlog"] = {}


def post(
    loop: asyncio.AbstractEventLoop, emission: Emission, subscriptions: tuple[Subscription, ...]
) -> None:
    """Deliver the event as it is now, later: on the running `loop`, in the caller's context."""
    backlog = _backlogs.get(loop)
    if backlog is None:
        for closed in [other for other in list(_backlogs.values()) if other.loop.is_closed()]:
            closed.abandon()
        backlog = _backlogs[loop] = _Backlog(loop)
    backlog.add(emission.for_later(), subscriptions)


def waiting(loop: asyncio.AbstractEventLoop) -> set[int]:
    """The `Subscription.identity` of each subscriber that has deliveries pending on `loop`."""
    backlog = _backlogs.get(loop)
    return {s.identity() for route in backlog.routes for s in route} if backlog else set()


async def drain(timeout: float | None = None) -> bool:
    backlog = _backlogs.get(asyncio.get_running_loop())
    return backlog is None or await backlog.drain(timeout)


def has_room(waiting: int, emission: Emission) -> bool:
    """Whether a backlog of that length can take the event. If not, count the event as dropped."""
    if waiting >= MAX_BACKLOG:
        message = "otelhooks: %d events wait for subscribers on one loop; dropping %s"
        warn_once("backlog", message, MAX_BACKLOG, emission.name)
        count_drop("backlog_full")
    return waiting < MAX_BACKLOG


def drop_at_close(queue: deque[Any]) -> None:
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
                context, emission, subscriptions = backlog.queue.popleft()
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
        self.queue: deque[tuple[Context, Emission, tuple[Subscription, ...]]] = deque()
        self.routes: Counter[tuple[Subscription, ...]] = Counter()
        self.worker: _Worker | None = None
        self.delivering = False
        self._shutdown_hook = self._drain_at_shutdown()
        with suppress(StopIteration):
            self._shutdown_hook.asend(None).send(None)

    def add(self, emission: Emission, subscriptions: tuple[Subscription, ...]) -> None:
        if not has_room(len(self.queue), emission):
            return
        emission.queued_at = time.perf_counter()
        self.queue.append((copy_context(), emission, subscriptions))
        self.routes[subscriptions] += 1
        if self.worker is None:
            self.worker = _Worker(self, self._work())

    async def drain(self, timeout: float | None) -> bool:
        if self.worker is asyncio.current_task():
            return False  # A subscriber can't wait for its own delivery.
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self.worker is not None:
                    await asyncio.wait([self.worker])
        return self.worker is None

    def abandon(self) -> None:
        _backlogs.pop(self.loop, None)
        drop_at_close(self.queue)

    async def _work(self) -> None:
        try:
            pause_at = time.monotonic() + _YIELD_EVERY
            while self.queue:
                context, emission, subscriptions = self.queue.popleft()
                self.delivering = True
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
        finally:
            self.worker, self.delivering = None, False
            self.routes.clear()

    async def _drain_at_shutdown(self) -> AsyncGenerator[None, None]:
        # asyncio.run() closes async generators after it has cancelled all tasks, which makes this
        # the place to deliver what those tasks fired as they were cancelled.
        try:
            yield
        finally:
            if self.worker is not None and not self.loop.is_closed():
                self.worker.wind_down()
                await self.drain(GRACE + 1)
            self.abandon()


class _Worker(asyncio.Task[None]):
    """A task that, when a program cancels everything, first gets `GRACE` seconds to finish."""

    def __init__(self, backlog: _Backlog, work: Coroutine[Any, Any, None]) -> None:
        super().__init__(work, loop=backlog.loop, name="otelhooks delivery")
        self._backlog = backlog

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


@types.coroutine
def in_context(context: Context, coroutine: Coroutine[Any, Any, None]) -> Generator[Any, Any, None]:
    """Await `coroutine` in `context`, as a task of its own would, at a fraction of the cost."""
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
