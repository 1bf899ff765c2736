"""Following a call's result that comes in chunks, sync or async, to its end."""

import inspect
from asyncio import CancelledError
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Iterator
from contextlib import AbstractContextManager
from contextvars import copy_context
from typing import Any, Self

from otelhooks.core.dispatch import run_now
from otelhooks.core.interrupts import cancel_finalizer, suppress
from otelhooks.core.results import Decision, HookDenied, of_a_request
from otelhooks.core.values import MIB, weight
from otelhooks.operations.lifecycle import Lifecycle

MAX_HELD = 256 * MIB
"""A library's chunk objects weigh about 1 KiB for each token."""
_BLOCKED = object()
"""In place of a chunk: a hook has ended the stream quietly."""


class Stream:
    """Steps `source` for its consumer, with the methods of both kinds of generator.

    The operation is current while the source runs, and not while the consumer does. It ends when
    the source is exhausted, raises, is closed or is dropped.
    """

    def __init__(
        self,
        source: Any,
        lifecycle: Lifecycle,
        note_or_hold: Callable[[Any], bool],
        pass_chunk: Callable[[Any, bool], Awaitable[Any]],
        end: Callable[[BaseException | None, bool], Coroutine[Any, Any, None]],
    ) -> None:
        """`note_or_hold` gets each chunk, and returns True to hold it for `pass_chunk`."""
        self.source, self.scope, self._lifecycle = source, lifecycle.scope, lifecycle
        self._note_or_hold, self._pass_chunk = note_or_hold, pass_chunk
        self._end_operation = end

    def __del__(self) -> None:
        """A generator that was never started runs no code when it is dropped, so we end it here."""
        if hasattr(self, "_end_operation"):  # An interrupt may have cut `__init__` short.
            run_now(self._end(GeneratorExit(), False))

    def _end(self, error: BaseException | None, awaited: bool) -> Coroutine[Any, Any, None]:
        cancel_finalizer(self)
        return self._end_operation(error, awaited)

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
        return self.step(next, self.source)

    def send(self, value: object) -> Any:
        return self.step(self.source.send, value)

    def throw(self, *error: Any) -> Any:
        held = [error]
        del error
        return self.step(self._throw, held)

    def close(self) -> Any:
        return self.close_with(self.source.close)

    async def __anext__(self) -> Any:
        return await self._astep(anext, self.source)

    async def asend(self, value: object) -> Any:
        return await self._astep(self.source.asend, value)

    def athrow(self, error: BaseException) -> Awaitable[Any]:
        return self._astep(self._athrow, [error])

    async def aclose(self) -> Any:
        return await self.close_with(self.source.aclose)

    def close_with(self, close: Callable[[], Any], cause: BaseException | None = None) -> Any:
        """Call the source's way of closing, and end the operation once that is done."""
        ending = GeneratorExit() if cause is None else cause

        async def finish(closing: Awaitable[Any]) -> Any:
            try:
                with self._inside():
                    return await closing
            finally:
                await self._end(ending, True)

        result = None
        try:
            with self._inside():
                result = close()
        finally:
            if not inspect.isawaitable(result):
                run_now(self._end(ending, False))
        return finish(result) if inspect.isawaitable(result) else result

    def _inside(self) -> AbstractContextManager[object]:
        return self.scope.entered(as_a_step=True)

    # These two take the exception out of `held`, to avoid a reference cycle: its traceback will
    # hold our frames, so they must not hold the exception.

    def _throw(self, held: list[Any]) -> Any:
        return self.source.throw(*held.pop())

    def _athrow(self, held: list[Any]) -> Any:
        return self.source.athrow(held.pop())

    def step(self, resume: Callable[[Any], Any], argument: object) -> Any:
        """The next chunk, from `resume(argument)`."""
        before = copy_context()
        try:
            try:
                with self.scope.entered(as_a_step=True):
                    chunk = resume(argument)
            except BaseException as error:
                run_now(self._end(None if isinstance(error, StopIteration) else error, False))
                raise
            if self._note_or_hold(chunk):
                chunk = run_now(self._pass(chunk, False))
                if chunk is _BLOCKED:
                    raise StopIteration
            return chunk
        except BaseException as error:
            self._lifecycle.recover(error, before)
            raise

    async def _astep(self, resume: Callable[[Any], Any], argument: object) -> Any:
        before = copy_context()
        try:
            try:
                with self.scope.entered(as_a_step=True):
                    chunk = await resume(argument)
            except BaseException as error:
                await self._end(None if isinstance(error, StopAsyncIteration) else error, True)
                raise
            if self._note_or_hold(chunk):
                chunk = await self._pass(chunk, True)
                if chunk is _BLOCKED:
                    raise StopAsyncIteration
            return chunk
        except BaseException as error:
            self._lifecycle.recover(error, before)
            raise

    async def _pass(self, chunk: Any, awaited: bool) -> Any:
        try:
            return await self._pass_chunk(chunk, awaited)
        except BaseException as error:
            await self._stop(error, awaited)
            if isinstance(error, HookDenied) and error.decision.decision == "block":
                return _BLOCKED
            raise

    async def _stop(self, cause: BaseException, awaited: bool) -> None:
        close = getattr(self.source, "aclose" if awaited else "close", lambda: None)
        if inspect.isawaitable(closing := self.close_with(close, cause)):
            await closing


class HeldStream(Stream):
    """Reads its source to the end, and so has the after-hooks asked, before it gives a chunk."""

    _chunks: Iterator[Any] | None = None
    _room = MAX_HELD

    def step(self, resume: Callable[[Any], Any], argument: object) -> Any:
        if self._chunks is None:
            self._chunks, chunks = iter(()), []
            with suppress(StopIteration):
                while True:
                    chunks.append(super().step(resume, argument))
                    if denial := self._past_the_cap(chunks[-1]):
                        run_now(self._stop(denial, False))
                        raise denial
            self._chunks = iter(chunks)
        return next(self._chunks)

    async def _astep(self, resume: Callable[[Any], Any], argument: object) -> Any:
        if self._chunks is None:
            self._chunks, chunks = iter(()), []
            with suppress(StopAsyncIteration):
                while True:
                    chunks.append(await super()._astep(resume, argument))
                    if denial := self._past_the_cap(chunks[-1]):
                        await self._stop(denial, True)
                        raise denial
            self._chunks = iter(chunks)
        for chunk in self._chunks:
            return chunk
        raise StopAsyncIteration

    def _past_the_cap(self, chunk: Any) -> HookDenied | None:
        self._room -= weight(chunk)
        if self._room >= 0:
            return None
        why = "the answer is too long to hold"
        return of_a_request(HookDenied(Decision("deny", None, why, "otelhooks")))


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
