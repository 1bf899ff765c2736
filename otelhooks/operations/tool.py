"""`@tool`: each call of a function as a tool operation."""

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, overload

from otelhooks.core.dispatch import run_now
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import HookDenied
from otelhooks.core.subscriptions import is_async
from otelhooks.operations.lifecycle import Operation
from otelhooks.operations.streams import Stream

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /, *, name: str | None = None, registry: HookRegistry | None = None) -> F: ...
@overload
def tool(*, name: str | None = None, registry: HookRegistry | None = None) -> Callable[[F], F]: ...
def tool(
    function: Any = None, /, *, name: str | None = None, registry: HookRegistry | None = None
) -> Any:
    """Put a function or generator, sync or async, under the tool hooks.

    They may rewrite its arguments and its result. A denial raises `HookDenied`; a block makes the
    call return None.
    """
    if function is None:
        return functools.partial(tool, name=name, registry=registry)
    if not callable(function):
        raise TypeError(f"@tool goes on a function, not on {function!r}; a name goes in name=")
    tool_name = name or getattr(function, "__name__", type(function).__name__)
    signature = inspect.signature(function)

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
        return _Call(function, signature.bind(*args, **kwargs), tool_name, registry or default)

    def call(*args: Any, **kwargs: Any) -> Any:
        return prepare(args, kwargs).run()

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await prepare(args, kwargs).arun()

    def stream(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from prepare(args, kwargs).run() or ())

    async def astream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        chunks, sent = await prepare(args, kwargs).arun(), None
        try:
            while chunks is not None:
                sent = yield await chunks.asend(sent)
        except StopAsyncIteration:
            return
        finally:
            if chunks is not None:
                await chunks.aclose()

    if inspect.isasyncgenfunction(function):
        return functools.wraps(function)(astream)
    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(stream)
    return functools.wraps(function)(acall if is_async(function) else call)


class _Call(Operation):
    """What the function returns decides how it ends: a decorator may hide that it is async."""

    def __init__(
        self, function: Any, bound: inspect.BoundArguments, name: str, registry: HookRegistry
    ) -> None:
        bound.apply_defaults()
        self._function = function
        self._parameters = list(bound.signature.parameters.values())
        arguments = dict(bound.arguments)
        first = self._parameters[0].name if self._parameters else ""
        in_class = "." in getattr(function, "__qualname__", "").rpartition("<locals>.")[2]
        self._receiver = [arguments.pop(first)] if in_class and first in ("self", "cls") else []
        if self._parameters and self._parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(arguments.pop(self._parameters[-1].name))
        super().__init__("tool", {"tool_name": name, "tool_input": arguments}, registry)

    def run(self) -> Any:
        with self._none_if_blocked():
            run_now(self._begin(awaited=False))
            result = self._invoke()
            if inspect.iscoroutine(result):
                return self._await(result)
            return run_now(self._finish(result, awaited=False))

    async def arun(self) -> Any:
        with self._none_if_blocked():
            await self._begin(awaited=True)
            result = self._invoke()
            if inspect.isawaitable(result):
                return await self._await(result)
            return await self._finish(result, awaited=True)

    async def _await(self, awaitable: Awaitable[Any]) -> Any:
        try:
            with self._scope.entered():
                result = await awaitable
        except BaseException as error:
            await self._end(error, awaited=True)
            raise
        with self._none_if_blocked():
            return await self._finish(result, awaited=True)

    async def _finish(self, result: Any, awaited: bool) -> Any:
        if inspect.isgenerator(result):
            return Stream(self, result).chunks()
        if inspect.isasyncgen(result):
            return Stream(self, result).achunks()
        self.set(tool_output=result)
        await self._end(None, awaited)
        return self.data.tool_output

    def _invoke(self) -> Any:
        """Call the function with the arguments as the hooks left them."""
        try:
            named, positional = dict(self.data.tool_input), list(self._receiver)
            for parameter in self._parameters[len(self._receiver) :]:
                if parameter.name not in named or parameter.kind > parameter.VAR_POSITIONAL:
                    break
                value = named.pop(parameter.name)
                positional += value if parameter.kind is parameter.VAR_POSITIONAL else [value]
            with self._scope.entered():
                return self._function(*positional, **named)
        except BaseException as error:
            run_now(self._end(error, awaited=False))
            raise

    @contextmanager
    def _none_if_blocked(self) -> Iterator[None]:
        try:
            yield
        except HookDenied as denied:
            # Our own block, not one that something inside the tool ran into.
            if denied.decision.decision != "block" or denied.decision.data is not self.data:
                raise
