"""A job's events, each announced once and in order, whichever threads report them."""

import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import partial
from inspect import isawaitable, iscoroutine
from typing import Any, Literal

from otelhooks.core import probes
from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.core.firing import fire
from otelhooks.core.policy import CHANGE
from otelhooks.core.probes import Carrier, Outcome, Work
from otelhooks.core.registry import HookRegistry
from otelhooks.core.text import message_of
from otelhooks.patching.buses.event import LibraryEvent
from otelhooks.patching.in_order import InOrder
from otelhooks.patching.proxies import StandIn

JobEnding = Literal["completed", "failed", "cancelled", "lost"]

Stamp = Mapping[str, Any]
"""Plain JSON: the submitter's trace as `carrier`, and as `at` the time when the wait began."""

_OUTCOMES: dict[JobEnding, Outcome] = {
    "completed": "allow",
    "failed": "error",
    "lost": "error",
    "cancelled": "cancelled",
}


class Job:
    """One attempt at a job: call `submitted`, `start` and `end` as its manager gets there.

    Make one with `Job.new` where it is submitted, and with `Job.received` in a worker process.
    A worker thread can start, even finish, before the submitter has learnt the job's id. The
    events then wait until `submitted` is called, and the worker is not held up.
    """

    def __init__(
        self,
        name: str,
        source: str,
        details: dict[str, Any],
        carrier: Carrier | None = None,
        submitted_at: float | None = None,
    ) -> None:
        self.id: Any = None
        self.name = name
        self.source = source
        self.details = details
        self.carrier = current_carrier() if carrier is None else carrier
        self.submitted_at = submitted_at
        self.error: BaseException | None = None
        """What the job raised, for managers that keep only the message."""
        self.on_completed: Callable[[LibraryEvent], object] | None = None
        """Gets `job_completed` after our subscribers, to pass it on to the library's own."""
        self.ended = False
        self.started_at: float | None = None
        self._registry: HookRegistry | None = None
        self._has_span = True
        self._work: Work | None = None
        self._lock = threading.Lock()
        self._steps = InOrder(held=True)

    @classmethod
    def new(
        cls, work: object, source: str, *, carrier: Carrier | None = None, **details: Any
    ) -> "Job":
        """A job that is being submitted now. `work` is its name, or its function.

        It joins the current trace, or that of `carrier`. `details` go into each of its events.
        """
        name = work if isinstance(work, str) else _name_of(work)
        return cls(name, source, details, carrier, time.time())

    @classmethod
    def received(
        cls,
        name: str,
        source: str,
        job_id: object,
        stamp: Stamp | None = None,
        due: float | None = None,
        *,
        has_span: bool = True,
        **details: Any,
    ) -> "Job":
        """A job that was submitted elsewhere, with the `stamp` that came along with it, if any.

        Time before it was `due` doesn't count as waiting. `has_span` is False if another tracer
        makes the job's span.
        """
        stamp = stamp or {}
        ready = max(filter(None, (stamp.get("at"), due)), default=None)
        job = cls(name, source, details, stamp.get("carrier"), ready)
        job._has_span = has_span
        job._identify(job_id)
        return job

    def stamp(self, delay: float = 0) -> Stamp:
        """What to send to the worker for `received`. The job's wait begins in `delay` seconds."""
        return {"carrier": dict(self.carrier), "at": time.time() + delay}

    @contained
    def submitted(self, job_id: object) -> None:
        """Give the job its id, and announce `job_submitted`."""
        self.id, at = job_id, self.submitted_at or time.time()
        self._steps.add(self._step("job_submitted", {"status": "pending"}, at), first=True)
        self._steps.release()

    @contained
    def _identify(self, job_id: object) -> None:
        """Like `submitted`, for a job whose submission someone else announces."""
        self.id = job_id
        self._steps.release()

    @contained
    def start(self) -> None:
        """Begin its span, and announce `job_started`. Only the first call counts."""
        with self._lock:
            if self.started_at is not None or self.ended:
                return
            self.started_at = time.time()
            if probes.active is not None and self._has_span:
                fields = {"job_name": self.name}
                self._work = probes.active.work("job", fields, self.source, self.carrier)
            data = {"status": "running", **self._wait()}
            self._steps.add(self._step("job_started", data, self.started_at))
        self._steps.run()

    @contained
    def end(
        self, status: JobEnding, result: Any = None, error: Any = None, *, announce: bool = True
    ) -> None:
        """End its span, and announce `job_completed`. Only the first call counts.

        `error` is an exception or a message. Don't `announce` an ending that another process will.
        """
        if status not in _OUTCOMES:
            raise ValueError(f"A job ends as one of {', '.join(_OUTCOMES)}, not as {status!r}")
        now = time.time()
        raised = error if isinstance(error, BaseException) else self.error
        cause = raised if status == "failed" else None
        said = error or cause
        message = None if said is None else message_of(said)
        data = {"status": status, "result": result, "error": message, **self._wait()}
        if cause is not None:
            data["error_type"] = type(cause).__qualname__
        with self._lock:
            if self.ended:
                return
            self.ended, self.error = True, None
            if self.started_at is not None:
                data["duration_ms"] = round((now - self.started_at) * 1000, 3)
            if announce:
                self._steps.add(self._step("job_completed", data, now))
            if (work := self._work) is not None:
                fields = {**data, "result": None, "error": cause}
                outcome, at = _OUTCOMES[status], int(now * 1e9)
                self._steps.add(lambda: work.end(outcome, self._data(fields), at))
        self._steps.run()

    def attempt(self, call: Callable[[], Any]) -> Any:
        """Start the job, make the call, and end the job. If the call is async, await the result."""
        return self._attempt(call, self.end)

    def _attempt(self, call: Callable[[], Any], end: Callable[..., object]) -> Any:
        """`end` is called in place of `Job.end`, so that a manager can decide how the job ended."""

        async def finish(awaitable: Awaitable[Any]) -> Any:
            try:
                with self.running():
                    result = await awaitable
            except BaseException as error:
                end("failed" if isinstance(error, Exception) else "cancelled", error=error)
                raise
            end("completed", result)
            return result

        self.start()
        try:
            with self.running():
                result = call()
        except BaseException as error:
            failed = isinstance(error, Exception | SystemExit)
            end("failed" if failed else "cancelled", error=error)
            raise
        if isawaitable(result) and not hasattr(result, "add_done_callback"):
            return finish(result)
        end("completed", result)
        return result

    def around(self, function: Callable[..., Any]) -> Any:
        """A stand-in that calls `function` inside `running`. It starts and ends nothing."""

        async def finish(awaitable: Awaitable[Any]) -> Any:
            with self.running():
                return await awaitable

        def run(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
            with self.running():
                result = wrapped(*args, **kwargs)
            return finish(result) if iscoroutine(result) else result

        return StandIn(function, run)

    def again(self) -> "Job":
        """A further attempt at this job."""
        attempt = Job(self.name, self.source, dict(self.details), self.carrier)
        attempt._registry = self._registry
        attempt._identify(self.id)
        return attempt

    @block
    def running(self) -> Steps[None]:
        """Around the job's own code: makes its span current, and notes what it raises."""
        with self._work.current() if self._work else nullcontext():
            error = yield
        if error is not None and not self.ended:
            self.error = error

    def in_its_trace(self) -> AbstractContextManager[object]:
        """Make the job's span current for a block, or the submitter's if the job has none here."""
        return self.in_submitters_trace() if self._work is None else self._work.current()

    def in_submitters_trace(self) -> AbstractContextManager[object]:
        """Make the span from which the job was submitted current for a block."""
        probe = probes.active
        return (probe.below(self.carrier) if probe and self.carrier else None) or nullcontext()

    def _wait(self) -> dict[str, float]:
        if self.started_at is None or self.submitted_at is None:
            return {}
        return {"wait_ms": round(max(self.started_at - self.submitted_at, 0) * 1000, 3)}

    def _data(self, data: dict[str, Any]) -> dict[str, Any]:
        return {**self.details, "job_id": self.id, "job_name": self.name, **data}

    def _step(self, event: str, data: dict[str, Any], at: float) -> Callable[[], object]:
        def step() -> None:
            with nullcontext() if event == "job_submitted" else self.in_its_trace():
                policy = CHANGE._replace(measured_elsewhere=self._work is not None)
                fields, at_ns = self._data(data), int(at * 1e9)
                emission = Emission(event, fields, policy, self.name, self.source, at_ns)
                fire(emission, self._registry)
                if self.on_completed is not None and event == "job_completed":
                    self.on_completed(LibraryEvent._of(emission))

        return partial(copy_context().run, step)


def current_carrier() -> Carrier:
    """The current trace as a small dict of text, to send along with a job."""
    return (probes.active and probes.active.carrier()) or {}


def short_lived_forks() -> AbstractContextManager[object]:
    """Put this around a fork for one job, and the wait for that child to exit.

    The child's metrics are added to this process's, so that each job doesn't start new series.
    """
    return nullcontext() if probes.active is None else probes.active.short_lived_forks()


def _name_of(function: object) -> str:
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__qualname__", None) or type(function).__qualname__
    return str(name).rpartition("<locals>.")[2]
