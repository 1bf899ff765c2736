"""rq. The submitter's trace travels in a field of the job's Redis hash that rq itself ignores."""

import json
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.patching.lifecycle import Ending, Job, current_carrier
from otelhooks.patching.seams import Seam, after, seams

_FIELD = "otelhooks"
_WAITING = ("queued", "deferred", "scheduled", "rate_limited")


def _job(record: Any, status: Ending | None = None) -> Job:
    try:
        name = record.func_name
    except Exception:  # It can't be unpickled here, which rq reports when it tries to run it.
        name = "unknown"
    queued = record.enqueued_at and record.enqueued_at.timestamp()
    carrier = vars(record).get("_otelhooks_carrier", {})
    job = Job(name, "rq", carrier=carrier, submitted_at=queued, queue=record.origin)
    if status is not None:
        job.submitted(record.id, announce=False)
        job.end(status)
    return job


def _create(wrapped: Any, cls: Any, args: Any, kwargs: Any) -> Any:
    record = wrapped(*args, **kwargs)
    record._otelhooks_carrier, record._otelhooks_new = current_carrier(), True
    return record


def _to_dict(wrapped: Any, record: Any, args: Any, kwargs: Any) -> Any:
    fields = wrapped(*args, **kwargs)
    if carrier := vars(record).get("_otelhooks_carrier"):
        fields[_FIELD] = json.dumps(carrier)
    return fields


def _restored(record: Any, raw_data: Any) -> None:
    if stored := raw_data.get(_FIELD.encode()) or raw_data.get(_FIELD):
        record._otelhooks_carrier = json.loads(stored)


# A job is submitted when it is first stored. In a pipeline, that is when the pipeline is executed.


def _saved(record: Any, pipeline: Any = None, *_: Any, **__: Any) -> None:
    if vars(record).get("_otelhooks_new") and record.get_status(refresh=False) in _WAITING:
        if getattr(pipeline, "command_stack", None):
            vars(pipeline).setdefault("_otelhooks_jobs", []).append(record)
        else:
            _submitted(record)


def _enqueued(queue: Any, *args: Any, **kwargs: Any) -> None:
    if kwargs.get("unique"):  # A script stores these, without `save`.
        _submitted(args[0] if args else kwargs["job"])


@contained
def _submitted(record: Any) -> None:
    if vars(record).pop("_otelhooks_new", False):
        _job(record).submitted(record.id)


def _take_jobs(pipeline: Any) -> Any:
    return vars(pipeline).pop("_otelhooks_jobs", ())


def _execute(wrapped: Any, pipeline: Any, args: Any, kwargs: Any) -> Any:
    records = _take_jobs(pipeline)
    result = wrapped(*args, **kwargs)
    for record in records:
        _submitted(record)
    return result


def _perform_job(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    """Around more than the function, so that subscribers find the outcome already stored."""
    record = args[0] if args else kwargs["job"]
    job = contained(_job)(record)
    if job is None:
        return wrapped(*args, **kwargs)
    job.submitted(record.id, announce=False)
    job.start()
    record._otelhooks_job = job
    try:
        with job.running():
            return wrapped(*args, **kwargs)
    finally:
        del record._otelhooks_job
        finished = getattr(record, "_status", None) == "finished"
        job.end("completed" if finished else "failed", getattr(record, "_result", None))


def _perform(wrapped: Any, record: Any, args: Any, kwargs: Any) -> Any:
    try:
        return wrapped(*args, **kwargs)
    except BaseException as error:
        if job := vars(record).get("_otelhooks_job"):
            job.error = error
        raise


def _cancel(wrapped: Any, record: Any, args: Any, kwargs: Any) -> Any:
    waiting = getattr(record, "_status", None) in _WAITING
    result = wrapped(*args, **kwargs)
    if waiting:
        contained(_job)(record, "cancelled")
    return result


SEAMS = [
    *seams(
        "rq.job:Job",
        create=_create,
        to_dict=_to_dict,
        restore=after(_restored),
        save=after(_saved),
        perform=_perform,
        cancel=_cancel,
    ),
    Seam("rq.queue:Queue", "enqueue_job", after(_enqueued), covers=True),
    *seams("rq.queue:Queue", schedule_job=after(_enqueued), run_sync=_perform_job),
    *seams(
        "rq.worker:Worker",
        perform_job=_perform_job,
        handle_work_horse_killed=after(lambda _, job, *args: _job(job, "lost")),
        _handle_stopped_job=after(lambda _, job, *args: _job(job, "cancelled")),
    ),
    *seams(
        "redis.client:Pipeline",
        execute=_execute,
        reset=after(_take_jobs),
    ),
]
