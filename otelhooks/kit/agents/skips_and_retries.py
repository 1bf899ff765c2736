"""Declarations for what a framework does around a call: answering it itself, and retrying it.

A tool's result that no guard was asked about gets a warning. So an integration says where the
framework answers a call without running the tool.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from inspect import iscoroutine
from typing import Any

from otelhooks.core import tool_ledger
from otelhooks.core.context import holding
from otelhooks.core.faults import contained
from otelhooks.core.results import HookDenied
from otelhooks.kit.calls.invocation import Invocation, Reading
from otelhooks.kit.subscribers.steps import awaited_by
from otelhooks.patching.seams import Declaration, Integration, Seam, after, split_target

reached: ContextVar[list[str] | None] = ContextVar("otelhooks_reached_tool", default=None)
"""Inside a function that is declared `MayNotRun`: the tool whose seam its call has reached."""


class _OnTargets(Declaration):
    def __init__(self, *targets: str, everywhere: bool = False, optional: bool = False) -> None:
        self._targets = list(map(split_target, targets))
        self._flags: dict[str, Any] = {"everywhere": everywhere, "optional": optional}

    def seams(self, integration: Integration) -> Iterator[Seam]:
        return (Seam(owner, name, self._wrapper, **self._flags) for owner, name in self._targets)

    def _wrapper(self, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError


class NeverRan(_OnTargets):
    """Functions after which one tool call has its answer, whether or not the tool has run."""

    def __init__(
        self,
        *targets: str,
        name: Reading,
        id: Reading | None = None,
        unless: Reading | None = None,
        everywhere: bool = False,
    ) -> None:
        super().__init__(*targets, everywhere=everywhere)
        self._name, self._id, self._unless = name, id, unless

    def _wrapper(self, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        called = (function, instance, args, kwargs)
        return after(lambda *_, **__: self._settle(*called))(*called)

    @contained
    def _settle(self, *called: Any) -> None:
        call = Invocation(*called)
        if not call.read(self._unless):
            tool_ledger.settle(call.read(self._name), call.read(self._id))


class MayNotRun(NeverRan):
    """Functions that handle one tool call. If that reaches no seam inside them, it never ran."""

    def _wrapper(self, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        tools: list[str] = []

        def settle() -> None:
            if not tools:
                self._settle(function, instance, args, kwargs)

        async def once_awaited(coroutine: Callable[[], Awaitable[Any]]) -> Any:
            try:
                with holding(reached, tools):
                    return await coroutine()
            finally:
                settle()

        try:
            with holding(reached, tools):
                result = function(*args, **kwargs)
        except BaseException:
            settle()
            raise
        if iscoroutine(result):
            return awaited_by(once_awaited, result)
        settle()
        return result


class NoRetry(_OnTargets):
    """Functions that get an error, and say whether to try again. For a denial they say no.

    A denied request must not be sent again, since each answer is paid for.
    """

    def _wrapper(self, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        return _denial_among(args, kwargs) is None and function(*args, **kwargs)


class RaisesDenial(_OnTargets):
    """Functions that get an error, and wrap it or fall back. A denial is raised as itself."""

    def _wrapper(self, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        if (denial := _denial_among(args, kwargs)) is not None:
            raise denial
        return function(*args, **kwargs)


def _denial_among(args: Any, kwargs: Any) -> HookDenied | None:
    return next((each for each in (*args, *kwargs.values()) if isinstance(each, HookDenied)), None)
