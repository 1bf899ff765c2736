"""APScheduler 3: each time that the scheduler hands a job to an executor is one submission."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from otelhooks.kit import Integration, Job, after, current_carrier, is_coroutine_function, seams

_MAX_CARRIERS = 10_000

_carriers: OrderedDict[str, Mapping[str, str]] = OrderedDict()
_running: dict[tuple[int, str], list["_Firing"]] = {}


class _Firing:
    """Stands in for the scheduler's job in an executor. Its `func` runs as one of our jobs."""

    def __init__(self, scheduled: Any, job: Job, due: Any = None, announce: bool = True) -> None:
        self._scheduled = scheduled
        self._job = job
        self._announce = announce
        self.due = due
        self.left_process = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scheduled, name)

    def __str__(self) -> str:
        return str(self._scheduled)

    def __reduce__(self) -> tuple[Any, ...]:
        self.left_process, job = True, self._job
        return _in_child, (self._scheduled, job.name, job.carrier, job.submitted_at)

    @property
    def func(self) -> Callable[..., Any]:
        def run(*args: Any, **kwargs: Any) -> Any:
            job = self.next_attempt()
            call = partial(self._scheduled.func, *args, **kwargs)
            return job.attempt(call, partial(job.end, announce=self._announce))

        async def arun(*args: Any, **kwargs: Any) -> Any:
            return await run(*args, **kwargs)

        return arun if is_coroutine_function(self._scheduled.func) else run

    def next_attempt(self) -> Job:
        """Runs that were missed and are not coalesced come as one submission."""
        if self._job.ended:
            self._job = self._job.again()
        return self._job


def _in_child(
    scheduled: Any, name: str, carrier: Mapping[str, str], submitted_at: float
) -> _Firing:
    job = Job(name, "apscheduler", carrier=carrier, submitted_at=submitted_at)
    job.submitted(scheduled.id, announce=False)
    return _Firing(scheduled, job, announce=False)  # The scheduler's process announces the end.


def _added(scheduled: Any, *_: Any, **__: Any) -> None:
    """Only a one-off job joins its adder's trace. One that repeats would never let it end."""
    if type(scheduled.trigger).__name__ == "DateTrigger" and (carrier := current_carrier()):
        _carriers[scheduled.id] = carrier
        if len(_carriers) > _MAX_CARRIERS:
            _carriers.popitem(last=False)


def _submit_job(wrapped: Any, executor: Any, args: Any, kwargs: Any) -> Any:
    scheduled, run_times = args
    carrier = _carriers.pop(scheduled.id, {})
    job = Job.now(scheduled.name, "apscheduler", carrier=carrier)
    firing = _Firing(scheduled, job, run_times[0])
    running = _running.setdefault((id(executor), scheduled.id), [])
    running.append(firing)
    try:
        result = wrapped(firing, run_times, **kwargs)
    except BaseException:
        _take(executor, scheduled.id, firing.due)
        raise
    with job.in_submitters_trace():
        job.submitted(scheduled.id)
    return result


def _take(executor: Any, job_id: str, due: Any = None) -> _Firing | None:
    running = _running.get((id(executor), job_id), [])
    found = next((f for f in running if due in (None, f.due)), None)
    if found is not None:
        running.remove(found)
    if not running:
        _running.pop((id(executor), job_id), None)
    return found


def _succeeded(executor: Any, job_id: str, events: list[Any]) -> None:
    from apscheduler.events import EVENT_JOB_MISSED

    firing = _take(executor, job_id, events[0].scheduled_run_time)
    for event in events if firing else ():
        assert firing is not None
        if event.code == EVENT_JOB_MISSED:
            firing.next_attempt().end("cancelled", error="its run time was missed")
        elif firing.left_process:
            status: Any = "completed" if event.exception is None else "failed"
            firing.next_attempt().end(status, event.retval, event.exception)


def _broke(executor: Any, job_id: str, exc: BaseException, *_: Any, **__: Any) -> None:
    if (firing := _take(executor, job_id)) is not None:
        firing._job.end("lost" if isinstance(exc, Exception) else "cancelled", error=exc)


_SEAMS = [
    *seams("apscheduler.job:Job", __init__=after(_added)),
    *seams(
        "apscheduler.executors.base:BaseExecutor",
        submit_job=_submit_job,
        _run_job_success=after(_succeeded),
        _run_job_error=after(_broke),
    ),
]

INTEGRATION = Integration(
    "apscheduler", ["apscheduler"], _SEAMS, versions={"apscheduler": "==3.11.4"}
)
