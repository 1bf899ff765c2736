"""A generator tool. Its operation is current while it runs, not while its consumer does."""

import inspect
from collections.abc import AsyncGenerator, Generator
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.core.results import HookDenied
from otelhooks.operations.lifecycle import Operation

MAX_CHUNKS = 10_000


class Stream:
    _latest: Any = None
    _returned: Any = None

    def __init__(self, call: Operation, generator: Any) -> None:
        call._final = True
        self._call = call
        self._generator = generator
        self._awaited = inspect.isasyncgen(generator)
        self._chunks: list[Any] = []

    def __del__(self) -> None:
        """A generator that was never started runs no code when it is dropped."""
        run_now(self._call._end(GeneratorExit(), awaited=False))

    def chunks(self) -> Generator[Any, Any, Any]:
        try:
            sent = None
            while run_now(self._advance(sent)):
                sent = yield self._latest
        except BaseException as error:
            run_now(self._stop(error))
            raise
        return self._returned

    async def achunks(self) -> AsyncGenerator[Any, Any]:
        try:
            sent = None
            while await self._advance(sent):
                sent = yield self._latest
        except BaseException as error:
            await self._stop(error)
            raise

    async def _advance(self, sent: object) -> bool:
        """Get the next chunk past the hooks. False if there is none."""
        call, generator = self._call, self._generator
        try:
            with call._scope.entered():
                chunk = await generator.asend(sent) if self._awaited else generator.send(sent)
        except (StopIteration, StopAsyncIteration) as done:
            self._returned = getattr(done, "value", None)
            is_text = all(isinstance(chunk, str) for chunk in self._chunks)
            call.set(tool_output="".join(self._chunks) if is_text else self._chunks)
            await call._end(None, self._awaited)
            return False
        fields = {"tool_name": call.data.tool_name, "chunk": chunk}
        decision = await call._decide("agent.tool_chunk", fields, self._awaited)
        if decision.decision == "block":
            await self._stop(HookDenied(decision))
            return False
        if not decision:
            raise HookDenied(decision) from decision.error
        self._latest = decision.data.chunk
        if len(self._chunks) < MAX_CHUNKS:
            self._chunks.append(self._latest)
        return True

    async def _stop(self, error: BaseException) -> None:
        try:
            with self._call._scope.entered():
                await self._generator.aclose() if self._awaited else self._generator.close()
        finally:
            await self._call._end(error, self._awaited)
