"""Following a call's result that comes in chunks, sync or async, to its end."""

import inspect
from asyncio import CancelledError
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from functools import partial
from typing import Any, Self

from otelhooks.core.dispatch import run_now
from otelhooks.core.results import HookDenied
from otelhooks.operations.current import Scope


class Stream:
    """Steps `source` for its consumer, with the methods of both kinds of generator.

    The operation is current while the source runs, and not while the consumer does. It ends when
    the source is exhausted, raises, is closed or is dropped.
    """

    def __init__(
        self,
        source: Any,
        scope: Scope,
        pass_chunk: Callable[[Any, bool], Awaitable[Any]],
        end: Callable[[BaseException | None, bool], Coroutine[Any, Any, None]],
    ) -> None:
        """`pass_chunk` returns what the consumer gets. Both are told whether they are awaited."""
        self.source = source
        self._scope = scope
        self._pass_chunk = pass_chunk
        self._end = end

    def __del__(self) -> None:
        """A generator that was never started runs no code when it is dropped, so we end it here."""
        run_now(self._end(GeneratorExit(), False))

    def as_generator(self) -> Any:
        """A true generator or async generator, of the source's kind and with its name."""

        def chunks() -> Generator[Any, Any, Any]:
            return (yield from self)

        async def itself() -> Stream:
            return self

        generator: Any = async_yield_from(itself)() if inspect.isasyncgen(self.source) else chunks()
        generator.__name__, generator.__qualname__ = self.source.__name__, self.source.__qualname__
        return generator

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._step(partial(next, self.source))

    def send(self, value: object) -> Any:
        return self._step(partial(self.source.send, value))

    def throw(self, *error: Any) -> Any:
        resume = _throwing(self.source.throw, [error])
        del error
        return self._step(resume)

    def close(self) -> Any:
        return self.close_with(self.source.close)

    async def __anext__(self) -> Any:
        return await self._astep(partial(anext, self.source))

    async def asend(self, value: object) -> Any:
        return await self._astep(partial(self.source.asend, value))

    def athrow(self, error: BaseException) -> Awaitable[Any]:
        return self._astep(_throwing(self.source.athrow, [(error,)]))

    async def aclose(self) -> Any:
        return await self.close_with(self.source.aclose)

    def close_with(self, close: Callable[[], Any], cause: BaseException | None = None) -> Any:
        """Call the source's way of closing, and end the operation once that is done."""
        ending = GeneratorExit() if cause is None else cause

        async def finish(closing: Awaitable[Any]) -> Any:
            try:
                with self._scope.entered(as_a_step=True):
                    return await closing
            finally:
                await self._end(ending, True)

        result = None
        try:
            with self._scope.entered(as_a_step=True):
                result = close()
        finally:
            if not inspect.isawaitable(result):
                run_now(self._end(ending, False))
        return finish(result) if inspect.isawaitable(result) else result

    def _step(self, resume: Callable[[], Any]) -> Any:
        finished, value = run_now(self._advance(resume, awaited=False))
        if finished:
            raise StopIteration(value)
        return value

    async def _astep(self, resume: Callable[[], Any]) -> Any:
        finished, value = await self._advance(resume, awaited=True)
        if finished:
            raise StopAsyncIteration
        return value

    async def _advance(self, resume: Callable[[], Any], awaited: bool) -> tuple[bool, Any]:
        """Whether the stream has finished; and its next chunk, or else what it returned."""
        try:
            with self._scope.entered(as_a_step=True):
                chunk = await resume() if awaited else resume()
        except (StopIteration, StopAsyncIteration) as finished:
            await self._end(None, awaited)
            return True, getattr(finished, "value", None)
        except BaseException as error:
            await self._end(error, awaited)
            raise
        try:
            return False, await self._pass_chunk(chunk, awaited)
        except BaseException as error:
            close = getattr(self.source, "aclose" if awaited else "close", lambda: None)
            if inspect.isawaitable(closing := self.close_with(close, error)):
                await closing
            if isinstance(error, HookDenied) and error.decision.decision == "block":
                return True, None
            raise


def _throwing(throw: Callable[..., Any], held: list[Any]) -> Callable[[], Any]:
    """A call of `throw` that empties `held`.

    The exception's traceback will hold our frames, which must not hold it in turn.
    """
    return lambda: throw(*held.pop())


def async_yield_from(
    start: Callable[..., Awaitable[Any]],
) -> Callable[..., AsyncGenerator[Any, Any]]:
    """An async generator function whose body is `yield from await start(...) or ()`.

    Python has no such statement for async generators, so this spells out what it would do.
    """

    async def chunks(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        source = await start(*args, **kwargs)
        step = None if source is None else source.asend(None)
        while step is not None:
            try:
                chunk = await step
            except StopAsyncIteration:
                return
            finally:
                del step  # It may hold an exception, whose traceback holds this frame.
            try:
                sent = yield chunk
            except (GeneratorExit, CancelledError):
                # A loop that shuts down cancels its own `aclose` of an abandoned generator.
                await source.aclose()
                raise
            except BaseException as error:
                step = source.athrow(error)
            else:
                step = source.asend(sent)

    return chunks
