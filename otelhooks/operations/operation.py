"""`operation`: a block of an agent's work, with hooks at both ends and an end for every start."""

import os
import sys
from contextvars import copy_context
from types import FrameType
from typing import Any, Literal, Self

from otelhooks.core.dispatch import run_now
from otelhooks.core.interrupts import cancel_finalizer
from otelhooks.core.probes import NAME_FIELDS
from otelhooks.core.registry import HookRegistry, default
from otelhooks.operations import current
from otelhooks.operations.lifecycle import Ending, Lifecycle

Kind = Literal["agent", "llm", "tool", "step", "job"]


def operation(kind: Kind, /, *, registry: HookRegistry | None = None, **fields: Any) -> "Operation":
    """Put hooks and a span around a block of an agent's work. Use it in `with` or `async with`.

    Entering asks the hooks of the kind's first event, such as `before_llm`. Leaving asks those of
    its last, such as `after_llm`, or announces the block's error.

    Args:
        kind: `"agent"` for a run, `"llm"` for a model call, `"tool"`, `"step"` or `"job"`.
        registry: Whose hooks to ask, if not those of the default registry.
        **fields: The payload, such as `prompt`. `name` sets the kind's own field for a name:
            `agent_name`, `model`, `tool_name`, `step_name` or `job_name`.

    Raises:
        HookDenied: The hooks denied or blocked, on entering or on leaving.
        ValueError: `kind` is none of the five.
    """
    if kind not in NAME_FIELDS:
        raise ValueError(f"An operation is one of {', '.join(NAME_FIELDS)}, not {kind!r}")
    if "name" in fields:
        fields.setdefault(NAME_FIELDS[kind], fields.pop("name"))
    return Operation(Lifecycle(kind, fields, registry or default))


class Operation:
    """The context manager that `operation` returns. It can be entered once."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle, self._pid = lifecycle, os.getpid()

    @property
    def data(self) -> Any:
        """The payload as the hooks left it. Read inputs inside the block, and results after it."""
        return self._lifecycle.data

    @data.setter
    def data(self, payload: Any) -> None:
        self._lifecycle.data = payload

    def set(self, **results: Any) -> None:
        """Give the results, such as `response` and `usage`, for the after-hooks and the span."""
        self._lifecycle.set(results)

    def __enter__(self) -> Self:
        self._before = copy_context()
        try:
            run_now(self._lifecycle.begin(awaited=False))
            return self._make_current(sys._getframe(1))
        except BaseException as error:
            cancel_finalizer(self)
            self._lifecycle.recover(error, self._before)
            raise

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            cancel_finalizer(self)
            self._leave(error)
            run_now(self._lifecycle.end(Ending.of(error), awaited=False))
        except BaseException as raised:
            self._lifecycle.recover(raised, self._before)
            raise

    async def __aenter__(self) -> Self:
        self._before = copy_context()
        try:
            await self._lifecycle.begin(awaited=True)
            return self._make_current(sys._getframe(1))
        except BaseException as error:
            cancel_finalizer(self)
            self._lifecycle.recover(error, self._before)
            raise

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            cancel_finalizer(self)
            self._leave(error)
            await self._lifecycle.end(Ending.of(error), awaited=True)
        except BaseException as raised:
            self._lifecycle.recover(raised, self._before)
            raise

    def __del__(self) -> None:
        """An interrupt can land as `__exit__` is called, before its first line."""
        scope = getattr(vars(self).get("_lifecycle"), "scope", None)  # Or in `__init__`.
        # A forked child drops the operations of its parent's other threads, which are not over.
        if scope and not scope.ended and self._pid == os.getpid() and not sys.is_finalizing():
            scope.is_abandoned = True
            run_now(self._lifecycle.end(Ending.of(GeneratorExit()), awaited=False))

    def _make_current(self, frame: FrameType) -> Self:
        self._within = current.within(frame)
        self._undo = self._lifecycle.scope.enter_while(self._within)
        return self

    def _leave(self, error: BaseException | None) -> None:
        # An abandoned generator may be closed from anywhere, and that does no harm.
        if self._within and error is None and current.scope() is not self._lifecycle.scope:
            self._within.warn("it was resumed outside that operation")
        self._undo()
