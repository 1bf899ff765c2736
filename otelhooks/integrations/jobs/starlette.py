"""Starlette's background tasks, which are also FastAPI's.

A task that is made during a request is submitted then, and is cancelled if the request ends without
running it. Any other is submitted when it is called, since it may be made once and used often.
"""

import weakref
from contextvars import ContextVar
from functools import partial
from typing import Any
from uuid import uuid4

from otelhooks.integrations.web import starlette as middleware
from otelhooks.kit import Integration, Job, after, contained, holding, seams

_Waiting = list[tuple[weakref.ref[Any], Job]]

_waiting: ContextVar[_Waiting | None] = ContextVar("otelhooks_background_tasks", default=None)
"""The tasks of the current request that have yet to run."""


async def _serve(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    scope = args[0] if args else kwargs["scope"]
    is_mounted = "router" in scope  # Then the request belongs to the application around this one.
    if is_mounted or scope["type"] == "lifespan":
        return await wrapped(*args, **kwargs)
    waiting: _Waiting = []
    try:
        with holding(_waiting, waiting):
            return await wrapped(*args, **kwargs)
    finally:
        while waiting:
            waiting.pop(0)[1].end("cancelled", error="its request ended without running it")


def _made(task: Any, /, *_: Any, **__: Any) -> None:
    # Leave out a subclass with its own `__call__`: we would never see it run.
    runs_as_usual = type(task).__call__.__qualname__ == "BackgroundTask.__call__"
    if (waiting := _waiting.get()) is not None and runs_as_usual:
        waiting.append((weakref.ref(task), _submit(task)))


def _submit(task: Any) -> Job:
    job = Job.new(task.func, "starlette")
    job.submitted(uuid4().hex)
    return job


@contained
def _take(task: Any) -> Job:
    waiting = _waiting.get() or []
    at = next((at for at, (made, _) in enumerate(waiting) if made() is task), None)
    return _submit(task) if at is None else waiting.pop(at)[1]


async def _run(wrapped: Any, task: Any, args: Any, kwargs: Any) -> Any:
    call, job = partial(wrapped, *args, **kwargs), _take(task)
    return await (call() if job is None else job.attempt(call))


_SEAMS = [
    *seams("starlette.applications:Starlette", __call__=_serve),
    *seams("starlette.background:BackgroundTask", __init__=after(_made), __call__=_run),
    *middleware.SEAMS,
]

INTEGRATION = Integration(
    "starlette", ["starlette"], _SEAMS, versions={"starlette": ">=0.37.2,<1.12"}
)
