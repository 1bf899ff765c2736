"""Which operation the running code is inside.

A generator shares its context with its consumer, and a thread can outlive the operation that
started it. In both, an operation is current only for as long as a condition holds.
"""

import dis
import inspect
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import FrameType
from typing import NamedTuple

from otelhooks.core import loops, probes
from otelhooks.core.context import holding
from otelhooks.core.emission import current_operation
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.core.probes import Work
from otelhooks.operations.nested_seams import CallInProgress

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR

before_first_operation: list[Callable[[], object]] = []


class Scope:
    """What code inside an operation inherits from it: its ids, and its span as a parent."""

    def __init__(
        self, ids: Mapping[str, str], work: Work | None, owner: object, offers_call_id: bool
    ) -> None:
        """`offers_call_id` says that the call inside this operation is to use its `call_id`."""
        for prepare in before_first_operation[:]:
            prepare()
        before_first_operation.clear()
        self.outer = scope()
        self.ids = ids
        self.work = work
        self.owner = owner
        self.offers_call_id = offers_call_id
        self.ended = False
        self.is_abandoned = False
        """Its block was left without a word, so it must stop being current by itself."""
        self.call: CallInProgress | None = None

    def entered(self, as_a_step: bool = False) -> "AbstractContextManager[None, None]":
        """Be current for a block that does not yield, such as one step of a generator."""
        return _Entered(self, as_a_step)

    def enter_while(self, condition: Callable[[], bool] | None) -> Callable[[], None]:
        """Be current from here on, or whenever `condition()`. Returns an undo.

        The undo is safe in any thread or task. With a condition, it is also safe out of order.
        """
        revoked = False

        def holds() -> bool:
            return not (revoked or self.is_abandoned) and (condition is None or condition())

        entry = _Current(self, holds, scope())
        token = current_operation.set(entry)
        undo_work = self.work.current_while(holds) if self.work else None

        def undo() -> None:
            nonlocal revoked
            if condition is None or current_operation.get() is entry:
                # The token belongs to another context, of which this is a copy.
                with suppress(ValueError):
                    current_operation.reset(token)
                    if undo_work is None or undo_work(condition is None):
                        return
            revoked = True

        return undo


class _Entered:
    def __init__(self, scope: Scope, as_a_step: bool) -> None:
        self._scope, work = scope, scope.work
        self._span = nullcontext() if work is None else work.step() if as_a_step else work.current()

    def __enter__(self) -> None:
        self._token = current_operation.set(_Current(self._scope))
        self._span.__enter__()

    def __exit__(self, *_: object) -> None:
        self._span.__exit__(None, None, None)
        current_operation.reset(self._token)


class _Current(NamedTuple):
    """The value of the context variable: `scope` while `holds()`, and else the one outside it."""

    scope: Scope
    holds: Callable[[], bool] | None = None
    otherwise: Scope | None = None

    def get(self) -> Scope | None:
        return self.scope if self.holds is None or self.holds() else self.otherwise

    def ids(self) -> Mapping[str, str]:
        found = self.get()
        return {} if found is None else found.ids

    def settle(self) -> None:
        """Make what is current now stay so in this context, with no condition."""
        found = self.get()
        current_operation.set(found and _Current(found))
        if probes.active is not None:
            probes.active.settle()


def scope() -> Scope | None:
    entry: _Current | None = current_operation.get()
    return None if entry is None else entry.get()


def outside() -> AbstractContextManager[None]:
    """No operation is current in this block."""
    return holding(current_operation, None)


class InGenerator:
    """The condition of a `with` block in a generator: false while its consumer runs."""

    def __init__(self, frame: FrameType) -> None:
        self._frame, self._owner, self._has_warned = frame, _runner(), False

    def __call__(self) -> bool:
        frame = self._frame
        if _runner() != self._owner:
            # Python doesn't say who copied a context. We take it that the generator did.
            if not self._has_warned and _is_at_a_yield(frame):
                self.warn("another task or thread is in that operation between items")
            return True
        caller: FrameType | None = sys._getframe()
        while caller is not None and caller is not frame:
            caller = caller.f_back
        return caller is frame

    def warn(self, why: str) -> None:
        self._has_warned = True  # First, as a log handler may ask for the current span.
        code = self._frame.f_code
        message = (
            "otelhooks: %s (%s:%d) yields inside `with operation(...)`, and %s. Spans and events "
            "may get the wrong parent. Move the `with` to the code that loops over it, or use @tool"
        )
        place = (code.co_qualname, code.co_filename, code.co_firstlineno)
        warn_once(place, message, *place, why)


def within(frame: FrameType) -> InGenerator | None:
    """The condition under which a `with` block in `frame` is current, or None for always."""
    while frame.f_back and (_is_contextlib(frame) or _is_context_manager(frame)):
        frame = frame.f_back
    return InGenerator(frame) if frame.f_code.co_flags & _GENERATOR else None


def _is_at_a_yield(frame: FrameType) -> bool:
    """Whether it is suspended, and not by an `await`. The instruction that resumes it tells."""
    code, at = frame.f_code.co_code, frame.f_lasti
    if dis.opname[code[at]] == "YIELD_VALUE":  # From Python 3.13 on, it is past that already.
        at += 2
    return not frame.f_back and dis.opname[code[at]] == "RESUME" and code[at + 1] & 3 in (1, 2)


def _is_contextlib(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__") == "contextlib"


def _is_context_manager(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & _GENERATOR) and _is_contextlib(frame.f_back)


def _runner() -> tuple[int, int]:
    """The running thread and task."""
    return threading.get_ident(), id(loops.current_task())
