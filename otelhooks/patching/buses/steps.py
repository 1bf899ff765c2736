"""Running each step of an async generator inside a block, such as one that stops a clock."""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from otelhooks.operations.streams import async_yield_from

Step = Callable[[], AbstractContextManager[object]]


def each_step_inside(
    step: Step, source: Any, on_close: Callable[[], object] = lambda: None
) -> AsyncGenerator[Any, Any]:
    """An async generator that passes on all of `source`, which may be any async iterator."""

    async def start() -> _Stepped:
        return _Stepped(step, source, on_close)

    return async_yield_from(start)()


class _Stepped(NamedTuple):
    step: Step
    source: Any
    on_close: Callable[[], object]

    async def asend(self, value: object) -> Any:
        with self.step():
            return await (anext(self.source) if value is None else self.source.asend(value))

    async def athrow(self, error: BaseException) -> Any:
        with self.step():
            return await self.source.athrow(error)

    async def aclose(self) -> None:
        if hasattr(self.source, "aclose"):
            with self.step():
                await self.source.aclose()
        self.on_close()
