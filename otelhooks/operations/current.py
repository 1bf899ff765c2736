"""Which operation the running code is inside.

A generator shares its context with its consumer, and a thread can outlive the operation that
started it. There an operation is only lent: it is current for as long as a condition holds.
"""

import asyncio
import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple

from otelhooks.core.probes import Work

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR

before_first_operation: list[Callable[[], object]] = []


class Scope:
    offers_call_id = False
    """Whether it was given a `call_id` for the call inside it to use."""
    owner: object = None

    def __init__(self, kind: str, ids: Mapping[str, str], work: Work | None, source: str) -> None:
        for prepare in before_first_operation[:]:
            prepare()
        before_first_operation.clear()
        self.kind = kind
        self.ids = ids
        self.work = work
        self.source = source
        self.ended = False

    @contextmanager
    def entered(self) -> Iterator[None]:
        """For a block that does not yield."""
        token = _entry.set(_Entry(self))
        try:
            with self.work.current() if self.work else nullcontext():
                yield
        finally:
            _entry.reset(token)

    def lend(self, condition: Callable[[], bool] | None) -> Callable[[], None]:
        """Be current from here on, or whenever `condition()`. Returns an undo.

        The undo is safe in any thread or task. With a condition, it is also safe out of order.
        """
        revoked = False

        def holds() -> bool:
            return not revoked and (condition is None or condition())

        entry = _Entry(self, holds, current())
        token = _entry.set(entry)
        undo_work = self.work.lend(holds) if self.work else None

        def undo() -> None:
            nonlocal revoked
            if condition is None or _entry.get() is entry:
                with suppress(ValueError):  # This context is only a copy of the one that has it.
                    _entry.reset(token)
                    if undo_work is None or undo_work(condition is None):
                        return
            revoked = True

        return undo


class _Entry(NamedTuple):
    scope: Scope
    holds: Callable[[], bool] | None = None
    otherwise: Scope | None = None


_entry: ContextVar[_Entry | None] = ContextVar("otelhooks.operation", default=None)


def current() -> Scope | None:
    entry = _entry.get()
    if entry is None:
        return None
    return entry.scope if entry.holds is None or entry.holds() else entry.otherwise


def ids() -> Mapping[str, str]:
    scope = current()
    return {} if scope is None else scope.ids


@contextmanager
def outside() -> Iterator[None]:
    token = _entry.set(None)
    try:
        yield
    finally:
        _entry.reset(token)


def within(frame: FrameType) -> Callable[[], bool] | None:
    """The condition for a `with` in `frame`: false while a generator there has yielded."""
    while frame.f_back and (_is_contextlib(frame) or _is_context_manager(frame)):
        frame = frame.f_back
    if not frame.f_code.co_flags & _GENERATOR:
        return None
    owner = _runner()

    def holds() -> bool:
        if _runner() != owner:
            return True
        caller: FrameType | None = sys._getframe()
        while caller is not None and caller is not frame:
            caller = caller.f_back
        return caller is frame

    return holds


def _is_contextlib(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__") == "contextlib"


def _is_context_manager(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & _GENERATOR) and _is_contextlib(frame.f_back)


def _runner() -> tuple[int, int]:
    loop = asyncio._get_running_loop()
    return threading.get_ident(), id(loop and asyncio.current_task(loop))
