"""The three job managers. Each keeps a record for a job; we follow the status of that record."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.patching.engine import Patch, cover_exactly, wrap
from otelhooks.patching.lifecycle import ENDINGS, Job, name_of
from otelhooks.patching.reading import label
from otelhooks.patching.runs import replace_argument, under

_ORIGIN = ("session_id", "deliver", "platform", "chat_id", "thread_id")

_live: dict[object, Job] = {}
"""Jobs that have not ended. An ending that is reported again finds nothing here."""
_submitting: ContextVar[Job | None] = ContextVar("otelhooks.praisonai.submitting", default=None)


def _follow(key: object, record: Any) -> None:
    status = label(record.status)
    if status == "running" and (job := _live.get(key)):
        job.start()
    elif status in ENDINGS and (job := _live.pop(key, None)):
        job.end(ENDINGS[status], record.result, record.error)


def _following(*methods: str) -> Callable[[Patch, type], None]:
    """For records that change their own status, in methods such as `start` and `fail`."""

    def after(wrapped: Any, record: Any, args: Any, kwargs: Any) -> Any:
        result = wrapped(*args, **kwargs)
        contained(_follow)(record.id, record)
        return result

    def apply(patch: Patch, record_class: type) -> None:
        for method in methods:
            wrap(patch, record_class, method, after)

    return apply


def _end_with(task: Any, key: object) -> None:
    """A task that is cancelled while it waits for a slot never updates its record."""

    @contained
    def done(task: Any) -> None:
        if job := _live.pop(key, None):
            job.end("cancelled") if task.cancelled() else job.end("lost")

    task.add_done_callback(done)


# BackgroundJobManager: threads. It calls `_persist` after every change, with or without a store.


def _patch_manager(patch: Patch, manager: type) -> None:
    wrap(patch, manager, "start_job", _start_job)
    wrap(patch, manager, "_persist", _persist)
    cover_exactly(patch, manager)


def _start_job(wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
    function = args[0] if args else kwargs.get("func")
    if not callable(function):
        return wrapped(*args, **kwargs)
    job = Job.now(name_of(function), "praisonai")
    args, kwargs = replace_argument(args, kwargs, function, under(job, function))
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
    # By identity, since a finished job's id may be used again.
    key = (id(record), record.job_id)
    job = _submitting.get()
    is_new = job is not None and job.id is None
    if not is_new and label(record.status) == "lost":  # Left behind by an earlier process.
        job = Job("unknown", "praisonai")
    elif job is None or not is_new:
        return _follow(key, record)
    job.details = {name: record.origin[name] for name in _ORIGIN if record.origin.get(name)}
    _live[key] = job
    job.submitted(record.job_id, announce=is_new)
    return _follow(key, record)


# BackgroundRunner: asyncio tasks, with sync functions sent on to a thread.


def _patch_runner(patch: Patch, runner: type) -> None:
    wrap(patch, runner, "submit", _runner_submit)
    cover_exactly(patch, runner)


async def _runner_submit(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    function = args[0] if args else kwargs.get("func")
    if not callable(function):
        return await wrapped(*args, **kwargs)
    job = Job.now(kwargs.get("name") or name_of(function), "praisonai")
    args, kwargs = replace_argument(args, kwargs, function, under(job, function))
    task = await wrapped(*args, **kwargs)
    _accepted(job, task, lambda: task._future)
    return task


@contained
def _accepted(job: Job, record: Any, asyncio_task: Callable[[], Any]) -> None:
    _live[record.id] = job
    job.submitted(record.id)
    _end_with(asyncio_task(), record.id)


# JobExecutor: the jobs server, which runs agent files and recipes.


def _patch_executor(patch: Patch, executor: type) -> None:
    wrap(patch, executor, "submit", _executor_submit)
    wrap(patch, executor, "_run_agent", _run_agent)
    cover_exactly(patch, executor)


async def _executor_submit(wrapped: Any, executor: Any, args: Any, kwargs: Any) -> Any:
    record = await wrapped(*args, **kwargs)
    name = getattr(record, "recipe_name", None) or getattr(record, "agent_file", None) or "agents"
    job = Job.now(name, "praisonai", session_id=getattr(record, "session_id", None))
    _accepted(job, record, lambda: executor._running_tasks[record.id])
    return record


async def _run_agent(wrapped: Any, executor: Any, args: Any, kwargs: Any) -> Any:
    job = _live.get(getattr(args[0] if args else kwargs.get("job"), "id", None))
    if job is None:
        return await wrapped(*args, **kwargs)
    with job.running():
        return await wrapped(*args, **kwargs)


SEAMS = [
    ("praisonaiagents.background.job_manager:BackgroundJobManager", _patch_manager),
    ("praisonaiagents.background.runner:BackgroundRunner", _patch_runner),
    (
        "praisonaiagents.background.task:BackgroundTask",
        _following("start", "complete", "fail", "cancel"),
    ),
    ("praisonai.jobs.executor:JobExecutor", _patch_executor),
    ("praisonai.jobs.models:Job", _following("start", "succeed", "fail", "cancel")),
]
