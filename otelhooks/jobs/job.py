"""A job's events, each announced once and in order, whichever threads report them."""

import operator
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from inspect import iscoroutine
from typing import Any

from otelhooks.core import probes
from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import CHANGE, Emission
from otelhooks.core.faults import contained
from otelhooks.core.firing import fire
from otelhooks.core.probes import Carrier, Work
from otelhooks.core.registry import HookRegistry
from otelhooks.core.text import message_of
from otelhooks.jobs.attempts import Running, await_and_end, call_and_end
from otelhooks.jobs.endings import OUTCOMES, JobEnding
from otelhooks.kit.announcements import Announcement, AnnouncementQueue
from otelhooks.kit.interrupt_safe import despite_an_interrupt, locked
from otelhooks.kit.subscribers.events import AnnouncedEvent, LibraryEvent
from otelhooks.patching.proxies import StandIn

Stamp = Mapping[str, Any]
"""Plain JSON: the submitter's trace as `carrier`, and as `at` the time when the wait began."""

End = Callable[["Job", Any, BaseException | None], object]
"""Ends a job, given what the call of its attempt has returned or raised."""


class Job:
    """One attempt at a job: call `submitted` once it is queued, and run it with `attempt`.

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
        *,
        cancelled_by: Collection[str] = (),
        has_span: bool = True,
        registry: HookRegistry | None = None,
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
        self._cancelled_by = cancelled_by
        self._has_span = has_span
        self._registry = registry
        self._work: Work | None = None
        self._lock = threading.RLock()
        self._events = AnnouncementQueue(is_held=True)
        self._submission: Announcement | None = None
        self._ending: list[Announcement] = []

    @classmethod
    def new(
        cls,
        work: object,
        source: str,
        *,
        carrier: Carrier | None = None,
        cancelled_by: Collection[str] = (),
        **details: Any,
    ) -> "Job":
        """A job that is being submitted now. `work` is its name, or its function.

        It joins the current trace, or that of `carrier`. `details` go into each of its events.
        `cancelled_by` names the classes of exception that cancel the job, and don't fail it.
        """
        return cls(name_of(work), source, details, carrier, time.time(), cancelled_by=cancelled_by)

    @classmethod
    def received(
        cls,
        name: str,
        source: str,
        job_id: object,
        stamp: Stamp | None = None,
        due: float | None = None,
        *,
        cancelled_by: Collection[str] = (),
        has_span: bool = True,
        **details: Any,
    ) -> "Job":
        """A job that was submitted elsewhere, with the `stamp` that came along with it, if any.

        Time before it was `due` doesn't count as waiting. `has_span` is False if another tracer
        makes the job's span.
        """
        stamp = stamp or {}
        ready = max(filter(None, (stamp.get("at"), due)), default=None)
        carrier = stamp.get("carrier")
        job = cls(
            name, source, details, carrier, ready, cancelled_by=cancelled_by, has_span=has_span
        )
        job.submitted(job_id, announce=False)
        return job

    def again(self) -> "Job":
        """A further attempt at this job."""
        job = Job(
            self.name,
            self.source,
            dict(self.details),
            self.carrier,
            cancelled_by=self._cancelled_by,
            registry=self._registry,
        )
        job.submitted(self.id, announce=False)
        return job

    def stamp(self, delay: float = 0) -> Stamp:
        """What to send to the worker for `received`. The job's wait begins in `delay` seconds."""
        return {"carrier": dict(self.carrier), "at": time.time() + delay}

    @contained
    def submitted(self, job_id: object, *, announce: bool = True) -> None:
        """Give the job its id, and announce `job_submitted`, unless another process does that."""

        def release_events() -> None:
            if announce:
                if self._submission is None:
                    at = self.submitted_at or time.time()
                    self._submission = self._event("job_submitted", {"status": "pending"}, at)
                self._events.waiting.appendleft(self._submission)
            self.id, self._events.is_held = job_id, False
            self._events.run()

        despite_an_interrupt(release_events)

    def attempt(
        self, call: Callable[[], Any], end: End | None = None, *, starts: bool = True
    ) -> Any:
        """Start the job, make the call, and end the job. If the call is async, await the result.

        For a call that catches the job's errors, pass `end(job, result, error)` to use in place of
        `finish`. For one that may not run the job, pass `starts=False`, and use `running` inside.

        Wherever an interrupt lands, `end` is called, perhaps twice, and no span stays current.
        """
        running: Running = self.running if starts else nullcontext
        return call_and_end(call, running, partial(end or Job.finish, self))

    @block
    def running(self) -> Steps[None]:
        """Around the job's own code: starts the job, makes its span current, and keeps `error`."""
        if self.started_at is None:
            self.start()
        with self._work.current() if self._work else nullcontext():
            error = yield
        if error is not None and not self.ended:
            self.error = error

    def around(self, function: Callable[..., Any]) -> Any:
        """A stand-in that calls `function`, sync or async, inside `running`. It ends nothing."""

        def run(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
            with self.running():
                result = wrapped(*args, **kwargs)
            if iscoroutine(result):
                return await_and_end(result, self.running, ended=lambda *_: None)
            return result

        return StandIn(function, run)

    @contained
    def start(self) -> None:
        """Begin its span, and announce `job_started`. Only the first call counts."""
        self._start()
        self._events.run()

    @locked
    def _start(self) -> None:
        if self.started_at is not None or self.ended:
            return
        if probes.active is not None and self._has_span:
            fields = {"job_name": self.name}
            self._work = probes.active.work("job", fields, self.source, self.carrier)
        now = time.time()
        started = self._event("job_started", {"status": "running", **self._wait(now)}, now)
        self._events.waiting.append(started)
        self.started_at = now

    def finish(
        self, result: Any = None, error: BaseException | None = None, *, announce: bool = True
    ) -> None:
        """End the job by what its function returned or raised. Ctrl-C and the like cancel it."""
        if error is None:
            self.end("completed", result, announce=announce)
        else:
            has_failed = isinstance(error, Exception | SystemExit)
            self.end("failed" if has_failed else "cancelled", error=error, announce=announce)

    @contained
    def end(
        self, status: JobEnding, result: Any = None, error: Any = None, *, announce: bool = True
    ) -> None:
        """End its span, and announce `job_completed`. Only the first call counts.

        `error` is an exception or a message. Don't `announce` an ending that another process will.
        """
        if status not in OUTCOMES:
            raise ValueError(f"A job ends as one of {', '.join(OUTCOMES)}, not as {status!r}")

        def end() -> None:
            if not self.ended:
                raised = error if isinstance(error, BaseException) else self.error
                is_cancelled = status == "failed" and _is_one_of(raised, self._cancelled_by)
                ending = "cancelled" if is_cancelled else status
                cause = raised if ending == "failed" else None
                said = error or cause
                message = None if said is None else message_of(said)
                self._end({"status": ending, "result": result, "error": message}, cause, announce)
            self._events.waiting.extend(self._ending)
            self._events.run()

        despite_an_interrupt(end)

    @locked
    def _end(self, data: dict[str, Any], cause: BaseException | None, announce: bool) -> None:
        now = time.time()
        if self.started_at is not None:
            data |= self._wait(self.started_at)
            data["duration_ms"] = round((now - self.started_at) * 1000, 3)
        if cause is not None:
            data["error_type"] = type(cause).__qualname__
        last = [self._event("job_completed", data, now)] if announce else []
        if (work := self._work) is not None:
            fields = {**data, "result": None, "error": cause}
            outcome, at = OUTCOMES[data["status"]], int(now * 1e9)
            last.append(
                _SpanEnding(operator.call, [lambda: work.end(outcome, self._data(fields), at)])
            )
        if not self.ended:
            self.ended, self.error, self._ending = True, None, last

    def in_its_trace(self) -> AbstractContextManager[object]:
        """Make the job's span current for a block, or the submitter's if the job has none here."""
        return self.in_submitters_trace() if self._work is None else self._work.current()

    def in_submitters_trace(self) -> AbstractContextManager[object]:
        """Make the span from which the job was submitted current for a block."""
        probe = probes.active
        return (probe.below(self.carrier) if probe and self.carrier else None) or nullcontext()

    def _wait(self, started_at: float) -> dict[str, float]:
        if self.submitted_at is None:
            return {}
        return {"wait_ms": round(max(started_at - self.submitted_at, 0) * 1000, 3)}

    def _data(self, data: dict[str, Any]) -> dict[str, Any]:
        return {**self.details, "job_id": self.id, "job_name": self.name, **data}

    def _event(self, name: str, data: dict[str, Any], at: float) -> Announcement:
        return Announcement(partial(self._fire, name, int(at * 1e9)), [data])

    def _fire(self, name: str, at: int, data: dict[str, Any]) -> None:
        with nullcontext() if name == "job_submitted" else self.in_its_trace():
            policy = CHANGE._replace(measured_elsewhere=self._work is not None)
            emission = Emission(name, self._data(data), policy, self.name, self.source, at)
            fire(emission, self._registry)
            if self.on_completed is not None and name == "job_completed":
                self.on_completed(AnnouncedEvent(emission))


class _SpanEnding(Announcement):
    """Ends a job's span, after its events. That is quick, so an interrupt doesn't drop it."""

    def drop(self, reason: str = "", keep: int = 0) -> None:
        self.make()


def _is_one_of(error: BaseException | None, class_names: Collection[str]) -> bool:
    return any(cls.__name__ in class_names for cls in type(error).__mro__)


def current_carrier() -> Carrier:
    """The current trace as a small dict of text, to send along with a job."""
    return (probes.active and probes.active.carrier()) or {}


def short_lived_forks() -> AbstractContextManager[object]:
    """Put this around a fork for one job, and the wait for that child to exit.

    The child's metrics are added to this process's, so that each job doesn't start new series.
    """
    return nullcontext() if probes.active is None else probes.active.short_lived_forks()


def name_of(function: object) -> str:
    """A job's name, given that or its function."""
    if isinstance(function, str):
        return function
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__qualname__", None) or type(function).__qualname__
    return str(name).rpartition("<locals>.")[2]
