"""The parts from which an ORM's integration makes the seams that count subscribers' queries."""

import re
import sys
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import partial
from time import perf_counter
from types import FrameType
from typing import Any
from weakref import ref

from otelhooks.core.faults import contained
from otelhooks.patching.introspect import is_interpreter_pool
from otelhooks.patching.seams import Seam
from otelhooks.telemetry.slow_calls import inside, queries

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

is_our_read: ContextVar[bool] = ContextVar("otelhooks.is_our_read", default=False)
"""True while we, and not the program, call the program's code to read a board."""

# Most drivers send these by themselves, unseen. So they count nowhere, and all databases agree.
_BEGINS_OR_ENDS = re.compile(r"\s*(BEGIN(\s+\w+){0,2}|COMMIT|ROLLBACK)\s*;?\s*$", re.IGNORECASE)

Reader = Callable[[tuple[Any, ...], FrameType], tuple[object, FrameType] | None]
"""Gets a method's arguments, `self` first, and its caller. Gives the SQL, and the frame from which
to look for its line. None if nothing will be sent."""


class QuerySeams:
    """Makes the seams of one ORM."""

    def __init__(self) -> None:
        self._newest: dict[str, object] = {}
        """A replacement stays in place if someone has wrapped it, so only the newest may count."""

    def sends(self, target: str, name: str, read: Reader) -> Seam:
        """A seam on a method that sends one query."""
        newest = self._newest

        def make(original: Any) -> Any:
            def send(*args: Any, **kwargs: Any) -> Any:
                counts = None
                if inside.running and newest[name] is send and inside.calls():
                    counts, began = _count(read, args, sys._getframe(1)), perf_counter()
                try:
                    if not counts:  # No line of ours may follow a BEGIN: an interrupt could land.
                        return original(*args, **kwargs)
                    result = original(*args, **kwargs)
                except BaseException as error:
                    if error.__traceback__ is not None:  # Leave this frame out of it.
                        error.__traceback__ = error.__traceback__.tb_next
                    raise
                for each in counts:
                    each.ended(began)
                return result

            newest[name] = send
            return send

        return Seam(target, name, make, only_times=True, is_plain=True)

    def yields(self, target: str, name: str) -> Seam:
        """A seam on a generator, whose consumer sends one query for each item."""

        def batches(wrapped: Any, _: object, args: Any, kwargs: Any) -> Any:
            for batch in wrapped(*args, **kwargs):
                if inside.running:
                    _count(lambda _, caller: ("", caller), (), sys._getframe(1))
                yield batch

        return Seam(target, name, batches, only_times=True)

    def pool(self, target: str = "concurrent.futures.thread:ThreadPoolExecutor") -> Seam:
        """A seam on an executor, so that a job's queries count for the calls that submitted it."""
        return Seam(target, "submit", _submit, only_times=True, optional=True)

    def shares_a_context(self, target: str, name: str) -> Seam:
        """A seam on a function that runs the coroutines it is given as tasks in one context."""
        return Seam(target, name, _each_apart, only_times=True, optional=True)


@contained
def _count(read: Reader, args: Any, caller: FrameType) -> list[queries.QueryCount]:
    if is_our_read.get() or (found := read(args, caller)) is None:
        return []
    sql, frame = found
    return [] if isinstance(sql, str) and _BEGINS_OR_ENDS.match(sql) else queries.count(frame)


def _submit(wrapped: Any, pool: object, args: Any, kwargs: Any) -> Any:
    if args and inside.running and (errand := _errand(pool, sys._getframe(1))):
        args = (partial(inside.run_errand, errand, args[0]), *args[1:])
    return wrapped(*args, **kwargs)


@contained
def _errand(pool: object, caller: FrameType) -> inside.Errand | None:
    if is_interpreter_pool(pool):
        return None
    calls = inside.calls()
    return inside.Errand(tuple(map(ref, calls)), queries.line_of(caller, calls)) if calls else None


def _each_apart(wrapped: Any, _: object, coroutines: Any, kwargs: Any) -> Any:
    is_shared = len(coroutines) > 1
    return wrapped(*(map(_Apart, coroutines) if is_shared else coroutines), **kwargs)


class _Apart:
    """No coroutine itself, which would warn if it were cancelled before it started."""

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Any:
        return inside.kept_apart(self._coroutine)
