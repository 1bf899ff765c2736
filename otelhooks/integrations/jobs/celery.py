"""Celery. The stamp travels in a message header."""

import functools
import sys
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from otelhooks.integrations.events import celery as signals
from otelhooks.integrations.jobs.stamps import KEY, stamp_of
from otelhooks.kit import (
    Integration,
    Job,
    JobEnding,
    Seam,
    after,
    contained,
    is_traced_by_another,
    seams,
)

_ENDINGS: dict[str, JobEnding] = {"IGNORED": "completed", "REJECTED": "cancelled"}
_KILLED: dict[str, JobEnding] = {"WorkerLostError": "lost", "TimeLimitExceeded": "failed"}


# Submitting.


def _publish(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    headers = kwargs.get("headers")
    job = _stamp(headers)
    result = wrapped(*args, **kwargs)
    if job is not None and not headers.get("retries"):
        job.submitted(headers["id"])
    return result


@contained
def _stamp(headers: Any) -> Job | None:
    if not headers or not {"lang", "task", "id"} <= headers.keys():
        return None  # It is no task, or is in message protocol 1, which has no headers.
    # A retry comes with the last attempt's stamp. It keeps that trace, but its wait begins now.
    earlier = headers.pop(KEY, {}) if headers.get("retries") else {}
    job = Job.new(headers["task"], "celery", carrier=earlier.get("carrier") or None)
    if stamp := stamp_of(job):
        headers[KEY] = stamp
    return job


# Running. A worker builds a "tracer" for each task, and runs the task by calling that.


@contained
def _receive(name: str, task_id: str, request: Mapping[str, Any]) -> Job:
    sent, eta = request.get(KEY), request.get("eta")
    due = datetime.fromisoformat(eta).timestamp() if sent and isinstance(eta, str) else None
    queue = (request.get("delivery_info") or {}).get("routing_key")
    has_span = not is_traced_by_another("celery")
    job = Job.received(name, "celery", task_id, sent, due, has_span=has_span, queue=queue)
    if request.get("is_eager") and not request.get("retries"):
        job.submitted(task_id)
    return job


def _build_tracer(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    return _announcing(wrapped(*args, **kwargs), args[0] if args else kwargs["name"])


def _workloop(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    _wrap_existing_tracers()
    return wrapped(*args, **kwargs)


@contained
def _wrap_existing_tracers() -> None:
    """Wrap the tracers that a pool's child built before `worker_process_init` switched us on."""
    if worker := getattr(sys.modules.get("celery.app.trace"), "_localized", None):
        for name, task in worker[0].items():
            task.__trace__ = task.__trace__ and _announcing(task.__trace__, name)


def _announcing(trace_task: Any, name: str) -> Any:
    if hasattr(trace_task, "_otelhooks_announces"):
        return trace_task

    @functools.wraps(trace_task)
    def run(uuid: str, task_args: Any, task_kwargs: Any, request: Any = None) -> Any:
        trace = functools.partial(trace_task, uuid, task_args, task_kwargs, request)
        job = _receive(name, uuid, request or {})
        return trace() if job is None else job.attempt(trace, _ended)

    vars(run)["_otelhooks_announces"] = True
    return run


@contained
def _ended(job: Job, traced: Any, error: BaseException | None) -> None:
    if error is not None:
        # If the child is told to exit, the worker's main process announces the ending.
        return job.end("failed", error=error, announce=isinstance(error, Exception))
    if traced.info is None:
        return job.end("completed", traced.retval)
    state, cause = traced.info.state, getattr(traced.info.retval, "exc", None)
    if job.name == "celery.chord_unlock" and state == "RETRY" and cause is None:
        return job.end("completed")  # It polls for a chord's results by retrying.
    return job.end(_ENDINGS.get(state, "failed"), error=cause or traced.info.retval)


# Endings that the worker's main process decides.


def _failed(request: Any, exc_info: Any, *_: Any, return_ok: bool = False, **__: Any) -> None:
    error = getattr(exc_info.exception, "exc", exc_info.exception)
    if request._already_revoked or request._already_cancelled:
        return
    if not return_ok and (status := _KILLED.get(type(error).__name__)):
        _end(request.request_dict, status, error)
    elif isinstance(error, SystemExit | KeyboardInterrupt):
        _end(request.request_dict, "lost", error)


def _cancelled(request: Any, *_: Any, **__: Any) -> None:
    _end(request.request_dict, "cancelled")


def _refused(_: Any, body: Any, message: Any, exc: Exception) -> None:
    if "task" in (message.headers or ()):
        _end({**message.headers, "delivery_info": message.delivery_info}, "failed", exc)


def _end(request: Mapping[str, Any], status: JobEnding, error: BaseException | None = None) -> None:
    if job := _receive(request["task"], request["id"], request):
        job.end(status, error=error)


_SEAMS = [
    Seam("kombu.messaging:Producer", "publish", _publish),
    Seam("celery.app.trace", "build_tracer", _build_tracer, everywhere=True),
    Seam("billiard.pool:Worker", "workloop", _workloop),
    *seams(
        "celery.worker.request:Request",
        on_failure=after(_failed),
        _announce_revoked=after(_cancelled),
        _announce_cancelled=after(_cancelled),
    ),
    *seams(
        "celery.worker.consumer.consumer:Consumer",
        on_unknown_task=after(_refused),
        on_invalid_task=after(_refused),
    ),
    *signals.SEAMS,
]

INTEGRATION = Integration("celery", ["celery"], _SEAMS, versions={"celery": "==5.7.0"})
