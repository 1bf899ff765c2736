"""Celery. The submitter's trace and the time of sending travel in one message header."""

import functools
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from otelhooks.integrations.events import celery as signals
from otelhooks.kit import Integration, Job, JobEnding, after, contained, is_traced_by_another, seams

_HEADER = "otelhooks"
_ENDINGS: dict[str, JobEnding] = {"IGNORED": "completed", "REJECTED": "cancelled"}
_KILLED: dict[str, JobEnding] = {"WorkerLostError": "lost", "TimeLimitExceeded": "failed"}


@contained
def _job(name: str, task_id: str, request: Mapping[str, Any]) -> Job:
    sent = request.get(_HEADER) or {}
    ready = sent.get("at")
    if ready and isinstance(eta := request.get("eta"), str):  # A countdown is not a wait.
        ready = max(ready, datetime.fromisoformat(eta).timestamp())
    queue = (request.get("delivery_info") or {}).get("routing_key")
    carrier, has_span = sent.get("carrier"), not is_traced_by_another("celery")
    job = Job(name, "celery", carrier=carrier, submitted_at=ready, has_span=has_span, queue=queue)
    job.submitted(task_id, announce=bool(request.get("is_eager")) and not request.get("retries"))
    return job


def _create_task_sender(wrapped: Any, amqp: Any, args: Any, kwargs: Any) -> Any:
    send = wrapped(*args, **kwargs)

    @functools.wraps(send)
    def send_and_announce(producer: Any, name: str, message: Any, *args: Any, **kwargs: Any) -> Any:
        headers = message[0]
        if "id" not in headers:  # Message protocol 1 has no headers to carry anything in.
            return send(producer, name, message, *args, **kwargs)
        job = Job.now(name, "celery")
        headers[_HEADER] = {"carrier": job.carrier, "at": time.time()}
        result = send(producer, name, message, *args, **kwargs)
        job.submitted(headers["id"], announce=not headers.get("retries"))
        return result

    return send_and_announce


def _build_tracer(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    trace_task = wrapped(*args, **kwargs)
    name = args[0] if args else kwargs["name"]

    @functools.wraps(trace_task)
    def run(uuid: str, task_args: Any, task_kwargs: Any, request: Any = None) -> Any:
        job = _job(name, uuid, request or {})
        if job is None:
            return trace_task(uuid, task_args, task_kwargs, request)
        job.start()
        try:
            with job.running():
                traced = trace_task(uuid, task_args, task_kwargs, request)
        except BaseException as error:
            # A child that is told to exit leaves it to the worker's main process to say why.
            job.end("failed", error=error, announce=isinstance(error, Exception))
            raise
        _ended(job, traced)
        return traced

    return run


@contained
def _ended(job: Job, traced: Any) -> None:
    if traced.info is None:
        return job.end("completed", traced.retval)
    cause = getattr(traced.info.retval, "exc", None) or traced.info.retval
    return job.end(_ENDINGS.get(traced.info.state, "failed"), error=cause)


def _failed(request: Any, exc_info: Any, *_: Any, return_ok: bool = False, **__: Any) -> None:
    error = getattr(exc_info.exception, "exc", exc_info.exception)
    if not return_ok and (status := _KILLED.get(type(error).__name__)):
        _end_from_main_process(request, status, error)
    elif isinstance(error, SystemExit | KeyboardInterrupt) and not request._already_revoked:
        _end_from_main_process(request, "lost", error)


def _end_from_main_process(
    request: Any, status: JobEnding, error: BaseException | None = None
) -> None:
    if job := _job(request.name, request.id, request.request_dict):
        job.end(status, error=error)


_SEAMS = [
    *seams("celery.app.amqp:AMQP", _create_task_sender=_create_task_sender),
    *seams("celery.app.trace", build_tracer=_build_tracer),
    *seams(
        "celery.worker.request:Request",
        on_failure=after(_failed),
        _announce_revoked=after(lambda request, *_: _end_from_main_process(request, "cancelled")),
    ),
    *signals.SEAMS,
]

INTEGRATION = Integration("celery", ["celery"], _SEAMS, versions={"celery": "==5.7.0"})
