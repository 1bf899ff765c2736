"""huey, with any storage.

Its message is a pickled tuple with no spare field. So the stamp follows the pickle, where
`pickle.loads` ignores it, and is compressed and signed with it.
"""

import json
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from otelhooks.integrations.jobs.stamps import KEY, stamp_of
from otelhooks.kit import Integration, Job, Stamp, after, contained, holding, seams

_STAMP = "_otelhooks_stamp"
"""The attribute that holds a task's stamp, while it is enqueued or after it was dequeued.

It is None if the message had no stamp. Enqueuing a task that has this attribute makes no new job.
"""
_MARK = f"\n{KEY}:".encode()
_CANCELLING_SIGNALS = ("revoked", "expired", "interrupted")
_CANCELLED_BY = ("CancelExecution", "RateLimitExceeded", "TaskLockedException")


@dataclass
class _Envelope:
    """A message and its stamp, on their way between `Huey` and its serializer."""

    sent: Stamp | None = None
    message: Any = None


class _Execution:
    """Replaces one task's `execute`, and keeps the outcome until huey has stored it."""

    def __init__(self, job: Job, execute: Any) -> None:
        self.job = job
        self.in_its_trace = ExitStack()
        """Keeps the job's trace current while huey enqueues what follows, as in a pipeline."""
        self._execute = execute
        self._result: Any = None

    def __call__(self) -> Any:
        self.job.start()
        self.in_its_trace.enter_context(self.job.in_its_trace())
        with self.job.running():
            self._result = self._execute()
        return self._result

    def end(self) -> None:
        if self.job.error is not None:
            self.job.end("failed", error=self.job.error)
        elif self.job.started_at is not None:
            self.job.end("completed", self._result)


_envelope: ContextVar[_Envelope | None] = ContextVar("otelhooks_huey_envelope", default=None)
_is_dequeuing = ContextVar("otelhooks_huey_is_dequeuing", default=False)
_executions: dict[int, _Execution] = {}
"""The running executions, by the `id` of the task.

This is no context variable, since the consumer's main thread reports the tasks that it interrupts.
"""


def _name_of(task: Any) -> str:
    return f"{type(task).__module__}.{type(task).__name__}"


# Submitting.


def _enqueue(wrapped: Any, huey: Any, args: Any, kwargs: Any) -> Any:
    task = args[0] if args else kwargs.get("task")
    is_task = hasattr(task, "revoke_id")  # A group or a chord enqueues each of its tasks.
    if execution := _executions.get(id(task)):  # A retry, whose wait begins now.
        setattr(task, _STAMP, stamp_of(execution.job))
    if not is_task or hasattr(task, _STAMP):
        return wrapped(*args, **kwargs)
    job, runs_here = Job.new(_name_of(task), "huey", queue=huey.name), huey.immediate
    vars(task)[_STAMP] = stamp_of(job)
    if runs_here:
        job.submitted(task.id)
    try:
        result = wrapped(*args, **kwargs)
    finally:
        vars(task).pop(_STAMP, None)
    if not runs_here:
        job.submitted(task.id)
    return result


# Carrying the stamp.


def _serialize_task(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    task = args[0] if args else kwargs.get("task")
    with holding(_envelope, _Envelope(getattr(task, _STAMP, None))):
        return wrapped(*args, **kwargs)


def _pickle(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    data, envelope = wrapped(*args, **kwargs), _envelope.get()
    return data + _MARK + json.dumps(envelope.sent).encode() if envelope and envelope.sent else data


def _unpickle(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    message = wrapped(*args, **kwargs)
    if envelope := _envelope.get():
        envelope.message, envelope.sent = message, _stamp_in(*args, **kwargs)
    return message


@contained
def _stamp_in(data: bytes) -> Stamp | None:
    is_stamped = data[-1:] == b"}"  # A pickle ends in a full stop.
    return json.loads(bytes(data).rpartition(_MARK)[2]) if is_stamped else None


def _deserialize_task(wrapped: Any, huey: Any, args: Any, kwargs: Any) -> Any:
    envelope = _Envelope()
    try:
        with holding(_envelope, envelope):
            task = wrapped(*args, **kwargs)
    except Exception as error:
        if _is_dequeuing.get() and envelope.message is not None:
            _fail_unknown_task(huey, envelope, error)
        raise
    setattr(task, _STAMP, envelope.sent)
    return task


def _dequeue(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    with holding(_is_dequeuing, True):  # Listing the queue reads messages too, but loses none.
        return wrapped(*args, **kwargs)


@contained
def _fail_unknown_task(huey: Any, envelope: _Envelope, error: Exception) -> None:
    job = Job.received(
        envelope.message.name, "huey", envelope.message.id, envelope.sent, queue=huey.name
    )
    job.end("failed", error=error)


# Running.


@contained
def _receive(huey: Any, task: Any) -> Job:
    sent, due = getattr(task, _STAMP, None), None
    if sent and task.eta:
        due = task.eta.replace(tzinfo=UTC if huey.utc else None).timestamp()
    return Job.received(
        _name_of(task), "huey", task.id, sent, due, cancelled_by=_CANCELLED_BY, queue=huey.name
    )


def _execute(wrapped: Any, huey: Any, args: Any, kwargs: Any) -> Any:
    task = args[0] if args else kwargs["task"]
    if (job := _receive(huey, task)) is None:
        return wrapped(*args, **kwargs)
    execution = _Execution(job, task.execute)

    def execute() -> list[Any]:
        _executions[id(task)] = task.execute = execution
        with execution.in_its_trace:
            return [wrapped(*args, **kwargs)]  # In a list, since huey never awaits a task's result.

    def end(job: Job, _: Any, error: BaseException | None) -> None:
        _executions.pop(id(task), None)
        vars(task).pop("execute", None)
        if error is None:
            execution.end()
        else:  # Such as a result that can't be stored.
            job.end("failed", error=error)

    return job.attempt(execute, end, starts=False)[0]


def _signalled(_: Any, signal: str, task: Any, *details: Any, **__: Any) -> None:
    if (execution := _executions.get(id(task))) is None:
        return
    job = execution.job
    if signal in _CANCELLING_SIGNALS or (signal == "canceled" and job.started_at is None):
        job.end("cancelled", error=f"it was {signal}")
    elif signal == "error" and job.error is None:  # It returned what huey can't serialise.
        job.end("failed", error=details[0])
    elif signal in ("complete", "retrying"):  # In immediate mode, the next task runs inside this.
        execution.end()


_SEAMS = [
    *seams(
        "huey.api:Huey",
        enqueue=_enqueue,
        serialize_task=_serialize_task,
        deserialize_task=_deserialize_task,
        dequeue=_dequeue,
        execute=_execute,
        _emit=after(_signalled),
    ),
    *seams("huey.serializer:Serializer", _serialize=_pickle, _deserialize=_unpickle),
]

INTEGRATION = Integration("huey", ["huey"], _SEAMS, versions={"huey": ">=2.5,<3.7"})
