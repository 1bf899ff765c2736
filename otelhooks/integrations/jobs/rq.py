"""rq. The submitter's trace travels in a field of the job's Redis hash that rq itself ignores."""

import json
from collections.abc import Callable
from datetime import UTC
from functools import partial
from typing import Any

from otelhooks.integrations.jobs.stamps import KEY, UNKNOWN
from otelhooks.kit import (
    Integration,
    Job,
    Seam,
    after,
    arguments_of,
    contained,
    current_carrier,
    let_through,
    seams,
    short_lived_forks,
)

_WAITING = ("queued", "deferred", "scheduled", "rate_limited")


def _job(record: Any) -> Job:
    try:
        name = record.func_name
    except Exception as error:
        let_through(error)
        name = UNKNOWN  # It can't be unpickled here, which rq reports when it tries to run it.
    queued = record.enqueued_at and record.enqueued_at.replace(tzinfo=UTC).timestamp()
    carrier = vars(record).get("_otelhooks_carrier", {})
    return Job.received(name, "rq", record.id, {"carrier": carrier}, queued, queue=record.origin)


def _create(wrapped: Any, cls: Any, args: Any, kwargs: Any) -> Any:
    record = wrapped(*args, **kwargs)
    record._otelhooks_carrier, record._otelhooks_new = current_carrier(), True
    return record


def _to_dict(wrapped: Any, record: Any, args: Any, kwargs: Any) -> Any:
    fields = wrapped(*args, **kwargs)
    if carrier := vars(record).get("_otelhooks_carrier"):
        fields[KEY] = json.dumps(carrier)
    return fields


def _restored(record: Any, raw_data: Any) -> None:
    if stored := raw_data.get(KEY.encode()) or raw_data.get(KEY):
        record._otelhooks_carrier = json.loads(stored)


# A job is submitted when it is first stored. In a pipeline, that is when the pipeline is executed.


def _saved(record: Any, pipeline: Any = None, *_: Any, **__: Any) -> None:
    if vars(record).get("_otelhooks_new") and record.get_status(refresh=False) in _WAITING:
        _once_stored(pipeline, partial(_submitted, record))


def _once_stored(pipeline: Any, announce: Callable[[], object]) -> None:
    if getattr(pipeline, "command_stack", None):
        announcements = _take_announcements(pipeline)
        announcements.append(announce)
        pipeline._otelhooks_announcements = pipeline.command_stack, announcements
    else:
        contained(announce)()


def _enqueued(queue: Any, *args: Any, **kwargs: Any) -> None:
    if kwargs.get("unique"):  # rq stores a unique job with a Lua script, without `save`.
        _submitted(args[0] if args else kwargs["job"])


@contained
def _submitted(record: Any) -> None:
    if vars(record).pop("_otelhooks_new", False):
        _job(record).submitted(record.id)


def _take_announcements(pipeline: Any) -> Any:
    """Those of the pipeline's present commands. A reset gives it a new list of them."""
    commands, announcements = vars(pipeline).pop("_otelhooks_announcements", (None, []))
    return announcements if commands is pipeline.command_stack else []


def _execute(wrapped: Any, pipeline: Any, args: Any, kwargs: Any) -> Any:
    announcements = _take_announcements(pipeline)
    result = wrapped(*args, **kwargs)
    for announce in announcements:
        contained(announce)()
    return result


def _execute_job(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    with short_lived_forks():
        return wrapped(*args, **kwargs)


def _perform_job(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    """Run the job. It ends after rq has stored the outcome, so that subscribers can read that."""
    record = args[0] if args else kwargs["job"]
    job = contained(_job)(record)
    if job is None:
        return wrapped(*args, **kwargs)

    def perform() -> Any:
        record._otelhooks_job, record._otelhooks_ran = job, True
        return wrapped(*args, **kwargs)

    def end(job: Job, answer: Any, error: BaseException | None) -> None:
        vars(record).pop("_otelhooks_job", None)
        if _has_succeeded(record, answer):
            job.end("completed", getattr(record, "_result", None))
        else:
            job.end("failed", error=job.error or error)

    return job.attempt(perform, end)


@contained
def _has_succeeded(record: Any, answer: Any) -> bool:
    """A worker answers True if the job returned. By then, one that repeats is queued again."""
    from rq import Retry

    return not isinstance(record._result, Retry) if answer is True else record._status == "finished"


def _perform(wrapped: Any, record: Any, args: Any, kwargs: Any) -> Any:
    """Note the exception, of which rq keeps only text."""
    try:
        return wrapped(*args, **kwargs)
    except BaseException as error:
        if job := vars(record).get("_otelhooks_job"):
            job.error = error
        raise


# Endings that are decided outside the job's own process.


def _failed(_: Any, job: Any, *__: Any, **___: Any) -> None:
    """End a job whose process was killed or stopped, or whose worker died before starting it."""
    if "_otelhooks_job" not in vars(job):
        _job(job).end("cancelled" if job.get_status(refresh=False) == "stopped" else "lost")


def _fetch_dequeued_job(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    found = wrapped(*args, **kwargs)
    if found is None:
        _expired(arguments_of(wrapped, args, kwargs))
    return found


@contained
def _expired(call: dict[str, Any]) -> None:
    """Cancel a job whose id was still queued. Its record is gone, with its name and its trace."""
    Job.received(UNKNOWN, "rq", call["job_id"]).end("cancelled", error="it expired")


def _cancel(wrapped: Any, record: Any, args: Any, kwargs: Any) -> Any:
    stored = contained(record.connection.hget)(record.key, "status")  # `record` may be stale.
    result = wrapped(*args, **kwargs)
    if stored and stored.decode() in _WAITING and not vars(record).get("_otelhooks_ran"):
        pipeline = args[0] if args else kwargs.get("pipeline")
        _once_stored(pipeline, lambda: _job(record).end("cancelled"))
    return result


_SEAMS = [
    *seams(
        "rq.job:Job",
        create=_create,
        to_dict=_to_dict,
        restore=after(_restored),
        save=after(_saved),
        perform=_perform,
        cancel=_cancel,
        delete=_cancel,
    ),
    Seam("rq.queue:Queue", "enqueue_job", after(_enqueued), covers=True),
    *seams(
        "rq.queue:Queue",
        schedule_job=after(_enqueued),
        run_sync=_perform_job,
        _fetch_dequeued_job=_fetch_dequeued_job,
    ),
    # That module calls it only for an abandoned job, once it is stored as failed or retried.
    Seam("rq.registry", "release_slot", after(lambda _, job: _job(job).end("lost"))),
    *seams(
        "rq.worker:Worker",
        execute_job=_execute_job,
        perform_job=_perform_job,
        handle_job_failure=after(_failed),
    ),
    Seam("redis.client:Pipeline", "execute", _execute),
]

INTEGRATION = Integration("rq", ["rq"], _SEAMS, versions={"rq": "==3.1.0"})
