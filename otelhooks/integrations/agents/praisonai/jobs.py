"""The three job managers. Each keeps a record for a job; we follow the status of that record."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from otelhooks.integrations.agents.praisonai import hooks
from otelhooks.kit import Job, JobEnding, Seam, after, contained, job_ending, replace_argument

_ORIGIN = ("session_id", "deliver", "platform", "chat_id", "thread_id")

_MAX_ANNOUNCED = 1000

_self_announcing: WeakSet[Job] = WeakSet()
"""Jobs whose manager tells PraisonAI's subscribers itself when they complete or fail."""
_live: dict[object, Job] = {}
"""Jobs that have not ended. An ending that is reported again finds nothing here."""
_submitting: ContextVar[Job | None] = ContextVar("otelhooks.praisonai.submitting", default=None)


def _follow(key: object, record: Any) -> None:
    if _status(record) == "running" and (job := _live.get(key)):
        job.start()
    elif (ending := job_ending(_status(record))) and (job := _live.pop(key, None)):
        _end(job, ending, record.result, record.error)


def _status(record: Any) -> Any:
    return getattr(record.status, "value", record.status)


def _status_changed(record: Any, *_: Any, **__: Any) -> None:
    """Called after a method such as `start` or `fail`, by which a record changes its own status."""
    _follow(record.id, record)


def _end(job: Job, status: JobEnding, result: Any = None, error: Any = None) -> None:
    """End the job, and tell PraisonAI's subscribers too unless its manager will."""
    hooks.announced_jobs[job.id] = job.in_its_trace
    if len(hooks.announced_jobs) > _MAX_ANNOUNCED:
        hooks.announced_jobs.pop(next(iter(hooks.announced_jobs)), None)
    if not (job in _self_announcing and status in ("completed", "failed")):
        job.on_completed = hooks.forward
    job.end(status, result, error)


def _end_when_done(task: Any, key: object) -> None:
    """End the job with its asyncio task. One cancelled while queued never updates its record."""

    @contained
    def done(task: Any) -> None:
        if job := _live.pop(key, None):
            _end(job, "cancelled" if task.cancelled() else "lost")

    task.add_done_callback(done)


# BackgroundJobManager: threads. It calls `_persist` after every change, with or without a store.


def _start_job(wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
    function = args[0] if args else kwargs.get("func")
    if not callable(function):
        return wrapped(*args, **kwargs)
    job = Job.new(function, "praisonai")
    args, kwargs = replace_argument(args, kwargs, function, job.around(function))
    if hooks.can_fire():
        _self_announcing.add(job)
    token = _submitting.set(job)
    try:
        return wrapped(*args, **kwargs)
    except BaseException as error:
        if job.id is not None:  # Recorded, then refused by a pool that has shut down.
            job.end("failed", error=error)
        raise
    finally:
        _submitting.reset(token)


def _persist(wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
    result = wrapped(*args, **kwargs)
    _persisted(*args, *kwargs.values())
    return result


@contained
def _persisted(record: Any) -> None:
    # The key includes the record's identity, since a finished job's id may be used again.
    key = (id(record), record.job_id)
    job = _submitting.get()
    is_new = job is not None and job.id is None
    if not is_new and _status(record) == "lost":  # Left behind by an earlier process.
        job = Job.received("unknown", "praisonai", record.job_id)
    elif job is None or not is_new:
        return _follow(key, record)
    job.details = {name: record.origin[name] for name in _ORIGIN if record.origin.get(name)}
    _live[key] = job
    if is_new:
        job.submitted(record.job_id)
    return _follow(key, record)


# BackgroundRunner: asyncio tasks, with sync functions sent on to a thread.


async def _runner_submit(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    function = args[0] if args else kwargs.get("func")
    if not callable(function):
        return await wrapped(*args, **kwargs)
    job = Job.new(kwargs.get("name") or function, "praisonai")
    args, kwargs = replace_argument(args, kwargs, function, job.around(function))
    task = await wrapped(*args, **kwargs)
    _accepted(job, task, lambda: task._future)
    return task


@contained
def _accepted(job: Job, record: Any, asyncio_task: Callable[[], Any]) -> None:
    _live[record.id] = job
    job.submitted(record.id)
    _end_when_done(asyncio_task(), record.id)


# JobExecutor: the jobs server, which runs agent files and recipes.


async def _executor_submit(wrapped: Any, executor: Any, args: Any, kwargs: Any) -> Any:
    record = await wrapped(*args, **kwargs)
    name = getattr(record, "recipe_name", None) or getattr(record, "agent_file", None) or "agents"
    job = Job.new(name, "praisonai", session_id=getattr(record, "session_id", None))
    _accepted(job, record, lambda: executor._running_tasks[record.id])
    return record


async def _run_agent(wrapped: Any, executor: Any, args: Any, kwargs: Any) -> Any:
    job = _live.get(getattr(args[0] if args else kwargs.get("job"), "id", None))
    if job is None:
        return await wrapped(*args, **kwargs)
    with job.running():
        return await wrapped(*args, **kwargs)


_MANAGER = "praisonaiagents.background.job_manager:BackgroundJobManager"
_EXECUTOR = "praisonai.jobs.executor:JobExecutor"
_TASK = "praisonaiagents.background.task:BackgroundTask"

SEAMS = [
    Seam(_MANAGER, "start_job", _start_job, covers=True),
    Seam(_MANAGER, "_persist", _persist),
    Seam(
        "praisonaiagents.background.runner:BackgroundRunner", "submit", _runner_submit, covers=True
    ),
    *(
        Seam(_TASK, name, after(_status_changed))
        for name in ("start", "complete", "fail", "cancel")
    ),
    Seam(_EXECUTOR, "submit", _executor_submit, covers=True),
    Seam(_EXECUTOR, "_run_agent", _run_agent),
    *(
        Seam("praisonai.jobs.models:Job", name, after(_status_changed))
        for name in ("start", "succeed", "fail", "cancel")
    ),
]
