"""A library's stream, which ends its operation when it is exhausted, closed or dropped."""

import inspect
from contextlib import AbstractContextManager
from typing import Any, Protocol

import wrapt

from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained


class Follower(Protocol):
    def entered(self) -> AbstractContextManager[None]: ...

    def chunk(self, chunk: Any) -> None: ...

    async def finish(self, error: BaseException | None, awaited: bool) -> None: ...


class FollowedStream(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, stream: Any, follower: Follower) -> None:
        super().__init__(stream)
        self._self_follower = follower

    def __iter__(self) -> Any:
        return self

    def __aiter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        follower = self._self_follower
        try:
            with follower.entered():
                chunk = next(self.__wrapped__)
        except BaseException as error:
            run_now(follower.finish(None if isinstance(error, StopIteration) else error, False))
            raise
        contained(follower.chunk)(chunk)
        return chunk

    async def __anext__(self) -> Any:
        follower = self._self_follower
        try:
            with follower.entered():
                chunk = await anext(self.__wrapped__)
        except BaseException as error:
            await follower.finish(None if isinstance(error, StopAsyncIteration) else error, True)
            raise
        contained(follower.chunk)(chunk)
        return chunk

    def __enter__(self) -> Any:
        self.__wrapped__.__enter__()
        return self

    async def __aenter__(self) -> Any:
        await self.__wrapped__.__aenter__()
        return self

    def __exit__(self, *raised: Any) -> Any:
        return self._self_leave("__exit__", *raised)

    def __aexit__(self, *raised: Any) -> Any:
        return self._self_leave("__aexit__", *raised)

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        return (lambda: self._self_leave(name)) if name in ("close", "aclose") else found

    def __del__(self) -> None:
        self._self_abandon()

    def _self_leave(self, method: str, *args: Any) -> Any:
        async def closed(closing: Any) -> Any:
            try:
                with self._self_follower.entered():
                    return await closing
            finally:
                self._self_abandon()

        with self._self_follower.entered():
            result = getattr(self.__wrapped__, method)(*args)
        if inspect.isawaitable(result):
            return closed(result)
        self._self_abandon()
        return result

    def _self_abandon(self) -> None:
        run_now(self._self_follower.finish(GeneratorExit(), awaited=False))
