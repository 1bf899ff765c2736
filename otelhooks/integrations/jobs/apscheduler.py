"""APScheduler 3: each time that the scheduler hands a job to an executor is one submission.

Executors run a job by calling `run_job`, which catches what it raises and returns events.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from otelhooks.integrations.events import apscheduler as listeners
from otelhooks.kit import (
    Integration,
    Job,
    Recent,
    Seam,
    after,
    arguments_of,
    contained,
    current_carrier,
    replace_argument,
    seams,
)

_carriers: Recent[str, Mapping[str, str]] = Recent()
_firings: dict[tuple[str, datetime], list["_Firing"]] = {}
"""The firings that an executor has yet to report on, by the scheduler's job id and the due time."""


@dataclass(eq=False)
class _Firing:
    """One submission. With no `executor`, it was made in the process that sent it here."""

    job: Job
    due: datetime
    executor: int | None
    has_run: bool = False

    def next_job(self) -> Job:
        """The job for its next run. It has several if missed runs aren't coalesced."""
        if self.job.ended:
            self.job = self.job.again()
        return self.job


# Submitting.


def _remember_trace(scheduled: Any, *_: Any, **__: Any) -> None:
    """Remember the trace in which a one-off job is added. A repeating job would keep that open."""
    trigger = getattr(scheduled, "trigger", None)
    if type(trigger).__name__ == "DateTrigger" and (carrier := current_carrier()):
        _carriers[scheduled.id] = carrier


def _submit_job(wrapped: Any, executor: Any, args: Any, kwargs: Any) -> Any:
    firing = _new_firing(executor, arguments_of(wrapped, args, kwargs))
    if firing is None:
        return wrapped(*args, **kwargs)
    job = firing.job
    try:
        return wrapped(*args, **kwargs)
    except BaseException as error:
        _forget(firing)
        # A firing that the executor refuses ends here. That event waits for `submitted`, below.
        is_skipped = type(error).__name__ == "MaxInstancesReachedError"
        job.end("cancelled" if is_skipped else "failed", error=error)
        raise
    finally:
        with job.in_submitters_trace():
            job.submitted(job.id)


@contained
def _new_firing(executor: Any, call: dict[str, Any]) -> _Firing | None:
    scheduled, run_times = call.get("job"), call.get("run_times")
    if scheduled is None or not run_times:
        return None
    name = getattr(scheduled, "name", None) or scheduled.func
    job = Job.new(name, "apscheduler", carrier=_carriers.pop(scheduled.id, {}))
    job.id = scheduled.id
    firing = _Firing(job, run_times[0], id(executor))
    _firings.setdefault((job.id, firing.due), []).append(firing)
    return firing


def _waiting(job_id: str, run_times: Any) -> _Firing | None:
    firings = _firings.get((job_id, run_times[0]), ()) if run_times else ()
    return next((firing for firing in firings if not firing.has_run), None)


def _forget(firing: _Firing) -> None:
    firings = _firings.get(key := (firing.job.id, firing.due), [])
    if firing in firings:
        firings.remove(firing)
    if not firings:
        _firings.pop(key, None)


# Sending a job to a process pool. Its trace rides on the list of run times. That list is pickled as
# a call of `_arrive`, which notes the job in the worker and returns a plain list.


class _RunTimes(list[datetime]):
    job: Job

    def __reduce__(self) -> tuple[Any, ...]:
        job = self.job
        return _arrive, (list(self), job.id, job.name, job.carrier, job.submitted_at)


def _send_to_a_process(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    call = arguments_of(wrapped, args, kwargs)
    if firing := contained(lambda: _waiting(call["job"].id, call["run_times"]))():
        run_times = _RunTimes(call["run_times"])
        run_times.job = firing.job
        args, kwargs = replace_argument(args, kwargs, call["run_times"], run_times)
    return wrapped(*args, **kwargs)


def _arrive(
    run_times: list[datetime], job_id: str, name: str, carrier: Mapping[str, str], at: float
) -> list[datetime]:
    job = Job.received(name, "apscheduler", job_id, {"carrier": carrier, "at": at})
    _firings[job_id, run_times[0]] = [_Firing(job, run_times[0], None)]
    return run_times


# Running. We ask for one run at a time, to give each its own span.


def _run_job(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    call = arguments_of(wrapped, args, kwargs)
    if (firing := _claim(call)) is None:
        return wrapped(*args, **kwargs)
    return [event for at in call["run_times"] for event in _run_once(firing, wrapped, call, at)]


async def _run_coroutine_job(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    call = arguments_of(wrapped, args, kwargs)
    if (firing := _claim(call)) is None:
        return await wrapped(*args, **kwargs)
    return [
        event for at in call["run_times"] for event in await _run_once(firing, wrapped, call, at)
    ]


def _run_once(firing: _Firing, run_job: Any, call: dict[str, Any], run_time: datetime) -> Any:
    def end(job: Job, events: Any, _: object) -> None:
        if events and not job.ended:  # If it raised, the executor reports that.
            _end(firing, events[-1:])

    run = partial(run_job, **{**call, "run_times": [run_time]})
    return firing.next_job().attempt(run, end, starts=not _is_missed(call["job"], run_time))


@contained
def _claim(call: dict[str, Any]) -> _Firing | None:
    """Take the firing that this call will run.

    Only the first caller gets it, since an executor's module may hold `run_job` wrapped twice.
    """
    firing = _waiting(call["job"].id, call["run_times"])
    if firing is None:
        return None
    firing.has_run = True
    if firing.executor is None:
        _forget(firing)
    return firing


@contained
def _is_missed(scheduled: Any, run_time: datetime) -> bool:
    grace = scheduled.misfire_grace_time
    return grace is not None and (datetime.now(UTC) - run_time).total_seconds() > grace


@contained
def _end(firing: _Firing, events: list[Any]) -> None:
    from apscheduler.events import EVENT_JOB_MISSED

    announce = firing.executor is not None  # Or the scheduler's process announces the ending.
    for event in events:
        job = firing.next_job()
        if event.code == EVENT_JOB_MISSED:
            job.end("cancelled", error="its run time was missed", announce=announce)
        else:
            job.finish(event.retval, event.exception, announce=announce)


# The executor's report.


def _reported(executor: Any, job_id: str, due: datetime | None = None) -> _Firing | None:
    keys = [key for key in list(_firings) if key[0] == job_id] if due is None else [(job_id, due)]
    firings = (firing for key in keys for firing in _firings.get(key, ()))
    firing = next((each for each in firings if each.executor == id(executor)), None)
    if firing is not None:
        _forget(firing)
    return firing


def _succeeded(executor: Any, job_id: str, events: list[Any]) -> None:
    firing = _reported(executor, job_id, events[0].scheduled_run_time if events else None)
    if firing is not None and not firing.has_run:
        _end(firing, events)


def _executor_failed(executor: Any, job_id: str, exc: BaseException, *_: Any, **__: Any) -> None:
    if (firing := _reported(executor, job_id)) is not None:
        firing.job.end("lost" if isinstance(exc, Exception) else "cancelled", error=exc)


_EXECUTORS = "apscheduler.executors"
_SEAMS = [
    *seams("apscheduler.job:Job", __init__=after(_remember_trace)),
    *seams(
        f"{_EXECUTORS}.base:BaseExecutor",
        submit_job=_submit_job,
        _run_job_success=after(_succeeded),
        _run_job_error=after(_executor_failed),
    ),
    Seam(f"{_EXECUTORS}.pool:ProcessPoolExecutor", "_do_submit_job", _send_to_a_process),
    # Each module imports these by name, perhaps before we are switched on.
    *(
        Seam(f"{_EXECUTORS}.{module}", name, wrapper, optional=module != "base")
        for module in ("base", "pool", "asyncio", "debug", "gevent", "tornado", "twisted")
        for name, wrapper in (("run_job", _run_job), ("run_coroutine_job", _run_coroutine_job))
    ),
    *listeners.SEAMS,
]

INTEGRATION = Integration(
    "apscheduler", ["apscheduler"], _SEAMS, versions={"apscheduler": "==3.11.4"}
)
