"""Running each step of an async generator inside a block, such as one that stops a clock."""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from otelhooks.operations.streams import async_yield_from

Step = Callable[[], AbstractContextManager[object]]


def each_step_inside(
    step: Step,
    source: Any,
    on_close: Callable[[], object] = lambda: None,
    on_exception: Callable[[], object] = lambda: None,
) -> AsyncGenerator[Any, Any]:
    """An async generator that passes on all of `source`, which may be any async iterator.

    `on_exception` is called outside the block, so it also hears of an interrupt in `step` itself.
    """

    async def start() -> _Stepped:
        return _Stepped(step, source, on_close, on_exception)

    return async_yield_from(start)()


class _Stepped(NamedTuple):
    step: Step
    source: Any
    on_close: Callable[[], object]
    on_exception: Callable[[], object]

    def asend(self, value: object) -> Any:
        if value is None:
            return self._inside(anext, self.source)
        return self._inside(self.source.asend, value)

    def athrow(self, error: BaseException) -> Any:
        return self._inside(self.source.athrow, error)

    async def aclose(self) -> None:
        if hasattr(self.source, "aclose"):
            await self._inside(self.source.aclose)
        self.on_close()

    async def _inside(self, method: Callable[..., Any], *args: object) -> Any:
        try:
            with self.step():
                return await method(*args)
        except BaseException:
            self.on_exception()
            raise
