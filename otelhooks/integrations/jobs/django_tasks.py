"""`django.tasks`, with its immediate backend and with django-tasks-db.

We don't listen to its signals: a backend on top of rq or huey sends them too, and that queue's
integration has announced the job already.
"""

from contextvars import ContextVar
from functools import partial
from typing import Any

from otelhooks.kit import Integration, Job, after_django_commit, contained, holding, seams

_SOURCE = "django_tasks"
_CANCELLED_BY = ("KeyboardInterrupt", "SystemExit")  # The worker exits at its second signal.

_attempt: ContextVar[Job | None] = ContextVar("otelhooks_django_task", default=None)


# Running, with either backend. Each catches what the task raises, and notes a status.


def _run(job: Job | None, call: Any, record: Any) -> Any:
    if job is None:
        return call()

    def run() -> Any:
        with holding(_attempt, job):
            return call()

    return job.attempt(run, lambda job, *_: _end(job, record))


def _call(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Notes the exception, of which the backends keep only text."""
    try:
        return wrapped(*args, **kwargs)
    except BaseException as error:
        if (job := _attempt.get()) is not None and not job.ended:
            job.error = error
        raise


@contained
def _end(job: Job, record: Any) -> None:
    if record.status == "SUCCESSFUL":
        job.end("completed", record.return_value)
    else:
        job.end("failed")


@contained
def _new_job(task: Any) -> Job:
    return Job.new(task.module_path, _SOURCE, cancelled_by=_CANCELLED_BY, queue=task.queue_name)


# The immediate backend.


def _execute_task(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    result = args[0] if args else kwargs["task_result"]
    if job := _new_job(result.task):
        job.submitted(result.id)
    return _run(job, partial(wrapped, *args, **kwargs), result)


# django-tasks-db. Its rows have no column for a trace, so only the id links a task's two ends.


def _enqueue(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    job = _new_job(args[0] if args else kwargs["task"])
    result = wrapped(*args, **kwargs)
    if job is not None:
        _submit_once_committed(job, result)
    return result


async def _aenqueue(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    job = _new_job(args[0] if args else kwargs["task"])
    result = await wrapped(*args, **kwargs)
    if job is not None:  # Django has no transactions in async code.
        job.submitted(result.id)
    return result


@contained
def _submit_once_committed(job: Job, result: Any) -> None:
    from django.db import connections

    after_django_commit(connections[result.db_result._state.db], partial(job.submitted, result.id))


@contained
def _receive(row: Any) -> Job:
    is_deferred = row.run_after.year < 9999  # That year stands for "at once".
    due = max(row.enqueued_at, row.run_after) if is_deferred else row.enqueued_at
    return Job.received(
        row.task_path,
        _SOURCE,
        str(row.id),
        None,
        due.timestamp(),
        cancelled_by=_CANCELLED_BY,
        queue=row.queue_name,
    )


def _run_task(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    row = args[0] if args else kwargs["db_task_result"]
    return _run(_receive(row), partial(wrapped, *args, **kwargs), row)


_SEAMS = [
    *seams("django.tasks.base:Task", call=_call),
    *seams("django.tasks.backends.immediate:ImmediateBackend", _execute_task=_execute_task),
    *seams("django_tasks_db.backend:DatabaseBackend", enqueue=_enqueue, aenqueue=_aenqueue),
    *seams("django_tasks_db.management.commands.db_worker:Worker", run_task=_run_task),
]

INTEGRATION = Integration(
    _SOURCE, ["django.tasks", "django_tasks_db"], _SEAMS, versions={"django-tasks-db": "==0.13.0"}
)
