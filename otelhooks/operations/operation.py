"""`operation`: a block of an agent's work, with hooks at both ends and an end for every start."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal, Self

from otelhooks.core.dispatch import run_now
from otelhooks.core.probes import NAME_FIELDS
from otelhooks.core.registry import HookRegistry, default
from otelhooks.operations import current
from otelhooks.operations.lifecycle import Lifecycle

Kind = Literal["agent", "llm", "tool", "step", "job"]


def operation(kind: Kind, /, *, registry: HookRegistry | None = None, **fields: Any) -> "Operation":
    """A sync or async context manager for an agent's run, a model or tool call, a step or a job.

    `fields` are its payload; `name` stands for its `agent_name`, `model`, `tool_name` and so on.
    Entering or leaving raises `HookDenied` if the hooks deny or block.
    """
    if kind not in NAME_FIELDS:
        raise ValueError(f"An operation is one of {', '.join(NAME_FIELDS)}, not {kind!r}")
    if "name" in fields:
        fields.setdefault(NAME_FIELDS[kind], fields.pop("name"))
    return Operation(Lifecycle(kind, fields, registry or default))


class Operation:
    """What `operation` returns."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle

    @property
    def data(self) -> Any:
        """The payload, as the before-hooks left it inside the block, and the after-hooks after."""
        return self._lifecycle.data

    @data.setter
    def data(self, payload: Any) -> None:
        self._lifecycle.data = payload

    def set(self, **results: Any) -> None:
        """Add to what the after-hooks and the span get: `result`, `response`, `usage`, ..."""
        self._lifecycle.set(results)

    def __enter__(self) -> Self:
        run_now(self._lifecycle.begin(awaited=False))
        return self._make_current(sys._getframe(1))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._leave()
        run_now(self._lifecycle.end(error, awaited=False))

    async def __aenter__(self) -> Self:
        await self._lifecycle.begin(awaited=True)
        return self._make_current(sys._getframe(1))

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._leave()
        await self._lifecycle.end(error, awaited=True)

    def _make_current(self, frame: FrameType) -> Self:
        self._leave: Callable[[], None] = self._lifecycle.scope.enter_while(current.within(frame))
        return self
