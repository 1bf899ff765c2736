"""A function handed to a job manager, followed to whichever thread, task or process runs it."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import partial
from inspect import iscoroutine
from typing import Any

from otelhooks.core import loops
from otelhooks.core.context import holding
from otelhooks.core.faults import contained
from otelhooks.core.ids import random_id
from otelhooks.core.probes import Carrier
from otelhooks.jobs.endings import JobEnding
from otelhooks.jobs.job import End, Job
from otelhooks.kit.interrupt_safe import with_value
from otelhooks.patching.introspect import is_coroutine_function
from otelhooks.patching.proxies import TravellingStandIn, as_itself

submitting: ContextVar["Submission | None"] = ContextVar("otelhooks.submitting", default=None)
running: ContextVar["Submission | None"] = ContextVar("otelhooks.running", default=None)

_ID_WAIT = 0.25
"""How many seconds a pool's feeder thread waits for `submit` to return the job's id."""


class Submission:
    """One job from the call that submits it, until the manager has returned its id and run it.

    The two can happen in either order, and in different threads or processes.
    """

    def __init__(self, job: Job, job_id: object = None) -> None:
        self.job = job
        self.id = job_id
        self.key: object = None
        """What the manager knows the job by."""
        self.returned = threading.Event()
        self.has_function = False
        self.candidates: set[Submission] = set()
        """If the job began before its id was known, the `submit` calls that may be for it."""
        self._has_future = False
        self._accepted: Job | None = None
        """The attempt whose submission we announce."""
        self._origin = (os.getpid(), threading.get_ident())

    def stand_in(self, function: Any) -> Any:
        """What the manager gets in place of the job's function or coroutine."""
        self.has_function = True
        if iscoroutine(function):
            waiting = self._await(function)
            # If ours is cancelled before it starts, theirs would warn that it was never awaited.
            weakref.finalize(waiting, function.close).atexit = False
            return waiting

        async def run_async(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
            return await self.run(partial(wrapped, *args, **kwargs))

        def run_sync(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
            if os.getpid() != self._origin[0]:
                return self._for_a_child(function)(*args, **kwargs)
            return self.run(partial(wrapped, *args, **kwargs))

        run = run_async if is_coroutine_function(function) else run_sync
        return TravellingStandIn(function, run, partial(self._reduce, function))

    def run(self, call: Callable[[], Any], end: End | None = None) -> Any:
        """Make an attempt at the job. A second call makes a further attempt."""
        if self.job.started_at is not None:  # A retry, or a job on a schedule.
            if self.candidates:  # One of them may yet announce that it was submitted.
                self.release_its_events()
            elif not self.returned.is_set():
                self.accepted(None)
            self.job = self.job.again()
        # What the job itself submits is a job of its own.
        attempt = partial(self.job.attempt, call, end)
        outcome = with_value(submitting, None, partial(with_value, running, self, attempt))
        return self._while_running(outcome) if iscoroutine(outcome) else outcome

    async def _while_running(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        with holding(running, self):
            return await coroutine

    @contained
    def accepted(self, job_id: object, future: Any = None) -> None:
        """The manager has taken the job: announce that, and follow its future if it has one."""
        self._has_future = future is not None
        if not self.returned.is_set():
            self._accepted = self.job
            self.settle_id(job_id)
            self.returned.set()
        if self._accepted is not None:
            self._accepted.submitted(self.id)
        if future is not None:
            future.add_done_callback(self._done)

    def release_its_events(self) -> None:
        """Let the job's waiting events go out. Whoever submitted it announces `job_submitted`."""
        self.returned.set()
        self.job.submitted(self.id, announce=False)

    def is_elsewhere(self) -> bool:
        """Whether it is being submitted in another thread than the caller's."""
        return threading.get_ident() != self._origin[1]

    def settle_id(self, job_id: object = None) -> object:
        """The job's id. The first call settles it, whichever thread makes that."""
        job_id = f"{random_id(64):016x}" if job_id is None else job_id
        if self.id is None:
            self.id = job_id
        return self.id

    @contained
    def _done(self, future: Any) -> None:
        """End the job from its future. This matters if it never ran, or ran in another process."""
        if future.cancelled():
            self.job.end("cancelled")
        elif not self.job.ended:
            error = future.exception()
            died = type(error).__name__ == "BrokenProcessPool"
            status: JobEnding = "lost" if died else "failed" if error else "completed"
            self.job.end(status, None if error else future.result(), error)

    async def _await(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return await self.run(lambda: coroutine)

    def _reduce(self, function: Any) -> Any:
        """How the stand-in is pickled: with its job if it goes to a child process, else bare."""
        spawning = sys.modules.get("multiprocessing.context")
        if self.is_elsewhere():  # A pool's feeder thread.
            self.returned.wait(0 if loops.is_running() else _ID_WAIT)
        elif not (spawning and spawning.get_spawning_popen()):
            return as_itself(function)  # Being stored, perhaps for a worker without otelhooks.
        return as_itself(self._for_a_child(function))

    def _for_a_child(self, function: Any) -> Callable[..., Any]:
        job = self.job
        origin = (job.name, job.source, job.carrier, job.submitted_at)
        return partial(_run_in_child, function, origin, self.settle_id(), not self._has_future)


def _run_in_child(
    function: Any,
    origin: tuple[str, str, Carrier, float | None],
    job_id: object,
    announce_end: bool,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    name, source, carrier, submitted_at = origin
    job = Job.received(name, source, job_id, {"carrier": carrier, "at": submitted_at})
    submitting.set(None)
    return job.attempt(
        partial(function, *args, **kwargs), partial(Job.finish, announce=announce_end)
    )
