"""Carries the current operation into the threads that it starts, as asyncio does into tasks."""

from collections.abc import Callable
from functools import partial
from typing import Any

from otelhooks.operations import current
from otelhooks.patching.introspect import is_interpreter_pool
from otelhooks.patching.seams import Integration, Seam


def _submit(wrapped: Any, pool: Any, args: Any, kwargs: Any) -> Any:
    scope = current.scope()
    if scope is None or not args or is_interpreter_pool(pool):
        return wrapped(*args, **kwargs)
    # The pool may start a worker now, which will go on to run other callers' work.
    with current.outside():
        return wrapped(partial(_inside, scope, args[0]), *args[1:], **kwargs)


def _inside(
    scope: current.Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    with scope.entered():
        return function(*args, **kwargs)


def _start(wrapped: Any, thread: Any, args: Any, kwargs: Any) -> Any:
    scope = current.scope()
    if scope is not None and thread.ident is None and "run" not in vars(thread):

        def run(*_: Any) -> None:  # Sentry wraps this too, and passes it the thread.
            del thread.run
            scope.enter_while(lambda: not scope.ended)
            thread.run()

        thread.run = run
    return wrapped(*args, **kwargs)


INTEGRATION = Integration(
    "threads",
    packages=["threading"],
    seams=[
        Seam("concurrent.futures.thread:ThreadPoolExecutor", "submit", _submit),
        Seam("threading:Thread", "start", _start),
    ],
)
