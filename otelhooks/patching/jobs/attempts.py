"""Stand-ins for a job's function, which put the job's span around it."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable, iscoroutine
from operator import itemgetter
from typing import Any

from otelhooks.patching.jobs.job import Job
from otelhooks.patching.proxies import proxy

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def under(job: Job, function: Callable[..., Any]) -> Any:
    """`function`, sync or async, running inside `job`. The caller starts and ends the job."""

    async def finish(awaitable: Awaitable[Any]) -> Any:
        with job.running():
            return await awaitable

    def run(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
        with job.running():
            result = wrapped(*args, **kwargs)
        return finish(result) if iscoroutine(result) else result

    return proxy(function, run, lambda: as_itself(function))


def attempt(job: Job, call: Callable[[], Any], end: Callable[..., object] | None = None) -> Any:
    """Start `job`, make the call, and end the job when the call, or what it returns, is over."""
    ended = end or job.end

    async def finish(awaitable: Awaitable[Any]) -> Any:
        try:
            with job.running():
                result = await awaitable
        except BaseException as error:
            ended("failed" if isinstance(error, Exception) else "cancelled", error=error)
            raise
        ended("completed", result)
        return result

    job.start()
    try:
        with job.running():
            result = call()
    except BaseException as error:
        ended("failed" if isinstance(error, Exception | SystemExit) else "cancelled", error=error)
        raise
    if isawaitable(result) and not hasattr(result, "add_done_callback"):
        return finish(result)
    ended("completed", result)
    return result


def as_itself(function: object) -> tuple[Any, ...]:
    """A `__reduce__` value that unpickles as `function`, even where otelhooks is not installed."""
    return itemgetter(0), ((function,),)


def replace_argument(
    args: tuple[Any, ...], kwargs: dict[str, Any], old: object, new: object
) -> Arguments:
    for at, value in enumerate(args):
        if value is old:
            return (*args[:at], new, *args[at + 1 :]), kwargs
    name = next(name for name, value in kwargs.items() if value is old)
    return args, {**kwargs, name: new}
