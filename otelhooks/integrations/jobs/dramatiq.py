"""Dramatiq, with any broker: each tells its middleware what it does, and we listen there.

The stamp is one of a message's options, but only while the message is with the broker. Callbacks
get the options as an argument, so we take it out before the program sees them.
"""

from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from otelhooks.integrations.jobs.stamps import KEY, stamp_of
from otelhooks.kit import Integration, Job, contained, holding, seams

_CANCELLED_BY = ("Abort", "RateLimitExceeded", "Shutdown")

_attempt: ContextVar[Job | None] = ContextVar("otelhooks_dramatiq_attempt", default=None)
_sending: ContextVar[tuple[str, Job] | None] = ContextVar(
    "otelhooks_dramatiq_sending", default=None
)
"""The new job that a broker is storing, with its message's id."""

_delayed: WeakValueDictionary[str, Any] = WeakValueDictionary()
"""The messages that this process holds until they are due, by id."""


def _emit_before(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    result = wrapped(*args, **kwargs)
    if args[:1] == ("enqueue",):
        _stamp(*args[1:])
    elif args[:1] == ("delay_message",):
        _hold(*args[1:])
    return result


def _emit_after(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    signal, job = args[0] if args else None, _attempt.get()
    if signal == "enqueue":
        _stored(*args[1:])
    elif signal == "nack" and job is None:
        _refused(*args[1:])
    elif signal in ("process_message", "skip_message") and job is not None:
        with job.in_its_trace():  # Middleware sends callbacks and a pipeline's next step.
            result = wrapped(*args, **kwargs)
        _end(job, *args, **kwargs)
        return result
    return wrapped(*args, **kwargs)


# Submitting. A retry, and a delayed message that falls due, are enqueued again but are no new job.


@contained
def _stamp(message: Any, delay_ms: int | None = None) -> None:
    job, key = _attempt.get(), message.message_id
    if job is None or job.id != key:
        if (delayed := _delayed.pop(key, None)) is not None:
            # Dramatiq has deleted its due time, and another process may be the one to run it.
            message.options.setdefault(KEY, {"at": delayed.options["eta"] / 1000})
            return
        job = Job.new(message.actor_name, "dramatiq", queue=_queue_of(message))
        _sending.set((key, job))
    if stamp := stamp_of(job, (delay_ms or 0) / 1000):
        message.options[KEY] = stamp


@contained
def _stored(message: Any, *_: Any) -> None:
    message.options.pop(KEY, None)
    if (sending := _sending.get()) is not None and sending[0] == message.message_id:
        _sending.set(None)
        sending[1].submitted(message.message_id)


@contained
def _hold(message: Any) -> None:
    _delayed[message.message_id] = message


def _queue_of(message: Any) -> str:
    return str(message.queue_name).removesuffix(".DQ")  # Delayed messages wait in `<queue>.DQ`.


# Running.


@contained
def _receive(message: Any) -> Job:
    sent = message.options.pop(KEY, None)
    is_retry = "requeue_timestamp" in message.options  # Its back-off is not in the message.
    due = None if is_retry else message.message_timestamp / 1000
    name, queue = message.actor_name, _queue_of(message)
    return Job.received(
        name, "dramatiq", message.message_id, sent, due, cancelled_by=_CANCELLED_BY, queue=queue
    )


def _process_message(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if (job := _receive(args[0] if args else kwargs["message"])) is None:
        return wrapped(*args, **kwargs)

    def process() -> Any:
        with holding(_attempt, job):
            return wrapped(*args, **kwargs)

    return job.attempt(process, _broken_off, starts=False)


def _broken_off(job: Job, _: Any, error: BaseException | None) -> None:
    """By now the middleware's signal has ended the job, unless an interrupt came in between."""
    job.end("failed", error=error)


def _call_actor(wrapped: Any, actor: Any, args: Any, kwargs: Any) -> Any:
    job = _attempt.get()
    if job is None or job.started_at is not None or job.name != actor.actor_name:
        return wrapped(*args, **kwargs)
    with job.running():
        return wrapped(*args, **kwargs)


@contained
def _end(job: Job, signal: str, message: Any, result: Any = None, exception: Any = None) -> None:
    if exception is not None:
        job.end("failed", result, exception)
    elif signal == "skip_message" or (message.failed and job.started_at is None):
        job.end("cancelled", result, message._exception or "it was skipped")
    else:
        job.end("failed" if message.failed else "completed", result)


@contained
def _refused(message: Any) -> None:
    """Fail a job that was rejected before it reached a worker's thread, as for an unknown actor."""
    if job := _receive(message):
        job.end("failed", error=message._exception)


_SEAMS = [
    *seams("dramatiq.broker:Broker", emit_before=_emit_before, emit_after=_emit_after),
    *seams("dramatiq.worker:WorkerThread|_WorkerThread", process_message=_process_message),
    *seams("dramatiq.actor:Actor", __call__=_call_actor),
]

INTEGRATION = Integration("dramatiq", ["dramatiq"], _SEAMS, versions={"dramatiq": ">=1.17,<2.3"})
