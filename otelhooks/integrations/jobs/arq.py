"""arq. It stores a job as a serialized dict, and the submitter's trace is one more key in that."""

import asyncio
import pickle
import time
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any

from otelhooks.integrations.jobs.stamps import KEY, UNKNOWN
from otelhooks.kit import (
    Integration,
    Job,
    Overlay,
    Recent,
    arguments_of,
    contained,
    current_carrier,
    holding,
    rebound,
    seams,
    suppress,
)

_failures: Recent[tuple[str, int], float] = Recent()
"""When each recent try failed, by job id and number. arq doesn't store when a retry was queued."""


# Submitting.


async def _enqueue_job(wrapped: Any, pool: Any, args: Any, kwargs: Any) -> Any:
    queue = kwargs.get("_queue_name") or pool.default_queue_name
    job = Job.new(args[0] if args else kwargs.get("function"), "arq", queue=queue)
    handle = await wrapped(*args, **kwargs)
    if handle is not None:  # None means that a job has that id already.
        job.submitted(handle.job_id)
    return handle


def _serialize_job(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    serialize = kwargs.get("serializer") or pickle.dumps

    def with_carrier(stored: dict[str, Any]) -> Any:
        if carrier := current_carrier():
            with suppress(Exception):  # The program's serializer may take only arq's own keys.
                return serialize({**stored, KEY: {"carrier": carrier}})
        return serialize(stored)

    return wrapped(*args, **{**kwargs, "serializer": with_carrier})


# Running.


class _Try:
    """What we learn during one `Worker.run_job`.

    The worker gets it in place of its `functions`, and so runs the job's function through us.
    """

    def __init__(self, worker: Any, job_id: str, score: int) -> None:
        self._worker, self._job_id, self._score = worker, job_id, score
        self._try = 0
        self._result: Any = None
        self._was_aborted = False
        self.stored: dict[str, Any] = {}
        self.error: BaseException | None = None

    @cached_property
    def _job(self) -> Job:
        name, sent = self.stored.get("f", UNKNOWN), self.stored.get(KEY)
        due = max(self._score, self.stored.get("et", 0)) / 1000
        return Job.received(name, "arq", self._job_id, sent, due, queue=self._worker.queue_name)

    def __getitem__(self, name: str) -> Overlay:
        function = self._worker.functions[name]

        async def coroutine(ctx: Any, /, *args: Any, **kwargs: Any) -> Any:
            call, job = partial(function.coroutine, ctx, *args, **kwargs), self._job_for(ctx)
            return await (call() if job is None else job.attempt(call, self._note_outcome))

        return Overlay(function, coroutine=coroutine)

    @contained
    def _job_for(self, ctx: Any) -> Job:
        job, self._try = self._job, ctx.get("job_try", 1)
        if self._try > (self.stored.get("t") or 1):
            # If another worker made the last try, we can't tell the wait.
            failed_at = _failures.pop((self._job_id, self._try - 1), None)
            job.submitted_at = failed_at and max(failed_at, self._score / 1000)
        return job

    def _note_outcome(self, _: Job, result: Any, error: BaseException | None) -> None:
        """The job ends later, once arq has stored this and has said whether it was a time-out."""
        self._result, self.error = result, error
        self._was_aborted = self._job_id in self._worker.aborting_tasks

    def note_failure(self, error: Any, number: int) -> None:
        """arq takes a job once more after its last try, only to fail it. That is no attempt."""
        is_used_up = not self._try and str(error).endswith("retries exceeded")
        if not (is_used_up and (self._job_id, number - 1) in _failures):
            self.error = error

    @contained
    def end(self) -> None:
        result, error = self._result, self.error
        self._result = self.error = None  # Tasks that the job has spawned keep this object alive.
        if error is None:
            if self._try:  # Otherwise the worker broke off, and the job is still in the queue.
                self._job.end("completed", result)
            return
        self._job.end("cancelled" if self._is_cancellation(error) else "failed", error=error)
        _failures[self._job_id, self._try] = time.time()

    def _is_cancellation(self, error: BaseException) -> bool:
        if not self._try:
            return isinstance(error, asyncio.CancelledError) or str(error) == "job expired"
        # A job that times out is cancelled too, but that is a failure.
        is_shutting_down = (task := asyncio.current_task()) is not None and task.cancelling() > 0
        return isinstance(error, asyncio.CancelledError) and (self._was_aborted or is_shutting_down)


_attempt: ContextVar[_Try | None] = ContextVar("otelhooks_arq_attempt", default=None)


async def _run_job(wrapped: Any, worker: Any, args: Any, kwargs: Any) -> Any:
    if (attempt := contained(_Try)(worker, *args, **kwargs)) is None:
        return await wrapped(*args, **kwargs)
    try:
        with holding(_attempt, attempt):
            return await rebound(wrapped, Overlay(worker, functions=attempt))(*args, **kwargs)
    finally:
        attempt.end()


def _deserialize_job(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    deserialize, attempt = kwargs.get("deserializer") or pickle.loads, _attempt.get()

    def keeping(data: bytes) -> Any:
        stored = deserialize(data)
        if attempt is not None and isinstance(stored, dict):
            attempt.stored = {key: stored[key] for key in ("f", "t", "et", KEY) if key in stored}
        return stored

    return wrapped(*args, **{**kwargs, "deserializer": keeping})


def _serialize_result(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Note the error. Only here does arq say that it timed a job out, or why it did not run it."""
    call, attempt = arguments_of(wrapped, args, kwargs), _attempt.get()
    if attempt is not None and call.get("success") is False:
        attempt.note_failure(call.get("result"), call.get("job_try", 1))
    return wrapped(*args, **kwargs)


_SEAMS = [
    *seams("arq.connections:ArqRedis", enqueue_job=_enqueue_job),
    *seams("arq.connections", serialize_job=_serialize_job),
    *seams("arq.worker:Worker", run_job=_run_job),
    *seams("arq.worker", deserialize_job_raw=_deserialize_job, serialize_result=_serialize_result),
]

INTEGRATION = Integration("arq", ["arq"], _SEAMS, versions={"arq": "==0.28.0"})
