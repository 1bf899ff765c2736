"""`@tool`: each call of a function as a tool operation."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, overload

from otelhooks.core.dispatch import run_now
from otelhooks.core.operations import Operation
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import HookDenied
from otelhooks.core.subscriptions import is_async

F = TypeVar("F", bound=Callable[..., Any])

MAX_CHUNKS = 10_000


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

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
        return _Call(function, signature.bind(*args, **kwargs), tool_name, registry or default)

    def call(*args: Any, **kwargs: Any) -> Any:
        return run_now(begin(args, kwargs).run(awaited=False))

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await begin(args, kwargs).run(awaited=True)

    def stream(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        chunks = _Stream(begin(args, kwargs), awaited=False)
        try:
            sent = None
            while run_now(chunks.advance(sent)):
                sent = yield chunks.latest
        except BaseException as error:
            run_now(chunks.stop(error))
            raise
        return chunks.returned

    async def astream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        chunks = _Stream(begin(args, kwargs), awaited=True)
        try:
            sent = None
            while await chunks.advance(sent):
                sent = yield chunks.latest
        except BaseException as error:
            await chunks.stop(error)
            raise

    if inspect.isasyncgenfunction(function):
        return functools.wraps(function)(astream)
    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(stream)
    awaits = is_async(function) or is_async(inspect.unwrap(function))
    return functools.wraps(function)(acall if awaits else call)


class _Call(Operation):
    def __init__(
        self, function: Any, bound: inspect.BoundArguments, name: str, registry: HookRegistry
    ) -> None:
        bound.apply_defaults()
        self._function = function
        self._parameters = list(bound.signature.parameters.values())
        arguments = dict(bound.arguments)
        first = self._parameters[0].name if self._parameters else None
        self._receiver = [arguments.pop(first)] if first in ("self", "cls") else []
        if self._parameters and self._parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(arguments.pop(self._parameters[-1].name))
        super().__init__("tool", {"tool_name": name, "tool_input": arguments}, registry)

    async def run(self, awaited: bool) -> Any:
        try:
            await self._begin(awaited)
            try:
                with self._scope.entered():
                    result = self.invoke()
                    self.set(tool_output=await result if awaited else result)
            except BaseException as error:
                await self._end(error, awaited)
                raise
            await self._end(None, awaited)
        except HookDenied as denied:
            if self.is_blocked_by(denied):
                return None
            raise
        return self.data.tool_output

    def is_blocked_by(self, error: BaseException) -> bool:
        """Our own block, not one that something inside the tool ran into."""
        decision = error.decision if isinstance(error, HookDenied) else None
        return decision is not None and decision.decision == "block" and decision.data is self.data

    def invoke(self) -> Any:
        """Call the function with the arguments as the hooks left them."""
        named, positional = dict(self.data.tool_input), list(self._receiver)
        for parameter in self._parameters[len(self._receiver) :]:
            if parameter.name not in named or parameter.kind > parameter.VAR_POSITIONAL:
                break
            value = named.pop(parameter.name)
            positional += value if parameter.kind is parameter.VAR_POSITIONAL else [value]
        return self._function(*positional, **named)


class _Stream:
    """A generator tool. Its operation is current while it runs, not while its consumer does."""

    latest: Any = None
    returned: Any = None

    def __init__(self, call: _Call, awaited: bool) -> None:
        call._final = True
        self._call = call
        self._awaited = awaited
        self._generator: Any = None
        self._chunks: list[Any] = []

    async def advance(self, sent: object) -> bool:
        """Get the next chunk past the hooks. False if there is none."""
        call = self._call
        try:
            if self._generator is None:
                await call._begin(self._awaited)
                self._generator = call.invoke()
            with call._scope.entered():
                generator = self._generator
                chunk = await generator.asend(sent) if self._awaited else generator.send(sent)
        except (StopIteration, StopAsyncIteration) as done:
            self.returned = getattr(done, "value", None)
            is_text = all(isinstance(chunk, str) for chunk in self._chunks)
            call.set(tool_output="".join(self._chunks) if is_text else self._chunks)
            await call._end(None, self._awaited)
            return False
        except HookDenied as denied:
            if call.is_blocked_by(denied):
                return False
            raise
        fields = {"tool_name": call.data.tool_name, "chunk": chunk}
        decision = await call._decide("agent.tool_chunk", fields, self._awaited)
        if decision.decision == "block":
            await self.stop(HookDenied(decision))
            return False
        if not decision:
            raise HookDenied(decision) from decision.error
        self.latest = decision.data.chunk
        if len(self._chunks) < MAX_CHUNKS:
            self._chunks.append(self.latest)
        return True

    async def stop(self, error: BaseException) -> None:
        try:
            if self._generator is not None:
                with self._call._scope.entered():
                    await self._generator.aclose() if self._awaited else self._generator.close()
        finally:
            await self._call._end(error, self._awaited)
