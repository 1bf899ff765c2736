"""One job's life, announced once and in order, whichever threads report its steps."""

import threading
import time
from collections.abc import Awaitable, Callable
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
from otelhooks.patching.introspect import label
from otelhooks.patching.proxies import as_itself, proxy

JobEnding = Literal["completed", "failed", "cancelled", "lost"]

_ENDINGS: dict[str | None, JobEnding] = {
    **dict.fromkeys(("completed", "succeeded", "success", "done", "finished"), "completed"),
    **dict.fromkeys(("failed", "failure", "error"), "failed"),
    **dict.fromkeys(("cancelled", "canceled", "aborted", "stopped"), "cancelled"),
    "lost": "lost",
}
"""What job managers call each ending."""

_OUTCOMES: dict[JobEnding, Outcome] = {
    "completed": "allow",
    "failed": "error",
    "lost": "error",
    "cancelled": "cancelled",
}


class Job:
    """One attempt at a job: call `submitted`, `start` and `end` as its manager gets there.

    In another process, make a new one with the first one's `carrier` and `submitted_at`. A worker
    can start, even finish, before the submitter has learnt the id. Its events then wait, without
    blocking it, until `submitted` is called.
    """

    def __init__(
        self,
        name: str,
        source: str,
        registry: HookRegistry | None = None,
        *,
        carrier: Carrier | None = None,
        submitted_at: float | None = None,
        has_span: bool = True,
        **details: Any,
    ) -> None:
        """`details` go into each of its events. `has_span` is False if another tracer makes it."""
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
        self._registry = registry
        self._has_span = has_span
        self._work: Work | None = None
        self._lock = threading.Lock()
        self._steps = InOrder(held=True)

    @classmethod
    def now(
        cls, work: object, source: str, registry: HookRegistry | None = None, **details: Any
    ) -> "Job":
        """A job that is being submitted here. `work` is its name, or its function."""
        name = work if isinstance(work, str) else _name_of(work)
        return cls(name, source, registry, submitted_at=time.time(), **details)

    @contained
    def submitted(self, job_id: object, announce: bool = True) -> None:
        """Name the job. Without `announce`, it was submitted in another process."""
        self.id = job_id
        if announce:
            at = self.submitted_at or time.time()
            self._steps.add(self._step("job_submitted", {"status": "pending"}, at), first=True)
        self._steps.release()

    @contained
    def start(self, announce: bool = True) -> None:
        """Begin its span, and announce `job_started`. Only the first call counts."""
        with self._lock:
            if self.started_at is not None or self.ended:
                return
            self.started_at = time.time()
            if probes.active is not None and self._has_span:
                fields = {"job_name": self.name}
                self._work = probes.active.work("job", fields, self.source, self.carrier)
            if announce:
                data = {"status": "running", **self._wait()}
                self._steps.add(self._step("job_started", data, self.started_at))
        self._steps.run()

    @contained
    def end(
        self, status: JobEnding, result: Any = None, error: Any = None, announce: bool = True
    ) -> None:
        """Only the first ending counts. `error` is an exception or a message."""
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

    def attempt(self, call: Callable[[], Any], end: Callable[..., object] | None = None) -> Any:
        """Start the job, make the call, and end it when that, or what it returns, is over.

        `end` takes the place of `Job.end`, for a manager that has its own word on the ending.
        """
        ended = end or self.end

        async def finish(awaitable: Awaitable[Any]) -> Any:
            try:
                with self.running():
                    result = await awaitable
            except BaseException as error:
                ended("failed" if isinstance(error, Exception) else "cancelled", error=error)
                raise
            ended("completed", result)
            return result

        self.start()
        try:
            with self.running():
                result = call()
        except BaseException as error:
            failed = isinstance(error, Exception | SystemExit)
            ended("failed" if failed else "cancelled", error=error)
            raise
        if isawaitable(result) and not hasattr(result, "add_done_callback"):
            return finish(result)
        ended("completed", result)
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

        return proxy(function, run, lambda: as_itself(function))

    def again(self) -> "Job":
        """A further attempt at this job."""
        attempt = Job(self.name, self.source, self._registry, carrier=self.carrier, **self.details)
        attempt.submitted(self.id, announce=False)
        return attempt

    @block
    def running(self) -> Steps[None]:
        """Around the job's own code: makes its span current, and notes what it raises."""
        with self._work.current() if self._work else nullcontext():
            error = yield
        if error is not None and not self.ended:
            self.error = error

    def in_its_trace(self) -> AbstractContextManager[object]:
        """Below the job's span. One that never ran here has none, so below its submitter's."""
        return self.in_submitters_trace() if self._work is None else self._work.current()

    def in_submitters_trace(self) -> AbstractContextManager[object]:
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


def job_ending(status: object) -> JobEnding | None:
    """The ending that a manager's status, as text or an enum, stands for. None if it is not one."""
    return _ENDINGS.get(label(status))


def current_carrier() -> Carrier:
    """The current trace as a small dict of text, to send along with a job."""
    return (probes.active and probes.active.carrier()) or {}


def short_lived_forks() -> AbstractContextManager[object]:
    """Around a fork for one job and the wait for its end. Its metrics join this process's."""
    return nullcontext() if probes.active is None else probes.active.short_lived_forks()


def _name_of(function: object) -> str:
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__qualname__", None) or type(function).__qualname__
    return str(name).rpartition("<locals>.")[2]
