"""One job's life, announced once and in order, whichever threads report its steps."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from functools import partial
from typing import Any, Literal

from otelhooks.core import probes
from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.core.firing import fire
from otelhooks.core.probes import Carrier, Outcome, Work
from otelhooks.core.registry import HookRegistry
from otelhooks.patching.in_order import InOrder

Ending = Literal["completed", "failed", "cancelled", "lost"]

ENDINGS: dict[str | None, Ending] = {
    **dict.fromkeys(("completed", "succeeded", "success", "done", "finished"), "completed"),
    **dict.fromkeys(("failed", "failure", "error"), "failed"),
    **dict.fromkeys(("cancelled", "canceled", "aborted", "stopped"), "cancelled"),
    "lost": "lost",
}
"""What job managers call each ending."""

_OUTCOMES: dict[Ending, Outcome] = {
    "completed": "allow",
    "failed": "error",
    "lost": "error",
    "cancelled": "cancelled",
}


class Job:
    """Make it where the job is submitted; in another process, pass on `carrier` and `submitted_at`.

    A worker can start, even finish, before the submitter has learnt the id. Its steps then wait,
    without blocking it, until `submitted` is called.
    """

    def __init__(
        self,
        name: str,
        source: str,
        registry: HookRegistry | None = None,
        *,
        carrier: Carrier | None = None,
        submitted_at: float | None = None,
        **details: Any,
    ) -> None:
        self.id: Any = None
        self.name = name
        self.source = source
        self.details = details
        self.carrier = current_carrier() if carrier is None else carrier
        self.submitted_at = submitted_at
        self.error: BaseException | None = None
        """What the job raised, for managers that keep only the message."""
        self.spanless = False
        """Another instrumentor makes this job's span."""
        self.echo: Callable[[Emission], object] | None = None
        """Gets `job_completed` after our subscribers, for the library's own."""
        self.ended = False
        self.started_at: float | None = None
        self._registry = registry
        self._work: Work | None = None
        self._lock = threading.Lock()
        self._steps = InOrder(held=True)

    @classmethod
    def now(
        cls, name: str, source: str, registry: HookRegistry | None = None, **details: Any
    ) -> "Job":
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
        with self._lock:
            if self.started_at is not None or self.ended:
                return
            self.started_at = time.time()
            if probes.active is not None and not self.spanless:
                fields = {"job_name": self.name}
                self._work = probes.active.work("job", fields, self.source, self.carrier)
            if announce:
                data = {"status": "running", **self._wait()}
                self._steps.add(self._step("job_started", data, self.started_at))
        self._steps.run()

    @contained
    def end(
        self, status: Ending, result: Any = None, error: Any = None, announce: bool = True
    ) -> None:
        """Only the first ending counts. `error` is an exception or a message."""
        now = time.time()
        raised = error if isinstance(error, BaseException) else self.error
        cause = raised if status == "failed" else None
        data = {"status": status, "result": result, "error": _text(error or cause), **self._wait()}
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

    def again(self) -> "Job":
        """A further attempt at this job."""
        attempt = Job(self.name, self.source, self._registry, carrier=self.carrier, **self.details)
        attempt.submitted(self.id, announce=False)
        return attempt

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around the job's own code: makes its span current, and notes what it raises."""
        with self._work.current() if self._work else nullcontext():
            try:
                yield
            except BaseException as error:
                self.error = error
                raise

    def in_its_trace(self) -> AbstractContextManager[object]:
        """A job that never ran, or ran in another process, has no span here."""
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
                emission = Emission(event, self._data(data), self.name, self.source, int(at * 1e9))
                emission.measured = self._work is not None
                fire(emission, self._registry)
                if self.echo is not None and event == "job_completed":
                    self.echo(emission)

        return partial(copy_context().run, step)


def current_carrier() -> Carrier:
    return (probes.active and probes.active.carrier()) or {}


def name_of(function: object) -> str:
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__qualname__", None) or type(function).__qualname__
    return str(name).rpartition("<locals>.")[2]


def _text(error: object) -> str | None:
    try:
        return None if error is None else str(error)
    except Exception:
        return type(error).__qualname__
