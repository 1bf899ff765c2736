"""A library's own stream object, such as LiteLLM's, followed to its end."""

from functools import partial
from typing import Any

import wrapt

from otelhooks.operations.streams import Stream

# wrapt 2's `BaseObjectProxy`, unlike `ObjectProxy`, doesn't make everything look iterable.
_ObjectProxy: Any = getattr(wrapt, "BaseObjectProxy", wrapt.ObjectProxy)


def proxy_of(stream: Stream) -> Any:
    """A proxy that is sync, async or both, as the library's object is: callers check which."""
    if not hasattr(stream.source, "__anext__"):
        return _SyncProxy(stream)
    return _EitherProxy(stream) if hasattr(stream.source, "__next__") else _AsyncProxy(stream)


class _Proxy(_ObjectProxy):  # type: ignore[misc]
    """Has all the attributes of the library's object, but iterates and closes through `Stream`."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream.source)
        self._self_stream = stream

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        is_closer = name in ("close", "aclose")
        return partial(self._self_stream.close_with, found) if is_closer else found


class _SyncProxy(_Proxy):
    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        stream = self._self_stream
        return stream.step(next, stream.source)

    def __enter__(self) -> Any:
        self.__wrapped__.__enter__()
        return self

    def __exit__(self, *raised: Any) -> Any:
        return self._self_stream.close_with(partial(self.__wrapped__.__exit__, *raised))


class _AsyncProxy(_Proxy):
    def __aiter__(self) -> Any:
        return self

    def __anext__(self) -> Any:
        return anext(self._self_stream)

    async def __aenter__(self) -> Any:
        await self.__wrapped__.__aenter__()
        return self

    def __aexit__(self, *raised: Any) -> Any:
        return self._self_stream.close_with(partial(self.__wrapped__.__aexit__, *raised))


class _EitherProxy(_SyncProxy, _AsyncProxy):
    pass
